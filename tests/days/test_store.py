"""The store of days: repeats, parts, zones, erasure and a failing disk."""

import random
import sqlite3
import threading
from contextlib import closing
from unittest.mock import Mock
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from pytest import approx

from days.parts import day
from support import wait_for
from wattsplit.outputs.roll.roll import Roll
from wattsplit.store.days import mending
from wattsplit.store.days.figures import FIGURES, key_of
from wattsplit.store.days.folder import ALL_DAYS, DaysUnavailable
from wattsplit.store.days.month import Month
from wattsplit.store.days.part import DayPart
from wattsplit.store.days.store import DayStore

NO_ROOM = Mock(side_effect=OSError("No space left on device"))


def take(roll, meter, *payloads, **how):
    for payload in payloads:
        roll.take_day(meter, payload, **how)
    roll.days.secure()


def spoil(path):
    with path.open("r+b") as file:  # the index's first page
        file.seek(2 * 4096)
        file.write(b"\xff" * 4096)


def all_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_a_day_adds_up_whatever_its_appliances_are_called(roll, ask):
    payload = day(wallbox=(7200, 1, 3), freezer=40, fridge=60, aquarium=50)
    assert [each["kind"] for each in payload["appliances"].values()] == (
        ["ev_charger", "fridge", "fridge", "no_kind"]
    )
    assert (payload["peak_w"], payload["peak_ts"] - payload["start_ts"]) == (7450, 3600)
    take(roll, "a", payload)
    days = ask("/fleet/days")
    assert days["kinds"] == {"fridge": [2.4], "ev_charger": [14.4], "no_kind": [1.2]}
    assert [days[f"{n}_kwh"] for n in ("load", "other", "always_on")] == [[20.4], [2.4], [2.4]]
    own = ask("/meters/a/days", start="2026-06-01", stop="2026-06-02")
    assert own["appliances"]["aquarium"] == {"kwh": [1.2], "cost": [0.6]}
    assert list(own["appliances"]) == list(payload["appliances"])
    assert (own["cost"], own["expected_minutes"]) == ([10.2], [1440])


def test_days_may_come_again_and_in_any_order(roll, ask):
    days = [day(when, w) for when, w in (("2026-07-01", 300), ("2026-06-30", 100))]
    take(roll, "a", *days, *days)
    take(roll, "a", day("2026-06-30", 200))
    found = ask("/fleet/days")
    assert (found["meters"], found["load_kwh"]) == ([1, 1], [4.8, 7.2])
    assert [ask("/meters/a")[name] for name in ("date", "day_kwh")] == ["2026-07-01", 7.2]


@pytest.mark.parametrize(
    ("first", "second", "load_kwh", "minutes"),
    [
        ((0, 6.25), (6.25, 24), 6.25 + 2 * 17.75, 1440),
        ((12, 24), (0, 6), 12 + 2 * 6, 1080),
        ((0, 24), (18.25, 24), 18.25 + 2 * 5.75, 1440),  # a clock was put back
        ((0, 24), (6, 12), 18 + 2 * 6, 1440),
        ((6, 12), (0, 24), 48, 1440),
    ],
)
def test_a_date_in_two_parts_counts_each_minute_once(roll, ask, first, second, load_kwh, minutes):
    parts = day(other_w=500, fridge=500, hours=first), day(other_w=1000, fridge=1000, hours=second)
    for again in (parts, parts[1:], parts):
        take(roll, "a", *again)
        days, own = ask("/fleet/days"), ask("/meters/a/days", start="2026-06-01")
        assert (days["meters"], own["minutes"]) == ([1], [minutes])
        assert days["load_kwh"] == own["load_kwh"] == approx([load_kwh])
        assert [ask("/meters/a")[name] for name in ("day_kwh", "peak_w")] == [load_kwh, 2000]
        assert days["kinds"]["fridge"] == approx([load_kwh / 2])
        assert sum(ask("/fleet/day")["load_w"]) / 2000 == approx(load_kwh)


