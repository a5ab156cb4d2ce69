"""Local days, which a clock change makes 23 or 25 hours long, and the view of each."""

import math
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from wattsplit_models.arrays import Array
from wattsplit_models.hindsight.guess import View
from wattsplit_models.minutes import DAY_S, TS

HOUR_S = 3600
BEFORE_S, AFTER_S = 3 * HOUR_S, 6 * HOUR_S  # in view around a day
AHEAD_S = 30 * HOUR_S  # no minute is split from more of its future, even on a long day
_LAST_TS = 253_402_300_800 - 3 * DAY_S  # dates end with the year 9999


class LocalDay(NamedTuple):
    date: date
    end_ts: float
    utc_offset_s: float  # at its end, which holds for most of a day on which the clocks change


def local_day(ts: float, zone: tzinfo) -> LocalDay:
    day = datetime.fromtimestamp(min(ts, _LAST_TS), zone).date()
    end = datetime.combine(day + timedelta(1), time(), zone)
    if end.timestamp() <= ts:  # the clocks went back across midnight
        end = end.replace(fold=1)
    offset = end.utcoffset() or timedelta()
    return LocalDay(day, max(end.timestamp(), ts + 1), offset.total_seconds())


def view_from(minutes: Array, start: int, zone: tzinfo, until_ts: float = math.inf) -> View:
    """The view of the minutes from row `start` to the end of its day. It ends by `until_ts`."""
    ts = minutes[:, TS]
    day = local_day(ts[start], zone)
    until_ts = min(until_ts, day.end_ts + AFTER_S, ts[start] + AHEAD_S)
    first, stop, last = ts.searchsorted([ts[start] - BEFORE_S, min(day.end_ts, until_ts), until_ts])
    return View(minutes[first:last], slice(start - first, stop - first), day.utc_offset_s)


def views(minutes: Array, zone: tzinfo) -> Iterator[View]:
    start = 0
    while start < len(minutes):
        yield (view := view_from(minutes, start, zone))
        start += view.wanted.stop - view.wanted.start
