"""`wattsplit init` against a real broker."""

import json
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import typer
import yaml
from typer.testing import CliRunner

from support import Listener, Mosquitto, free_port, wait_for, wattsplit
from wattsplit.bus import keepalive
from wattsplit.bus.subscription import subscribed
from wattsplit.cli import init
from wattsplit.cli.init_roles import choose
from wattsplit.cli.main import build
from wattsplit.settings.broker import BrokerSettings
from wattsplit.settings.config import load_config
from wattsplit.sources.router import Router
from wattsplit.sources.survey import Survey
from wattsplit_models.errors import InputError

T = 1_780_315_200
SHELLY = {"shellypro3em-1/status/em:0": {"total_act_power": 450}}
HOUSE = SHELLY | {"ha/sensor/solar_power/state": -900, "ha/sensor/battery_power/state": 20}


@contextmanager
def publishing(url, messages):
    """They go out once `init` has subscribed, and its seconds start when it has heard them all."""

    @contextmanager
    def hearing(settings, filters, hear):
        heard = set()

        def note(topic, *message):
            hear(topic, *message)
            heard.add(topic)

        with subscribed(settings, filters, note) as client:
            for topic, payload in messages.items():
                device.publish(topic, payload)
            wait_for(lambda: heard >= messages.keys())
            yield client

    with Listener(url, next(iter(messages))) as device, pytest.MonkeyPatch.context() as patch:
        patch.setattr(init, "subscribed", hearing)
        yield


def arguments(broker, path):
    return ["init", "--broker", broker.url, "--seconds", "0", "-o", str(path)]


def test_it_writes_what_serve_reads(broker, tmp_path):
    path = tmp_path / "wattsplit.yaml"
    with publishing(broker.url, HOUSE):
        output = wattsplit(*arguments(broker, path), "--pv", "solar", "--home-assistant")
    assert "450 W  shellypro3em-1/status" in output
    config = load_config(path, {})
    assert (config.broker.url, config.homeassistant.meters) == (broker.url, ["home"])
    router, pieces = Router(config.meters), {}
    for topic, payload in reversed(HOUSE.items()):
        for sample in router.parse(topic, json.dumps(payload).encode(), T):
            values = router.join(pieces, sample)
    assert values == {"power_w": 450, "pv_w": 900}


def test_it_asks_in_a_terminal(embedded, tmp_path, monkeypatch):
    monkeypatch.setattr(init, "_is_terminal", lambda: True)
    path = tmp_path / "wattsplit.yaml"
    answers = ["9", "", "2", "", "1", "n", "y"]  # a slip, grid, PV, wind, battery, sign, discovery
    with publishing(embedded.url, HOUSE):
        CliRunner().invoke(build(("init",)), arguments(embedded, path), "\n".join(answers) + "\n")
    config = yaml.safe_load(path.read_text())
    roles = [
        (s["preset"], s.get("field"), s.get("invert")) for s in config["meters"]["home"]["sources"]
    ]
    assert roles == [
        ("shelly", None, None),
        ("ha-statestream", "pv_w", True),
        ("ha-statestream", "battery_w", True),
    ]
    assert config["homeassistant"] == {"meters": ["home"]}


def test_unasked_it_sums_nothing_and_keeps_a_password_private(mosquitto, tmp_path, monkeypatch):
    monkeypatch.setenv("WATTSPLIT_BROKER__PASSWORD", "0123")
    path = tmp_path / "wattsplit.yaml"
    with publishing(mosquitto.url, SHELLY | {"zigbee2mqtt/Desk plug": {"power": 5}}):
        wattsplit(*arguments(mosquitto, path), "--username", "me")
    monkeypatch.delenv("WATTSPLIT_BROKER__PASSWORD")
    config = load_config(path, {})
    assert list(config.meters) == ["shellypro3em-1", "desk-plug"]
    assert config.homeassistant.meters == []
    assert (config.broker.password.get_secret_value(), path.stat().st_mode & 0o77) == ("0123", 0)


