"""Cumulative energy: telling it from energy per row, mending it, and the power that it gives."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wattsplit.importing.series import Series, add, is_many
from wattsplit.importing.zones import HOUR_S, show
from wattsplit_models.arrays import Array
from wattsplit_models.minutes import MINUTE_S

MAX_KW = 100  # no home's counter runs faster
_USUAL_KW = 30  # and none runs faster than this for long
_WRAPS_KWH = np.sort([*10.0 ** np.arange(2, 10), *np.outer([2**16, 2**32], [1e-3, 1e-2, 0.1]).flat])


def rises_and_falls(values: Array) -> tuple[int, int]:
    """Zeros are passed over, since a counter that cannot be read often says 0."""
    steps = np.diff(values[np.abs(values) > 0])
    return int(np.count_nonzero(steps > 0)), int(np.count_nonzero(steps < 0))


def keeps_rising(values: Array) -> bool:
    """But for a rare fall, or for resets."""
    known = values[values > 0]
    rises, falls = rises_and_falls(values)
    resets = int(np.count_nonzero(known[1:] < known[:-1] / 2))
    return rises >= max(8, 4 * falls) and falls - resets <= rises / 50


def is_cumulative(series: Series, kwh: float) -> bool | None:
    """Whether a column of energy, in units of `kwh`, is a counter. None if it may be either."""
    known = series.values[np.abs(series.values) > 0].astype(float)
    if not len(known):
        return False
    rises, falls = rises_and_falls(known)
    level = np.median(np.abs(known))
    is_smooth = len(known) < 2 or np.median(np.abs(np.diff(known))) < level / 20
    if is_smooth and level * kwh * HOUR_S / series.period_s > _USUAL_KW * (3 if falls else 1):
        return True
    if series.stamp or falls or not rises:
        return not series.stamp and keeps_rising(known)
    return True if rises >= (3 if is_smooth else 5) else None


def likely_unit(series: Series) -> str:
    """The units are a thousand times apart, so at most one gives the power of a home."""
    is_known = series.values > 0
    ts, values = series.ts[is_known], series.values[is_known].astype(float)
    changes = np.flatnonzero(np.diff(values, prepend=np.inf))
    rates = np.diff(values[changes]) * HOUR_S / np.maximum(np.diff(ts[changes]), MINUTE_S)
    peak = np.quantile(rates[rates > 0], 0.8, method="lower") if (rates > 0).any() else 1
    return "wh" if peak > 1.5 * _USUAL_KW else "mwh" if peak < 0.003 else "kwh"


def mended(series: Series, kwh: float, may_fall: bool) -> Series:
    """In kWh, as a lifetime register would have counted. A net meter's `may_fall`."""
    values = np.where(np.isinf(series.values), np.nan, series.values * np.float64(kwh))
    rows = np.flatnonzero(~np.isnan(values))
    if len(rows) < 2:
        return replace(series, values=values, unit="kwh")
    steps = np.diff(values[rows])
    is_slight = (steps < 0) & (-steps < 0.1 * np.abs(values[rows[1:]]))
    is_net = (
        may_fall and is_slight.sum() > 5 and -steps[is_slight].sum() > 0.02 * steps.clip(0).sum()
    )
    count = len(rows)
    for sign, width in ((1, 1), (1, 2), (1, 3), (-1, 1), (-1, 2), (-1, 3)):
        rows = rows[~_glitches(series.ts[rows], values[rows], sign, width, is_net)]
    steps, is_lost = _steps(series.ts[rows], values[rows], is_net)
    where, doubts, fault = f"{series.path}: counter {series.header!r}", [], series.fault
    if count > len(rows):
        doubts.append(f"{where}: left out {count - len(rows)} reading(s) that it did not keep to")
    if is_lost.any():
        first = show(series.ts[rows[1:][is_lost][0]])
        doubts.append(f"{where} jumps {is_lost.sum()} time(s), from {first}: counted as no energy")
        rises = np.diff(values[rows]) > 0
        if is_many(int((is_lost & rises).sum()), int(rises.sum()) + 2):
            fault = fault or f"{where} runs faster than any home's: check its --unit"
    total = np.full(len(values), np.nan)
    total[rows] = np.round(values[rows[0]] + np.cumsum(np.append(0, steps)), 9)
    return replace(series, values=total, unit="kwh", doubts=(*series.doubts, *doubts), fault=fault)


