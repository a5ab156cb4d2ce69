"""The list of meters, their health, and the export."""

import io
import threading
import time
from contextlib import closing

import orjson
import polars as pl
import pytest

from days.parts import day
from support import wattsplit
from wattsplit.outputs.roll import roll as rolls
from wattsplit.outputs.roll.health import Symptoms
from wattsplit.outputs.roll.roll import Roll
from wattsplit.settings.config import HistorySettings
from wattsplit.store.days.folder import DayFolder, DaysUnavailable
from wattsplit.store.days.store import DayStore
from wattsplit.store.history.recorder import History
from wattsplit.web import fleet_export
from wattsplit_models import minutes as m
from wattsplit_models.errors import InputError
from web.parts import START, live


def hear(roll, meter, other_w=100, ts=START, age_s=0, **fields):
    roll.on_heard([(meter, time.time() - age_s, 300)])
    roll.on_results([(meter, "live", orjson.dumps(live(ts, None, other_w, **fields)[1]))])


def ids(ask, **query):
    return [each["id"] for each in ask("/meters", **query)["meters"]]


def test_ids_are_in_natural_order(roll, ask):
    order = ["007", "7", "10", "a", "home-1", "Home-2", "home-10", "home-10b", "home-100", "homeA"]
    for meter in ["stray", *order[::2], *order[1::2]]:
        hear(roll, meter)
    roll.on_expire(["stray"])
    assert ids(ask) == ids(ask, sort="-id")[::-1] == order
    assert ids(ask, search="HOME-1", offset=1, limit=2) == ["home-10", "home-10b"]


def test_each_health_is_counted_filtered_and_explained(roll, ask):
    for meter in ("fine", "drifting", "unnamed", "interval"):
        hear(roll, meter)
    hear(roll, "quiet", age_s=10_900)
    hear(roll, "stuck", 717, flags=("frozen",))
    roll.expect("new")
    standby = {"load_kwh": 23.2, "other_kwh": 22, "always_on_kwh": 10}
    for number in (1, 2, 3):
        roll.take_day("unnamed", day(f"2026-01-0{number}", (3000, 8, 12), fridge=50) | standby)
        roll.take_day("interval", day(f"2026-01-0{number}", (3000, 8, 12), flags=m.HELD))
    ask.held.known = Symptoms(drifts={"drifting": 0.041, "fine": 0.01, "gone": 1})
    found = ask("/meters", sort="health")
    assert [(each["id"], each["health"], each["cause"]) for each in found["meters"]] == [
        ("quiet", "silent", "No reading has come for 3 hours."),
        ("new", "never_heard", "It is configured, and no reading of it has come."),
        ("stuck", "bad_signal", "The meter repeats one value, as if frozen: its load is 777 W."),
        ("drifting", "poor_fit", "Its drift is 0.041, over the limit of 0.02."),
        (
            "unnamed",
            "poor_fit",
            "Beyond always-on, over 80% of its load was unidentified on each of its last 3 days.",
        ),
        ("fine", "ok", None),
        ("interval", "ok", None),
    ]
    counts = {"all": 7, "ok": 2, "poor_fit": 2, "bad_signal": 1, "never_heard": 1, "silent": 1}
    assert found["counts"] == ask("/meters", health="silent")["counts"] == counts
    assert ids(ask, health="poor_fit") == ["drifting", "unnamed"]


@pytest.mark.parametrize(
    "path", ["", "/days", "/series", "/week", "/runs", "/alerts", "/minutes.csv", "/learning"]
)
def test_a_meter_that_was_never_heard_has_answers(roll, ask, path):
    roll.expect("new")
    answer = ask(f"/meters/new{path}")
    assert answer.startswith(b"ts,") if "csv" in path else not answer.keys() & {"error"}
    assert path or answer["live"] is None