def test_it_fails_plainly_and_overwrites_nothing(embedded, tmp_path):
    path = tmp_path / "wattsplit.yaml"
    path.write_text("mine")
    with pytest.raises(InputError, match="exists: add --force"):
        wattsplit(*arguments(embedded, path), "--yes")
    started = time.monotonic()
    with pytest.raises(InputError, match="no meter among"):
        wattsplit(*arguments(embedded, path), "--force", "--seconds", 0.3)
    assert time.monotonic() - started >= 0.3
    with pytest.raises(InputError, match="cannot reach"):
        wattsplit("init", "--broker", f"mqtt://127.0.0.1:{free_port()}", "-o", path, "--force")
    assert path.read_text() == "mine"


def test_every_preset_is_recognised_once():
    survey = Survey("UTC")
    messages = {
        "tele/a/SENSOR": {"Time": "2026-06-01T11:00:00", "ENERGY": {"Power": [1, 2]}},
        "s/status/em1:0": {"act_power": 3},
        "s/events/rpc": {"params": {"ts": T, "em1:0": {"act_power": 3}}},
        **{f"shellies/shellyem3-1/emeter/{i}/power": i + 1 for i in range(3)},
        "zigbee2mqtt/Main meter": {"power": 5},
        "zigbee2mqtt/Door": {"contact": True},
        "homeassistant/sensor/grid_power/state": 0.007,
        "homeassistant/sensor/grid_power/unit_of_measurement": "kW",
        "panel/sensor/power/state": 8,
        "panel/sensor/power_factor/state": 1,
        "dsmr/reading/electricity_currently_delivered": 0.009,
        "dsmr/reading/electricity_currently_returned": 0,
        "emon/pi/power1": 10,
        "glow/1/SENSOR/electricitymeter": {"electricitymeter": {"power": {"value": 0.011}}},
        "han/list1": {"t": T, "data": {"P": 12}},
        "wattsplit/flat/reading": {"power_w": 13},
        "N/1/system/0/Ac/Grid/L1/Power": {"value": 10},
        "N/1/system/0/Ac/Grid/L2/Power": {"value": 4},
        "N/1/system/0/Dc/Pv/Power": {"value": 500},
        "evcc/site/grid/power": 15,
        "evcc/site/pv/1/power": 99,
        "solar/ac/power": 16,
        "solar/dc/power": 99,
        "solar/114100000001/0/power": 99,
        "iotawatt/status": {"outputs": [{"name": "Mains", "value": 17}]},
        "inverter/total/P_AC": 18,
        "plug/status/switch:0": {"apower": 19},
        "shellies/plug/relay/0/power": 20,
        "weather/#1": {"P": "high"},
    }
    for topic, payload in messages.items():
        survey.hear(topic, json.dumps(payload).encode(), T, False)
    assert {device.power_w: device.settings for device in survey.devices()} == {
        1: {"preset": "tasmota", "topic": "tele/a/SENSOR", "ts": "arrival"},
        2: {"preset": "tasmota", "topic": "tele/a/SENSOR", "ts": "arrival", "channel": "1"},
        3: {"preset": "shelly", "topic": "s/events/rpc"},
        6: {"preset": "shelly-gen1", "topic": "shellies/shellyem3-1"},
        5: {"preset": "zigbee2mqtt", "topic": "zigbee2mqtt/Main meter"},
        7: {
            "preset": "ha-statestream",
            "topic": "homeassistant/sensor/grid_power/state",
            "unit": "kW",
        },
        8: {"preset": "esphome", "topic": "panel/sensor/power/state"},
        9: {"preset": "dsmr-reader", "topic": "dsmr/reading"},
        10: {"preset": "emonhub", "topic": "emon/pi"},
        11: {"preset": "glow", "topic": "glow/1/SENSOR/electricitymeter"},
        12: {"preset": "amsreader", "topic": "han"},
        13: {},
        14: {"preset": "victron", "topic": "N/1"},
        15: {"preset": "evcc", "topic": "evcc"},
        16: {"preset": "opendtu", "topic": "solar/ac/power"},
        17: {"preset": "iotawatt", "topic": "iotawatt/status"},
        18: {"topic": "inverter/total/P_AC", "field": "pv_w"},
        19: {"preset": "shelly", "topic": "plug/status", "channel": "0"},
        20: {"preset": "shelly-gen1", "topic": "shellies/plug", "channel": "0"},
    }


def proposed(messages, grid=(), plug=(), may_ask=False):
    survey = Survey("UTC")
    for topic, payload in messages.items():
        survey.hear(topic, json.dumps(payload).encode(), T, False)
    roles = dict.fromkeys(("pv_w", "wind_w", "battery_w"))
    meters = choose(survey.devices(), "home", list(grid), roles, list(plug), may_ask)
    return [(s["topic"], s.get("field", s.get("appliance"))) for s in meters["home"]["sources"]]