def _glitches(ts: Array, kwh: Array, sign: int, width: int, is_net: bool) -> Array:
    """The rows of each `width` values in a row that dip (1) or leap (-1), and then come back."""
    starts = np.flatnonzero(np.diff(kwh, prepend=np.inf))
    if len(starts) < width + 2:
        return np.zeros(len(ts), bool)
    levels = np.lib.stride_tricks.sliding_window_view(kwh[starts], width + 2)
    before, after, first, back = levels[:, 0], levels[:, -1], starts[1:-width], starts[width + 1 :]
    within = levels[:, 1:-1]
    away_kwh = before - within.max(axis=1) if sign > 0 else within.min(axis=1) - after
    rise = back if sign > 0 else first
    is_wild = away_kwh > MAX_KW * np.maximum(ts[rise] - ts[rise - 1], MINUTE_S) / HOUR_S
    is_brief = (ts[back] - ts[first] <= HOUR_S) & (away_kwh > 0) & (before > 0) & (not is_net)
    found = np.flatnonzero(
        (is_wild & ((after >= before) | is_net)) | (is_brief & (after >= before))
    )
    edges = np.bincount(first[found], minlength=len(ts)) - np.bincount(
        back[found], minlength=len(ts)
    )
    return np.cumsum(edges) > 0


def _steps(ts: Array, kwh: Array, is_net: bool) -> tuple[Array, Array]:
    """The energy from each reading to the next, and where the counter does not tell it."""
    steps, hours = np.diff(kwh), np.maximum(np.diff(ts), MINUTE_S) / HOUR_S
    changes = np.flatnonzero(steps)
    since = hours.copy()  # a counter that was stuck catches up
    since[changes] = np.diff(ts[np.append(0, changes + 1)]) / HOUR_S
    is_lost = np.abs(steps) > MAX_KW * np.where(kwh[:-1] > 0, np.maximum(since, hours), hours)
    if not is_net:
        room = hours * max(2 * (steps / hours)[~is_lost].max(initial=0), 5)
        is_reset = (steps < 0) & (kwh[1:] < 0.9 * kwh[:-1]) & (kwh[1:] >= 0) & (kwh[1:] <= room)
        wrap = _WRAPS_KWH[np.searchsorted(_WRAPS_KWH[:-1], kwh[:-1])] - kwh[:-1]
        is_wrap = (wrap >= 0) & (wrap + kwh[1:] <= np.minimum(room, 0.02 * kwh[:-1]))
        steps = np.where(is_reset, kwh[1:] + is_wrap * wrap, steps)
        is_lost = (is_lost | (steps < 0)) & ~is_reset
    return np.where(is_lost, 0, steps), is_lost


def as_power(counters: Sequence[Series], signs: Sequence[int]) -> Series:
    """Mended counters as the mean watts from each time to the next. The total is theirs."""
    known = [one.ts[~np.isnan(one.values)] for one in counters]
    longest = max(known, key=len)
    if len(longest) < 2:
        return replace(counters[0], values=counters[0].values * np.nan, left="one reading")
    step_s = _step_s(longest, counters[0].on_change)
    ends = np.concatenate([ts[[0, -1]] for ts in known if len(ts)])
    start = np.rint(ends.min() / MINUTE_S) * MINUTE_S
    ts = start + step_s * np.arange(max(round((ends.max() - start) / step_s), 1))
    edges = np.concatenate([[-np.inf], ts[1:], [np.inf]])
    parts = []
    for one, own_ts in zip(counters, known, strict=True):
        kwh = np.diff(np.interp(edges, *_curve(one))) if len(own_ts) else np.zeros(len(ts))
        one = replace(one, doubts=(*one.doubts, *_holes(one, step_s)))
        watts = np.round(kwh * 1000 * HOUR_S / step_s, 3)
        parts.append(replace(one, ts=ts, values=watts, on_change=False, stamp="", step_s=step_s))
    return replace(add(parts, signs), unit="w")


