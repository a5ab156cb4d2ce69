"""Days and health in the running service."""

import orjson
from pytest import approx

from serve_support import START, InThread, ask, get, send
from support import Listener, wait_for
from wattsplit.store.backup import back_up, restore


def answer(served, path):
    return orjson.loads(get(f"{served.running.http_url}/api/{path}")[1])


def test_with_history_off_days_and_health_outlive_a_backup(mosquitto, tmp_path):
    settings = {"history": {"enabled": False}, "http": {"port": 0}, "meters": {"named": {}}}
    start = START - 3600  # a day of one hour, and the six that follow
    rows = [{"ts": start + 60 * i, "power_w": 300 + i % 7} for i in range(425)]
    with InThread(mosquitto.url, tmp_path / "a", **settings) as s, Listener(mosquitto.url) as bus:
        send(bus, "null", [{"power_w": None}] * 3)
        send(bus, "stuck", [row | {"power_w": 777} for row in rows[:90]])
        send(bus, "home", rows)
        [day] = bus.wait("wattsplit/home/day")
        ask(bus, "home")  # the roll takes a day after the broker has it
        wait_for(
            lambda: s.metric(
                "source_fault", meter="null", topic="wattsplit/null/reading", fault="refused"
            )
        )
        meters = {each["id"]: each for each in answer(s, "meters")["meters"]}
        assert [each["health"] for each in meters.values()] == (
            ["ok", "never_heard", "never_heard", "bad_signal"]
        )
        assert "a reading needs a number in power_w" in meters["null"]["cause"]
        assert meters["home"]["live"]["load_w"] == rows[-1]["power_w"]
        assert meters["home"]["has"] == day["has"]
        assert s.metric("fleet_health", health="never_heard") == 2
    back_up(tmp_path / "a", tmp_path / "backup")
    restore(tmp_path / "backup", tmp_path / "b")
    with InThread(mosquitto.url, tmp_path / "b", **settings) as s:
        days = answer(s, "meters/home/days?days=2")
        assert (days["date"], days["minutes"]) == (["2025-12-31"], [60])
        assert [*days["load_kwh"], day["load_kwh"]] == approx([0.303] * 2, abs=1e-3)
        assert answer(s, "fleet/day")["peak"]["meters"][0]["id"] == "home"
