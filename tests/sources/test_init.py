"""`wattsplit init` against a real broker."""

import json
import threading
from contextlib import contextmanager

import pytest
import yaml
from typer.testing import CliRunner

from support import Listener, free_port, wattsplit
from wattsplit.cli import init
from wattsplit.cli.main import build
from wattsplit.settings.config import load_config
from wattsplit.sources.router import Router
from wattsplit.sources.survey import Survey
from wattsplit_models.errors import InputError

T = 1_780_315_200
SHELLY = {"shellypro3em-1/status/em:0": {"total_act_power": 450}}
HOUSE = SHELLY | {"ha/sensor/solar_power/state": -900, "ha/sensor/battery_power/state": 20}


@contextmanager
def publishing(url, messages):
    stop = threading.Event()

    def repeat():
        while not stop.wait(0.05):
            for topic, payload in messages.items():
                device.publish(topic, payload, qos=0)

    with Listener(url) as device:
        thread = threading.Thread(target=repeat)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


def arguments(broker, path):
    return ["init", "--broker", broker.url, "--seconds", "0.7", "-o", str(path)]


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
    with pytest.raises(InputError, match="no meter among"):
        wattsplit(*arguments(embedded, path), "--force")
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
    }
