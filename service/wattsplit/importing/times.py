"""Dates and times in their many spellings, as seconds on the clock that wrote them."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from wattsplit.importing.numbers import parse_numbers
from wattsplit_models.arrays import Array
from wattsplit_models.errors import InputError
from wattsplit_models.minutes import DAY_S

YEAR_1990, YEAR_2100 = 631_152_000, 4_102_444_800
_SPREADSHEET_1970 = 25_569  # days
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d(:\d\d(?:\.\d+)?)?(Z|[+-]\d\d:\d\d)?")
_ISO_BASIC = r"^([0-9]{4})([0-9]{2})([0-9]{2})t([0-9]{2})([0-9]{2})([0-9]{2})"
_SPELLED = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    r"(?<date>(?:[0-9]{1,4}|[a-z]{3,9})[-/. ] *(?:[0-9]{1,2}|[a-z]{3,9})[-/., ]+[0-9]{1,4})"
    r"(?:[t,_ ]+(?<hour>[0-9]{1,2})[:.](?<minute>[0-9]{2})"
    r"(?:[:.](?<second>[0-9]{2}(?:[.,][0-9]+)?))?\s*(?<half>[ap]m)?)?"
    r" *(?<utc>z|utc|gmt)?(?:(?<sign>[+-])(?<hours>[0-9]{1,2}):?(?<minutes>[0-9]{2})?)?$"
)
# The first form that fits counts. Short years come first, as %Y would take 24 for the year 24.
_DAY_FIRST, _MONTH_FIRST = ("%d-%m-%y", "%d-%m-%Y"), ("%m-%d-%y", "%m-%d-%Y")
_UNAMBIGUOUS = ("%d-%b-%y", "%d-%b-%Y", "%b-%d-%y", "%b-%d-%Y", "%Y-%m-%d", "%Y-%b-%d")


class Times(NamedTuple):
    """NaN where a cell is no time. The two readings differ only for dates such as 01/02/2024."""

    day_first: Array
    month_first: Array
    is_local: Array  # the cell names no zone

    def rows(self, keep: Array) -> "Times":
        return Times(*(values[keep] for values in self))


def parse_times(cells: pl.Series, decimal: str | None) -> Times:
    if cells.dtype == pl.Date or cells.dtype == pl.Datetime:
        return _of_datetimes(cells, getattr(cells.dtype, "time_zone", None) is None)
    if cells.dtype.is_nested():
        raise InputError("its time column holds lists or records: pass --column ts=COLUMN")
    if cells.dtype.is_numeric():
        return _of_numbers(cells.cast(pl.Float64).to_numpy())
    cells = cells.cast(pl.String).str.strip_chars(' \t"')
    is_date = cells.str.contains(r"[0-9]:[0-9]|[0-9a-zA-Z][-/][0-9a-zA-Z]+[-/]").fill_null(False)
    if is_date.all():
        return _of_texts(cells)
    times = _of_numbers(parse_numbers(cells.set(is_date, None), decimal)[0])
    rest = np.isnan(times.day_first) & cells.is_not_null().to_numpy()
    if rest.any():
        for values, more in zip(times, _of_texts(cells.filter(rest)), strict=True):
            values[rest] = more
    return times


def as_dates(cells: pl.Series) -> pl.Series:
    """The days beside a clock, which a spreadsheet may have turned into serial numbers."""
    texts = cells.cast(pl.String)
    days = texts.str.extract(r"^\s*(\d{5})(?:\.0+)?\s*$").cast(pl.Int32, strict=False)
    return (days - _SPREADSHEET_1970).cast(pl.Date).cast(pl.String).fill_null(texts)


def choose_date_order(times: Times, asked: str | None, usual: str | None, example: str) -> Array:
    """`usual` is the order of the export's maker, which a spreadsheet may since have changed."""
    readings = {"dmy": times.day_first, "mdy": times.month_first}
    if asked or np.array_equal(*times[:2], equal_nan=True):
        return readings[asked or "dmy"]
    unread = {order: np.isnan(ts).sum() for order, ts in readings.items()}
    if any(unread.values()):
        return readings[min(unread, key=unread.__getitem__)]
    # Read the wrong way round, every midnight is a jump of a month.
    steps = {order: np.diff(np.unique(ts[~np.isnan(ts)])) for order, ts in readings.items()}
    smooth = [order for order, step in steps.items() if step.max(initial=0) < DAY_S]
    if order := smooth[0] if len(smooth) == 1 else usual:
        return readings[order]
    raise InputError(
        f"{example} may have the day or the month first: pass --date-order dmy or --date-order mdy"
    )


