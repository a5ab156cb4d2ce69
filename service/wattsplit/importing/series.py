"""One column of a file, in time order: what every layout is turned into."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.grid import JITTER_S, Timing
from wattsplit_models.minutes import MINUTE_S

log = logging.getLogger("wattsplit.files")  # warnings tell of all that was left out


@dataclass(frozen=True, eq=False)
class Series:
    name: str
    header: str  # as the file has it
    path: Path
    ts: Array  # rising; the columns of one table share it
    values: Array  # NaN where there is none; float32 only where that is exact
    unit: str | None = None
    on_change: bool = False  # a value stands until the next row, and NaN ends it
    stamp: str = ""  # "start" or "end", where the file says that each row is an interval
    step_s: float | None = None  # the period, where it need not be inferred
    is_zoneless: bool = False  # its times were taken as UTC for want of a zone
    left: str = ""  # why it is no appliance, where the layout knows
    doubts: tuple[str, ...] = ()  # told if the column is used
    fault: str = ""  # refuses the column's use
    statistics: tuple["Series", ...] = ()  # the hourly means that were left out of it

    @property
    def is_empty(self) -> bool:
        return bool(np.isnan(self.values).all())

    @property
    def period_s(self) -> float:
        if self.step_s:
            return self.step_s
        ts = self.ts[~np.isnan(self.values)]
        if self.on_change and len(ts) > 2:  # most steps are longer than the source's own
            shortest_s = float(np.quantile(np.diff(ts), 0.05, method="lower"))
            if shortest_s < MINUTE_S - JITTER_S:
                return max(round(shortest_s, 2), 0.01)
        return infer_period_s(ts)

    def at(self, ts: Array) -> Array:
        """The value that stands at each time."""
        if ts is self.ts:
            return self.values
        rows = np.searchsorted(self.ts, ts, "right") - 1
        hold_s = np.inf if self.on_change else Timing(self.period_s).holds_s[0]
        return np.where((rows >= 0) & (ts - self.ts[rows] <= hold_s), self.values[rows], np.nan)


def infer_period_s(ts: Array) -> float:
    """Readings a minute apart have a period of 60 s, whatever their gaps and jitter."""
    steps = np.diff(ts)
    if len(steps) < 2:
        return MINUTE_S
    median_s = float(np.quantile(steps, 0.5, method="lower"))
    short = steps[steps <= 1.5 * MINUTE_S]
    if median_s < MINUTE_S - JITTER_S or (median_s < 55 and short.mean() < 55):
        return max(round(median_s, 2), 0.01)
    # A slow meter may also report on change, but gaps do not keep a beat.
    keeps_beat = len(steps) >= 20 and np.mean(np.abs(steps - median_s) <= JITTER_S) >= 0.5
    is_slow = median_s > 1.5 * MINUTE_S and (keeps_beat or len(short) < 0.05 * len(steps))
    return round(median_s, -1) if is_slow else MINUTE_S


def is_many(count: int, total: int) -> bool:
    """Whether faulty rows are the file's habit, which is refused, or slips, which are left out."""
    return count > min(max(3, 0.05 * total), total / 2)


def shared_times(parts: Sequence[Series]) -> Array:
    return reduce(
        lambda a, b: a if np.array_equal(a, b) else np.union1d(a, b), (p.ts for p in parts)
    )


def add(parts: Sequence[Series], signs: Sequence[float] | None = None) -> Series:
    """The sum, which is known only while every part is."""
    signs = signs or [1] * len(parts)
    if len(parts) == 1 and signs[0] == 1:
        return parts[0]
    ts = shared_times(parts)
    values = np.zeros(len(ts))
    for part, sign in zip(parts, signs, strict=True):
        values += sign * (part.values if len(part.ts) == len(ts) else part.at(ts))
    return replace(
        _with_remarks(parts),
        header=header_of(list(zip(signs, parts, strict=True))),
        ts=ts,
        values=values,
        on_change=all(part.on_change for part in parts),
    )


def header_of(terms: Sequence[tuple[float, Series]]) -> str:
    signed = (f"{'+' if sign > 0 else '-'} {one.header}" for sign, one in terms)
    return " ".join(signed).removeprefix("+ ")


def join(parts: Sequence[Series]) -> Series:
    """One column from several files or tables. Where they overlap, the earlier one counts."""
    if len(parts) == 1:
        return parts[0]
    ts, values = (np.concatenate(x) for x in zip(*((p.ts, p.values) for p in parts), strict=True))
    order = np.lexsort((np.isnan(values), ts))
    order = order[np.diff(ts[order], prepend=-np.inf) > 0]
    return replace(_with_remarks(parts), ts=ts[order], values=values[order])


def disagree(one: Series, other: Series) -> bool:
    """Whether they cover the same time with other values, and so are two meters."""
    if one.ts[-1] <= other.ts[0] or other.ts[-1] <= one.ts[0]:
        return False
    ours, theirs = one.values, other.at(one.ts)
    both = ~np.isnan(ours + theirs) & (one.ts <= other.ts[-1])
    return bool((ours[both] != theirs[both]).sum() > max(2, 0.01 * both.sum()))


def repeated(series: Series, every_s: float, hold_s: float) -> Series:
    """Write out what a source that reports on change leaves unsaid."""
    spans_s = np.minimum(np.diff(series.ts, append=series.ts[-1]), hold_s)
    counts = np.maximum(np.rint(spans_s / every_s), 1).astype(int)
    counts[np.isnan(series.values)] = 0
    beats = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    ts = np.repeat(series.ts, counts) + beats * every_s
    return replace(series, ts=ts, values=np.repeat(series.values, counts), on_change=False)


def _with_remarks(parts: Sequence[Series]) -> Series:
    doubts = tuple(doubt for part in parts for doubt in part.doubts)
    statistics = tuple(each for part in parts for each in part.statistics)
    fault = max(part.fault for part in parts)
    return replace(parts[0], doubts=doubts, fault=fault, statistics=statistics)
