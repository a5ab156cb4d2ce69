"""Ids that are heard once must not take a home's place, or stay for ever."""

import json
import sqlite3
from contextlib import closing

import pytest

from serve_support import START, InThread, ask, get, send
from support import Listener, wait_for
from wattsplit_models.minutes import DAY_S

SETTINGS = {
    "http": {"port": 0},
    "fsync": False,
    "history": {"max_meters": 3},
    "limits": {"max_meters": 8},
    "metrics": {"max_meters": 3, "max_appliances": 12},
}


def minutes(first, stop, power_w=6000):
    return [{"ts": START + 60 * i, "power_w": power_w + i % 2 * 2 - 1} for i in range(first, stop)]


def listed(served):
    meters = json.loads(get(f"{served.running.http_url}/api/meters")[1])["meters"]
    return {each["id"]: each["has_history"] for each in meters}


def known(served):
    return set(served.service.intake.models.copy())


def pass_time(served, seconds):
    """Of listening."""
    clock = served.service.link.clock
    served.call(lambda: setattr(clock, "now_s", clock.now_s + seconds))


def test_the_configured_home_comes_first_and_strays_expire(mosquitto, bus, tmp_path):
    strays = [f"stray{n}" for n in range(6)]
    with InThread(mosquitto.url, tmp_path, meters={"home": {}}, **SETTINGS) as served:
        send(bus, "cabin", minutes(0, 20, 20))  # little energy, but history
        for meter in strays:
            send(bus, meter, minutes(0, 1))
        send(bus, "flat", minutes(0, 20))
        send(bus, "home", minutes(0, 1))  # one past the limit
        for meter in ("cabin", *strays, "home", "flat"):
            ask(bus, meter, "settle")
        assert [meter for meter, kept in listed(served).items() if kept] == [
            "cabin",
            "home",
            "stray0",
        ]
        assert served.metric("appliance_energy_kwh_total", meter="home", appliance="kettle") >= 0
        wait_for(lambda: "home" in served.running.learner.meters)
        assert not served.running.learner.meters["home"].why_fixed
        pass_time(served, 2000)
        ask(bus, "home")
        assert len(known(served)) == 9
    with InThread(mosquitto.url, tmp_path, meters={"home": {}}, **SETTINGS) as served:
        pass_time(served, 2000)  # which adds up with the last run's
        wait_for(lambda: listed(served).keys() == {"cabin", "home", "flat"})
        send(bus, "flat", minutes(20, 21))
        ask(bus, "flat")
        assert known(served) == {"cabin", "home", "flat"}
        assert listed(served)["flat"]
        assert served.metric("meter_stale", meter="flat") == 0
        wait_for(lambda: "stray0" not in served.running.learner.meters)
        with Listener(mosquitto.url, "wattsplit/+/counters") as late:
            late.publish("wattsplit/last/counters", "{}")
            late.wait("wattsplit/last/counters")
            assert {t.split("/")[1] for t, _ in late.messages} == {"cabin", "home", "flat", "last"}
    with closing(sqlite3.connect(tmp_path / "state.sqlite")) as db:
        assert db.execute("SELECT count(*) FROM meters").fetchone() == (3,)


@pytest.mark.parametrize(("count", "away_s"), [(2, 4000), (20, 401 * DAY_S)])
def test_a_meter_that_comes_back_after_it_expired_has_its_counters(
    mosquitto, bus, tmp_path, count, away_s
):
    with InThread(mosquitto.url, tmp_path, **SETTINGS) as served:
        send(bus, "home", minutes(0, count))
        ask(bus, "home", "settle")
        pass_time(served, away_s)
        wait_for(lambda: not listed(served))
    with InThread(mosquitto.url, tmp_path, **SETTINGS) as served:
        assert not known(served)
        send(bus, "home", minutes(1000, 1010))
        ask(bus, "home", "settle")
    assert bus.payloads("wattsplit/home/window")[-1]["import_kwh"] == pytest.approx(count / 10 + 1)
