"""Forgetting a meter, as its files, the broker and the other meters show it."""

import shutil
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import httpx
import pytest

from forget.parts import GONE, NEIGHBOURS, SETTINGS, forget, retained, telltale, traces
from home_assistant.test_restarts import PYTHON, home_assistant
from serve_support import InThread, ask, copy_as_killed, get, readings, results_of, send, unbroken
from support import Listener, wait_for, wattsplit
from wattsplit.learning import process, schedule
from wattsplit.node import forgetting
from wattsplit.outputs import homeassistant
from wattsplit.past import handover
from wattsplit.store import backup, erasing
from wattsplit.store.folder import claimed
from wattsplit.store.traces import erase_set_aside
from wattsplit_models.errors import InputError

RELEASED = Path(__file__).parents[1] / "core/released/format-1/state"


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.mark.parametrize("workers", [1, 2])
def test_nothing_of_it_stays_and_the_others_go_on(
    mosquitto, bus, state, model_path, model, home, workers, monkeypatch
):
    monkeypatch.setattr(homeassistant, "HOLD_S", 0)
    settings = SETTINGS | {
        "workers": workers,
        "model": model_path,
        "results": {"retain": True},
        "homeassistant": {"meters": [GONE, NEIGHBOURS[1]]},
    }
    rows = readings(home, 90)
    (state / "models").mkdir(parents=True)
    own = shutil.copy(RELEASED / "models/flat.model", state / f"models/{GONE}.model")
    with InThread(mosquitto.url, state, **settings) as served:
        url = served.running.http_url
        for minute, row in enumerate(rows[:45]):
            send(bus, GONE, telltale(1, minute))
            for meter in NEIGHBOURS:
                send(bus, meter, [row])
        bus.publish(f"wattsplit/{GONE}/reading", telltale(1, 45)[0], retain=True)
        ask(bus, GONE)
        wattsplit("teach", "lend", "kettle", f"plugs/{GONE}", "--meter", GONE, "--url", url)
        for meter in NEIGHBOURS:
            ask(bus, meter)
        for meter in settings["homeassistant"]["meters"]:
            bus.wait(f"wattsplit/{meter}/homeassistant/energy")
        before, copies = retained(mosquitto), {*(state / "archive").iterdir()}
        assert {"state.sqlite-wal", "history.sqlite-wal", f"learning/{GONE}"} <= {*traces(state)}

        said = wattsplit("forget", "--meter", GONE, "--yes", "--url", url)
        assert traces(state) == []
        assert "under homeassistant.meters" in said
        assert f"The shared model {model_path} stays" in said
        assert not Path(own).exists()
        kept = [path.read_bytes() for path in (state / "archive").iterdir()]
        assert len(copies) > len(kept) == 2  # the built-in one, and the shared one
        assert model_path.read_bytes() in kept
        its = {t for t in before if f"/{GONE}/" in t or "-zq7_flat_" in t}
        assert len(its) > 5
        assert retained(mosquitto) == before - its
        assert f'meter="{GONE}"' not in get(f"{url}/metrics")[1]
        assert f"plugs/{GONE}" not in served.service.link.topics
        assert forget(url).status_code == 404
        for meter in NEIGHBOURS:
            send(bus, meter, rows[45:60])
        ask(bus, meter)
    assert traces(state) == []
    with InThread(mosquitto.url, state, **settings | {"workers": 1}):
        for meter in NEIGHBOURS:
            send(bus, meter, rows[60:])
            ask(bus, meter, "settle")
            assert results_of(bus, meter) == unbroken(model, rows)
        assert traces(state) == []
        send(bus, GONE, telltale(10))
        ask(bus, GONE, "settle")
    window = bus.raw(f"wattsplit/{GONE}/window")[-1]
    assert b'"import_kwh":0.720' in window


def test_files_of_the_release_keep_nothing_in_their_free_pages(mosquitto, state):
    shutil.copytree(RELEASED, state)
    for name in ("state.sqlite", "history.sqlite"):
        with closing(sqlite3.connect(state / name)) as db:
            db.execute("PRAGMA secure_delete = OFF")
            db.execute("CREATE TABLE old AS SELECT ? AS text", [f"{GONE} " * 50_000])
            db.execute("DROP TABLE old")
    (state / "counters.damaged").write_bytes(b"\xff" * 999 + GONE.encode())
    with InThread(mosquitto.url, state, **SETTINGS) as served:
        url = served.running.http_url
        assert {"state.sqlite", "history.sqlite", "counters.damaged"} <= {*traces(state)}
        assert "never heard, or is forgotten" in forget(url).json()["error"]
        assert traces(state) == []
        assert forget(url, "home").json()["forgotten"] == "home"
        assert not (state / "learning/home").exists()
        assert not (state / "archive/a844da4dd54eb8ab4efb").exists()
        assert (state / "models/flat.model").exists()
        assert get(f"{url}/api/meters/home")[0] == 404
        assert get(f"{url}/api/meters/flat/days")[0] == 200


