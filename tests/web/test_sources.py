"""Sources that give no readings, from the message to what is listed and told."""

import time
from types import SimpleNamespace

import orjson
import pytest

from wattsplit.core.intake import Intake
from wattsplit.outputs import sources
from wattsplit.outputs.roll.roll import Roll
from wattsplit.settings.config import Config
from wattsplit.sources.plugs import PlugTable
from wattsplit.sources.router import Router

NATIVE = "wattsplit/home/reading"
GRID = {"topic": "grid", "power_w": "p"}
PV = {"topic": "pv", "pv_w": "p"}


def unstored_roll():
    return Roll(SimpleNamespace(records=list, put_line=lambda *_: None))


class Service:
    """The intake and the watch, on a clock that the test moves."""

    def __init__(self, *configured, memory=None):
        config = Config.model_validate({"meters": {"home": {"sources": list(configured)}}})
        router, self.roll, self.now_s = Router.of(config), unstored_roll(), 0
        self.memory, self.alerts = {} if memory is None else memory, []
        self.recall, self.remember = self.memory.get, self.memory.__setitem__
        self.watch = sources.SourceWatch(router, self.roll, None, lambda: self.now_s, self.alert)
        self.watch.start(self)
        self.intake = Intake(
            config.limits, router, PlugTable(config), lambda _: None, lambda *_: None
        )
        self.intake.watch = self.watch.take

    def alert(self, meter, payload):
        self.alerts.append(payload)

    def send(self, topic, payload, times=1, retained=False):
        data = payload if isinstance(payload, bytes) else orjson.dumps(payload)
        for _ in range(times):
            self.intake.inputs(topic, data, time.time(), retained)

    def hear(self, quiet_s=300):
        self.roll.on_heard([("home", time.time(), quiet_s)])

    def after(self, seconds):
        self.now_s += seconds
        self.watch.on_caught_up()
        self.listed = self.watch.faults.get("home", [])
        return [(each["topic"], each["fault"], each["is_sure"]) for each in self.listed]


def test_an_unheard_source_is_listed_at_once_and_told_once_and_an_inverter_has_a_day():
    service = Service(GRID, PV)
    assert service.after(1) == [("grid", "never_heard", False), ("pv", "never_heard", False)]
    assert service.after(3600) == [("grid", "never_heard", True), ("pv", "never_heard", False)]
    service.after(1)
    [alert] = service.alerts
    assert (alert["kind"], alert["fault"]) == ("signal", "never_heard")
    assert "ACL" in alert["text"]
    service.send("grid", {"p": 5})
    service.hear()
    assert service.after(86_400) == [("pv", "never_heard", True)]


def test_a_source_that_once_gave_a_reading_is_not_unheard_after_a_restart():
    first = Service(PV)
    first.send("pv", {"p": 5})
    assert Service(PV, memory=first.memory).after(10**6) == []


@pytest.mark.parametrize("topic", ["grid", NATIVE])
def test_refused_messages_are_shown_cut_short_and_never_quoted_in_an_alert(topic):
    service = Service(GRID) if topic == "grid" else Service()
    service.send(topic, {"p": None, "power_w": None, "supply": "1234" * 500})
    assert service.after(1) == [(topic, "refused", False)]
    service.send(topic, {"p": None, "power_w": None, "supply": "1234" * 500}, times=2)
    assert service.after(1) == [(topic, "refused", True)]
    text = service.listed[0]["last_message"]["text"]
    assert (text[:9], len(text)) == ('{"p":null', sources.SHOWN_BYTES + 1)
    assert "power" in service.alerts[0]["text"]
    assert "12341234" not in str(service.alerts)
    service.send(topic, {"p": 1, "power_w": 1})
    service.hear()
    assert service.after(1) == []


@pytest.mark.parametrize("topic", ["grid", NATIVE])
def test_a_working_meter_may_stumble_but_not_for_long(topic):
    service = Service(GRID) if topic == "grid" else Service()
    service.send(topic, {"p": 1, "power_w": 1})
    service.hear()
    service.send(topic, {"p": None})
    assert service.after(1) == []
    service.send(topic, {"p": None}, times=5)
    assert (service.after(1), service.alerts) == ([(topic, "refused", False)], [])
    service.roll.on_heard([("home", None, 0)])
    assert service.after(600) == [(topic, "refused", True)]


def test_messages_that_are_not_refused_and_give_nothing():
    service = Service(GRID)
    service.send("grid", b"")
    assert service.after(600) == [("grid", "no_reading", True)]
    service.send("grid", {"p": 1}, retained=True)
    assert service.after(1) == [("grid", "no_reading", True)]
    service.send("grid", {"p": 1})  # and yet the meter is never heard
    assert service.after(1) == [("grid", "incomplete", True)]


def test_strays_take_bounded_memory(monkeypatch):
    monkeypatch.setattr(sources, "MAX_NATIVE", 5)
    service = Service()
    for number in range(50):
        service.send(f"wattsplit/m{number}/reading", b"x")
    service.after(1)
    assert len(service.watch.faults) == 5
    monkeypatch.setattr(sources, "DAY_S", -1)
    service.after(1)
    assert service.watch.faults == service.roll.table.rows == {}


def test_silence_follows_the_meters_own_pace_and_the_fleets_verdict():
    roll, now_s = unstored_roll(), time.time()
    roll.on_heard([("slow", now_s - 1000, 1950), ("fast", now_s - 1000, 300)])
    roll.on_heard([("offline", now_s, 300), ("offline", None, 0), ("restored", None, 300)])
    assert [roll.is_silent(each) for each in ("slow", "fast", "offline")] == [False, True, True]
    assert not roll.is_silent("restored")
