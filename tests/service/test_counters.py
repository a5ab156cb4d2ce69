"""A published counter never falls, whatever happens to the state folder."""

import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import orjson
import pytest

from serve_support import START, InThread, ask, copy_as_killed, send
from support import Listener, Mosquitto, wait_for, which
from wattsplit.bus import presence
from wattsplit.core import lifetime
from wattsplit.outputs import homeassistant
from wattsplit.store import checkpoints
from wattsplit_models.errors import InputError

pytestmark = pytest.mark.skipif(not which("mosquitto"), reason="Mosquitto is not installed")

SETTINGS = {"homeassistant": {"meters": ["home"]}, "learning": {"enabled": False}, "fsync": False}
SERVED = 100  # minutes, of 0.1 kWh each


def minutes(first, stop):
    return [{"ts": START + 60 * i, "power_w": 6000 + i % 2 * 20 - 10} for i in range(first, stop)]


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(homeassistant, "HOLD_S", 0)


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    """A folder as a kill would have left it, `early` and `late`, and what was published."""
    root = tmp_path_factory.mktemp("past")
    with (
        pytest.MonkeyPatch.context() as patch,
        Mosquitto(root) as broker,
        Listener(broker.url) as bus,
        InThread(broker.url, root / "state", **SETTINGS) as served,
    ):
        patch.setattr(checkpoints, "STORE_EVERY_S", 0)
        for first in range(0, SERVED, 10):
            send(bus, "home", minutes(first, first + 10))
            ask(bus, "home", "settle" if first + 10 == SERVED else "status")
            if name := {30: "early", SERVED - 10: "late"}.get(first):
                journal = served.service.journal
                wait_for(lambda journal=journal: journal.confirmed == journal.last)
                copy_as_killed(root / "state", root / name)
        ask(bus, "home")  # the counters come after a reply
        retained = bus.raw("wattsplit/home/counters")[-1]
        window = bus.payloads("wattsplit/home/window")[-1]
    assert window["import_kwh"] == pytest.approx(SERVED / 10)
    return SimpleNamespace(
        early=root / "early", late=root / "late", retained=retained, window=window
    )


def counters(window):
    parts = {name: each["energy_kwh"] for name, each in window["appliances"].items()}
    return parts | {name: window[name] for name in ("other_kwh", "import_kwh")}


def goes_on(past, mosquitto, bus, folder, first=SERVED):
    """From the last published counters, with no lower value on any topic or in the metrics."""
    with InThread(mosquitto.url, folder, **SETTINGS) as served:
        ask(bus, "home")
        shown = served.metric("energy_kwh_total", meter="home", part="import")
        assert shown in (None, past.window["import_kwh"])
        send(bus, "home", minutes(first, SERVED + 10))
        ask(bus, "home", "settle")
        ask(bus, "home")
        energy = bus.wait("wattsplit/home/homeassistant/energy")
    windows = bus.payloads("wattsplit/home/window")
    for window in windows:
        assert all(counters(window)[name] >= kwh for name, kwh in counters(past.window).items())
    assert min(each["other"] for each in energy) >= past.window["other_kwh"]
    for last in (windows[-1], bus.payloads("wattsplit/home/counters")[-1]):
        assert last["import_kwh"] == pytest.approx(SERVED / 10 + 1, abs=0.01)


def remove(pattern):
    return lambda folder: [path.unlink() for path in folder.glob(pattern)]


def change(statement, name="state.sqlite"):
    def spoil(folder):
        with closing(sqlite3.connect(folder / name)) as db, db:
            assert db.execute(statement).rowcount

    return spoil


def flip(name, place):
    def spoil(folder):
        data = bytearray((folder / name).read_bytes())
        data[int(len(data) * place)] ^= 4
        (folder / name).write_bytes(data)

    return spoil


@pytest.mark.parametrize(
    "spoil",
    [
        lambda folder: (folder / "state.sqlite").write_bytes(b""),
        remove("state.sqlite*"),
        flip("state.sqlite-wal", 0.5),
        change("UPDATE journal SET inputs = x'00' WHERE first <= 50 AND 50 <= last"),
        change("UPDATE journal SET inputs = x'00' WHERE first = 1"),
        change("UPDATE receipts SET marks = '[1'"),
        lambda folder: (folder / "counters.sqlite-wal").write_bytes(b"rubbish" * 999),
        change("UPDATE counters SET counters = replace(counters, '1', '9')", "counters.sqlite"),
    ],
    ids=[
        "cut",
        "deleted",
        "log",
        "row",
        "first row",
        "receipts",
        "the copy's file",
        "the copy's row",
    ],
)
def test_the_folders_own_copy_is_enough(past, mosquitto, bus, tmp_path, spoil):
    """This broker has kept nothing."""
    spoil(folder := shutil.copytree(past.late, tmp_path / "state"))
    goes_on(past, mosquitto, bus, folder)


