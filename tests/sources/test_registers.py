"""The grid meter's own kWh registers, as the router's join gives them."""

import json

import pytest

from wattsplit.settings.sources import REGISTERS, InputSettings
from wattsplit.sources.router import Router

T = 1_780_315_200


class Home:
    def __init__(self, *sources):
        self.router, self.pieces = Router({"m": InputSettings(sources=list(sources))}), {}

    def send(self, second, topic, payload, retained=False):
        """Import and export in kWh, or None for each that the message does not complete."""
        text, values = payload if isinstance(payload, str) else json.dumps(payload), {}
        for sample in self.router.parse(topic, text.encode(), T + second, retained):
            values |= self.router.join(self.pieces, sample)
            self.pieces = json.loads(json.dumps(self.pieces))
        return tuple(values.get(name) for name in REGISTERS)


def energy(**fields):
    return {"ENERGY": fields}


def event(component, **fields):
    return {"params": {"ts": T, component: fields}}


NONE = None, None
TELE = "tele/a/SENSOR"
DSMR = {"electricity_currently_delivered": "1.0", "electricity_delivered_1": "3.5"}
GLOW = {"power": {"value": 1}, "energy": {"import": {"cumulative": 7}, "export": {"cumulative": 0}}}
CASES = [
    ("tasmota", TELE, energy(Power=5, Total=7.5), (7.5, None)),
    ("tasmota", TELE, energy(Power=5, Total=9, ImportActive=7, ExportActive=2), (7, 2)),
    ("tasmota", TELE, energy(Power=[1, 2, 3], Total=-1, ExportActive=[1, 2, 0], CurrentNeutral=0),
     (2, 3)),
    ("tasmota", TELE, energy(Power=[5, 900], Total=7), NONE),
    ("tasmota", TELE, energy(Power=[5, 900], Total=[7, 80]), (7, None)),
    ("tasmota", TELE, energy(Power=5, Total="x"), NONE),
    ("tasmota field=pv_w", TELE, energy(Power=5, Total=7), NONE),
    ("tasmota field=power_w", TELE, energy(Power=5, Total=7), NONE),
    ("tasmota", TELE, {"SML": {"Power_curr": 5, "Total_in": 7, "Total_out": 2}}, (7, 2)),
    ("tasmota", TELE, {"SML": {"Power_curr": 5, "Total_in": 0, "Total_out": 0}}, NONE),
    ("tasmota invert=true scale=2", TELE, {"SML": {"P": 5, "E_in": 7, "E_out": 2}}, (4, 14)),
    ("tasmota import_kwh=Z energy_unit=Wh", TELE, {"SML": {"P": 5, "Z": 70}}, (0.07, None)),
    ("shelly", "s/status/emdata:0", {"total_act": 7000, "total_act_ret": 20}, (7, 0.02)),
    ("shelly", "s/status/em1data:0", {"total_act_energy": 7000}, (7, None)),
    ("shelly", "s/status/em1data:1", {"total_act_energy": 7000}, NONE),
    ("shelly", "s/events/rpc", event("emdata:0", total_act=7000, total_act_ret=0), (7, 0)),
    ("shelly", "s/events/rpc", event("em1data:0", total_act_ret_energy=500), (None, 0.5)),
    ("shelly", "s/events/rpc", event("pm1:0", aenergy={"total": 9000}), NONE),
    ("shelly", "s/status/pm1:0",
     {"apower": 1, "aenergy": {"total": 9000}, "ret_aenergy": {"total": 2000}}, (7, 2)),
    ("shelly-gen1", "shellies/shellyem-1/emeter/0/total", "7000.0", (7, None)),
    ("shelly-gen1", "shellies/shellyem-1/emeter/0/total_returned", "20", (None, 0.02)),
    ("shelly-gen1", "shellies/shellyem-1/emeter/0/energy", "20", NONE),
    ("zigbee2mqtt", "z/m", {"power": 5, "energy": 7, "produced_energy": 2}, (7, 2)),
    ("zigbee2mqtt", "z/m", {"power_a": 5, "energy_a": 7, "energy_produced_a": 2}, (7, 2)),
    ("dsmr-reader", "dsmr/json", DSMR | {"electricity_delivered_2": "3.5"}, (7, None)),
    ("dsmr-reader", "dsmr/json", DSMR, NONE),
    ("dsmr-reader", "dsmr/raw", "/X\n1-0:1.8.1(3*kWh)\n1-0:1.8.2(4*kWh)\n1-0:2.8.0(20*Wh)\n"
     "1-0:1.7.0(1*kW)\n", (7, 0.02)),
    ("emonhub", "emon/tx", {"P1": 5, "E1": 7000}, (7, None)),
    ("glow", "glow/1/SENSOR/electricitymeter", {"electricitymeter": GLOW}, (7, 0)),
    ("amsreader", "han", {"data": {"P": 5, "PO": 0, "tPI": 7, "tPO": 2}}, (7, 2)),
    ("amsreader", "han/meter/export/active/accumulated", "2", (None, 2)),
    ("tasmota", TELE, {"SM": {"16_7_0": 5, "1_8_0": 7000}}, (7, None)),
    ("victron", "N/1/grid/30/Ac/Energy/Reverse", {"value": 2}, (None, 2)),
    ("evcc", "evcc/site/grid/energy", "7", (7, None)),
    ("esphome field=import_kwh unit=Wh", "p/sensor/energy/state", "7000", (7, None)),
]  # fmt: skip


