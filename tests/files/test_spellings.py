"""One table, saved in many ways, is one home."""

import gzip
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wattsplit.importing import blocks
from wattsplit.importing.homes import read_home, read_readings
from wattsplit.settings.config import Config
from wattsplit.sources.router import Router
from wattsplit_models.errors import InputError
from wattsplit_models.grid import Timing
from wattsplit_models.minutes import POWER_W, TS
from wattsplit_models.signals.signal import Signal

START = datetime(2024, 2, 13, 23, 58, tzinfo=UTC)
TIMES = [START + timedelta(minutes=i) for i in range(5)]
STAMPS = [int(time.timestamp()) for time in TIMES]
POWER = [1234.5, -430, 80.25, 2000, 12_000.5]
FRIDGE = [95, 0, 0, 1100, 95.5]


def table(
    header=("ts", "power_w", "fridge"), sep=",", time=lambda t: int(t.timestamp()), number=str
):
    rows = zip(map(time, TIMES), map(number, POWER), map(number, FRIDGE), strict=True)
    return [sep.join(map(str, row)) for row in (header, *rows)]


def german(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


def assert_is_the_home(home):
    assert home.minutes[:, TS].tolist() == STAMPS
    assert home.minutes[:, POWER_W].tolist() == POWER
    assert [name.lower() for name in home.names] == ["fridge"]
    assert home.power_w[:, 0].tolist() == FRIDGE


CLEAN = table()
SPELLINGS = {
    "clean": CLEAN,
    "tabs": table(sep="\t"),
    "spaces": table(sep=", "),
    "german": table(sep=";", number=german),
    "quoted german": table(number=lambda value: f'"{german(value)}"'),
    "thousands": table(number=lambda value: f'"{value:,}"'),
    "units in cells": table(number=lambda v: f"{v / 1000} kW" if v > 1500 else f"{v} W"),
    "kilowatts": table(("Time", "Power (kW)", "fridge_kw"), number=lambda value: value / 1000),
    "row of units": ["ts,power,fridge", ",kW,kW", *table(number=lambda value: value / 1000)[1:]],
    "letter case": table(("\ufeffTS", "Power W ", "FRIDGE")),
    "titles": ["sep=,", "My home", "Date,2024-02-15", "", *CLEAN, ",,", "Total,14885,1290"],
    "newest first": [CLEAN[0], *CLEAN[:0:-1]],
    "shuffled and repeated": [CLEAN[i] for i in (0, 3, 1, 5, 3, 2, 4, 1)],
    "joined": [
        *CLEAN[:3],
        "fridge,ts,power_w",
        *(f"{f},{t},{p}" for f, t, p in list(zip(FRIDGE, STAMPS, POWER, strict=True))[2:]),
    ],
    "index": [f",{CLEAN[0]}", *(f"{i},{row}" for i, row in enumerate(CLEAN[1:]))],
    "inches": [f"{CLEAN[0]},note", *(f'{row},32" tv' for row in CLEAN[1:])],
    "unset clock": [CLEAN[0], "12,5,5", *CLEAN[1:]],
    "milliseconds": table(time=lambda t: int(t.timestamp()) * 1000),
    "nanoseconds": table(time=lambda t: int(t.timestamp()) * 10**9),
    "serial": table(time=lambda t: f"{t.timestamp() / 86_400 + 25_569:.8f}"),
    "mixed times": table(time=lambda t: t.isoformat() if t.minute % 2 else int(t.timestamp())),
    "offset": table(time=lambda t: t.astimezone(ZoneInfo("Asia/Kolkata")).isoformat()),
    "zone in header": table(
        ("Time (UTC+1)", "power_w", "fridge"), time=lambda t: f"{t + timedelta(hours=1):%F %R}"
    ),
    "date and time": table(
        ("Datum;Uhrzeit", "power_w", "fridge"), ";", lambda t: f"{t:%d.%m.%y;%R}"
    ),
    "unknown time name": table(("when", "power_w", "fridge"), time=lambda t: f"{t:%F %T}"),
} | {
    form: table(sep=";", time=lambda t, form=form: t.strftime(form))
    for form in (
        *("%Y-%m-%dT%H:%M:%S.000Z", "%Y/%m/%d %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M:%S %p"),
        *("%d %b %Y %H:%M", "%B %d, %Y %H:%M", "%a, %d %b %Y %H:%M:%S GMT", "%F %T +0000"),
    )
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spelling(write, read, name):
    assert_is_the_home(read(write(*SPELLINGS[name])).home)


@pytest.mark.parametrize("name", ["german", "joined", "titles", "mixed times"])
def test_block_edges_change_nothing(write, read, monkeypatch, name):
    monkeypatch.setattr(blocks, "BLOCK_CHARS", 7)
    lines = SPELLINGS[name]
    assert_is_the_home(read(write(*lines[:-4], *[""] * 100, *lines[-4:])).home)


def test_gzip_parquet_and_encoding(tmp_path, read):
    text = "\r\n".join(CLEAN)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(text.encode()))
    (tmp_path / "b").write_bytes(text.encode("utf-16"))
    pl.DataFrame({"ts": TIMES, "power_w": POWER, "fridge": FRIDGE}, strict=False).write_parquet(
        tmp_path / "c[1].parquet"
    )
    assert_is_the_home(read(tmp_path / "a.csv.gz").home)
    assert_is_the_home(read(tmp_path / "b", encoding="utf-16").home)
    assert_is_the_home(read(tmp_path / "c[1].parquet").home)
    with pytest.raises(InputError, match="--encoding"):
        read(tmp_path / "b")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(text.encode())[:-12])
    with pytest.raises(InputError, match="damaged"):
        read(tmp_path / "a.csv.gz")


