"""Messages of each kind of meter through `wattsplit parse`. All values are invented."""

import json

import pytest

from support import wattsplit
from wattsplit.settings.sources import presets
from wattsplit_models.errors import InputError

T, ISO, LOCAL = 1_780_315_200, "2026-06-01T12:00:00Z", "2026-06-01T12:00:00"
EM = {"a_act_power": 100.5, "b_act_power": -700, "c_act_power": 50, "n_current": None}
EM |= {"total_act_power": -549.5, "total_current": 4.2}
TELEGRAM = "/XMX5\r\n\r\n1-0:1.8.1(00012.5*kWh)\r\n1-0:1.7.0(00.250*kW)\r\n1-0:2.7.0(00.000*kW)\r\n"
DELIVERED, RETURNED = "electricity_currently_delivered", "electricity_currently_returned"


def watts(power_w, **more):
    return {"power_w": power_w, **more}


def energy(**fields):
    return {"Time": LOCAL, "ENERGY": fields}


def notify(**params):
    return {"method": "NotifyStatus", "params": {"ts": T + 0.5, **params}}


def glow(value, units="kW"):
    return {"electricitymeter": {"timestamp": ISO, "power": {"value": value, "units": units}}}


def p1(*lines):
    return "\r\n".join(("/XXX5", "", *lines, "!0000"))


def frame(*columns, width):
    return ",".join(map(str, [*columns, *[0] * (width - len(columns))]))


GX = "N/c0ffee/system/0"
IOTAWATT = {
    "inputs": [{"channel": 0, "Vrms": 121}, {"channel": 3, "Watts": " 70"}],
    "outputs": [{"name": "Solar", "value": 900}, {"name": "Mains", "value": -400}],
}
# The object and keys of a Tasmota script, and the watts.
SCRIPTS = [
    ("ma105", {"power_import": 0.412, "power_export": 0, "energy_import": 9}, 412),
    ("ma105", {"power_export": 1.2}, -1200),
    ("SDM72D", {"power_total": -50, "power_import": 0, "power_export": 50}, -50),
    ("", {"Total_in": 9, "Power_in": 0.41}, 410),
    ("E320", {"Total_in": 9, "Total_out": 1, "Power_in": 410}, 410),
    ("SBC", {"Power_L1": 0.1, "Power_Total": 0.412, "ReaktivePower_Total": 0}, 412),
    ("Meter", {"M1_PRMS_total": 0.412, "M2_PRMS_total": 2}, 412),
    ("HHStrom", {"Zaehlerstand": 9, "Momentanleistung": 0, "Einspeiseleistung": 800}, -800),
    ("HHStrom", {"Zaehlerstand": 9, "Momentanleistung": 17, "Einspeiseleistung": 0}, 17),
    ("Home", {"Zaehlerstand": 9, "Bezug": 0, "+P": 0, "-P": 800}, -800),
    ("IM351", {"Power": 0, "+P": 0, "-P": 800}, -800),
    ("Meter", {"1_7_0": 0, "2_7_0": 800}, -800),
    ("MODBUS", {"1_7_0": -0.8, "13_7_0": 1}, -800),
    ("MBUS", {"1_7_0": 0.8}, 800),
    ("", {"Total_in": 9, "kW_L1": 0.1, "kW_L1+L2+L3": 0.41}, 410),
    ("Name", {"pwr_imp": 0, "pwr_exp": 0.854}, -854),
    ("K382Lx7", {"PowerIN": 412, "PowerOUT": 0}, 412),
    ("H37", {"pimport": 0, "pexport": 412, "import": 9}, -412),
    ("LK13BE", {"total": 9, "current": 412}, 412),
    ("EB", {"Power_P1": 412, "PFactor_P1": 1}, 412),
    ("Janitza", {f"Real_power_L{i}-N": i for i in (1, 2, 3)}, 6),
    ("DWZE12", {"TotalIn": 9, "CurrPower": -3}, -3),
    ("SML", {"Total_in": 9, "Leistung": 0, "Leistung_Einspeisung": 800}, None),
]

