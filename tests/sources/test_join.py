"""Readings that span messages and topics, through the router and a meter."""

import json

import pytest

from wattsplit.core.meter import Meter
from wattsplit.settings.sources import InputSettings
from wattsplit.sources.limits import Rejected
from wattsplit.sources.router import Router
from wattsplit_models.errors import InputError
from wattsplit_models.model import Model

T = 1_780_315_200


class Home:
    def __init__(self, *sources, **settings):
        self.router = Router({"m": InputSettings(sources=list(sources), **settings)})
        self.meter = Meter(Model.blank(), self.router.timing("m"))
        self.results = []

    def send(self, second, topic, payload, retained=False):
        """Returns the grid power, if the message completes a reading."""
        text, power_w = payload if isinstance(payload, str) else json.dumps(payload), None
        for sample in self.router.parse(topic, text.encode(), T + second, retained):
            values = self.router.join(self.meter.pieces, sample)
            if sample.is_offline:
                self.results += self.meter.silence()
            elif values:
                results = self.meter.read(sample.ts, values)
                assert results is not None, "late"
                self.results += results
                power_w = values.get("power_w")
        return power_w

    def live(self, field):
        self.results += self.meter.silence()
        return [payload.get(field) for kind, payload in self.results if kind == "live"]


def sensor(name, **settings):
    return {"preset": "ha-statestream", "topic": f"h/sensor/{name}/state", **settings}


def test_phases_on_topics_are_summed_only_when_all_are_known():
    home = Home({"preset": "shelly-gen1", "topic": "shellies/shellyem3-1"})
    base = "shellies/shellyem3-1/emeter"
    assert [home.send(0, f"{base}/{i}/power", 100 * i) for i in range(3)] == [None, None, 300]
    for i in range(3):
        home.send(0, f"{base}/{i}/current", 2)
        home.send(0, f"{base}/{i}/voltage", 229 + i)
    assert home.send(30, f"{base}/0/power", 60) == 360
    assert (home.live("grid_w"), home.live("current_a")) == ([330], [6])
    assert home.live("voltage_v") == [230]
    assert home.send(900, f"{base}/0/power", 60) is None  # the other two have gone quiet


def test_a_phase_that_a_device_never_sends_is_left_out():
    home = Home({"preset": "shelly-gen1", "topic": "shellyem3-1"})
    home.send(0, "shellyem3-1/emeter/2/voltage", 0)
    rounds = [
        [home.send(second, f"shellyem3-1/emeter/{i}/power", 100) for i in range(2)]
        for second in range(0, 120, 30)
    ]
    assert rounds == [[None, None]] * 2 + [[200, 200]] * 2
    assert home.send(120, "shellyem3-1/emeter/2/power", 50) == 250


@pytest.mark.parametrize(
    ("preset", "topic", "payload"),
    [
        ("shelly", "s/status/em:0", {"a_act_power": 1, "b_act_power": 2}),
        ("tasmota", "t/SENSOR", {"SML": {"Total_in": 9, "Power_L1": 3}}),
    ],
)
def test_a_whole_message_holds_all_the_phases_there_are(preset, topic, payload):
    assert Home({"preset": preset, "topic": topic}).send(0, topic, payload) == 3


def test_untimed_twins_do_not_make_a_backlog_late():
    home = Home({"preset": "shelly", "topic": "s"})
    for second in range(0, 7200, 15):
        arrival, em = 7200 if second >= 3600 else second, {"total_act_power": 500}
        home.send(arrival, "s/status/em:0", em)
        home.send(arrival, "s/events/rpc", {"params": {"ts": T + second, "em:0": em}})
    assert home.live("grid_w") == [500] * 120
    alone = [home.send(7300 + i, "s/status/em:0", {"total_act_power": 9}) for i in range(7)]
    assert alone == [None] * 5 + [9] * 2


def test_a_lone_import_of_zero_does_not_end_an_export():
    home = Home({"preset": "tasmota", "topic": "t/SENSOR"})
    assert home.send(0, "t/SENSOR", {"M": {"Momentanleistung": 0, "Einspeiseleistung": 80}}) == -80
    assert home.send(1, "t/SENSOR", {"M": {"Momentanleistung": 0}}) == -80
    assert home.send(2, "t/SENSOR", {"M": {"Momentanleistung": 30}}) == 30


