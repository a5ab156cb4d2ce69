"""From the built-in model to a fitted one, with a real broker, workers and child processes."""

import os
import subprocess
import sys

import pytest

from serve_support import START
from support import wait_for
from teaching.parts import DAY_MIN, QUICK, learning_service
from wattsplit.learning.process import RoundProcess, Task
from wattsplit_models.builtin import builtin_model


def test_from_the_built_in_model_to_a_fitted_one_with_rising_kwh(mosquitto, tmp_path, long_home):
    settings = {"workers": 2, "learning": QUICK, "homeassistant": {"meters": ["home"]}}
    with learning_service(mosquitto, tmp_path, long_home, 0, **settings) as s:
        live = s.feed(DAY_MIN + 90)  # history is counted once an hour
        assert live["model"] == builtin_model().id
        assert live["other_w"] >= live["always_on_w"] > 50
        wait_for(lambda: "1 of 3 days" in s.state().get("text", ""))
        assert "home (UTC) is collecting: " in s.teach("status")
        labels = {"meter": "home", "phase": "collecting", "waiting_for": "history"}
        assert s.served.metric("learning_phase", **labels) == 1
        assert s.served.metric("model_drift", meter="home") is None

        s.feed(2 * DAY_MIN - 60)
        s.until_learned()
        name = "kettle"
        wait_for(lambda: name in s.appliances())
        assert "electric_shower" not in s.teach("status")
        assert 0 <= s.served.metric("model_drift", meter="home") <= 1
        first = s.feed(DAY_MIN // 2)
        energy = "wattsplit/home/homeassistant/energy"
        before_kwh = s.listener.payloads(energy)[-1]["appliances"][name]

        assert f"{name}: Tea {{{{ time }}}}" in s.teach("name", name, "Tea {{ time }}")
        assert s.feed(DAY_MIN // 3)["model"] == first["model"]  # a name needs no training
        topic = f"homeassistant/device/wattsplit-home-{name}/config"
        wait_for(lambda: b"Tea {{ time }}" in b"".join(s.listener.raw(topic)))
        config = s.listener.payloads(topic)
        assert config[-1]["device"]["name"] == "Tea {{ time }}"
        assert config[-1]["components"] == config[0]["components"]
        assert s.listener.payloads(energy)[-1]["appliances"][name] > before_kwh > 0
        assert s.served.metric("model_swaps_total") == 2
        sent = s.sent
        windows = s.listener.payloads("wattsplit/home/window")

    with learning_service(mosquitto, tmp_path, long_home, sent, **settings) as s:
        assert s.feed(60)["model"] == first["model"]
        assert s.appliances()[name]["label"] == "Tea {{ time }}"
        windows += s.listener.payloads("wattsplit/home/window")
    kwh = [each["appliances"][name]["energy_kwh"] for each in windows]
    assert kwh == sorted(kwh)
    true_kwh = long_home.power_w[: s.sent, long_home.names.index("kettle")].sum()
    assert kwh[-1] == pytest.approx(true_kwh / 60_000, rel=0.3)


def test_a_stuck_or_killed_child_delays_no_reading(embedded, state_dir, long_home, monkeypatch):
    monkeypatch.setattr(
        RoundProcess, "command", (sys.executable, "-c", "import time; time.sleep(600)")
    )
    with learning_service(embedded, state_dir, long_home) as s:
        s.until("training")
        child = wait_for(lambda: s.learner.process.child)
        wait_for(lambda: os.getpriority(os.PRIO_PROCESS, child.pid) == 19)
        first = s.feed(3)
        child.kill()
        assert "was stopped" in s.until("retry")["text"]
        assert s.feed(3)["ts"] == first["ts"] + 180
        assert (s.rounds("failed"), s.served.metric("healthy")) == (1, 1)
        s.teach("review")
        child = wait_for(lambda: s.learner.process.child)
    wait_for(lambda: child.poll() is not None)


def test_the_child_ends_when_its_input_closes_as_when_the_service_is_killed(state_dir):
    nothing = {"model": None, "lessons": [], "plugs": [], "forget": [], "known": []}
    nothing |= {"is_builtin": True, "zone": "UTC"}
    about = {"meter": "home", "now_ts": START + 7 * 86_400, "period_s": 60, "only_drift": False}
    task = Task(state_dir=state_dir, settings={}, **about, **nothing)
    ended = subprocess.run(
        RoundProcess.command, input=task.model_dump_json() + "\n", capture_output=True, text=True
    )
    assert (ended.returncode, ended.stdout, ended.stderr) == (1, "", "")