@pytest.mark.parametrize("folder_is", ["lost", "older"])
def test_the_brokers_copy_is_enough_and_no_minute_counts_twice(
    past, mosquitto, bus, tmp_path, folder_is
):
    bus.publish("wattsplit/home/counters", past.retained, retain=True)
    if folder_is == "older":
        shutil.copytree(past.early, tmp_path / "state")
    goes_on(past, mosquitto, bus, tmp_path / "state", SERVED - 30)


def test_a_meters_state_that_is_damaged_throughout_gets_its_counters_back(
    past, mosquitto, bus, tmp_path
):
    folder = shutil.copytree(past.late, tmp_path / "state")
    with InThread(mosquitto.url, folder, **SETTINGS):
        pass
    change("UPDATE meters SET state = zeroblob(900)")(folder)
    goes_on(past, mosquitto, bus, folder)


def test_a_damaged_page_stops_it_with_the_way_on(past, mosquitto, bus, tmp_path):
    folder = shutil.copytree(past.late, tmp_path / "state")
    change("UPDATE notes SET value = value")(folder)  # which moves the log into the file
    with (folder / "state.sqlite").open("r+b") as file:
        file.seek(4096)
        file.write(b"\x09")
    with pytest.raises(InputError, match=r"^[^\n]*move it away and start again[^\n]*$"):
        InThread(mosquitto.url, folder).__enter__()
    (folder / "state.sqlite").rename(tmp_path / "away")
    goes_on(past, mosquitto, bus, folder)


def test_a_folder_that_is_deleted_under_the_service_stops_it(past, mosquitto, bus, tmp_path):
    folder = shutil.copytree(past.late, tmp_path / "state")
    served = InThread(mosquitto.url, folder, **SETTINGS).__enter__()
    ask(bus, "home")
    folder.rename(tmp_path / "gone")
    bus.publish("wattsplit/home/command", {"command": "status"})
    served.thread.join()
    assert "changed from outside" in str(served.error)
    goes_on(past, mosquitto, bus, folder)


def test_with_no_copy_left_it_stops_until_it_is_told_to_count_from_0(past, mosquitto, tmp_path):
    folder = shutil.copytree(past.late, tmp_path / "state")
    remove("[sc]*.sqlite*")(folder)
    for _ in range(2):
        with pytest.raises(InputError, match=r"restore a backup, or delete .*archive"):
            InThread(mosquitto.url, folder).__enter__()
    shutil.rmtree(folder / "archive")
    with InThread(mosquitto.url, folder):
        pass


def test_the_backlog_outlives_the_journals_file_and_a_forgetful_broker_is_told_again(
    past, mosquitto, tmp_path
):
    folder = shutil.copytree(past.late, tmp_path / "state")
    with InThread(mosquitto.url, folder):
        pass
    remove("state.sqlite*")(folder)
    with Listener(mosquitto.url) as bus:
        send(bus, "home", minutes(SERVED, SERVED + 10))
    with InThread(mosquitto.url, folder) as served, Listener(mosquitto.url) as bus:
        ask(bus, "home", "settle")
        served.await_confirmed()
        bus.close()
        mosquitto.kill()  # it has saved nothing
        mosquitto.start()
        with Listener(mosquitto.url) as later:
            kwh = later.wait("wattsplit/home/counters")[-1]["import_kwh"]
    assert kwh == pytest.approx(SERVED / 10 + 1)


def test_a_service_that_another_has_stood_in_for_does_not_come_back_with_its_old_counters(
    past, mosquitto, tmp_path, monkeypatch
):
    monkeypatch.setattr(presence, "PATIENCE_S", 0.3)
    served = InThread(mosquitto.url, shutil.copytree(past.early, tmp_path / "state")).__enter__()
    with Listener(mosquitto.url) as bus:
        ask(bus, "home")
        bus.publish("wattsplit/home/counters", past.retained, retain=True)
        bus.publish("wattsplit/service", {"serves": "9" * 28}, retain=True)
        served.thread.join()
    assert "has served these meters meanwhile" in str(served.error)


def test_the_embedded_broker_keeps_the_counters_too(past, embedded, tmp_path):
    with Listener(embedded.url) as bus:
        bus.publish("wattsplit/home/counters", past.retained, retain=True)
        with InThread(embedded.url, tmp_path, broker={"protocol": "3.1.1"}):
            send(bus, "home", minutes(SERVED, SERVED + 10))
            ask(bus, "home", "settle")
        assert bus.wait("wattsplit/home/window")[-1]["import_kwh"] == pytest.approx(SERVED / 10 + 1)


@pytest.mark.parametrize(
    "junk",
    [b"\xff", b"[]", b'{"other_kwh": "9"}', b'{"other_kwh": 1e300}', b'{"appliance_kwh": 9}'],
)
def test_each_counter_takes_its_highest_value_and_junk_is_no_copy(junk):
    one = orjson.dumps({"other_kwh": 2.0, "appliance_kwh": {"kettle": 1.0}})
    two = orjson.dumps({"other_kwh": 1.0, "appliance_kwh": {"oven": 3.0}})
    assert lifetime.highest(junk, one, b"") == one
    best = orjson.loads(lifetime.highest(one, junk, two))
    assert (best["other_kwh"], best["appliance_kwh"]) == (2, {"kettle": 1, "oven": 3})