def test_what_a_restore_set_aside_and_history_that_is_off(mosquitto, bus, state, tmp_path):
    with InThread(mosquitto.url, state, **SETTINGS):
        for meter in (GONE, "other"):
            send(bus, meter, telltale(25) if meter == GONE else [{"power_w": 5}])
            ask(bus, meter)
        backup.back_up(state, tmp_path / "backup")
    aside = backup.restore(tmp_path / "backup", state)
    (aside / "history.damaged").write_bytes(b"readings with no id")
    with InThread(mosquitto.url, state, history={"enabled": False}, **SETTINGS) as served:
        assert forget(served.running.http_url).status_code == 200
        assert traces(state) == []
    assert not (aside / "history.damaged").exists()
    with closing(sqlite3.connect(aside / "state.sqlite")) as db:
        assert db.execute("SELECT meter FROM meters").fetchall() == [("other",)]


def test_only_a_damaged_journal_goes_whole_from_what_was_set_aside(state):
    aside = shutil.copytree(RELEASED, state / "before-restore-1")
    with claimed(aside), pytest.raises(OSError, match="another wattsplit is using"):
        erase_set_aside(state, [GONE], is_known=True)
    assert (aside / "state.sqlite").exists()
    (aside / "state.sqlite").write_bytes(GONE.encode() * 999)
    erase_set_aside(state, [GONE], is_known=True)
    assert traces(state) == []


@pytest.mark.parametrize("step", ["from_counters", "from_journal", "from_history"])
def test_the_next_start_finishes_it(mosquitto, bus, state, tmp_path, monkeypatch, step):
    """The folder is copied as a crash would have left it, and the broker gets its counters back."""
    crashed, rows = tmp_path / "crashed", [{"ts": r["ts"], "power_w": 60} for r in telltale(20)]

    def crash(*_):
        copy_as_killed(state, crashed)
        raise OSError("the power is cut")

    with monkeypatch.context() as patch, InThread(mosquitto.url, state, **SETTINGS) as served:
        patch.setattr(erasing, step, crash)
        send(bus, "other", rows[:10])
        send(bus, GONE, telltale(25))
        ask(bus, GONE, "settle")
        ask(bus, GONE)  # the counters come after a reply
        counters = bus.raw(f"wattsplit/{GONE}/counters")[-1]
        answer = forget(served.running.http_url)
        assert answer.status_code == 503
        assert "not all forgotten yet (the power is cut)" in answer.text
    bus.publish(f"wattsplit/{GONE}/counters", counters, retain=True)
    send(bus, GONE, telltale(5, 25))  # these wait with the broker
    with InThread(mosquitto.url, crashed, **SETTINGS):
        wait_for(lambda: not (crashed / "forgetting").exists())
        assert traces(crashed) == []
        assert not [topic for topic in retained(mosquitto) if GONE in topic]
        send(bus, "other", rows[10:])
        ask(bus, "other", "settle")
    assert bus.payloads("wattsplit/other/window")[-1]["import_kwh"] == pytest.approx(0.02)


def test_the_others_are_served_and_kept_while_files_are_rewritten(
    mosquitto, bus, state, tmp_path, monkeypatch, model_path, model, home
):
    reached, may_go_on, erase = threading.Event(), threading.Event(), erasing.from_history

    def slowly(*details):
        reached.set()
        may_go_on.wait()
        erase(*details)

    monkeypatch.setattr(erasing, "from_history", slowly)
    rows, settings = readings(home, 700), SETTINGS | {"model": model_path}
    with InThread(mosquitto.url, state, **settings) as served, ThreadPoolExecutor() as pool:
        send(bus, GONE, telltale(3))
        ask(bus, GONE)
        answer = pool.submit(forget, served.running.http_url)
        try:
            reached.wait()
            send(bus, GONE, [*telltale(3, 3), {"power_w": None}])
            send(bus, "other", rows[:650])
            ask(bus, "other")
            copy_as_killed(state, tmp_path / "crashed")
        finally:
            may_go_on.set()
        assert answer.result().status_code == 200
        assert traces(state) == []
        assert get(f"{served.running.http_url}/api/meters/{GONE}")[0] == 404
        ask(bus, "other")
        minutes = get(f"{served.running.http_url}/api/meters/other/minutes.csv")[1]
        assert minutes.count("\n") == 651
    with InThread(mosquitto.url, tmp_path / "crashed", **settings):
        send(bus, "other", rows[650:])
        ask(bus, "other", "settle")
    assert results_of(bus, "other") == unbroken(model, rows)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_its_minutes_leave_the_shelf(mosquitto, bus, state, home):
    def shelved():
        data = b""
        for handle in Path("/proc/self/fd").iterdir():
            with suppress(FileNotFoundError):  # another thread has closed it
                if handle.readlink().match(f"{state}/* (deleted)"):
                    data += handle.read_bytes()
        return data.strip(b"\0")

    with InThread(mosquitto.url, state, **SETTINGS):
        send(bus, GONE, readings(home, 200))
        ask(bus, GONE)
    with InThread(mosquitto.url, state, **SETTINGS) as served:
        ask(bus, GONE)
        assert shelved()
        assert forget(served.running.http_url).status_code == 200
        assert not shelved()


