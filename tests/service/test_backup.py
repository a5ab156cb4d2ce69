"""`backup` and `restore`."""

import shutil
import sqlite3
import stat
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from serve_support import InThread, ask, readings, results_of, send, unbroken
from support import Listener, wait_for, wattsplit
from wattsplit.outputs import homeassistant
from wattsplit.store import snapshot
from wattsplit.store.folder import claimed
from wattsplit_models.errors import InputError

RELEASED = Path(__file__).parents[1] / "core/released/format-1/state"


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def rows(path):
    with closing(sqlite3.connect(path)) as db:
        return list(db.iterdump())


@pytest.fixture
def state(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "state")


@pytest.fixture
def backup(state, tmp_path):
    wattsplit("backup", tmp_path / "a.backup", "--state-dir", state)
    return tmp_path / "a.backup"


@pytest.mark.parametrize("source", ["backup", "state"])
def test_a_released_folder_comes_back_whole_and_private(backup, state, tmp_path, request, source):
    wattsplit("restore", request.getfixturevalue(source), "--state-dir", new := tmp_path / "a/b")
    assert contents(new).keys() == contents(RELEASED).keys()
    for name, data in contents(new).items():
        if name.endswith(".sqlite"):
            assert rows(new / name) == rows(state / name)
        else:
            assert data == (state / name).read_bytes()
    assert not any(stat.S_IMODE(each.stat().st_mode) & 0o77 for each in (backup, *new.rglob("*")))


def test_one_taken_from_a_busy_service_goes_on_as_if_unbroken(
    mosquitto, tmp_path, model, model_path, home, monkeypatch
):
    minutes, file = readings(home, 200), tmp_path / "a.backup"
    settings = {"model": model_path, "http": {"port": 0}}
    with Listener(mosquitto.url) as bus:
        with InThread(mosquitto.url, tmp_path / "a", **settings) as served:
            send(bus, "home", minutes[:95])
            ask(bus, "home")
            copy_database = snapshot._copy_database

            def copy_then_change(source, target):
                copy_database(source, target)
                (tmp_path / "a/archive/new").write_bytes(source.name.encode())

            monkeypatch.setattr(snapshot, "_copy_database", copy_then_change)
            wattsplit("backup", file, "--url", served.running.http_url)
            monkeypatch.undo()
            with pytest.raises(InputError, match="another wattsplit is using"):
                wattsplit("restore", file, "--state-dir", tmp_path / "a")
        wattsplit("restore", file, "--state-dir", tmp_path / "b")
        assert (tmp_path / "b/archive/new").read_bytes() == b"state.sqlite"
        with InThread(mosquitto.url, tmp_path / "b", **settings) as served:
            send(bus, "home", minutes[95:])
            ask(bus, "home", "settle")
            history = served.running.learner._history
            assert history.reader.count("home", 0, 2**32) == 200
    assert sorted(results_of(bus, "home")) == sorted(unbroken(model, minutes))


@pytest.mark.parametrize(("folder", "broker_knows"), [("a", False), ("b", True)])
def test_no_counter_falls_after_an_older_backup(
    mosquitto, tmp_path, model_path, home, monkeypatch, folder, broker_knows
):
    monkeypatch.setattr(homeassistant, "HOLD_S", 0)
    minutes, file = readings(home, 180), tmp_path / "a.backup"
    settings = {
        "model": model_path,
        "homeassistant": {"meters": ["home"]},
        "results": {"retain_counters": broker_knows},
    }
    with Listener(mosquitto.url, "#") as bus:

        def play(rows):
            send(bus, "home", rows)
            ask(bus, "home")
            kwh = bus.payloads("wattsplit/home/window")[-1]["other_kwh"]
            wait_for(lambda: kwh in [state["other"] for state in states()])

        def states():
            return bus.payloads("wattsplit/home/homeassistant/energy")

        with InThread(mosquitto.url, tmp_path / "a", **settings):
            play(minutes[:45])
            wattsplit("backup", file, "--state-dir", tmp_path / "a")
            play(minutes[45:125])
        wattsplit("restore", file, "--state-dir", tmp_path / folder)
        with InThread(mosquitto.url, tmp_path / folder, **settings):
            ask(bus, "home")
            play(minutes[125:])
    imports = [window["import_kwh"] for window in bus.payloads("wattsplit/home/window")]
    totals = [state["other"] + sum(state["appliances"].values()) for state in states()]
    assert (imports, totals) == (sorted(imports), sorted(totals))
    assert imports[-1] <= sum(row["power_w"] for row in minutes) / 60_000


