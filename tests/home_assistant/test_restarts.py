"""A served process that is killed and restarted, as the broker and a real Home Assistant see it."""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from alerts.scripted import two_washes
from serve_support import InProcess, ask, readings, send
from support import Listener, wait_for
from wattsplit.store.models import RECHECK_S

HERE = Path(__file__).parent
PYTHON = os.environ.get("HOME_ASSISTANT_PYTHON")
FEWER = HERE.parent / "core/released/format-1/bphmm.model"  # fridge, kettle and heat_pump
POWER, ENERGY = (f"wattsplit/home/homeassistant/{each}" for each in ("power", "energy"))


@pytest.fixture
def rows(home):
    """1,500 minutes, up to the present."""
    start = int(time.time()) // 60 * 60 - 1500 * 60
    return [row | {"ts": start + 60 * i} for i, row in enumerate(readings(home, 1500))]


def test_neither_a_replay_nor_a_backlog_is_sent(mosquitto, tmp_path, model_path, home, monkeypatch):
    monkeypatch.setenv("WATTSPLIT_HOMEASSISTANT__METERS", "home")
    rows, service = readings(home, 1000), InProcess(mosquitto.url, tmp_path, "--model", model_path)
    with Listener(mosquitto.url, "#") as bus:

        def shows_last_minute():
            powers = bus.payloads(POWER)
            return (
                powers and powers[-1]["load"] == bus.payloads("wattsplit/home/live")[-1]["load_w"]
            )

        with service:
            send(bus, "home", rows[:900])
            ask(bus, "home")
            wait_for(shows_last_minute)
        wait_for(lambda: bus.raw("wattsplit/status")[-1] == b"offline")
        before = len(bus.raw(POWER))
        send(bus, "home", rows[900:])
        with service:
            ask(bus, "home")
            wait_for(shows_last_minute)
        assert len(bus.raw(POWER)) - before <= 3  # one, unless the machine stalls for seconds
        assert all(bus.raw("homeassistant/device/+/config"))
        kwh = [sum(state["appliances"].values()) for state in bus.payloads(ENERGY)]
        assert kwh == sorted(kwh)


