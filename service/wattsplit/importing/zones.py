"""From a local clock's times to Unix seconds, across clock changes."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from wattsplit.settings.fields import zone_named
from wattsplit_models.arrays import Array
from wattsplit_models.errors import InputError
from wattsplit_models.minutes import DAY_S

HOUR_S = 3600
_ZONE_START = r"(?i)\b(utc|gmt|(africa|america|asia|atlantic|australia|europe|pacific|us)/)"
_CHANGE_MONTHS = (3, 4, 9, 10, 11)


def show(ts: float) -> str:
    return f"{datetime.fromtimestamp(ts, UTC):%Y-%m-%d %H:%M}"


def zone_of(name: str | None) -> ZoneInfo:
    """The zone that a user typed, or else UTC."""
    return ZoneInfo(zone_named(name or "UTC"))


def stated_zone(header: str) -> str | None:
    """The zone in `Time Bucket (Europe/Paris)`, `Date/time UTC` or `Time (UTC+1)`."""
    found = re.search(
        r"(?<=\()[a-z]+/[-+\w/]+(?=\))|(?<![a-z])(utc|gmt)([+-][\d:]+)?", header, re.I
    )
    return found[0] if found and not re.fullmatch(r"[ymd/]+", found[0], re.I) else None


def zone_in(cell: str) -> str | None:
    """The zone that a cell below or above the time's name holds."""
    return stated_zone(cell) or stated_zone(f"({cell})") if re.search(_ZONE_START, cell) else None


def to_unix(local_s: Array, zone: str) -> Array:
    """Times in the file's order. NaN in a repeated hour whose two passes cannot be told apart."""
    if _is_descending(local_s):
        return to_unix(local_s[::-1], zone)[::-1]
    clock = pl.Series(np.floor(local_s).astype(np.int64) * 1000).cast(pl.Datetime("ms"))
    first, second = (
        clock.dt.replace_time_zone(zone_named(zone), ambiguous=which, non_existent="null")
        .dt.epoch("s")
        .cast(pl.Float64)
        .to_numpy()
        + local_s % 1
        for which in ("earliest", "latest")
    )
    for skipped in local_s[np.isnan(first)][:1]:
        raise InputError(
            f"{show(skipped)} does not exist in {zone}, whose clocks skip that hour: for a clock "
            "that never changes, pass --timezone UTC or an offset such as UTC+1"
        )
    twice = np.flatnonzero(first != second)
    for day in np.unique(local_s[twice] // DAY_S):
        rows = twice[local_s[twice] // DAY_S == day]
        steps = np.diff(local_s[rows])
        turns = np.flatnonzero(steps < 0 if (steps < 0).any() else steps == 0) + 1
        _, firsts, counts = np.unique(local_s[rows], return_index=True, return_counts=True)
        if len(turns) > 1 and (counts == 2).all():  # sorted by the clock, so the passes alternate
            later = np.delete(rows, firsts)
            first[later] = second[later]
        elif len(turns) > 1:
            first[rows] = np.nan
        elif len(turns) or rows[0] == 0:  # a file that starts in that hour has its second pass
            later = rows[turns.sum() :]
            first[later] = second[later]
    return first


def refuse_clock_change(local_s: Array) -> None:
    """Times are taken as UTC only if no Sunday night skips or repeats an hour."""
    in_order = local_s[::-1] if _is_descending(local_s) else local_s
    ordered = np.sort(local_s)
    steps, file_steps = np.diff(ordered), np.diff(in_order)
    if not (steps > 0).any():
        return
    period_s = np.median(steps[steps > 0])
    longest_s = HOUR_S + min(2 * period_s, HOUR_S)
    skips = ordered[1:][(steps > HOUR_S) & (steps <= longest_s) & (period_s <= HOUR_S)]
    is_ordered = (file_steps < 0).mean() < 0.01
    turns = in_order[1:][is_ordered & (file_steps < 0) & (file_steps >= -HOUR_S)]
    twice = ordered[1:][steps == 0]
    days = np.split(twice, np.flatnonzero(np.diff(twice // DAY_S)) + 1) if len(twice) else []
    repeats = [
        day[0] for day in days if min(HOUR_S / 2, HOUR_S - period_s) <= day[-1] - day[0] < HOUR_S
    ]
    for ts in (
        *skips[skips % HOUR_S <= period_s],
        *(t for t in turns if t % HOUR_S <= period_s),
        *repeats,
    ):
        when = datetime.fromtimestamp(ts, UTC)
        if when.isoweekday() == 7 and when.hour <= 4 and when.month in _CHANGE_MONTHS:
            raise InputError(
                f"the times name no zone, and the clock seems to change at {show(ts)}: "
                "pass --timezone, such as --timezone Europe/Berlin, or --timezone UTC"
            )


def _is_descending(ts: Array) -> bool:
    return bool(np.sign(np.diff(ts)).sum() < 0)