def test_a_files_name_says_what_it_is(write, read, tmp_path):
    pl.read_csv(write(*CLEAN), infer_schema_length=None).write_parquet(tmp_path / "a.parquet.gzip")
    assert_is_the_home(read(tmp_path / "a.parquet.gzip").home)
    with pytest.raises(InputError, match="is a workbook"):
        read(write(*CLEAN, name="a.XLSX"))
    (tmp_path / "packed").write_bytes(gzip.compress(b"ts,power_w"))
    with pytest.raises(InputError, match=r"gzip must end in \.gz"):
        read(tmp_path / "packed")


def test_the_end_of_a_day_may_be_24_00(write, read):
    home = read(write("ts,power_w", "13.02.2024 23:59,50", "13.02.2024 24:00,60")).home
    assert home.minutes[:, TS].tolist() == STAMPS[1:3]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "is empty"),
        (["ts,power_w"], "no header"),
        (CLEAN[1:], "no header"),
        (["ts;power_w", "60;1,234"], "line 2: '1,234'.*--decimal"),
        (["ts,power_w", "01/02/2024 10:00,50"], "line 2.*--date-order"),
        (["ts,power_w", "13/02/2024 10:00,50", "02/14/2024 10:00,50"], "mix the order"),
        (table(number=german), "line 2 has more cells"),
        (table(time=lambda t: f"{t:%R}"), "line 2: '23:58' is not a time"),
        (["ts,power_w", "30.02.2024 10:00,50"], "is not a time"),
        (table(time=lambda t: f"{t:%Y%m%d%H%M}"), "is not a time"),
        (table(time=lambda t: "1.70787E+09"), "repeated time"),
        (table(number=lambda value: f"about {value}"), "line 2: 'about 1234.5'"),
        (table(("ts", "power_w", "Power_W")), "two columns"),
        (table(("ts", "a", "b")), "--column power_w="),
        (table(("ts", "power", "fridge"), number=lambda value: value / 1000), "may be kW"),
        (table(("ts", "power (kW)", "fridge")), "check its --unit"),
        (["ts,power_w," + "a," * 1000, "60,1"], "more than 1000 columns"),
        (["x" * 200_000], "line of more than"),
        (["ts,power_w", "700000000,1", "1700000000,1"], "more than 20 years"),
    ],
)
def test_refusal_names_the_cause(write, read, lines, message):
    with pytest.raises(InputError, match=message):
        read(write(*lines))


def test_options_settle_doubts(write, read):
    path = write("ts;power_w", "01/02/2024 00:00;1,234")
    first = read(path, decimal=".", date_order="dmy").home.minutes[0]
    second = read(path, decimal=",", date_order="mdy").home.minutes[0]
    assert first[[TS, POWER_W]].tolist() == [1_706_745_600, 1234]
    assert second[[TS, POWER_W]].tolist() == [1_704_153_600, 1.234]


def test_midnight_shows_the_date_order(write, read):
    home = read(write("ts,power_w", "01/02/2024 23:59,50", "01/03/2024 00:00,60")).home
    assert home.minutes[:, TS].tolist() == [1_704_239_940, 1_704_240_000]


def test_slips_are_left_out_and_told(write, read, caplog):
    lines = [*CLEAN[:3], f"{STAMPS[2]},80.25,oops", *CLEAN[4:], f"{STAMPS[0]},7,95"]
    path = write(*lines)
    path.write_text(f"{path.read_text()}{STAMPS[-1] + 60},12")
    home = read(path).home
    assert home.minutes[:, POWER_W].tolist() == POWER
    assert np.isnan(home.power_w[:, 0]).tolist() == [False, False, True, False, False]
    for told in ("line 4: 'oops'", "1 repeated time", "cut off: '"):
        assert told in caplog.text


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("change", ["2024-03-31T01:00Z", "2024-10-27T01:00Z"])
def test_clock_change_is_right_or_asked_for(write, read, change, step):
    stamps = datetime.fromisoformat(change).timestamp() + 60 * np.arange(-150, 150)
    local = [datetime.fromtimestamp(ts, ZoneInfo("Europe/Berlin")) for ts in stamps]
    path = write("ts,power_w", *[f"{time:%F %T},{100 + i}" for i, time in enumerate(local)][::step])
    with pytest.raises(InputError, match="--timezone"):
        read(path)
    minutes = read(path, timezone="europe/berlin").home.minutes
    assert minutes[:, TS].tolist() == stamps.tolist()
    assert minutes[:, POWER_W].tolist() == list(range(100, 400))