def test_a_victron_gives_what_the_home_has():
    home = Home({"preset": "victron", "topic": "N/1"})
    assert home.router.keepalives == ["R/1/keepalive"]
    assert home.router.topics_of("m") == ["N/1/grid/#", "N/1/system/0/Ac/#", "N/1/system/0/Dc/#"]

    def send(second, path, value):
        return home.send(second, f"N/1/system/0/{path}/Power", {"value": value})

    for path, value in [("Dc/Battery", None), ("Ac/PvOnGrid/L2", 700), ("Dc/Pv", 200)]:
        send(0, path, value)
    assert [send(0, f"Ac/Grid/L{i}", w) for i, w in enumerate((10, 20, None), 1)] == [10, 30, None]
    send(60, "Ac/PvOnGrid/L2", None)  # the inverter has gone for the night
    send(60, "Ac/Grid/L1", 80)
    assert home.live("load_w") == [930, 300]
    assert (home.live("battery_w"), home.live("flags")) == ([None] * 2, [()] * 2)


@pytest.mark.parametrize("more", [[], [{"preset": "evcc", "topic": "evcc", "field": "pv_w"}]])
def test_a_presets_own_generation_counts_once(more):
    home = Home({"preset": "evcc", "topic": "evcc"}, *more)
    for name, power_w in {"pvPower": 900, "battery/power": -200, "grid/power": -300}.items():
        home.send(0, f"evcc/site/{name}", power_w)
    assert home.live("load_w") == [400]


@pytest.mark.parametrize(
    ("preset", "topic", "payload", "cause"),
    [
        ("tasmota", "t/SENSOR", {"SML": {"Total_in": 9}}, "'sml.total_in'.*PIN"),
        ("tasmota", "t/SENSOR", {"SML": {"Total_in": 0, "Power": 0}}, "both 0"),
        ("tasmota", "t/SENSOR", {"M": {"P": 0, "P_feed": 9}}, "'m.p_feed' may be export"),
        ("zigbee2mqtt", "z/m", {"current": 1, "watts": 9}, "'watts'.*power_w"),
        ("shelly", "s/status/em:0", {"a_act_power": 1, "c_act_power": None}, "a phase of it"),
        ("esphome", "e/sensor/power/state", "nan", "nan"),
        ("dsmr-reader", "dsmr/json", {"verbruik": "1"}, "electricity_currently_delivered"),
        ("iotawatt", "i", {"outputs": []}, "output named Mains"),
        (None, "grid", {"watts": 9}, "'watts'"),
        (None, "grid", "{", "not JSON"),
    ],
)
def test_a_message_with_no_power_is_refused_with_its_cause(preset, topic, payload, cause):
    with pytest.raises(Rejected, match=cause) as refusal:
        Home({"preset": preset, "topic": topic}).send(0, topic, payload)
    assert (refusal.value.meter, refusal.value.topic) == ("m", topic)


def test_other_messages_of_a_working_source_are_not_refused():
    home = Home({"preset": "tasmota", "topic": "t"})
    assert home.send(0, "t/STATE", {"Uptime": 5}) is None
    assert home.send(1, "t/SENSOR", {"SML": {"Power": 5}}) == 5
    assert home.send(2, "t/SENSOR", {"SML": {"Freq": 50}}) is None
    with pytest.raises(Rejected, match="freq"):
        home.send(3600, "t/SENSOR", {"SML": {"Freq": 50}})


def test_a_part_that_turns_null_ends_the_sum():
    home = Home(sensor("l1"), sensor("l2"))
    assert [home.send(0, f"h/sensor/{name}/state", 5) for name in ("l1", "l2")] == [None, 10]
    assert home.send(1, "h/sensor/l1/state", "nan") is home.send(2, "h/sensor/l2/state", 6) is None
    with pytest.raises(Rejected, match="nan"):
        home.send(3, "h/sensor/l1/state", "nan")


def test_a_slow_meter_waits_for_the_whole_round():
    home = Home({"topic": "l1"}, {"topic": "l2"}, period_s=60)
    for minute in range(3):
        home.send(60 * minute, "l1", 100 * minute)
        home.send(60 * minute + 1, "l2", minute)
    assert home.live("grid_w") == [0, 101, 202]


def test_a_notification_of_one_phase_is_merged():
    home = Home({"preset": "shelly", "topic": "s"})

    def notify(second, **keys):
        return home.send(second, "s/events/rpc", {"params": {"ts": T + second, "em:0": keys}})

    assert notify(0, a_act_power=1) is None
    assert notify(1, a_act_power=1, b_act_power=20, c_act_power=300, total_act_power=321) == 321
    assert notify(2, b_act_power=50) == 351
    assert notify(3, b_act_power=None) is None
    assert notify(4, a_act_power=2) is None


def test_no_import_is_not_zero_until_export_is_known():
    home = Home({"preset": "amsreader", "topic": "ams"})
    assert home.send(0, "ams/meter/import/active", 0) is None
    assert home.send(1, "ams/meter/import/active", 40) == 40
    assert home.send(2, "ams", {"data": {"P": 0, "PO": 700}}) == -700
    assert home.send(4, "ams", {"data": {"P": 0}}) is None