def test_homes_are_found_by_what_they_have_and_sorted(roll, ask):
    for meter, other_w, has in (
        ("a", 300, ["pv"]),
        ("b", 100, ["pv", "ev_charger"]),
        ("c", 200, []),
    ):
        hear(roll, meter, 1000 - other_w)
        seen = {"kettle": 0, "ev_charger": 0} if meter == "c" else {}
        roll.take_day(meter, day("2026-01-01", other_w, has=has, **seen))
    hear(roll, "d", age_s=999)
    assert (ids(ask, has="pv"), ids(ask, has="ev_charger")) == (["a", "b"], ["b"])
    assert ids(ask, has="kettle") == ["c"]  # it is not judged, so having seen it is enough
    found = ask("/meters", has="ev_charger")
    counts = {"ev_charger": 1, "kettle": 1, "pv": 2, "unregistered_pv": 2}
    assert {name: count for name, count in found["has_counts"].items() if count} == counts
    assert found["meters"][0]["has"]["pv"]["evidence"] == "It ran."
    for sort in ("day_kwh", "always_on", "peak", "-load"):
        assert ids(ask, sort=sort) == ["b", "c", "a", "d"]
    assert (ids(ask, sort="-peak"), ids(ask, sort="heard")[0]) == (["a", "c", "b", "d"], "d")


@pytest.mark.parametrize(
    ("path", "query", "words"),
    [
        ("/meters", {"has": "car"}, "'ev_charger', 'heat_pump', 'space_heater', 'pv' or"),
        ("/meters", {"health": "bad"}, "'never_heard'"),
        ("/meters", {"sort": "kwh"}, "'-day_kwh'"),
        ("/fleet/day", {"date": "May"}, "date must be"),
        ("/fleet/days", {"start": "2026-02-01", "stop": "2026-01-01"}, "before stop"),
    ],
)
def test_a_bad_parameter_is_told_the_choices(ask, path, query, words):
    assert words in ask(path, **query)["error"]


def test_time_and_load_are_current_in_a_large_fleet_too(roll, ask, monkeypatch):
    monkeypatch.setattr(rolls, "WHOLE_METERS", 1)
    for minute in range(3):
        for meter in "ab":
            hear(roll, meter, 100 * minute, START + 60 * minute)
    whole, brief = (each["live"] for each in ask("/meters")["meters"])
    assert whole == orjson.loads(orjson.dumps(live(START + 120, None, 200)[1]))
    assert (brief["ts"], brief["load_w"], brief["split_ts"]) == (START + 120, 260, START)


def test_a_result_is_not_lost_while_an_import_makes_room_in_the_table(roll, monkeypatch):
    for number in range(len(roll.table.records)):
        hear(roll, f"m{number}")
    hold, reading = roll.table._hold, threading.Thread(target=hear, args=(roll, "m0", 940))

    def hold_slowly(records):
        copy = records.copy()
        reading.start()
        reading.join(0.05)  # it ends only if it is not made to wait
        hold(copy)

    monkeypatch.setattr(roll.table, "_hold", hold_slowly)
    roll.adopt({"id": "new", "heard_ts": START, "live": live(START)[1]}, is_import=True)
    reading.join()
    assert roll.record("m0")["load_w"] == 1000


def test_a_bad_result_costs_no_other_meter_its_day(roll, ask):
    with pytest.raises(KeyError):
        roll.on_results([("a", "day", b"{}"), ("b", "day", orjson.dumps(day()))])
    assert ids(ask) == ["b"]


def test_the_roll_outlives_a_restart_but_not_its_strays(tmp_path, ask):
    with closing(DayStore(tmp_path / "a")) as days, closing(Roll(days, ["named"])) as roll:
        for meter in ("stray", "left", "home"):
            hear(roll, meter, age_s=999 * (meter != "home"))
        roll.take_day("left", day("2026-01-01", has=["pv"]))
        roll.on_expire(["stray", "left"])
        hear(roll, "home", 440, START + 60)
    with closing(DayStore(tmp_path / "a")) as days:
        ask.held.roll = Roll(days)
        home, left = ask("/meters")["meters"]
    assert (home["health"], home["live"]["load_w"]) == ("ok", 500)
    assert (left["health"], list(left["has"])) == ("silent", ["pv"])


def test_a_released_list_moves_into_the_roll(roll, ask, tmp_path):
    with closing(History(tmp_path / "history.sqlite", HistorySettings())) as history:
        with history.transaction() as db:
            line = "far", 1234.5, orjson.dumps(live(START)[1]).decode()
            db.execute("INSERT INTO meters (id, heard_s, live) VALUES (?, ?, ?)", line)
        roll.join(history)
        assert not list(history.reader.meters())
    [meter] = ask("/meters")["meters"]
    assert (meter["id"], meter["heard_ts"], meter["live"]["load_w"]) == ("far", 1234.5, 160)


