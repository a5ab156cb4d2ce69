"""The state folder, with no broker."""

import shutil
import sqlite3
import stat
from contextlib import closing

import numpy as np
import pytest

from wattsplit.core.jobs import READING, Saved, make_input
from wattsplit.store import journal as journal_module
from wattsplit.store.journal import Checkpoint, Journal
from wattsplit.store.plugs import PlugMinutes
from wattsplit_models.errors import InputError


def reading(ts):
    return make_input(READING, "home", ts, power_w=100)


def change(folder, statement):
    with closing(sqlite3.connect(folder / "state.sqlite")) as db, db:
        db.execute(statement)


@pytest.fixture
def folder(tmp_path):
    with closing(Journal(tmp_path / "state")) as journal:
        for ts in range(3):
            journal.append([reading(ts)], [ts])
        journal.store(Checkpoint(1, 1, [Saved("home", 1, "key", b"state")], {"a": 1}))
    return tmp_path / "state"


def test_spooled_inputs_outlive_the_process_once_and_a_torn_one_is_left_out(folder, tmp_path):
    with closing(Journal(folder)) as journal:
        for ts in range(3, 9):
            journal.append([reading(ts)], [ts], lazily=True)
            if ts == 6:
                journal.commit()  # the next two lines lie over the first two of four
        journal.store(Checkpoint(8, 1))
        assert journal.spooled == 2
        killed, torn = (shutil.copytree(folder, tmp_path / name) for name in ("killed", "torn"))
    (torn / "spool").write_bytes((torn / "spool").read_bytes().replace(b",8,{", b",9,{", 1))
    for copy, count in ((killed, 9), (killed, 9), (torn, 8)):
        with closing(Journal(copy)) as journal:
            assert [(e.seq - 1, e.sample.ts) for e in journal.entries()] == [
                (n, n) for n in range(count)
            ]
            assert journal.receipts() == list(range(count))
            assert journal.confirmed == (8 if copy is killed else 1)


@pytest.mark.parametrize(
    ("damage", "left"),
    [
        ("receipts SET marks = '[1' WHERE last = 2", (3, 2, 1, 1)),
        ("receipts SET marks = x'ff00' WHERE last = 2", (3, 2, 1, 1)),
        ("receipts SET marks = NULL WHERE last = 2", (3, 2, 1, 1)),
        ("journal SET inputs = 'text' WHERE last = 2", (2, 3, 1, 1)),
        ("journal SET inputs = NULL, first = NULL WHERE last = 1", (2, 3, 1, 1)),
        ("meters SET meter = 'ho+e'", (3, 3, 0, 1)),
        ("notes SET value = '{'", (3, 3, 1, None)),
    ],
)
def test_a_damaged_row_is_skipped_with_a_line(folder, damage, left, caplog):
    change(folder, f"UPDATE {damage}")
    with closing(Journal(folder)) as journal:
        rows = journal.entries(), journal.receipts(), journal.saved()
        assert (*(len(list(each)) for each in rows), journal.note("a")) == left
    assert "is damaged, and skipped" in caplog.text


def test_a_state_from_beyond_the_journal_does_not_hide_later_inputs(folder):
    change(folder, "UPDATE meters SET seq = 1 << 40")
    with closing(Journal(folder)) as journal:
        assert [saved.seq for saved in journal.saved()] == [journal.last]


def test_a_new_format_is_reached_whole_or_not_at_all(folder, monkeypatch):
    steps, step = journal_module.MIGRATIONS, "UPDATE meters SET model = model || '2';"
    monkeypatch.setattr(journal_module, "MIGRATIONS", (*steps, f"{step} nonsense;"))
    with pytest.raises(InputError, match="nonsense"):
        Journal(folder)
    monkeypatch.setattr(journal_module, "MIGRATIONS", (*steps, step))
    for _ in range(2):
        with closing(Journal(folder)) as journal:
            assert list(journal.saved()) == [("home", 1, "key2", b"state")]
    monkeypatch.undo()
    with pytest.raises(InputError, match="upgrade wattsplit"):
        Journal(folder)


def test_an_open_folder_becomes_private_and_others_files_are_left_alone(folder, tmp_path):
    (folder / "learning/home").mkdir(parents=True)
    (folder / "models").mkdir()
    others = [folder / "notes.txt", tmp_path / "shared.model"]
    for path in (folder / "history.sqlite", folder / "learning/home/notebook.json", *others):
        path.touch()
    (folder / "models/home.model").symlink_to(others[1])
    paths = [folder, *folder.rglob("*")]
    for path in paths:
        path.chmod(0o755)
    with closing(Journal(folder)):
        modes = {p.resolve(): stat.S_IMODE(p.stat().st_mode) for p in (folder, *folder.rglob("*"))}
    assert {path for path, mode in modes.items() if mode & 0o77} == set(others)


def test_a_damaged_file_of_plug_minutes_is_mended(tmp_path):
    plugs = PlugMinutes(path := tmp_path / "plugs.sqlite")
    plugs.add("fridge", [(60.0 * n, 80.0) for n in range(2000)])
    path.write_bytes(path.read_bytes()[:-4096])
    with pytest.raises(OSError, match="malformed"):
        plugs.count("fridge")
    plugs.add("fridge", [(1e6, 90.0)])
    assert np.unique(plugs.read("fridge")[:, 1]).tolist() == [80, 90]
    assert plugs.count("fridge") > 1500