def test_imported_days_give_way_to_the_meters_own(roll, ask):
    own, imported = day(other_w=1000, hours=(12, 24)), day(other_w=100)
    take(roll, "a", own)
    take(roll, "a", imported, is_stand_in=True)
    take(roll, "b", imported, is_stand_in=True)
    take(roll, "b", own)
    take(roll, "c", imported, is_stand_in=True)
    assert ask("/fleet/days")["load_kwh"] == approx([2 * 13.2 + 2.4])
    assert [each["day_kwh"] for each in ask("/meters")["meters"]] == [13.2, 13.2, 2.4]
    for meter in "abc":
        roll.drop_stand_ins(meter)
    assert ask("/fleet/days")["load_kwh"] == [24]
    assert [each["day_kwh"] for each in ask("/meters")["meters"]] == [12, 12, None]


@pytest.mark.parametrize(
    ("zone", "when", "hours"),
    [
        ("Europe/Berlin", "2026-03-29", 23),
        ("Europe/Berlin", "2026-10-25", 25),
        ("Pacific/Kiritimati", "2026-06-01", 24),
        ("Etc/GMT+12", "2026-06-01", 24),
        ("Asia/Kathmandu", "2026-06-01", 24),
    ],
)
def test_a_day_is_as_long_as_its_zone_makes_it(roll, ask, zone, when, hours):
    take(roll, "a", payload := day(when, 1000, zone=ZoneInfo(zone)))
    found = ask("/fleet/day")
    assert (found["date"], sum(found["load_w"])) == (when, 2000 * hours)
    assert found["ts"][0] == payload["start_ts"] // 1800 * 1800


def test_the_peak_is_of_one_moment_whatever_the_dates_there(roll, ask):
    take(roll, "london", day(ev_charger=(7000, 22, 23)))
    take(roll, "tokyo", day("2026-06-02", (3000, 7, 8), zone=ZoneInfo("Asia/Tokyo")))
    peak = ask("/fleet/day", date="2026-06-01")["peak"]
    assert (peak["load_w"], peak["kinds"]) == (10_100, {"ev_charger": 7000})
    assert peak["meters"] == [
        {"id": "london", "load_w": 7100, "kind": "ev_charger"},
        {"id": "tokyo", "load_w": 3000, "kind": "other"},
    ]


def test_erasing_leaves_no_byte_and_no_share(roll, ask, tmp_path):
    """Among enough others, in no order, that SQLite has to move rows about."""
    meters = [f"customer-{n:03}" for n in range(120)]
    days = [(n, when) for n in range(120) for when in ("2026-05-31", "2026-06-01", "2026-06-02")]
    random.Random(1).shuffle(days)
    for n, when in days:
        roll.take_day(meters[n], day(when, 101 + n, (0, 2), wallbox=(n * 13, 1, 2)))
    roll.days.flush()
    kept = {meter: roll.days.folder.parts(meter, ALL_DAYS) for meter in meters}
    gone = meters[-1::-15]
    for meter in gone:
        roll.on_forget(meter)
        roll.days.erase(meter)
    left = all_bytes(tmp_path)
    for meter, parts in kept.items():
        traces = [meter.encode(), *(part.pack()[8 : FIGURES.itemsize] for part in parts)]
        assert [trace in left for trace in traces] == [meter not in gone] * 4
    rest = [n for n in range(120) if meters[n] not in gone]
    assert ask("/fleet/days")["meters"] == [112] * 3
    peak = ask("/fleet/day")["peak"]
    assert peak["load_w"] == sum(101 + 14 * n for n in rest)
    assert [each["id"] for each in peak["meters"]] == [meters[n] for n in rest[:-11:-1]]


def test_erasing_leaves_no_key_in_an_index(tmp_path):
    """SQLite 3.40 leaves a stale copy of this one's entry, if dates are indexed by key."""
    keys, path = [key_of(f"customer-{n:03}") for n in range(1500)], tmp_path / "month"
    with closing(Month(path)) as month:
        for when in ("2026-06-01", "2026-06-02", "2026-06-03"):
            payload = day(when, hours=(0, 1))
            month.put(parts := [DayPart.of(f"customer-{n:03}", payload) for n in range(1500)])
        days = range((last := int(parts[0].figures["day"])) - 2, last + 1)
        for key in keys[1200:1220]:
            month.erase(key, days)
        left = path.read_bytes()
        for key in keys[1199:1221]:
            signs = [key.to_bytes(8, order) in left for order in ("big", "little")]
            assert signs == [key in (keys[1199], keys[1220])] * 2
        assert month.totals(days)["meters"].tolist() == [1480] * 3