def test_the_usual_day_is_the_last_that_most_meters_have(roll, ask):
    for meter, when in (
        ("a", "05-30"),
        ("a", "05-31"),
        ("b", "05-31"),
        ("c", "05-31"),
        ("a", "06-01"),
    ):
        roll.take_day(meter, day(f"2026-{when}"))
    assert [ask("/fleet/day")[name] for name in ("date", "meters")] == ["2026-05-31", 3]
    assert ask("/fleet/days", days=2)["meters"] == [3, 1]
    assert ask("/fleet/days", stop="2026-06-01")["meters"] == [1, 3]
    assert ask("/fleet/day", date="2020-01-01")["meters"] == 0


@pytest.fixture
def three_days(roll):
    for meter in ("home-10", "home-2", "-1", "007"):
        roll.take_day(meter, day("2026-05-31", has=["pv"], fridge=50))
    roll.take_day("007", day(hours=(0, 6), flags=m.FROZEN))
    roll.take_day("007", day(other_w=200, hours=(6, 24)))
    roll.take_day("007", day("2026-06-02"))
    roll.days.flush()


def test_both_formats_hold_the_same_days(three_days, ask, tmp_path, monkeypatch):
    monkeypatch.setattr(fleet_export, "ROWS", 3)
    said = wattsplit("export", "-o", tmp_path / "a.parquet", "--url", ask.url, "--to", "2026-06-01")
    assert "5 meter-days from 2026-05-31 to 2026-06-01" in said
    table = pl.read_parquet(tmp_path / "a.parquet")
    assert table["meter_id"].to_list() == ["-1", "007", "home-2", "home-10", "007"]
    picked = table.select("load_kwh", "fridge_kwh", "peak_w", "health", "faults", "has_pv")
    assert picked.row(0) == (3.6, 1.2, 150, "ok", None, "yes")
    assert picked.row(4) == (4.2, 0, 200, "bad_signal", "frozen", None)
    text = pl.read_csv(io.BytesIO(ask("/fleet/days.csv", stop="2026-06-02")), schema=table.schema)
    assert text["meter_id"][0] == "'-1"
    assert text[1:].equals(table[1:])
    assert pl.read_parquet(ask("/fleet/days.parquet", start="2030-01-01")).schema == table.schema


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_an_export_that_breaks_off_leaves_the_old_file(
    three_days, ask, tmp_path, monkeypatch, name
):
    def fail(*_):
        raise DaysUnavailable("the disk is gone")

    monkeypatch.setattr(DayFolder, "figures", fail)
    (path := tmp_path / name).write_text("old")
    with pytest.raises(InputError, match=r"broke off|the disk is gone"):
        wattsplit("export", "-o", path, "--url", ask.url)
    assert path.read_text() == "old"


def test_parquet_that_fails_midway_ends_with_the_cause_and_no_footer(three_days, roll, monkeypatch):
    figures, first = DayFolder.figures, 20_604  # 2026-05-31

    def fail_later(folder, number):
        if number > first:
            raise DaysUnavailable("the disk is gone")
        return figures(folder, number)

    assert len(figures(roll.days.folder, first)) == 4
    monkeypatch.setattr(DayFolder, "figures", fail_later)
    monkeypatch.setattr(fleet_export, "CHUNK_BYTES", 64)
    sent = bytearray()
    with pytest.raises(DaysUnavailable, match="the disk is gone"):
        list(map(sent.extend, fleet_export.parquet(roll, [first, first + 1])))
    with pytest.raises(pl.exceptions.PolarsError):
        pl.read_parquet(bytes(sent))


def test_exports_take_turns(three_days, ask, monkeypatch):
    monkeypatch.setattr(fleet_export, "_free", free := threading.Semaphore(0))
    assert "ask again" in ask("/fleet/days.csv")["error"]
    free.release()
    assert ask("/fleet/days.parquet").startswith(b"PAR1")
    assert free.acquire(timeout=60)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("-o a.xlsx", "must end in .parquet or .csv"),
        ("-o a.csv --from 2026-02-01 --to 2026-01-01", "--from is after --to"),
        ("-o a.csv", "no meter has a day yet"),
    ],
)
def test_an_export_says_why_not(ask, words, cause):
    with pytest.raises(InputError, match=cause):
        wattsplit("export", *words.split(), "--url", ask.url)