@pytest.mark.parametrize("grid", [[], ["1"], ["1,3"]])
@pytest.mark.parametrize(
    "names",
    [
        ("p1/sensor/power_consumed", "p1/sensor/power_produced"),
        ("p1/sensor/power_delivered", "p1/sensor/power_returned"),
        ("ha/sensor/meter_power_consumption", "ha/sensor/meter_power_production"),
    ],
)
def test_two_unsigned_sensors_are_import_less_export(names, grid):
    imported, exported = (f"{name}/state" for name in names)
    messages = {imported: 0, exported: 2500, f"{names[0]}_l1/state": 0}
    if grid == ["1,3"]:
        grid = [f"{imported},{exported}"]
    assert proposed(messages, grid) == [(imported, "import_w"), (exported, "export_w")]


def test_a_homes_load_and_generation_are_no_pair():
    load, made = (f"ha/sensor/power_{name}/state" for name in ("consumption", "production"))
    assert proposed({load: 400, made: 2500}, [load]) == [(load, None)]


PLUGS = {"zigbee2mqtt/Kettle plug": {"power": 0}, "washer/status/switch:0": {"apower": 3}}
WITH_PLUGS = SHELLY | {"solar/ac/power": 600} | PLUGS
ROLES = [
    ("shellypro3em-1/status", None),
    ("solar/ac/power", "pv_w"),
    ("washer/status", "washing machine"),
    ("zigbee2mqtt/Kettle plug", "kettle"),
]


def test_it_offers_an_inverter_and_plugs(monkeypatch):
    answers = iter(["", "", "", "", "3,4", "washing machine", ""])
    monkeypatch.setattr(typer, "prompt", lambda _, default, **__: next(answers) or default)
    assert proposed(WITH_PLUGS, may_ask=True) == ROLES


def test_options_name_the_plugs():
    assert proposed(WITH_PLUGS, plug=["washing machine=washer", "kettle"]) == ROLES
    with pytest.raises(InputError, match="gave no grid power"):
        proposed(WITH_PLUGS, ["solar"])


def test_an_inverter_that_the_grid_meter_knows_is_not_added():
    messages = {"evcc/site/grid/power": 1, "evcc/site/pvPower": 600, "solar/ac/power": 600}
    assert proposed(messages) == [("evcc", None)]


def test_a_victron_is_asked_to_go_on_publishing(mosquitto, monkeypatch):
    monkeypatch.setattr(keepalive, "EVERY_S", 0.01)
    with (
        Listener(mosquitto.url, "R/#") as gx,
        keepalive.keeping_alive(BrokerSettings(url=mosquitto.url), ["R/1/keepalive"]),
    ):
        wait_for(lambda: set(gx.raw("R/1/keepalive")) == {b"", keepalive.CHANGES_ONLY})


def test_a_broker_that_denies_everything_at_once_is_named(tmp_path):
    allowed = {"acltype": "subscribePattern", "topic": "shellypro3em-1/#", "allow": True}
    rules = {
        "defaultACLAccess": {"publishClientSend": True, "publishClientReceive": True},
        "roles": [{"rolename": "reader", "acls": [allowed]}],
        "groups": [{"groupname": "all", "roles": [{"rolename": "reader"}]}],
        "anonymousGroup": "all",
        "clients": [],
    }
    (tmp_path / "rules.json").write_text(json.dumps(rules))
    plugin = next(Path("/usr/lib").glob("*/mosquitto_dynamic_security.so"), None)
    if not plugin:
        pytest.skip("Mosquitto's dynamic security plugin is not installed")
    lines = [f"plugin {plugin}", f"plugin_opt_config_file {tmp_path / 'rules.json'}"]
    with Mosquitto(tmp_path, [*Mosquitto.DEFAULTS, *lines]) as broker:
        words = arguments(broker, tmp_path / "wattsplit.yaml")
        with pytest.raises(InputError, match=r"took the login, but denies reading #.*--topic"):
            wattsplit(*words)
        with publishing(broker.url, SHELLY):
            assert "450 W" in wattsplit(*words, "--topic", "shellypro3em-1")
