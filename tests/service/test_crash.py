"""Kills, a full disk and damaged files."""

import resource
import sqlite3
from contextlib import closing

import pytest

from kill_support import Ordeal
from serve_support import InProcess, InThread, ask, readings, results_of, send, unbroken
from support import wait_for, which
from wattsplit.store.history import recorder
from wattsplit.store.history.reader import HistoryReader
from wattsplit_models.errors import InputError


@pytest.mark.skipif(not which("mosquitto"), reason="Mosquitto is not installed")
def test_kills_of_the_service_and_the_broker_change_nothing(tmp_path):
    """benchmarks/kills.py is the long run."""
    whole = Ordeal(2, 31 * 60).run(tmp_path / "whole")
    broken = Ordeal(2, 31 * 60, kills=3, broker_kills=1).run(tmp_path / "broken")
    for meter, parts in whole.items():
        assert all(parts.values())
        assert [name for name in parts if parts[name] != broken[meter][name]] == []


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_holds_readings_back_and_loses_none(
    mosquitto, bus, tmp_path, home, model, model_path
):
    rows, unlimited = readings(home, 1500), resource.RLIM_INFINITY
    with InProcess(mosquitto.url, tmp_path, "--model", model_path) as served:
        send(bus, "home", rows[:30])
        ask(bus, "home")
        resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (1, unlimited))
        send(bus, "home", rows[30:])
        wait_for(lambda: served.get("/healthz")[0] == 503)
        assert len(bus.raw("wattsplit/home/live")) == 30
        assert served.metric("backlog_messages", queue="inbox") <= 1000
        resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        ask(bus, "home", "settle")
        wait_for(lambda: served.get("/healthz")[0] == 200)  # each store retries in its own time
        ask(bus, "home")  # history did not wait for the last reply, while it was failing
        served.kill()
        wait_for(lambda: bus.raw("wattsplit/status")[-1] == b"offline")  # the last will
    assert results_of(bus, "home") == unbroken(model, rows)
    assert len(HistoryReader(tmp_path / "history.sqlite").minutes("home")[0]) == len(rows)


def test_history_that_finds_no_room_fails_health_and_outlives_a_restart(
    mosquitto, bus, tmp_path, home, monkeypatch
):
    """A journal that is warmed up writes over its own pages, so it needs no room."""
    connect, rows = recorder.connect, readings(home, 600)

    def cramped(path, **options):
        db = connect(path, **options)
        db.execute("PRAGMA max_page_count = 1")
        return db

    with monkeypatch.context() as patch:
        patch.setattr(recorder, "connect", cramped)
        patch.setattr(recorder, "MAX_WAITING", 50)
        with InThread(mosquitto.url, tmp_path) as served:
            send(bus, "home", rows)
            ask(bus, "home")
            assert served.metric("healthy") == 0
    with InThread(mosquitto.url, tmp_path) as served:
        ask(bus, "home")
        assert served.metric("healthy") == 1
    assert len(HistoryReader(tmp_path / "history.sqlite").minutes("home")[0]) == len(rows)


def test_a_damaged_state_costs_only_its_meter_and_not_its_counters(mosquitto, bus, tmp_path):
    rows = [{"ts": 1_767_225_600 + 60 * i, "power_w": 6000} for i in range(25)]
    with InThread(mosquitto.url, tmp_path):
        for meter in ("hurt", "whole"):
            send(bus, meter, rows[:20])
            ask(bus, meter)
    with closing(sqlite3.connect(tmp_path / "state.sqlite")) as db, db:
        db.execute("UPDATE meters SET state = substr(state, 1, 900) WHERE meter = 'hurt'")
    with InThread(mosquitto.url, tmp_path) as served:
        for meter in ("hurt", "whole"):
            send(bus, meter, rows[20:])
            ask(bus, meter, "settle")
        assert served.metric("errors_total", kind="state") == 1
    kwh = lambda meter: [w["import_kwh"] for w in bus.payloads(f"wattsplit/{meter}/window")]  # noqa: E731
    assert kwh("whole") == [1, 2, 2.5]
    assert kwh("hurt") == [1, 1.5]  # it lost the window that was open


def test_a_state_of_another_format_or_no_format_is_refused_untouched(mosquitto, tmp_path):
    path = tmp_path / "state.sqlite"
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 999")
    with pytest.raises(InputError, match="has format 999"):
        InThread(mosquitto.url, tmp_path).__enter__()
    path.write_bytes(b"scribble" * 100)
    with pytest.raises(InputError, match="not a database"):
        InThread(mosquitto.url, tmp_path).__enter__()
    assert path.read_bytes() == b"scribble" * 100