# The preset and any settings, the topic, the payload, and the fields.
CASES = [
    ("tasmota", "tele/a/SENSOR", energy(Power=90, Current=0.5, Voltage=229, ReactivePower=7),
     watts(90, current_a=0.5, voltage_v=229, reactive_var=7, ts=T)),
    ("tasmota", "tele/a/SENSOR", energy(Power=0, Total=0), watts(0, ts=T)),
    ("tasmota", "x/y/tele/SENSOR", energy(Power=[1, -20, 4], Current=[1, 2, 3], Voltage=[1, 2, 3]),
     watts(-15, current_a=6, voltage_v=2, ts=T)),
    ("tasmota", "tele/a/SENSOR", energy(Power=[9, 0, 4], Voltage=[230, 0.1, 232]),
     watts(13, voltage_v=231, ts=T)),
    ("tasmota", "tele/a/SENSOR", energy(Power=[1, None, 4]), None),
    ("tasmota", "tele/a/SENSOR", energy(Power=[5, 900], Current=[1, 4]),
     watts(5, current_a=1, ts=T)),
    ("tasmota channel=0,1", "tele/a/SENSOR", energy(Power=[5, 900], Voltage=120),
     watts(905, voltage_v=120, ts=T)),
    ("tasmota channel=1 field=pv_w", "tele/a/SENSOR", energy(Power=[5, 900], Current=[1, 4]),
     {"pv_w": 900, "ts": T}),
    ("tasmota timezone=europe/berlin", "tele/a/SENSOR", energy(Power=9), watts(9, ts=T - 7200)),
    ("tasmota ts=arrival", "tele/a/SENSOR", energy(Power=9), watts(9)),
    ("tasmota", "tele/a/SENSOR", energy(Power=9) | {"Time": LOCAL + "+01:00"},
     watts(9, ts=T - 3600)),
    ("tasmota", "tele/a/SENSOR", energy(Power=9) | {"Epoch": T - 60}, watts(9, ts=T - 60)),
    ("tasmota", "tele/a/SENSOR", energy(Power=9) | {"Time": T}, watts(9, ts=T)),
    ("tasmota", "tele/a/SENSOR", energy(Power=9) | {"Time": "1970-01-01T00:01:00"}, watts(9)),
    ("tasmota", "stat/a/STATUS8", {"StatusSNS": energy(Power=9)}, watts(9, ts=T)),
    ("tasmota", "tele/a/STATE", {"Time": LOCAL, "POWER": 1}, None),
    ("tasmota", "tele/a/SENSOR", {"Time": LOCAL, "DS18B20": {"Temperature": 20}}, None),
    ("tasmota", "tele/a/SENSOR", {"MT681": {"Total_in": 5, "Power_cur": -30}}, watts(-30)),
    ("tasmota", "tele/a/SENSOR", {"": {"Watt_Summe": 0, "Total_in": 5}}, watts(0)),
    ("tasmota", "tele/a/SENSOR", {"SM": {"16.7.0": 41}}, watts(41)),
    ("tasmota", "tele/a/SENSOR", {"AS": {"power_in": 0, "power_out": 80}}, watts(-80)),
    ("tasmota", "tele/a/SENSOR", {"SML": {"Total_in": 0.0, "curr_w": 0}}, None),
    ("tasmota power_w=Haus.Jetzt", "tele/a/SENSOR", {"Time": LOCAL, "Haus": {"Jetzt": 3}},
     watts(3, ts=T)),
    ("tasmota power_w=SML.Jetzt", "tele/a/SENSOR", {"SML": {"Total_in": 0, "Jetzt": 0}}, None),
    *[("tasmota", "tele/a/SENSOR", {name: keys}, power_w and watts(power_w))
      for name, keys, power_w in SCRIPTS],
    ("shelly", "any/name/status/em:0", EM, watts(-549.5, current_a=4.2)),
    ("shelly", "s/events/rpc", notify(**{"em:0": EM}), watts(-549.5, current_a=4.2, ts=T + 0.5)),
    ("shelly", "s/events/rpc", notify(**{"em:0": {"b_act_power": 8}}), watts(8, ts=T + 0.5)),
    ("shelly", "s/events/rpc", notify(**{"emdata:0": {"total_act": 88}}), None),
    ("shelly", "s/events/rpc", notify(**{"switch:0": {"apower": 88}}), None),
    ("shelly appliance=kettle", "s/status/switch:0", {"apower": 88}, watts(88)),
    ("shelly", "s/events/rpc", notify(**{"em1:0": {"act_power": 2}}), watts(2, ts=T + 0.5)),
    ("shelly", "s/status/em1:0", {"act_power": -6, "current": 1, "pf": -1}, watts(-6, current_a=1)),
    ("shelly", "s/status/em1:1", {"act_power": 6}, None),
    ("shelly channel=1", "s/status/em1:1", {"act_power": 6}, watts(6)),
    ("shelly topic=s/status/em1:1", "s/status/em1:1", {"act_power": 6}, watts(6)),
    ("shelly", "s/status/em:0", {"total_act_power": None, "total_current": 1}, None),
    ("shelly-gen1", "shellies/shellyem-1/emeter/0/power", "-12.5", watts(-12.5)),
    ("shelly-gen1", "shellies/shellyem-1/emeter/1/power", "12.5", None),
    ("shelly-gen1", "shellies/shellyem3-1/emeter/2/power", "12.5", watts(12.5)),
    ("shelly-gen1", "shellies/shellyem3-1/emeter/2/current", "0.4", {"current_a": 0.4}),
    *[("shelly-gen1", f"shellies/shellyem3-1/emeter/0/{name}", "5", None)
      for name in ("reactive_power", "voltage", "pf", "energy", "total_returned")],
    ("zigbee2mqtt", "zigbee2mqtt/A b/c", {"power": 5, "current": 1, "last_seen": T * 1000},
     watts(5, current_a=1, ts=T)),
    ("zigbee2mqtt", "zigbee2mqtt/m", {"power": 5, "power_phase_b": 6, "power_phase_c": -1},
     watts(10)),
    ("zigbee2mqtt", "zigbee2mqtt/m", {"power": 9, "power_a": 2, "power_b": 3, "power_c": 4},
     watts(9)),
    ("zigbee2mqtt", "zigbee2mqtt/m", {"power_a": 70, "energy_flow_a": "producing", "power_b": 1},
     watts(-70)),
    ("zigbee2mqtt", "zigbee2mqtt/m", {"power_a": -70, "energy_flow_a": "sign"}, watts(-70)),
    ("zigbee2mqtt", "zigbee2mqtt/m", {"power_a": 70, "energy_flow_a": None}, None),
    ("zigbee2mqtt channel=B", "zigbee2mqtt/m", {"power_a": 7, "power_b": 1, "timestamp_b": ISO},
     watts(1, ts=T)),
    ("zigbee2mqtt invert=true", "zigbee2mqtt/m", {"power": 5, "current": 1},
     watts(-5, current_a=1)),
    ("zigbee2mqtt", "zigbee2mqtt/m", {"power": None, "current": 1}, None),
    ("zigbee2mqtt", "zigbee2mqtt/m", {"voltage": 3000, "battery": 90}, None),
    ("zigbee2mqtt", "zigbee2mqtt/m", {"power_X": 1, "power_Y": 2, "power_Z": -9}, watts(-6)),
    ("zigbee2mqtt", "zigbee2mqtt/m", {"power_l1": 7, "power_l2": 1, "current_l1": 2},
     watts(7, current_a=2)),
    ("zigbee2mqtt channel=l1,l2", "zigbee2mqtt/m", {"power_l1": 7, "power_l2": 1}, watts(8)),
    ("zigbee2mqtt", "zigbee2mqtt/m/set", {"power": 5}, None),
    *[("esphome", f"p/sensor/{name}/state", "7.5", watts(7.5))
      for name in ("power", "house", "current_power", "energy_meter_power_l1")],
    *[("esphome", f"p/sensor/{name}/state", "7.5", None)
      for name in ("total_daily_energy", "power_factor", "wifi_signal", "apparent_power")],
    *[("esphome", "p/sensor/power/state", text, None) for text in ("nan", "None", "", "inf", "x")],
    ("esphome", "p/sensor/power_meter_current/state", "7.5", {"current_a": 7.5}),
    ("esphome field=battery_w", "p/sensor/battery/state", "7.5", {"battery_w": 7.5}),
    ("esphome unit=kW", "p/sensor/power/state", "1.001", watts(1001)),
    ("esphome", "p/json", {"power": 4, "current": float("nan")}, watts(4)),
    ("esphome", "p/debug", "12", None),
    ("dsmr-reader", "dsmr/json", {"timestamp": ISO, DELIVERED: "0.100", RETURNED: "1.001",
     "phase_power_current_l1": 4, "phase_power_current_l2": None}, watts(-901, current_a=4, ts=T)),
    ("dsmr-reader", f"dsmr/reading/{DELIVERED}", "0.000", watts(0)),
    ("dsmr-reader", f"dsmr/reading/{RETURNED}", "0.5", watts(-500)),
    ("dsmr-reader", "dsmr/reading/phase_power_current_l2", "3", {"current_a": 3}),
    ("dsmr-reader", "dsmr/reading/electricity_delivered_1", "3", None),
    ("dsmr-reader", "dsmr/raw", TELEGRAM, watts(250)),
    *[("dsmr-reader", "dsmr/raw", p1(line), watts(412)) for line in (
        "1-0:1.7.0(000000412*W)", "1-0:1.7.0*255(0.412*kW)", "1-0:1.7.255*255(+412.00*W)",
        "1-1:01.07.00(0,412 kw)", "1.7.0(0.412)", "1-0:16.7.0.255(412*W)", "1-0:21.7.0(412*W)")],
    ("dsmr-reader", "dsmr/raw", p1("1-0:16.7.0*255(-000412*W)", "1-0:1.7.0(0*W)"), watts(-412)),
    ("dsmr-reader", "dsmr/raw", "\x02" + p1("1-0:1.7.0(0*W)1-0:2.7.0(9*W)"), watts(-9)),
    ("dsmr-reader unit=W", "dsmr/raw", p1("1-0:1.7.0(0.412*kW)"), watts(412)),
    *[("dsmr-reader", "dsmr/raw", p1(line), None) for line in (
        "1-0:1.7.0*96(1*kW)", "6-0:1.7.0(1*kW)", "1-0:1.7.0(1*kVA)", "1-0:1.7.0(00.4")],
    ("emonhub", "emonhub/rx/15/values", frame(51234, 240.5, 412, width=15),
     watts(412, voltage_v=240.5)),
    ("emonhub channel=2", "emonhub/rx/17/values", frame(7, 240, 1, 412, width=18),
     watts(412, voltage_v=240)),
    ("emonhub", "emonhub/rx/28/values", frame(7, 240.5, 239.1, 241, 412, width=18),
     watts(412, voltage_v=240.5)),
    ("emonhub", "emonhub/rx/5/values", frame(7, 212, 200, 412, 240.5, width=15), watts(212)),
    ("emonhub", "emonhub/rx/8/values", frame(412, 240, 0, 0, 240.5, width=13), watts(412)),
    ("victron", f"{GX}/Ac/Grid/L1/Power", {"value": -412}, watts(-412)),
    ("victron", f"{GX}/Ac/Grid/L2/Power", {"value": None}, None),
    ("victron", f"{GX}/Ac/PvOnOutput/L3/Power", {"value": 900}, {"pv_w": 900}),
    ("victron", f"{GX}/Dc/Battery/Power", {"value": 300}, {"battery_w": -300}),
    ("victron field=pv_w", f"{GX}/Dc/Pv/Power", {"value": 900}, {"pv_w": 900}),
    ("victron field=pv_w", f"{GX}/Ac/Grid/L1/Power", {"value": 900}, None),
    ("victron", f"{GX}/Ac/Consumption/L1/Power", {"value": 900}, None),
    *[("evcc", f"evcc/site/{name}", "-412", watts(-412)) for name in ("grid/power", "gridPower")],
    ("evcc", "evcc/site/pvPower", "900", {"pv_w": 900}),
    ("evcc", "evcc/site/battery/power", "300", {"battery_w": 300}),
    *[("evcc", f"evcc/site/{name}", "5", None) for name in ("homePower", "battery/1/power")],
    ("opendtu", "solar/ac/power", "600.5", {"pv_w": 600.5}),
    ("opendtu field=battery_w", "solar/ac/power", "600", {"battery_w": 600}),
    ("opendtu topic=solar/114100000001", "solar/114100000001/0/power", "300", {"pv_w": 300}),
    *[("opendtu topic=solar", f"solar/{name}/power", "5", None)
      for name in ("dc", "114100000001/0")],
    ("iotawatt", "iotawatt", IOTAWATT, watts(-400, pv_w=900, voltage_v=121)),
    ("iotawatt channel=3 field=wind_w", "iotawatt", IOTAWATT, {"wind_w": 70}),
    ("emonhub", "emon/pi/power1", "-3", watts(-3)),
    ("emonhub", "emon/tx/P1", "3", watts(3)),
    *[("emonhub", f"emon/pi/{name}", "3", None) for name in ("power2", "power1pluspower2", "P10")],
    ("emonhub", "emonhub/rx/10/values", "3,4,7", watts(3)),
    ("emonhub channel=2", "emonhub/rx/10/values", "3,4,7", watts(4)),
    ("emonhub", "emon/tx", {"P1": 3, "P2": 4, "Vrms": 240, "time": T},
     watts(3, voltage_v=240, ts=T)),
    ("glow", "glow/1/SENSOR/electricitymeter", glow(-1.25), watts(-1250, ts=T)),
    ("glow", "glow/1/SENSOR/electricitymeter", glow(80, "W"), watts(80, ts=T)),
    ("glow", "glow/1/SENSOR/electricitymeter", glow(-8388.608), None),
    ("glow", "glow/1/SENSOR/gasmeter", {"gasmeter": {"power": {"value": 1}}}, None),
    ("amsreader", "han", {"t": T, "data": {"P": 0, "PO": 60, "Q": 0, "QO": 9, "I1": 1, "I3": 2}},
     watts(-60, reactive_var=-9, current_a=3, ts=T)),
    ("amsreader", "han/list1", {"t": 0, "data": {"P": 60}, "realtime": {"t": 5}}, watts(60)),
    ("amsreader", "han", {"t": T, "P": 0, "PO": 0}, watts(0, ts=T)),
    ("amsreader", "han", {"t": T, "data": {"P": 0}}, None),
    ("amsreader", "han/meter/export/active", "60", watts(-60)),
    ("amsreader", "han/meter/l3/current", "6", {"current_a": 6}),
    ("amsreader", "han/meter/import/active/accumulated", "60", None),
    ("ha-statestream", "ha/sensor/grid/state", "-4", watts(-4)),
    ("ha-statestream", "ha/sensor/grid/state", "unavailable", None),
    ("ha-statestream", "ha/sensor/grid/last_changed", ISO, None),
    ("ha-statestream", "ha/sensor/grid/max_value", "4", None),
    ("ha-statestream missing=-1,65535", "ha/sensor/grid/state", "65535", None),
]  # fmt: skip


