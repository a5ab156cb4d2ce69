"""A meter's own clock, for whole arrays of times."""

from datetime import datetime, timedelta, tzinfo

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.minutes import DAY_S


def offset_s(ts: int, zone: tzinfo) -> int:
    return int((datetime.fromtimestamp(ts, zone).utcoffset() or timedelta()).total_seconds())


def offsets_s(ts: Array, zone: tzinfo) -> Array:
    """(n,) seconds ahead of UTC. Only a day on which the clocks change is looked up row by row."""
    days, day_of_row = np.unique(ts // DAY_S * DAY_S, return_inverse=True)
    at_start, at_end = (
        np.array([offset_s(day + shift, zone) for day in days.tolist()], np.int64)[day_of_row]
        for shift in (0, DAY_S)
    )
    changes = at_start != at_end
    at_start[changes] = [offset_s(t, zone) for t in ts[changes].tolist()]
    return at_start


def midnight(ts: int, zone: tzinfo, days_later: int = 0) -> int:
    day = datetime.fromtimestamp(ts, zone).date() + timedelta(days_later)
    return int(datetime(day.year, day.month, day.day, tzinfo=zone).timestamp())


def day_number(ts: int, zone: tzinfo) -> int:
    """Of its local date, since 1970."""
    return (ts + offset_s(ts, zone)) // DAY_S


def day_start(number: int, zone: tzinfo) -> int:
    return int((datetime(1970, 1, 1, tzinfo=zone) + timedelta(number)).timestamp())