def _step_s(ts: Array, on_change: bool) -> float:
    """The readings' own beat, if they keep one, and else a minute."""
    shortest_s, usual_s = np.quantile(np.diff(ts), [0.02, 0.5], method="lower")
    if usual_s > HOUR_S + MINUTE_S:
        return MINUTE_S if on_change and usual_s > 1.1 * shortest_s else float(usual_s)
    return max(round(usual_s / MINUTE_S) * (usual_s <= 1.2 * shortest_s), 1) * float(MINUTE_S)


def _after_holes(counter: Series) -> tuple[Array, Array, Array]:
    """The times and values that are known, and which of them follow one that is not."""
    rows = np.flatnonzero(~np.isnan(counter.values))
    return counter.ts[rows], counter.values[rows], np.diff(rows, prepend=-1) > 1


def _holes(counter: Series, step_s: float) -> list[str]:
    ts, kwh, is_after_hole = _after_holes(counter)
    is_hole = np.diff(ts) > max(HOUR_S + MINUTE_S, 1.5 * step_s)
    is_hole &= is_after_hole[1:] | (not counter.on_change)
    if not (total := np.diff(kwh)[is_hole].sum()):
        return []
    return [
        f"{counter.path}: counter {counter.header!r} has {is_hole.sum()} hole(s) of over an hour, "
        f"from {show(ts[:-1][is_hole][0])}: their {total:,.2f} kWh are spread evenly over them"
    ]


def _curve(counter: Series) -> tuple[Array, Array]:
    """Times and kWh, between which the counter is taken to have run evenly.

    After a standstill, the energy is of the counter's last update, unless it moves in coarse ticks.
    """
    ts, kwh, is_after_hole = _after_holes(counter)
    changes = np.flatnonzero(np.diff(kwh)) + 1
    if not len(changes):
        return ts, kwh
    steps, gaps_s = np.diff(kwh)[changes - 1], np.diff(ts[np.append(0, changes)])
    last_s = ts[changes] - ts[changes - 1]
    if len(changes) >= 5:
        update_s, usual_s = np.quantile(gaps_s, [0.1, 0.5], method="lower")
        is_regular = usual_s <= 1.2 * update_s
        update_s = min(update_s, HOUR_S if is_regular else 15 * MINUTE_S)
        is_silence = last_s > (1.5 if is_regular else 3) * update_s
        is_silence &= counter.on_change & ~is_after_hole[changes]
        last_s = np.where(is_silence, update_s, np.maximum(last_s, update_s))
    is_late = gaps_s > 1.5 * last_s
    sizes, tick = np.abs(steps), np.quantile(np.abs(steps), 0.1, method="lower")
    is_digit = abs((np.log10(tick) + 0.5) % 1 - 0.5) < 1e-3
    ticks = np.count_nonzero(is_late & (sizes <= 1.5 * tick))
    spread = np.minimum(sizes, tick) * (ticks > max(2, len(steps) * (0.1 if is_digit else 0.6)))
    rates_kw = sizes * HOUR_S / last_s
    most_kw = max(2 * rates_kw[~is_late].max(initial=0), 10 if counter.on_change else _USUAL_KW)
    spread = np.sign(steps) * np.where(rates_kw > most_kw, sizes, spread)  # it was stuck
    before = kwh[changes - 1] + spread * (1 - last_s / gaps_s)
    times = np.concatenate([ts[:1], ts[changes], (ts[changes] - last_s)[is_late]])
    order = np.argsort(times)
    return times[order], np.concatenate([kwh[:1], kwh[changes], before[is_late]])[order]