@pytest.mark.parametrize(("source", "topic", "payload", "kwh"), CASES)
def test_a_preset_reads_its_registers(source, topic, payload, kwh):
    preset, *settings = source.split()
    root = {"shelly": "s", "victron": "N/1", "evcc": "evcc"}.get(preset, topic)
    home = Home({"preset": preset, "topic": root} | dict(each.split("=") for each in settings))
    assert home.send(0, topic, payload) == kwh


def test_phases_are_summed_once_a_round_and_never_across_an_outage():
    home = Home({"preset": "shelly-gen1", "topic": "shellyem3-1"})

    def send(second, wh, *phases):
        return [home.send(second, f"shellyem3-1/emeter/{i}/total", wh)[0] for i in phases]

    assert send(0, 1000, 1, 2) == [None, None]
    assert send(30, 2000, 0, 1, 2) == [None, None, 6]
    assert send(31, 3000, 1, 2) == [None, None]
    assert send(3600, 4000, 0, 1, 2) == [None, None, 12]


def test_a_tariff_that_rests_still_counts_but_not_after_an_outage():
    low, high = (f"h/sensor/{name}/state" for name in ("low", "high"))
    sensors = [{"preset": "ha-statestream", "topic": t, "field": "import_kwh"} for t in (low, high)]
    home = Home({"topic": "grid"}, *sensors)
    assert home.send(0, low, 3, retained=True) == home.send(0, high, 4, retained=True) == NONE
    for second in range(0, 7200, 60):
        assert home.send(second, "grid", 500) == NONE
    assert home.send(7200, high, 5) == (8, None)
    assert home.send(90_000, high, 9) == NONE
    assert home.send(90_001, low, 6) == (15, None)


def test_tariffs_on_topics_need_both():
    home = Home({"preset": "dsmr-reader", "topic": "dsmr/reading"})
    assert home.send(0, "dsmr/reading/electricity_delivered_1", 3) == NONE
    assert home.send(0, "dsmr/reading/electricity_delivered_2", 4) == (7, None)


def test_a_cached_register_counts_when_it_moves():
    home = Home({"preset": "zigbee2mqtt", "topic": "z"})
    sent = [home.send(i, "z", {"power": i, "energy": kwh})[0] for i, kwh in enumerate((7, 7, 8))]
    assert sent == [7, None, 8]


def test_a_register_of_only_a_part_of_the_grid_is_not_given():
    home = Home({"preset": "tasmota", "topic": TELE}, {"topic": "other/phase"})
    home.send(0, "other/phase", 5)
    assert home.send(0, TELE, energy(Power=5, Total=7)) == NONE