def _of_numbers(values: Array) -> Times:
    known = np.unique(values[:1000][~np.isnan(values[:1000])])
    if len(known) > 1 and _SPREADSHEET_1970 < known[0] < 75_000 and np.diff(known).min() < 0.5:
        ts = np.rint((values - _SPREADSHEET_1970) * DAY_S)
        return _checked(ts, ts, np.ones(len(ts), bool))
    ts = values
    if (values >= YEAR_2100).any():  # milli-, micro- or nanoseconds
        scale = 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], values)
        ts = np.where((scale > 1) & (values / scale < YEAR_1990), np.nan, values / scale)
    return _checked(ts, ts, np.zeros(len(ts), bool))


def _of_datetimes(cells: pl.Series, is_local: bool) -> Times:
    ts = cells.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6
    return _checked(ts, ts, np.full(len(ts), is_local))


def _of_texts(cells: pl.Series) -> Times:
    if iso := _ISO.fullmatch(cells[0]):  # several times faster than the general way
        zone = {None: "", "Z": "Z"}.get(iso[3], "%:z")
        seconds = "" if not iso[2] else ":%S%.f" if "." in iso[2] else ":%S"
        form = f"%Y-%m-%d{iso[1]}%H:%M{seconds}{zone}"
        parsed = cells.str.to_datetime(form, time_unit="us", strict=False, cache=False)
        if parsed.null_count() == cells.null_count():
            return _of_datetimes(parsed, not zone)
    cells = cells.str.to_lowercase().str.replace(" to .*", "")  # an interval's start
    cells = cells.str.replace(_ISO_BASIC, "${1}-${2}-${3}t${4}:${5}:${6}")
    parts = cells.str.extract_groups(_SPELLED).struct.unnest()
    hour, minute, second, hours, minutes = (
        pl.col(name).str.replace(",", ".").cast(pl.Float64).fill_null(0)
        for name in ("hour", "minute", "second", "hours", "minutes")
    )
    hour = pl.when(half="am").then(hour % 12).when(half="pm").then(hour % 12 + 12).otherwise(hour)
    ahead_s = hours * 3600 + minutes * 60
    ahead_s = pl.when(sign="-").then(-ahead_s).otherwise(ahead_s)
    is_clock = (hour <= 24) & (minute < 60) & (second < 61)
    utc_s = hour * 3600 + minute * 60 + second - ahead_s
    clock_s = parts.select(pl.when(is_clock).then(utc_s)).to_series()
    day_first, month_first = (_midnights(parts["date"], f) for f in (_DAY_FIRST, _MONTH_FIRST))
    month_first = day_first.zip_with(parts["date"].str.contains(r"^\d+\."), month_first)
    is_local = parts["utc"].is_null() & parts["sign"].is_null()
    return _checked(
        (day_first + clock_s).to_numpy(), (month_first + clock_s).to_numpy(), is_local.to_numpy()
    )


def _midnights(dates: pl.Series, forms: tuple[str, ...]) -> pl.Series:
    known = dates.unique()  # a day has many rows
    plain = known.str.replace_all(r"([a-z]{3})[a-z]*", "${1}").str.replace_all(r"\W+", "-")
    tries = (plain.str.to_date(form, strict=False) for form in (*forms, *_UNAMBIGUOUS))
    return dates.replace_strict(known, pl.select(pl.coalesce(tries)).to_series().dt.epoch("s"))


def _checked(day_first: Array, month_first: Array, is_local: Array) -> Times:
    def in_range(ts: Array) -> Array:
        return np.where((ts >= 0) & (ts < YEAR_2100), ts, np.nan)

    return Times(in_range(day_first), in_range(month_first), is_local)