def test_what_was_there_is_kept_and_can_be_brought_back(backup, state):
    (state / "learning/home/notebook.json").write_text("newer")
    (state / "state.sqlite-wal").write_text("belongs to the newer file")
    (state / "notes.txt").write_text("not ours")
    before = contents(state)
    said = wattsplit("restore", backup, "--state-dir", state)
    [aside] = state.glob("before-restore-*")
    assert str(aside) in said
    assert contents(aside) | {"notes.txt": (state / "notes.txt").read_bytes()} == before
    wattsplit("backup", backup, "--state-dir", state)
    assert not any("before-restore" in name for name in zipfile.ZipFile(backup).namelist())
    wattsplit("restore", aside, "--state-dir", state)
    assert (state / "learning/home/notebook.json").read_text() == "newer"


def test_a_restore_that_fails_halfway_is_undone(backup, state, monkeypatch):
    before, rename, calls = contents(state), Path.rename, []

    def failing_once(path, target):
        calls.append(path)
        if path.parent.suffix == ".tmp" and path.name == "state.sqlite":
            raise OSError("the disk is full")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", failing_once)
    with pytest.raises(OSError, match="full"):
        wattsplit("restore", backup, "--state-dir", state)
    assert calls
    assert contents(state) == before


def rewritten(backup, changes, method=zipfile.ZIP_STORED, version=1):
    with zipfile.ZipFile(backup) as old:
        files = {name: old.read(name) for name in old.namelist()} | changes
    with zipfile.ZipFile(backup, "w") as new:
        new.comment = b"wattsplit backup, format %d: %d" % (version, len(files))
        for name, data in files.items():
            if data is not None:
                new.writestr(name, data, method if name in changes else zipfile.ZIP_STORED)


def edited(backup, edit):
    backup.write_bytes(edit(backup.read_bytes()))


def inflated(data):
    place = data.rindex(b"PK\x01\x02") + 24
    return data[:place] + b"\xff\xff\xff\x7f" + data[place + 4 :]


FAULTS = {
    "empty": lambda b: edited(b, lambda data: b""),
    "cut": lambda b: edited(b, lambda data: data[:-5000]),
    "flipped": lambda b: edited(b, lambda d: d[:9999] + bytes([d[9999] ^ 1]) + d[10_000:]),
    "inflated": lambda b: edited(b, inflated),
    "bomb": lambda b: rewritten(b, {"big": bytes(1 << 24)}, zipfile.ZIP_DEFLATED),
    "parent": lambda b: rewritten(b, {"learning/../../out": b""}),
    "backslash": lambda b: rewritten(b, {"a\\..\\..\\out": b""}),
    "absolute": lambda b: rewritten(b, {f"{b.parent}/out": b""}),
    "hidden": lambda b: rewritten(b, {".profile": b""}),
    "lock": lambda b: rewritten(b, {"lock": b""}),
    "a file short": lambda b: rewritten(b, {"history.sqlite": None}),
    "no database": lambda b: rewritten(b, {"history.sqlite": b"x" * 4096}),
    "no journal": lambda b: rewritten(b, {"state.sqlite": b""}),
    "later": lambda b: rewritten(b, {}, version=2),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_file_is_refused_in_a_line_and_changes_nothing(backup, state, tmp_path, fault):
    FAULTS[fault](backup)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"\A.*a\.backup.*\Z"):
        wattsplit("restore", backup, "--state-dir", state)
    assert contents(tmp_path) == before


def test_a_backup_never_takes_the_place_of_something_better(backup, state, tmp_path):
    def refusal(file, folder=state):
        before = set(tmp_path.iterdir()), backup.read_bytes()
        with pytest.raises(InputError) as error:
            wattsplit("backup", file, "--state-dir", folder)
        assert (set(tmp_path.iterdir()), backup.read_bytes()) == before
        return str(error.value)

    (tmp_path / "wattsplit.yaml").write_text("timezone: UTC")
    assert "is not a backup" in refusal(tmp_path / "wattsplit.yaml")
    assert "inside the state folder" in refusal(state / "a.backup")
    assert "holds no state" in refusal(backup, tmp_path / "elsewhere")
    edited(state / "history.sqlite", lambda data: data[:8192] + b"x" * 4096 + data[12_288:])
    assert "history.sqlite" in refusal(backup)


def test_links_are_followed_and_new_files_are_taken(state, tmp_path):
    (state / "models").rename(tmp_path / "models")
    (state / "models").symlink_to(tmp_path / "models")
    (state / "models/loop").symlink_to(state)
    (state / "of-a-later-release").write_text("kept")
    with claimed(state):
        wattsplit("backup", tmp_path / "a.backup", "--state-dir", state)
    names = zipfile.ZipFile(tmp_path / "a.backup").namelist()
    assert set(names) == {*contents(RELEASED), "of-a-later-release"}
