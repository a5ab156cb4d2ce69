"""Which alerts reach the event entity."""

import json
from types import SimpleNamespace

import pytest

from wattsplit.outputs import homeassistant_alerts
from wattsplit.outputs.homeassistant_alerts import HomeAssistantAlerts
from wattsplit.settings.config import HomeAssistantSettings

CLOCK = SimpleNamespace(s=1e9)


@pytest.fixture(autouse=True)
def _clock(monkeypatch):
    monkeypatch.setattr(homeassistant_alerts, "time", SimpleNamespace(time=lambda: CLOCK.s))


def passed_on(ages_s, memory, pace_s=0):
    """Minutes of these ages come, each with an alert, and then all is quiet."""
    sent, start_s = [], CLOCK.s
    alerts = HomeAssistantAlerts(HomeAssistantSettings(meters=["home"]))
    publish = lambda topic, payload: sent.append(json.loads(payload))  # noqa: E731
    alerts.start(SimpleNamespace(publish=publish, recall=memory.get, remember=memory.__setitem__))
    for age_s in ages_s:
        CLOCK.s += pace_s
        alert = {"id": age_s, "kind": "finished", "appliance": "washer", "text": "Done."}
        alerts.on_result("home", "live", {"ts": start_s - age_s})
        alerts.on_result("home", "alert", alert | {"ts": start_s - age_s})
    CLOCK.s += 1
    alerts.on_caught_up()
    assert all(each["event_type"] == "finished" for each in sent)
    return [each["id"] for each in sent]


def test_only_fresh_alerts_and_each_once_even_over_a_restart():
    memory = {}
    assert passed_on([90_000, 2400, 600, 600], memory) == [600]
    assert passed_on([600, 60], memory) == [60]


def test_a_meter_with_a_slow_clock_is_heard_but_a_replay_is_not():
    assert passed_on([7200, 7140], {}, pace_s=60) == [7200, 7140]
    assert passed_on([7200, 7140], {}, pace_s=2) == []