def test_the_last_meter_of_a_date_leaves_empty_sums(roll, ask):
    take(roll, "a", day(fridge=77))
    number = int(roll.record("a")["day"])
    roll.on_forget("a")
    roll.days.erase("a")
    [sums] = roll.days.folder.sums(range(number, number + 1))
    assert not any(sums.tobytes()[8:])
    assert (ask("/fleet/days")["date"], ask("/fleet/day")["peak"]) == ([], None)


def test_days_wait_for_a_full_disk(roll, ask, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Month, "put", NO_ROOM)
        with pytest.raises(DaysUnavailable, match=r"days/2026-06.sqlite cannot be written: No sp"):
            take(roll, "a", day())
    assert ask("/fleet/days")["load_kwh"] == [2.4]
    assert roll.days.problem is None


@pytest.mark.parametrize("name", ["2026-06.sqlite", "meters.sqlite"])
def test_a_damaged_file_keeps_what_can_be_read(tmp_path, name):
    with closing(DayStore(tmp_path)) as days:
        roll = Roll(days)
        for n in range(100):
            roll.take_day(f"m{n}", day(other_w=1000, hours=(0, 1)))
    spoil(tmp_path / "days" / name)
    with closing(DayStore(tmp_path)) as days:
        take(Roll(days), "new", day(other_w=1000, hours=(0, 1)))
        days.finish_mending()
        assert days.folder.totals()["meters"].tolist() == [len(days.records())] == [101]
        days.erase("never-heard")
        assert list((tmp_path / "days").glob("*.damaged"))
        days.erase("m1")
        assert not list((tmp_path / "days").glob("*.damaged*"))


@pytest.fixture
def damaged(tmp_path):
    """A state folder whose month has 1 kWh of each of 10 meters."""
    with closing(DayStore(tmp_path)) as days:
        for n in range(10):
            days.add(DayPart.of(f"m{n}", day(other_w=1000, hours=(0, 1))))
    spoil(tmp_path / "days/2026-06.sqlite")
    return tmp_path


def totals(days):
    return [(each["meters"], each["energy"][0] / 1e6) for each in days.folder.totals()]


def test_mending_that_was_cut_short_is_finished(damaged, monkeypatch):
    with monkeypatch.context() as patch, closing(DayStore(damaged)) as days:
        patch.setattr(Month, "put", NO_ROOM)
        with pytest.raises(DaysUnavailable, match="malformed"):
            days.folder.totals()
        wait_for(lambda: days.problem)
    with closing(DayStore(damaged)) as days:
        wait_for(lambda: totals(days) == [(10, 10)])


def test_days_are_secured_while_a_month_is_mended_and_outrank_its_own(damaged, monkeypatch):
    may_read, salvaged = threading.Event(), mending.salvaged

    def slowly(*where):
        may_read.wait(60)
        yield from salvaged(*where)

    monkeypatch.setattr(mending, "salvaged", slowly)
    with closing(DayStore(damaged)) as days:
        days.add(DayPart.of("m1", day(other_w=5000, hours=(0, 1))))
        days.secure()
        assert totals(days) == [(1, 5)]
        may_read.set()
        days.finish_mending()
        assert totals(days) == [(10, 14)]


def test_erasing_that_meets_damage_costs_no_other_meter_its_days(damaged):
    with closing(DayStore(damaged)) as days:
        days.erase("m1")
        assert totals(days) == [(9, 9)]
    assert key_of("m1").to_bytes(8, "little") not in all_bytes(damaged)


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "days").mkdir()
    with closing(sqlite3.connect(tmp_path / "days/meters.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with closing(DayStore(tmp_path)) as days, pytest.raises(DaysUnavailable, match="upgrade"):
        Roll(days)


def test_old_months_go_and_a_wrong_clock_pushes_none_out(tmp_path):
    with closing(DayStore(tmp_path, months=2)) as days:
        for month in ("2020-01", "2020-02", "2200-01", "1970-01", "2020-05"):
            days.add(DayPart.of("a", day(f"{month}-02")))
            days.flush()
        kept = np.datetime_as_string(days.folder.totals()["day"].astype("datetime64[D]"), "M")
    assert kept.tolist() == ["2020-02", "2020-05", "2200-01"]