@contextmanager
def home_assistant(folder, broker):
    """Gives a function that asks what it knows."""
    folder.mkdir(exist_ok=True)
    (folder / "configuration.yaml").touch()
    command = [PYTHON, "-I", HERE / "core.py", folder, str(broker.port), "custom"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def look(*on_dashboard):
            process.stdin.write(json.dumps(on_dashboard).encode() + b"\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        yield look


@pytest.mark.skipif(not PYTHON, reason="HOME_ASSISTANT_PYTHON is not set")
def test_home_assistant_core(mosquitto, tmp_path, model_path, model, rows, monkeypatch):
    monkeypatch.setenv("WATTSPLIT_HOMEASSISTANT__METERS", "home")
    monkeypatch.setenv("WATTSPLIT_HOMEASSISTANT__DISCOVERY_PREFIX", "custom")
    given = shutil.copy(model_path, tmp_path / "home.model")
    service = InProcess(mosquitto.url, tmp_path / "state", "--model", given)
    core = lambda: home_assistant(tmp_path / "core", mosquitto)  # noqa: E731

    def is_showing(look, devices):
        seen = look()
        states = [v for k, v in seen["states"].items() if not k.endswith(("_alert", "_time_left"))]
        has_values = not {"unknown", "unavailable"} & {*states}
        return has_values and len(seen["devices"]) == devices and len(states) == 3 * devices

    def changes(look, entity):
        return [state for name, state in look()["changes"] if name == entity]

    with Listener(mosquitto.url, "#") as bus:
        with core() as look:
            with service:
                wait_for(lambda: b"online" in bus.raw("homeassistant/status"))
                send(bus, "home", rows[:900])
                wait_for(lambda: is_showing(look, 1 + len(model.names)))
                sensors = [f"sensor.home_{name}_energy" for name in model.names]
                assert look(*sensors)["issues"] == [[]] * len(sensors)
                assert look("sensor.home_load")["issues"] != [[]]
            wait_for(lambda: changes(look, "sensor.home_load")[-1] == "unavailable")
            before = len(changes(look, "sensor.home_load"))
            send(bus, "home", rows[900:1400])
            with service:
                ask(bus, "home")
                load_w = str(bus.payloads("wattsplit/home/live")[-1]["load_w"])
                wait_for(lambda: look()["states"]["sensor.home_load"] == load_w)
            loads = changes(look, "sensor.home_load")[before:]
            assert len({*loads} - {"unavailable"}) <= 2  # it shows the last one again, at first
            assert None not in [state for _, state in look()["changes"]]
            energies = changes(look, "sensor.home_fridge_energy")
            kwh = [float(each) for each in energies if each[0].isdigit()]
            assert kwh == sorted(kwh)
            assert kwh[-1] > kwh[0]

        with service:
            send(bus, "home", rows[1400:1420])
            with core() as look:  # it has restarted, and then appliances are dropped
                wait_for(lambda: is_showing(look, 1 + len(model.names)))
                shutil.copy(FEWER, given)
                time.sleep(RECHECK_S)
                send(bus, "home", rows[1420:1430])
                wait_for(lambda: len(look()["entities"]) == 5 + 3 * 3)
                wait_for(lambda: len(look()["devices"]) == 4)

        monkeypatch.delenv("WATTSPLIT_HOMEASSISTANT__METERS")
        with service:  # the meter is taken out while Home Assistant is away
            wait_for(lambda: bus.raw(ENERGY)[-1] == b"")
            with core() as look:
                wait_for(lambda: not (look()["entities"] or look()["devices"]))


@pytest.mark.skipif(not PYTHON, reason="HOME_ASSISTANT_PYTHON is not set")
def test_the_blueprint_sends_an_alert_to_a_phone_once(mosquitto, tmp_path, monkeypatch):
    monkeypatch.setenv("WATTSPLIT_HOMEASSISTANT__METERS", "home")
    monkeypatch.setenv("WATTSPLIT_HOMEASSISTANT__DISCOVERY_PREFIX", "custom")
    (blueprints := tmp_path / "core/blueprints/automation").mkdir(parents=True)
    shutil.copy(HERE.parents[1] / "deploy/homeassistant/alerts.yaml", blueprints)
    rows, model = two_washes(tmp_path)
    service = InProcess(mosquitto.url, tmp_path / "state", "--model", model)

    def state(look, entity):
        return look()["states"].get(entity, "unavailable")

    with Listener(mosquitto.url, "#") as bus:
        phone = {"name": "phone", "command_topic": "phone"}
        bus.client.publish("custom/notify/phone/config", json.dumps(phone), 1, retain=True)
        with home_assistant(tmp_path / "core", mosquitto) as look:
            with service:
                wait_for(lambda: state(look, "notify.phone") == "unknown")
                send(bus, "home", rows[:-62])
                wait_for(lambda: state(look, "sensor.home_washer_time_left") == "40")
                assert state(look, "event.home_alert") == "unknown"
                send(bus, "home", rows[-62:])
                wait_for(lambda: bus.raw("phone"))
                wait_for(lambda: state(look, "sensor.home_washer_time_left") == "unknown")
            wait_for(lambda: state(look, "event.home_alert") == "unavailable")
            with service:
                wait_for(lambda: state(look, "event.home_alert") != "unavailable")
                ask(bus, "home")
        with service, home_assistant(tmp_path / "core", mosquitto) as look:
            wait_for(lambda: state(look, "event.home_alert") != "unavailable")
            ask(bus, "home")
        assert len({each["id"] for each in bus.payloads("wattsplit/home/alert")}) == 2
        assert bus.raw("phone") == [b"Washer has finished."]
