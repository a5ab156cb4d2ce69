import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support import wait_for
from wattsplit.settings.config import HistorySettings
from wattsplit.store import databases
from wattsplit.store.history import blocks, recorder, writer
from wattsplit.store.history.reader import END_OF_TIME, HistoryUnavailable
from wattsplit.store.history.recorder import History
from wattsplit_models import minutes as m
from wattsplit_models.decoder import decode
from wattsplit_models.engine import WATTS
from web.parts import START, live, record, results_of, steady, window


@pytest.fixture
def path(tmp_path):
    return tmp_path / "history.sqlite"


def opened(path, configured=(), **settings):
    return closing(History(path, HistorySettings(**settings), configured))


def contents(path):
    with closing(sqlite3.connect(path)) as db:
        tables = "blocks", "runs"
        return [db.execute(f"SELECT * FROM {name} ORDER BY 1, 2, 3").fetchall() for name in tables]


def test_gives_back_the_readings_and_the_settled_watts(history, home, model):
    home = home.rows(np.r_[0:300, 400:800])
    record(history, "home", results_of(home, model))
    minutes, names, power_w = history.reader.minutes("home")
    assert names == model.names
    assert_array_equal(minutes[:, m.TS], home.minutes[:, m.TS])
    assert_allclose(minutes[:, m.POWER_W :], home.minutes[:, m.POWER_W :], atol=2e-3)
    assert np.flatnonzero(minutes[:, m.FLAGS] == m.AFTER_GAP).tolist() == [300]
    settled_w = decode(model, minutes).settled.estimate[:, :, WATTS]
    assert_allclose(power_w[:-10], settled_w[:-10], atol=0.2)
    assert np.isnan(power_w[-10:]).all()


def test_an_estimate_of_pv_is_not_given_back_as_a_reading(history):
    results = [live(START, pv_w=500), live(START + 60, pv_w=400, flags=("pv_estimated",))]
    record(history, "home", results)
    assert_array_equal(history.reader.minutes("home")[0][:, m.PV_W], [500, np.nan])


@pytest.mark.parametrize("repeated", [slice(0, None), slice(3, 9), slice(8, None)])
def test_repeated_results_change_nothing(history, path, repeated):
    results = [live(ts, always_on_w=90) for ts in range(START, START + 900, 60)]
    results += [window(START, {"fridge": 80}, other_w=80)]
    record(history, "home", results)
    before = contents(path)
    record(history, "home", results[repeated])
    assert contents(path) == before
    assert history.reader.minutes("home")[2][0, 0] == 80


def test_a_new_model_may_bring_other_appliances(history):
    record(history, "home", steady(START, START + 600, {"fridge": 60}))
    record(history, "home", steady(START + 600, START + 1200, {"kettle": 900}))
    _, names, power_w = history.reader.minutes("home")
    assert names == ("fridge", "kettle")
    assert_array_equal(power_w[[0, -1]], [[60, np.nan], [np.nan, 900]])


def test_the_first_meters_and_the_named_ones_keep_history(path):
    for order in ("abcd", "dcba"):  # a restart changes nothing
        with opened(path, max_meters=2, meters=["d"]) as history:
            for meter in order:
                history.record(meter, *live(START))
            assert [history.keeps(meter) for meter in "abcd"] == [True, True, False, True]
        assert sorted(history.reader.recorded()) == ["a", "b", "d"]
        assert [len(history.reader.minutes(meter)[0]) for meter in "abcd"] == [1, 1, 0, 1]


WORKER = """
import sys
from pathlib import Path
from wattsplit.store.history.recorder import History
from wattsplit.settings.config import HistorySettings
history = History(Path(sys.argv[1]), HistorySettings(max_meters=5))
for ts in range(0, 1200, 60):
    for n in range(4):
        live = {"ts": ts, "grid_w": 1, "other_w": 1, "flags": [], "appliances": {}}
        history.record(f"{sys.argv[2]}{n}", "live", live)
    history.flush()
history.close()
"""


def test_processes_share_the_file_and_the_limit(path):
    workers = [subprocess.Popen([sys.executable, "-c", WORKER, path, name]) for name in "abc"]
    assert [worker.wait() for worker in workers] == [0, 0, 0]
    with opened(path) as history:
        meters = history.reader.meters(history.reader.recorded())
        assert [len(history.reader.minutes(meter["id"])[0]) for meter in meters] == [20] * 5


def test_retention_counts_from_the_newest_minute(path):
    with opened(path, retention_days=2) as history:
        for day in range(5):
            start = START + day * m.DAY_S
            for result in steady(start, start + 600):
                history.record("home", *result)
            history.record("home", "alert", {"id": str(day), "ts": start})
    with opened(path, retention_days=2) as history:
        record(history, "home", [live(start)])
    reader, first = history.reader, START + 2 * m.DAY_S
    assert reader.first_ts("home") == first
    assert reader.rows("home", blocks.QUARTER_S, 0, END_OF_TIME).ts[0] == first
    assert reader.alerts("home", 0, END_OF_TIME, 9)[-1]["ts"] == first


def test_nothing_is_pruned_on_the_wall_clocks_word(path, monkeypatch):
    with monkeypatch.context() as patch, opened(path) as history:
        patch.setattr(writer.time, "time", lambda: 60.0)  # a boot in 1970
        record(history, "quiet", steady(START, START + 600))
    with opened(path) as history:
        record(history, "other", [live(START)])
    assert len(history.reader.minutes("quiet")[0]) == 10


@pytest.mark.parametrize("wrong_ts", [60, START + 730 * m.DAY_S])
def test_a_minute_that_is_years_out_prunes_and_hides_nothing(path, wrong_ts):
    for results in (steady(START, START + 36_000), [live(wrong_ts)], [live(START + 36_000)]):
        with opened(path, retention_days=1) as history:  # it prunes at its first write
            record(history, "home", results)
    assert len(history.reader.minutes("home")[0]) == 602
    assert history.reader.meter("home")["live"]["ts"] == START + 36_000