def test_a_time_that_the_zone_skips_is_refused(write, read):
    with pytest.raises(InputError, match="does not exist in Europe/Berlin"):
        read(write("ts,power_w", "2024-03-31 02:30,50"), timezone="Europe/Berlin")


@settings(max_examples=30)
@given(st.lists(st.tuples(st.sampled_from([1, 1, 2, 3, 5, 90]), st.integers(-5, 5)), max_size=40))
def test_a_one_minute_file_with_gaps_equals_the_bus(tmp_path_factory, steps):
    gaps, jitter = np.array([(1, 0), (1, 0), (1, 0), (1, 0), *steps]).T
    rows = np.full((len(gaps), 10), np.nan)
    rows[:, 0], rows[:, 1] = STAMPS[0] + 60 * gaps.cumsum() + jitter, 100 + np.arange(len(gaps))
    path = tmp_path_factory.mktemp("gaps") / "data.csv"
    path.write_text("ts,power_w\n" + "".join(f"{ts},{power}\n" for ts, power in rows[:, :2]))
    readings = read_readings([path])
    assert readings.timing == Timing(is_learned=True)
    np.testing.assert_array_equal(readings.rows, rows)
    signal = Signal(Router.of(Config()).timing("home"))
    one_by_one = [signal.push(row[None])[0] for row in rows]
    np.testing.assert_array_equal(
        read_home([path]).minutes, np.vstack([*one_by_one, signal.finish()])
    )


@settings(max_examples=60)
@given(
    st.sampled_from(sorted(SPELLINGS)),
    st.lists(st.tuples(st.integers(0, 300), st.sampled_from([*',;"\n-.:#9é\0 ', ""])), max_size=4),
)
def test_damage_never_crashes(tmp_path_factory, name, edits):
    text = list("\n".join(SPELLINGS[name]))
    for place, character in edits:
        text[place % len(text)] = character
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_text("".join(text), "utf-8")
    try:
        minutes = read_home([path]).minutes
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert np.isfinite(minutes[:, POWER_W]).all() and (np.diff(minutes[:, TS]) > 0).all()


@pytest.mark.parametrize(
    ("header", "cells", "units"),
    [
        ("Power (kW)", ["0.43", "1.52 kW", "0.8"], {}),
        ("Power (kW)", ["0.43", "1520 W", "0.8"], {}),
        ("power_w", ["430", "1.52kW", "800"], {}),
        ("power", ["430", "1.52 kW", "800"], {}),
        ("power", ["0.43", "1520 W", "0.8"], {}),
        ("power", ["0.43 kW", "1520 W", "0.8 kW"], {"power": "W"}),
        ("power", ["0.43", "1.52 kW", "0.8"], {"*": "kW"}),
        ("Mains (Wh)", ["7.1666666667", "0.0253333333333 kWh", "13.3333333333"], {}),
    ],
)
def test_a_unit_in_a_cell_is_that_cells_alone(write, read, header, cells, units):
    lines = (f"{ts},{cell}" for ts, cell in zip(STAMPS, cells, strict=False))
    home = read(write(f"ts,{header}", *lines), units=units).home
    assert home.minutes[:, POWER_W].tolist() == [430, 1520, 800]


def test_a_cell_of_another_quantity_is_left_out(write, read, caplog):
    home = read(write(*CLEAN[:-1], f"{STAMPS[-1]},12000.5,230 V")).home
    assert np.isnan(home.power_w[-1, 0]) and "230 v among" in caplog.text


@pytest.mark.parametrize(
    ("name", "start", "message"),
    [
        ("ukdale.h5", b"\x89HDF\r\n\x1a\n", r"is HDF5.*wattsplit\.train\(frame\)"),
        ("a.csv", b"PK\x03\x04" + bytes(26) + b"[Content_Types].xml", "workbook.*as CSV"),
        ("a.dat", b"PK\x03\x04" + bytes(26) + b"a.csv", "zip archive: unpack"),
        ("home-assistant_v2.db", b"SQLite format 3\0", "SQLite"),
        ("a.tar.gz", gzip.compress(bytes(257) + b"ustar"), "tar archive"),
        ("a.csv", b"PAR1\x15\x04", r"end in \.parquet"),
        ("a.csv", b'<?xml version="1.0"?><feed>', "is XML"),
        ("a.txt", b'[{"ts": 1}]', "is JSON"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_another_format_is_named(tmp_path, read, name, start, message):
    (tmp_path / name).write_bytes(start)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)
