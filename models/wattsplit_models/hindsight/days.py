"""Local days, which a clock change makes 23 or 25 hours long."""

from datetime import date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from wattsplit_models.minutes import DAY_S

_LAST_TS = 253_402_300_800 - 3 * DAY_S  # dates end with the year 9999


class LocalDay(NamedTuple):
    date: date
    start_ts: float
    end_ts: float
    utc_offset_s: float  # at its end, which holds for most of a day on which the clocks change


def local_day(ts: float, zone: tzinfo) -> LocalDay:
    day = datetime.fromtimestamp(min(ts, _LAST_TS), zone).date()
    start, end = (datetime.combine(day + timedelta(days), time(), zone) for days in (0, 1))
    offset = end.utcoffset() or timedelta()
    # Where the clocks go back across midnight, a date comes round again.
    return LocalDay(day, start.timestamp(), max(end.timestamp(), ts + 1), offset.total_seconds())