def parse(topic, payload, *settings, preset=None):
    text = payload if isinstance(payload, str) else json.dumps(payload)
    words = ["--preset", preset] * bool(preset) + [f"--set={each}" for each in settings]
    output = wattsplit("parse", "--topic", topic, "--payload", text, *words)
    return json.loads(output.splitlines()[-1])


@pytest.mark.parametrize(("source", "topic", "payload", "fields"), CASES)
def test_a_preset_reads_its_messages(source, topic, payload, fields):
    preset, *settings = source.split()
    assert parse(topic, payload, *settings, preset=preset) == fields


def test_every_preset_has_cases_and_is_in_the_help():
    assert {case[0].split()[0] for case in CASES} == set(presets())
    text = wattsplit("parse", "--help")
    assert all(name in text for name in presets())


def test_a_mapping_needs_no_preset():
    payload = {"at": ISO, "L": [{"p": 0.1}, {"p": "0.2"}], "Sun": -0.5, "amps": 2}
    settings = "power_w=L[0].p,L[1].p", "pv_w=-sun", "current_a=amps", "unit=kW", "ts=$.at"
    assert parse("t", payload, *settings) == watts(300, pv_w=500, current_a=2, ts=T)


def test_our_own_reading():
    assert parse("wattsplit/a/reading", {"power_w": 3, "ts": ISO}) == watts(3, ts=T)
    assert parse("wattsplit/a/reading", {"power_w": 3}) == watts(3)


@pytest.mark.parametrize(
    ("preset", "setting", "cause"),
    [
        ("shely", "scale=1", "unknown preset 'shely': choose from tasmota"),
        ("glow", "sign=-1", "sign: not a setting"),
        ("glow", "scale", "KEY=VALUE"),
        ("glow", "timezone=Mars", "unknown time zone"),
    ],
)
def test_a_wrong_setting_is_named(preset, setting, cause):
    with pytest.raises(InputError, match=cause):
        parse("t", "1", setting, preset=preset)
