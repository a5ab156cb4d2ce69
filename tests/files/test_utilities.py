"""Utilities' downloads, whose rows are intervals, and what preambles state."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from numpy.testing import assert_allclose

from wattsplit_models import minutes as m
from wattsplit_models.errors import InputError

START = datetime(2024, 1, 15, tzinfo=UTC)
KWH = [0.04, 0.05, 0.06, 0.07, 0.25, 0.5]  # rising, and yet no counter
ACCOUNT = ["Name,A PERSON", 'Address,"1 Main St, Town"', "Account Number,1234567890", ""]
ENEDIS = [
    "Identifiant PRM;Type de donnees;Date de debut;Date de fin;Grandeur metier;Unite;Pas",
    "00000000000000;Courbe de charge;15/01/2024;16/01/2024;Consommation;W;",
]
OPOWER = "Electric usage,{start:%F,%R},{last:%R}"
DOWNLOADS = {
    "units column": (
        [*ACCOUNT, "TYPE,DATE,START TIME,END TIME,USAGE,UNITS,COST,NOTES"],
        OPOWER + ",{kwh},kWh,$0.05,",
    ),
    "with gas": (
        ["TYPE,DATE,START TIME,END TIME,USAGE,UNITS"],
        OPOWER + ",{wh},Wh\nNatural gas usage,{start:%F,%R},{last:%R},90,therms",
    ),
    "from a spreadsheet": (
        ["DATE,START TIME,END TIME,Usage K Wh"],
        "45306,{start:%R},{last:%R},{kwh}",
    ),
    "unit in header": ([*ACCOUNT, "TYPE,DATE,START TIME,END TIME,USAGE (kWh)"], OPOWER + ",{kwh}"),
    "import and export": (
        [*ACCOUNT, "TYPE,DATE,START TIME,END TIME,IMPORT (kWh),EXPORT (kWh),COST"],
        OPOWER + ",{more},0.5,0.1",
    ),
    "unit in preamble": (
        [
            *("Interval UOM,Minute(s)", "Reading Start,1/15/2024 00:00", "UOM,kWh"),
            "Meter Number,Date,Start Time,Duration,Consumption,Generation,Net",
        ],
        '"0555","{start:%m/%d/%Y}","{start:%I:%M %p}","15","{more}","0.5","{kwh}"',
    ),
    "whole times": (
        ["Consumption (kwh), Estimated Cost Inc. Tax (p), Start, End"],
        "{kwh}, 1.5, {start:%FT%T%z}, {end:%FT%T%z}",
    ),
    "range": (
        ["Energy consumption time period,Usage(Real energy in kilowatt-hours),Reading quality"],
        '"{start:%F %T} to {end:%F %T}","{kwh}",""',
    ),
    "enedis": ([*ENEDIS, "Horodate;Valeur"], "{end:%FT%T%z};{w}"),
    "enedis, flat": (
        ["Identifiant PRM;Date de début;Unité;Horodate;Valeur;Pas"],
        "30000000000001;2024-01-15;W;{end:%F %T};{w};PT15M",
    ),
    "a row each way": (
        ["MPRN,Meter Serial Number,Read Value,Read Type,Read Date and End Time"],
        "100,7,{more},Active Import Interval (kWh),{end:%d-%m-%Y %R}\n"
        "100,7,0.5,Active Export Interval (kWh),{end:%d-%m-%Y %R}",
    ),
}


def download(name, starts, kwh, minutes=15):
    top, row = DOWNLOADS[name]
    lines = list(top)
    for start, one in zip(starts, kwh, strict=True):
        end = start + timedelta(minutes=minutes)
        values = {"kwh": one, "wh": 1000 * one, "w": one * 60_000 / minutes, "more": one + 0.5}
        lines.append(row.format(start=start, end=end, last=end - timedelta(minutes=1), **values))
    return lines


def assert_gives(home, start, watts):
    assert (
        home.minutes[:, m.TS].tolist() == (start.timestamp() + 60 * np.arange(len(watts))).tolist()
    )
    assert_allclose(home.minutes[:, m.POWER_W], watts)
    assert home.names == ()


@pytest.mark.parametrize("name", DOWNLOADS)
def test_download(write, read, name):
    lines = download(name, [START + timedelta(minutes=15 * i) for i in range(6)], KWH)
    assert_gives(read(write(*lines)).home, START, np.repeat(KWH, 15) * 4000)


@pytest.mark.parametrize("name", ["units column", "enedis"])
def test_the_interval_may_change(write, read, name):
    hourly = download(name, [START + timedelta(hours=i) for i in range(-6, 0)], KWH, 60)
    halves = download(name, [START + timedelta(minutes=30 * i) for i in range(6)], KWH, 30)
    watts = np.append(np.repeat(KWH, 60) * 1000, np.repeat(KWH, 30) * 2000)
    assert_gives(read(write(*hourly, *halves[-6:])).home, START - timedelta(hours=6), watts)


@pytest.mark.parametrize(("minutes", "is_sorted"), [(15, False), (15, True), (60, False)])
@pytest.mark.parametrize("day", ["2024-03-10T06:00Z", "2024-11-03T05:00Z"])
def test_summer_time(write, read, day, minutes, is_sorted):
    first, zone = datetime.fromisoformat(day), ZoneInfo("America/Los_Angeles")
    kwh = 0.1 + np.arange(8 * 60 // minutes) % 7 / 8
    starts = [(first + timedelta(minutes=minutes * i)).astimezone(zone) for i in range(len(kwh))]
    lines = download("units column", starts, kwh, minutes)
    rows = sorted(lines[5:], key=lambda row: row[:31]) if is_sorted else lines[5:]
    path = write(*lines[:5], *rows)
    with pytest.raises(InputError, match="--timezone"):
        read(path)
    watts = np.repeat(kwh, minutes) * 60_000 / minutes
    assert_gives(read(path, timezone=zone.key).home, first, watts)


def test_slow_rows_with_no_unit_may_be_energy(write, read):
    rows = (f"{START + timedelta(minutes=15 * i):%F %R},{kwh},0" for i, kwh in enumerate(KWH[::-1]))
    path = write("Interval Start,Delivered,Received", *rows)
    with pytest.raises(InputError, match="--unit 'Delivered=kWh'"):
        read(path)
    assert_gives(read(path, units={"*": "kWh"}).home, START, np.repeat(KWH[::-1], 15) * 4000)


TOPS = {
    "comments": [
        "# Logger 7, 2 channels",
        "# unit: kW",
        "# time zone: Europe/Paris",
        "time,mains,tv",
    ],
    "comments below": ["time,mains,tv", "# values in kW", "# timezone=Europe/Paris"],
    "pairs": ["Date,2024-01-20", "Unit,kW", "Time zone,(UTC+01:00) Paris", "", "time,mains,tv"],
    "table": ["Site,Date,Unit,Timezone", "17,2024-01-20,kW,Europe/Paris", "when,mains,tv"],
    "rows below": ["time,mains,tv", "Europe/Paris,[kW],[kW]", ",Avg,Avg"],
    "logger": [
        '"TOA5","Site","CR1000"',
        '"TIMESTAMP","mains","tv"',
        '"TS","kW","kW"',
        "UTC+1,Avg,Avg",
    ],
    "row above": ["UTC+1,kW,kW", "time,mains,tv"],
    "two rows of names": [",mains,tv", "Time (UTC+1),Power (kW),Power (kW)"],
}


@pytest.mark.parametrize("name", TOPS)
def test_a_stated_unit_and_zone_are_used(write, read, caplog, name):
    rows = [f"2024-01-15 01:0{i},40.{i},0.1" for i in range(4)]
    home = read(write(*TOPS[name], *rows[:2], "# restarted, 2 times", *rows[2:])).home
    assert home.minutes[0, [m.TS, m.POWER_W]].tolist() == [START.timestamp(), 40_000]
    assert (home.names, home.power_w.tolist()) == (("tv",), [[100]] * 4)
    assert "left out" not in caplog.text


def test_a_stated_zone_that_is_not_known_is_asked_for(write, read):
    path = write("Time zone: Pacific", "time,power_w", "2024-01-14 16:00,400")
    with pytest.raises(InputError, match=r"'Pacific'.*--timezone"):
        read(path)
    assert_gives(read(path, timezone="America/Los_Angeles").home, START, [400])
