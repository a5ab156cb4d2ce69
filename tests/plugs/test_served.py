"""Plugs on the bus."""

import csv
import io

import orjson
import polars as pl
import pytest

import wattsplit
from serve_support import InThread, ask, get, readings
from support import Listener, wait_for
from teaching.parts import learning_service
from wattsplit.outputs import reviser
from wattsplit.store.history.reader import HistoryReader


def play(listener, rows, topic, plug_w):
    """A plug with no clock, whose reports come in order with the meter's."""
    for row, power_w in zip(rows, plug_w, strict=True):
        listener.client.publish(topic, orjson.dumps({"power": power_w}), 1)
        listener.client.publish("wattsplit/home/reading", orjson.dumps(row), 1)


def fridge_w(home, count):
    return home.power_w[:count, home.names.index("fridge")].astype(float).round().tolist()


def test_a_configured_plug_is_in_revised_history_and_misses_nothing_while_we_are_down(
    mosquitto, tmp_path, home, monkeypatch
):
    monkeypatch.setattr(reviser, "POLL_S", 0.05)
    rows, plug_w = readings(home, 200), fridge_w(home, 200)
    settings = {
        "meters": {"home": {"sources": {"topic": "plugs/1", "appliance": "Wine cooler"}}},
        "learning": {"enabled": False},
        "http": {"port": 0},
        "fsync": False,
    }
    with Listener(mosquitto.url) as bus:
        with InThread(mosquitto.url, tmp_path, **settings):
            play(bus, rows[:45], "plugs/1", plug_w[:45])
            ask(bus, "home")
        play(bus, rows[45:], "plugs/1", plug_w[45:])
        with InThread(mosquitto.url, tmp_path, **settings) as served:
            ask(bus, "home")
            wait_for(lambda: not served.running.reviser.waiting)
            text = get(f"{served.running.http_url}/api/meters/home/minutes.csv?days=1")[1]
        lives = {each["ts"]: each for each in bus.payloads("wattsplit/home/live")}
    assert all(each["appliances"]["wine_cooler"]["measured"] for each in lives.values())
    minutes = list(csv.DictReader(io.StringIO(text)))
    assert [float(row["wine_cooler"]) for row in minutes] == plug_w
    assert {row["stage"] for row in minutes[:120]} == {"revised"}
    frame = pl.DataFrame(rows[:180]).with_columns(wine_cooler=pl.Series(plug_w[:180]))
    parts = wattsplit.disaggregate(frame, plugs="wine_cooler", stage="revised")[:120]
    _, names, power_w = HistoryReader(tmp_path / "history.sqlite").minutes("home")
    assert power_w[:120] == pytest.approx(parts.select(names).to_numpy(), abs=0.01)


def test_a_configured_plug_has_its_appliances_id_from_the_start(embedded, tmp_path):
    plug = {"topic": "plugs/1", "appliance": "Washer"}
    with InThread(
        embedded.url, tmp_path, meters={"home": {"sources": plug}}, broker={"protocol": "3.1.1"}
    ) as served:
        assert list(served.running.learner.plugs.table.readers["home"]) == ["washing_machine"]


def test_a_plug_is_lent_moved_and_refused_at_run_time(mosquitto, tmp_path, home):
    rows, plug_w = readings(home, 40), fridge_w(home, 40)
    with learning_service(mosquitto, tmp_path, home, 0) as s:

        def last(first, stop):
            play(s.listener, rows[first:stop], "zigbee2mqtt/plug", plug_w[first:stop])
            ask(s.listener, "home")
            parts = s.listener.payloads("wattsplit/home/live")[-1]["appliances"]
            return {name: each["power_w"] for name, each in parts.items() if "measured" in each}

        def lend(appliance, topic="zigbee2mqtt/plug"):
            return s.post("lend", appliance=appliance, plug={"topic": topic})

        assert last(0, 10) == {}
        s.until("history")
        assert lend("Refrigerator").is_success
        wait_for(lambda: s.learner.plugs.text("home", "fridge").startswith("listening"))
        assert last(10, 20) == {"fridge": plug_w[19]}
        assert list(s.appliances()) == ["fridge"]
        assert s.appliances()["fridge"]["plug"]["text"] == f"it reads {plug_w[19]:.0f} W"
        assert "fridge" in s.http.get(s.url + "/api/meters/home").json()["live"]["appliances"]
        wait_for(lambda: s.appliances()["fridge"]["plug"]["minutes"] == 10)
        assert "stands for many devices" in lend("Tv", "zigbee2mqtt/#").text
        assert "stands for many devices" in lend("Tv", "tele/+/SENSOR").text
        assert "lent to Refrigerator: take it back first" in lend("Tv").text

        assert s.post("take-back", appliance="fridge").is_success
        assert last(20, 30) == {}
        assert lend("Big TV").is_success
        wait_for(lambda: s.learner.plugs.text("home", "big_tv").startswith("listening"))
        assert last(30, 40) == {"big_tv": plug_w[39]}
        assert s.model().appliances[-1].label == "Big TV"
