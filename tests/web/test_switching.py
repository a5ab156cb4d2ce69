"""Switching a meter's minute history on and off."""

from contextlib import closing

import pytest

from serve_support import InThread, ask, send
from support import Listener, wait_for
from wattsplit.settings.config import HistorySettings
from wattsplit.store.history.recorder import History
from web.parts import START, record, serve, steady


@pytest.fixture
def opened(tmp_path):
    return lambda **settings: closing(
        History(tmp_path / "history.sqlite", HistorySettings(**settings))
    )


def hear(history, meters, ts=START):
    for meter in meters:
        record(history, meter, steady(ts, ts + 600))


def minutes(history, meters):
    return [len(history.reader.minutes(meter)[0]) for meter in meters]


def test_switches_last_and_give_no_other_meter_a_place(opened):
    with opened(max_meters=2) as history:
        hear(history, "abcd")
        history.switch("a", False)
        history.switch("b", False, erase=True)
        history.switch("c", True)
        hear(history, "abcd", START + 600)
        assert minutes(history, "abcd") == [10, 0, 10, 0]
    with opened(max_meters=2) as history:
        hear(history, "dcba", START + 1200)
        assert minutes(history, "abcd") == [10, 0, 20, 0]
        assert history.reader.recorded() == ["c"]
        history.switch("a", True)
        hear(history, "abcd", START + 1800)
        assert minutes(history, "abcd") == [20, 0, 30, 0]
    with opened(max_meters=2, meters=["b"]) as history:
        hear(history, "b", START + 2400)
        assert history.reader.meter("b")["has_history"]


def test_a_meter_that_was_switched_off_takes_no_free_place(opened):
    with opened(max_meters=0) as history:
        hear(history, "a")
        history.switch("a", False)
    with opened() as history:
        hear(history, "ab")
        assert minutes(history, "ab") == [0, 10]


def test_the_api_refuses_past_the_limit_and_against_the_configuration(opened, http):
    with opened(max_meters=1, max_switched=1, meters=["n"]) as history, serve(history) as server:
        hear(history, "abcn")

        def put(meter, **body):
            answer = http.put(f"{server.url}/api/meters/{meter}/history", json=body)
            return answer.status_code, answer.json().get("error", answer.json().get("enabled"))

        assert put("b", enabled=True) == put("b", enabled=True) == (200, True)
        status, why = put("c", enabled=True)
        assert (status, why.split(":")[0]) == (409, "no more than 1 can be switched to history")
        assert http.get(f"{server.url}/api/meters/c/history").json()["refusal"] == why
        assert [put("a", enabled=False), put("a", enabled=True)] == [(200, False), (200, True)]
        assert [put("b", enabled=False), put("c", enabled=True)] == [(200, False), (200, True)]
        assert "is named in history.meters" in put("n", enabled=False)[1]
        assert put("unknown", enabled=True)[0] == 404
        for bad in ({}, {"enabled": "no"}, {"enabled": True, "erase": True}):
            assert put("a", **bad)[0] == 400
        assert minutes(history, "an") == [10, 10]


def test_a_running_service_follows_the_switch(mosquitto, tmp_path, http):
    settings = {"history": {"max_meters": 0}, "http": {"port": 0}, "fsync": False}
    with Listener(mosquitto.url) as bus, InThread(mosquitto.url, tmp_path, **settings) as served:
        url = f"{served.running.http_url}/api/meters/home"

        def read_for_five_minutes(start):
            send(bus, "home", [{"ts": start + 60 * n, "power_w": 90 + n} for n in range(5)])
            ask(bus, "home", "settle")

        def why_fixed():
            return served.running.learner.meters["home"].why_fixed

        read_for_five_minutes(START)
        wait_for(lambda: http.put(f"{url}/history", json={"enabled": True}).is_success)
        read_for_five_minutes(START + 600)
        wait_for(lambda: "home" in served.running.learner.meters and not why_fixed())
        assert http.put(f"{url}/history", json={"enabled": False}).is_success
        read_for_five_minutes(START + 1200)
        wait_for(lambda: why_fixed() == "it keeps no history")
    with closing(History(tmp_path / "history.sqlite", HistorySettings())) as history:
        ts = history.reader.minutes("home")[0][:, 0]
    assert {START + 600, START + 840} <= set(ts)
    assert START + 240 < ts.min() < ts.max() < START + 1200
