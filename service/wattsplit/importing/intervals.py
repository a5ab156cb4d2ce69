"""Rows that each stand for an interval, as utilities export them."""

from dataclasses import replace

import numpy as np

from wattsplit.importing.series import Series
from wattsplit.importing.zones import HOUR_S
from wattsplit_models.arrays import Array
from wattsplit_models.minutes import MINUTE_S


def lengths_s(series: Series, asked_s: float | None) -> Array:
    """(n,) each row's length. It may change in a file, as from an hour to a quarter."""
    if asked_s:
        return np.broadcast_to(asked_s, len(series.ts))
    period_s, gaps_s = series.period_s, np.diff(series.ts)
    if period_s <= MINUTE_S or len(gaps_s) < 3:
        is_pair = series.stamp and len(gaps_s) == 1 and gaps_s[0] <= HOUR_S
        return np.broadcast_to(gaps_s[0] if is_pair else period_s, len(series.ts))
    # Three equal steps are a beat. Any other step is a hole, and its row is as long as its fellows.
    is_third = (gaps_s[2:] == gaps_s[1:-1]) & (gaps_s[2:] == gaps_s[:-2])
    is_beat = (np.convolve(is_third, np.ones(3)) > 0) & (gaps_s <= HOUR_S)
    beats = np.flatnonzero(is_beat & (gaps_s % MINUTE_S == 0))
    if not len(beats) or np.isnan(series.values).mean() > 0.4:  # it keeps a time of its own
        return np.broadcast_to(period_s, len(series.ts))
    rows = np.arange(len(series.ts))
    if series.stamp == "end":
        return gaps_s[beats[np.minimum(np.searchsorted(beats, rows - 1), len(beats) - 1)]]
    return gaps_s[beats[np.maximum(np.searchsorted(beats, rows, "right") - 1, 0)]]


def from_starts(series: Series, row_s: Array) -> Series:
    """Rows of one length, each timed at its start. `row_s` is how long they are now."""
    if row_s.max() < MINUTE_S:
        return replace(series, ts=series.ts - row_s) if series.stamp == "end" else series
    ts = series.ts - row_s if series.stamp == "end" else series.ts
    step_s = float(np.gcd.reduce(np.unique(row_s).astype(int)))
    if step_s == row_s.max():
        return replace(series, ts=ts, stamp="start", step_s=step_s)
    counts = (row_s // step_s).astype(int)
    beats = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    ts, rows = np.unique(np.repeat(ts, counts) + beats * step_s, return_index=True)
    values = np.repeat(series.values, counts)[rows]
    return replace(series, ts=ts, values=values, stamp="start", step_s=step_s)