def test_configured_meters_come_first_and_take_no_others_history(path):
    with opened(path, ["home"], max_meters=3) as history:
        for meter in ("a", "b", "c", "home"):
            record(history, meter, [live(START)])
    assert [history.keeps(meter) for meter in ("a", "b", "c", "home")] == [True, True, False, True]
    with opened(path, ["home", "late"], max_meters=3) as history:
        for meter in ("a", "b", "c", "home", "late"):
            record(history, meter, [live(START + 60)])
    counts = [len(history.reader.minutes(meter)[0]) for meter in ("a", "b", "c", "home", "late")]
    assert counts == [2, 2, 0, 2, 1]


def test_a_forgotten_meter_frees_its_place(path):
    with opened(path, max_meters=1) as history:
        record(history, "old", steady(START, START + 600))
        assert not history.keeps("new")
        history.expire(["old"])
        assert history.keeps("new")
    assert history.reader.meter("old") is None
    assert contents(path) == [[], []]


def test_a_full_disk_is_survived_and_what_waited_is_written_later(path, monkeypatch, caplog):
    real_connect, pages = recorder.connect, [1]

    def connect(path, **options):
        db = real_connect(path, **options)
        db.execute(f"PRAGMA max_page_count = {pages[0]}")
        return db

    monkeypatch.setattr(recorder, "connect", connect)
    monkeypatch.setattr(recorder, "MAX_WAITING", 200)
    monkeypatch.setattr(recorder, "RETRY_EVERY_S", 0.1)
    with opened(path) as history:
        record(history, "home", [live(START + hour * 3600) for hour in range(250)])
        assert "full" in history.problem
        assert history.errors > 0
        with pytest.raises(OSError, match="full"):
            history.secure()
        assert caplog.text.count("history is not being written") == 1
        pages[0] = 10_000
        wait_for(lambda: history.problem is None)
        assert len(history.reader.minutes("home")[0]) == 250


def test_a_fast_replay_loses_nothing(history, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_WAITING", 50)
    record(history, "home", steady(START, START + 36_000))
    assert len(history.reader.minutes("home")[0]) == 600


def write_newer(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (write_newer, "format 99"),
        (Path.mkdir, "unable to open"),
    ],
)
def test_a_bad_file_is_reported_and_never_raises_in_the_service(path, spoil, cause):
    spoil(path)
    with opened(path) as history:
        record(history, "home", [live(START)])
        assert cause in history.problem
        history.secure()  # waiting would not help, so readings go on
        with pytest.raises(HistoryUnavailable, match=cause):
            history.reader.recorded()


def scribble(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 64)


@pytest.mark.parametrize(
    ("spoil", "is_open", "least_hours"),
    [
        (lambda path: path.write_bytes(b"rubbish" * 999), False, 0),
        (lambda path: os.truncate(path, path.stat().st_size - 3 * 4096), False, 200),
        (lambda path: scribble(path, path.stat().st_size // 8192 * 4096), False, 250),
        (lambda path: os.truncate(path, 0), True, 0),
        (Path.unlink, True, 0),
    ],
)
def test_a_damaged_file_is_set_aside_and_recording_goes_on(
    path, spoil, is_open, least_hours, monkeypatch
):
    monkeypatch.setattr(recorder, "WRITE_EVERY_S", 3600)  # or its own check races with ours
    with opened(path) as history:
        record(history, "home", [live(START + hour * 3600) for hour in range(300)])
    if not is_open:
        spoil(path)
    with opened(path) as history:
        if is_open:
            spoil(path)
        history.reader.check()
        record(history, "home", [live(START + 300 * 3600)])
        assert history.problem is None
    ts = history.reader.minutes("home")[0][:, m.TS]
    assert least_hours < len(ts) <= 301
    assert ts[-1] == START + 300 * 3600
    assert spoil is Path.unlink or path.with_suffix(".damaged").exists()


def test_mending_that_a_full_disk_cut_short_is_finished_at_the_next_start(path, monkeypatch):
    with opened(path) as history:
        record(history, "home", [live(START + hour * 3600) for hour in range(300)])
    real_connect = databases.connect

    def cramped(*details, **options):
        (db := real_connect(*details, **options)).execute("PRAGMA max_page_count = 1")
        return db

    with monkeypatch.context() as patch, opened(path) as history:
        patch.setattr(databases, "connect", cramped)
        history.reader.damage = databases.damage("malformed")
        history.flush()
        assert "full" in history.problem
    with opened(path) as history:
        record(history, "other", [live(START)])
    assert [len(history.reader.minutes(meter)[0]) for meter in ("home", "other")] == [300, 1]


@pytest.mark.parametrize("damage", ["data = x'00'", "names = '[\"x'", "names = x'ff'"])
def test_a_damaged_block_is_only_a_gap(history, path, damage):
    record(history, "home", steady(START, START + 7200))
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(f"UPDATE blocks SET {damage} WHERE start = ?", (START,))
    assert len(history.reader.minutes("home")[0]) == 60


def test_a_damaged_line_in_the_list_waits_for_the_next_result(history, path):
    for meter in "ab":
        record(history, meter, [live(START)])
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE meters SET live = replace(live, 'ts', 'tr') WHERE id = 'a'")
    assert [meter["id"] for meter in history.reader.meters()] == ["b"]


def test_when_off_it_writes_nothing(path):
    with opened(path, enabled=False, meters=["home"]) as history:
        record(history, "home", [live(START)])
        assert not history.keeps("home")
    assert not path.exists()