def test_imported_days_that_wait_are_dropped(mosquitto, state, monkeypatch):
    """A configured meter stays on the roll, which would take them."""
    monkeypatch.setattr(handover, "DAYS_AT_ONCE", 0)
    with InThread(mosquitto.url, state, meters={GONE: {}}, **SETTINGS) as served:
        waiting = served.running.importer._handover._days
        waiting.extend([(GONE, {}), ("other", {}), (GONE, {})])
        forget(served.running.http_url)
        assert list(waiting) == [("other", {})]


def test_a_round_and_an_import_are_stopped(mosquitto, bus, state, monkeypatch):
    monkeypatch.setattr(process.RoundProcess, "command", ("sleep", "600"))
    monkeypatch.setattr(schedule.Learning, "is_due", True)
    with InThread(mosquitto.url, state, **SETTINGS) as served:
        url, text = served.running.http_url, b"ts,power_w\n0,4321.875\n"
        send(bus, GONE, telltale(3))
        child = wait_for(lambda: served.running.learner.process.child)
        with httpx.Client(base_url=f"{url}/api/", trust_env=False) as api:
            files = [{"name": "a.csv", "size": len(text)}]
            job = api.post("import/begin", json={"meter": GONE, "files": files}).json()["id"]
            sort = {"Content-Type": "application/octet-stream"}
            api.post(f"import/part/{job}/0/0", content=text, headers=sort)
            assert f"importing/{job}/0/a.csv" in traces(state)
            assert forget(url).status_code == 200
            assert api.get("import").json()["state"] == "idle"
        assert child.returncode == -9
        assert not served.running.learner.meters
    assert traces(state) == []


def test_with_the_broker_away(mosquitto, bus, state, monkeypatch):
    monkeypatch.setattr(forgetting, "PATIENCE_S", 0)
    with InThread(mosquitto.url, state, **SETTINGS) as served:
        url = served.running.http_url
        send(bus, GONE, telltale(25))
        ask(bus, GONE)
        assert "the service finishes that when it can" in forget(url).text
        wait_for(lambda: not (state / "forgetting").exists())
        send(bus, GONE, telltale(25))
        ask(bus, GONE)
        mosquitto.stop()
        wait_for(lambda: not served.service.link.is_subscribed)
        with pytest.raises(InputError, match=r"nothing was forgotten: .* not connected"):
            wattsplit("forget", "--meter", GONE, "--yes", "--url", url)
        assert get(f"{url}/api/meters/{GONE}/days")[0] == 200
        assert not (state / "forgetting").exists()


def test_refusals_change_nothing(mosquitto, bus, state, monkeypatch):
    http = {"port": 0, "token": "a-long-enough-secret"}
    with InThread(mosquitto.url, state, fsync=False, http=http) as served:
        url, token = served.running.http_url, {"Authorization": f"Bearer {http['token']}"}
        send(bus, GONE, telltale(1))
        ask(bus, GONE)
        assert forget(url).status_code == 401
        assert forget(url, headers=token | {"Origin": "http://other.example"}).status_code == 403
        assert forget(url, "zq7*", headers=token).status_code == 400
        assert forget(url, headers=token, params={"dry_run": 1}).status_code == 400
        with pytest.raises(InputError, match="add --yes"):
            wattsplit("forget", "--meter", GONE, "--url", url)
        usage = shutil.disk_usage(state)._replace(free=1000)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
        assert "nothing was forgotten: the service's disk" in forget(url, headers=token).text
        assert GONE in served.service.intake.models


@pytest.mark.skipif(not PYTHON, reason="HOME_ASSISTANT_PYTHON is not set")
@pytest.mark.parametrize("is_away", [False, True])
def test_its_devices_leave_home_assistant(mosquitto, bus, state, tmp_path, model_path, is_away):
    announced = {"meters": [GONE], "discovery_prefix": "custom"}
    settings = SETTINGS | {"model": model_path, "homeassistant": announced}
    with InThread(mosquitto.url, state, **settings) as served, Listener(mosquitto.url, "#") as all:
        with home_assistant(tmp_path / "core", mosquitto) as look:
            send(bus, GONE, telltale(25))
            wait_for(lambda: len(look()["devices"]) > 2)
            if not is_away:
                assert forget(served.running.http_url).status_code == 200
                wait_for(lambda: not look()["devices"] and not look()["entities"])
                return
        wait_for(lambda: all.raw("homeassistant/status")[-1:] == [b"offline"])
        assert forget(served.running.http_url).status_code == 200
        assert traces(state) == []
        with home_assistant(tmp_path / "core", mosquitto) as look:
            wait_for(lambda: not look()["devices"] and not look()["entities"])