def test_import_and_export_from_two_sensors():
    home = Home(sensor("in", field="import_w"), sensor("out", field="export_w"))
    assert home.send(0, "h/sensor/out/state", 0) is None
    assert home.send(1, "h/sensor/in/state", 0) == 0
    assert home.send(9000, "h/sensor/out/state", 70) == -70


def test_a_retained_value_completes_a_sum_but_is_no_reading():
    home = Home(sensor("l1"), sensor("l2"), sensor("pv", field="pv_w"))
    for name in ("l1", "l2", "pv"):
        assert home.send(0, f"h/sensor/{name}/state", 5, retained=True) is None
    assert home.live("grid_w") == []
    assert home.send(1, "h/sensor/l1/state", 100) == 105
    assert home.live("pv_w") == [None]
    with pytest.raises(Rejected, match="retained"):
        Home({"topic": "p"}).send(0, "p", 5, retained=True)


@pytest.mark.parametrize(
    ("source", "topic", "payload", "will", "word"),
    [
        ({"preset": "shelly"}, "s/status/em1:0", {"act_power": 9}, "s/online", "false"),
        ({"preset": "tasmota"}, "tele/a/SENSOR", {"ENERGY": {"Power": 9}}, "tele/a/LWT", "Offline"),
        ({"preset": "zigbee2mqtt"}, "z/a", {"power": 9}, "z/a/availability", {"state": "offline"}),
        ({"preset": "esphome"}, "e/sensor/power/state", 9, "e/status", "offline"),
        (sensor("p"), "h/sensor/p/state", 9, "h/sensor/p/state", "unavailable"),
    ],
)
def test_going_offline_ends_the_hold(source, topic, payload, will, word):
    for retained, minutes in ((False, 2), (True, 4)):
        home = Home(source | {"topic": topic})
        home.send(0, topic, payload)
        home.send(20, will, word, retained)
        home.send(180, topic, payload)
        assert home.live("grid_w") == [9] * minutes


def test_each_source_has_its_own_hold():
    home = Home(
        {"topic": "grid"},
        {"topic": "pv", "field": "pv_w", "invert": True, "hold_s": 100},
        sensor("battery", field="battery_w"),
    )
    home.send(0, "pv", -500)
    home.send(0, "h/sensor/battery/state", 0)
    for second in range(0, 1800, 20):
        home.send(second, "grid", 100)
    assert home.live("pv_w")[:2] == [500, 500]
    assert ["inverter_silent" in flags for flags in home.live("flags")[:4]] == [0, 0, 1, 1]
    assert home.live("battery_w") == [0] * 30  # unchanged, not unknown


def test_generation_in_the_grid_meters_own_message():
    topic = "tele/a/SENSOR"
    tasmota = {"preset": "tasmota", "topic": topic}
    home = Home(tasmota, tasmota | {"channel": 1, "field": "pv_w"}, period_s=60)
    home.send(0, topic, {"ENERGY": {"Power": [-300, 1000]}})
    assert home.live("load_w") == [700]


def test_an_untimed_inverter_does_not_make_a_backlog_late():
    home = Home({"topic": "pv", "field": "pv_w"}, period_s=10)
    for second in range(0, 180, 10):
        home.send(7200, "pv", 400)
        home.send(7200, "wattsplit/m/reading", {"ts": T + second, "power_w": -100})
    assert home.live("load_w") == [300] * 3


def test_a_lent_plug_is_no_part_of_the_mains():
    home = Home({"topic": "grid"}, {"topic": "p", "appliance": "kettle"})
    assert home.router.topics == ["wattsplit/+/reading", "grid"]
    assert home.router.parse("p", b"2000", T) == []
    assert home.send(1, "grid", 2100) == 2100


def test_subscriptions_never_overlap():
    shelly = {"preset": "shelly", "topic": "s/#"}
    home = Home(shelly, shelly | {"topic": "s/status/em1:1", "field": "pv_w"}, sensor("wind"))
    assert home.router.topics == ["wattsplit/+/reading", "h/sensor/wind/state", "s/#"]


@pytest.mark.parametrize(
    ("sources", "cause"),
    [
        ([{"topic": "wattsplit/m/live"}], "own topics"),
        ([{"topic": "a"}, {"topic": "a"}], "twice"),
        ([{"preset": "esphome", "topic": "p/sensor/energy/state"}], "reads no power"),
        ([{"preset": "esphome", "topic": "panel"}], "reads no power"),
    ],
)
def test_a_source_that_cannot_work_stops_the_start(sources, cause):
    with pytest.raises(InputError, match=cause):
        Home(*sources)
