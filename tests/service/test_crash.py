"""Kills, broker restarts, a full disk and damaged files.

The long run: KILLS=100 pytest tests/service/test_crash.py -k kills -s
"""

import os
import random
import resource
import sqlite3
import subprocess
import time
from contextlib import closing

import orjson
import pytest

from serve_support import InProcess, InThread, ask, readings, results_of, send, unbroken
from support import wait_for
from wattsplit.core.meter import Meter
from wattsplit_models.errors import InputError
from wattsplit_models.grid import Timing

KILLS = int(os.environ.get("KILLS", "4"))
METERS, MINUTES_A_ROUND = 20, 35


@pytest.mark.timeout(300 + 10 * KILLS)
def test_kills_and_broker_restarts_change_no_result(
    mosquitto, bus, tmp_path, home, model, model_path
):
    rng = random.Random(5)
    count = KILLS * MINUTES_A_ROUND
    rows = {f"m{i}": readings(home, count, skip=97 * i) for i in range(METERS)}
    oracles = {name: (Meter(model, Timing()), []) for name in rows}
    restarts = set(rng.sample(range(KILLS), max(KILLS // 10, 1)))

    def feed(first):
        """Now and then a `settle`, whose repeat would cut a window short."""
        for minute in range(first, first + MINUTES_A_ROUND):
            for name, (meter, expected) in oracles.items():
                row = rows[name][minute]
                sent = bus.client.publish(f"wattsplit/{name}/reading", orjson.dumps(row), 1)
                expected += meter.read(row["ts"], row)
                if rng.random() < 0.02:
                    sent = bus.client.publish(
                        f"wattsplit/{name}/command", '{"command":"settle"}', 1
                    )
                    expected += meter.silence()
        return sent

    with InProcess(mosquitto.url, tmp_path, "--model", model_path) as served:
        for round_ in range(KILLS):
            sent = feed(round_ * MINUTES_A_ROUND)
            if round_ in restarts:
                sent.wait_for_publish(60)  # or our own client would send a command twice
                mosquitto.stop()
                mosquitto.start()
                wait_for(lambda: served.metric("connections_total") == 2)
            # Mostly in the thick of the work; sometimes after a checkpoint.
            time.sleep(rng.uniform(0, rng.choice([0.05, 0.2, 1.2])))
            served.kill()
            if rng.random() < 0.2:  # and sometimes again, while it starts or replays
                served.process = subprocess.Popen(served.command)
                time.sleep(rng.uniform(0.5, 2.5))
                served.kill()
            served.start()
        for name in rows:
            ask(bus, name, "settle")
        assert served.metric("journal_inputs") < 5000
    total = 0
    for name, (meter, expected) in oracles.items():
        wanted = [(kind, orjson.dumps(payload)) for kind, payload in expected + meter.silence()]
        assert results_of(bus, name) == wanted
        total += len(wanted)
    heard = sum(topic.endswith(("live", "window", "event")) for topic, _ in bus.messages)
    print(f"\n{KILLS} rounds of kills, {len(restarts)} broker restarts, {count * METERS} readings:")
    print(f"all {total} results equal the unbroken run's, and {heard - total} were repeated")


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
        assert served.get("/healthz")[0] == 200
        served.kill()
        wait_for(lambda: bus.raw("wattsplit/status")[-1] == b"offline")  # the last will
    assert results_of(bus, "home") == unbroken(model, rows)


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


def test_a_state_of_another_format_or_no_format_is_refused_untouched(tmp_path):
    path = tmp_path / "state.sqlite"
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 999")
    with pytest.raises(InputError, match="has format 999"):
        InThread("mqtt://127.0.0.1:1", tmp_path).__enter__()
    path.write_bytes(b"scribble" * 100)
    with pytest.raises(InputError, match="not a database"):
        InThread("mqtt://127.0.0.1:1", tmp_path).__enter__()
    assert path.read_bytes() == b"scribble" * 100
