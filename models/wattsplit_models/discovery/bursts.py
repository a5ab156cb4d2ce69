"""Takes a load apart into bursts: a step up, a plateau, and a step down of the same size.

The best-matched pairs of edges are peeled off first, which uncovers the bursts beneath them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wattsplit_models.arrays import Array
from wattsplit_models.kernels import kernel

MIN_STEP_W = 15  # a smaller change from one minute to the next is no part of an edge
MIN_BURST_W = 30
MAX_BURST_MIN = 720
MAX_GAP_S = 240
# Each pass's limits: how far the edges' sizes may differ, and the length in minutes.
# The last passes accept one clean edge, where the other coincides with another load's.
PASSES = (
    (0.12, 6),
    (0.08, 40),
    (0.25, 6),
    (0.15, 90),
    (0.3, 40),
    (0.15, MAX_BURST_MIN),
    (0.7, 30),
    (0.3, MAX_BURST_MIN),
    (0.7, 90),
)


@dataclass(frozen=True)
class Bursts:
    """In order of their starts. Each field but `traces` is (bursts,)."""

    start: Array  # the first row
    stop: Array  # the row after the last
    watts: Array  # the plateau's height; a lower bound where no whole minute was seen
    minutes: Array  # energy over `watts`
    mismatch: Array  # between the two edges, as a share of the larger
    traces: list[Array]  # each burst's watts, row by row

    def __len__(self) -> int:
        return len(self.start)

    @cached_property
    def is_brief(self) -> Array:
        """Whether it may have been over before a whole minute had passed."""
        return self.stop - self.start < 3

    def lengths_min(self, watts: float) -> Array:
        """How long each lasted, if the brief ones were of these watts."""
        return np.where(self.is_brief, self.minutes * self.watts / watts, self.minutes)

    def seen_in(self, part_w: Array) -> Array:
        """The share of each burst by which (n,) watts rise above their level either side of it."""
        total = np.cumsum(np.pad(np.nan_to_num(part_w), (1, 0)))
        beside_w = (part_w[self.start - 1] + part_w[self.stop]) / 2
        above = total[self.stop] - total[self.start] - beside_w * (self.stop - self.start)
        return above / (self.watts * self.minutes)

    def total_w(self, which: Array, rows: int) -> Array:
        """(rows,) the sum of some of the bursts."""
        total_w = np.zeros(rows)
        for i in which:
            total_w[self.start[i] : self.stop[i]] += self.traces[i]
        return total_w


def cut_at_gaps(ts: Array, power_w: Array) -> Array:
    """The watts with NaN after each gap, so that no burst spans it."""
    return np.where(np.diff(ts, prepend=ts[:1]) > MAX_GAP_S, np.nan, power_w)


def swing_w(power_w: Array) -> Array:
    """(n,) the range of the watts from two rows before each row to one after: a step's size."""
    return np.ptp(sliding_window_view(np.pad(power_w, (2, 1), "edge"), 4), axis=1)


def find_bursts(load_w: Array) -> Bursts:
    """The bursts in (n,) watts, one per minute. None spans a NaN."""
    rest_w = load_w.astype(np.float64)
    found = []
    for tolerance, longest in PASSES:
        pairs = _pairs(rest_w, *edges(rest_w), tolerance, longest)
        used: set[int] = set()
        for pair in pairs[np.argsort(pairs[:, 0], kind="stable")].tolist():
            _, watts, mismatch = pair[:3]
            start, risen, falling, end = map(int, pair[3:])
            if start in used or -end in used:
                continue
            trace = _trace(rest_w[start : end + 1], risen - start, end - falling, watts)
            if len(trace):
                used |= {start, -end}
                rest_w[start + 1 : end] -= trace
                found.append((start + 1, end, watts, trace.sum() / watts, mismatch, trace))
    found.sort(key=lambda burst: burst[:2])
    table = np.array([burst[:5] for burst in found]).reshape(-1, 5).T
    start, stop = table[:2].astype(np.int64)
    return Bursts(start, stop, table[2], table[3], table[4], [burst[5] for burst in found])


def edges(load_w: Array) -> tuple[Array, Array]:
    """The rows just before and just after each run of steps in one direction."""
    step_w = np.nan_to_num(np.diff(load_w))
    padded_w = np.pad(step_w, 1)
    # A ripple beside a large step is no part of it.
    beside_w = np.maximum(np.abs(padded_w[:-2]), np.abs(padded_w[2:]))
    sign = np.sign(step_w) * (np.abs(step_w) > np.maximum(MIN_STEP_W, 0.025 * beside_w))
    turns = np.flatnonzero(np.diff(sign, prepend=0, append=0))
    is_edge = sign[turns[:-1]] != 0
    return turns[:-1][is_edge], turns[1:][is_edge]


@kernel
def _pairs(load_w: Array, before: Array, after: Array, tolerance: float, longest: int) -> Array:
    """Rows of cost, watts, mismatch and the edges' four rows, for each rise's best few falls."""
    pairs = np.empty((3 * len(before), 7))
    count = 0
    for i in range(len(before)):
        up_w = load_w[after[i]] - load_w[before[i]]
        if up_w < MIN_BURST_W:
            continue
        lowest_w, row, limit = np.inf, after[i], count + 3
        for j in range(i + 1, len(before)):
            if before[j] - after[i] > longest or count == limit:
                break
            while row <= before[j] and not np.isnan(load_w[row]):
                lowest_w = min(lowest_w, load_w[row])
                row += 1
            if row <= before[j] or lowest_w < 0.25 * up_w:
                break
            down_w = load_w[before[j]] - load_w[after[j]]
            mismatch = abs(up_w - down_w) / max(up_w, down_w)
            if down_w < MIN_BURST_W or mismatch > tolerance:
                continue
            watts = (up_w + down_w) / 2 if mismatch < 0.15 else min(up_w, down_w)
            # What was on before may stop during the burst, but then it is absent afterwards.
            sag = (min(load_w[before[i]], load_w[after[j]]) + watts - lowest_w) / watts
            if sag < 0.35:
                cost = mismatch + max(sag, 0.0) / 2 + 0.02 * np.log(after[j] - before[i])
                for c, value in enumerate((cost, watts, mismatch)):
                    pairs[count, c] = value
                for c, edge_row in enumerate((before[i], after[i], before[j], after[j])):
                    pairs[count, 3 + c] = edge_row
                count += 1
    return pairs[:count]


@kernel
def _trace(load_w: Array, rise: int, fall: int, watts: float) -> Array:
    """A burst's watts between the first and last of these rows; empty if they cannot hold it."""
    last = len(load_w) - 1
    trace = np.empty(last - 1)
    floor_w = min(load_w[0], load_w[last])
    for t in range(1, last):
        if t < rise:
            own_w = min(load_w[t] - load_w[0], watts)
        elif t > last - fall:
            own_w = min(load_w[t] - load_w[last], watts)
        elif load_w[t] - floor_w < 0.6 * watts:  # another burst has taken this power meanwhile
            return trace[:0]
        else:  # ripple is the burst's own, unless other loads have switched
            own_w = load_w[t] - load_w[0] - (load_w[last] - load_w[0]) * t / last
            if max(abs(own_w - watts), abs(load_w[last] - load_w[0]) / 2) > 0.05 * watts:
                own_w = min(watts, load_w[t] - floor_w)
        trace[t - 1] = max(min(own_w, load_w[t]), 0.0)
    return trace
