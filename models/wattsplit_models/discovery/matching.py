"""Which bursts make up the runs of a signature.

A run's score is a log odds: how often the appliance would give those bursts, against how often
this home gives such bursts anyway. Viterbi picks the best runs that do not overlap.
"""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter

from wattsplit_models.arrays import Array
from wattsplit_models.discovery.bursts import cut_at_gaps, find_bursts, swing_w
from wattsplit_models.discovery.signature import PLACES, WEEK_MIN, LogNormal, Run, Signature
from wattsplit_models.kernels import kernel
from wattsplit_models.minutes import MINUTE_S

BLUR = (0.3, 0.6)  # bursts this close in log watts and log minutes count as alike
CROWD_MIN = 12
COOKING_W = 300
EDGE_NOISE_W = 12
RIPPLE_MIN = 30
TUMBLE_W = (45.0, 0.7)  # a drum's usual change from one minute to the next


class Scene:
    """A load's bursts, and how ordinary each of them is in this home."""

    def __init__(self, ts: Array, load_w: Array, known_w: Array | None = None) -> None:
        """All are (n,). `known_w` is the part of the load that is explained already."""
        known_w = np.zeros(len(ts)) if known_w is None else known_w
        self.ts = ts
        self.load_w = cut_at_gaps(ts, np.maximum(load_w - known_w, 0))
        self.bursts = bursts = find_bursts(self.load_w)
        self.weeks = max(len(ts), 1) / WEEK_MIN
        self.log_w, self.log_min = np.log(bursts.watts), np.log(bursts.minutes)
        self.crowd = _crowd(bursts.start, self.log_w, self.log_min) * (bursts.watts > COOKING_W)
        # A plug and the meter differ a little in watts and in timing, which leaves an echo.
        step_w = swing_w(known_w)
        self.crowd += np.minimum(step_w[bursts.start], step_w[bursts.stop]) > bursts.watts
        self.tumbling = _tumbling(self.load_w, bursts.stop, bursts.watts > COOKING_W)

    def rows(self, span: tuple[float, float]) -> slice:
        """The minutes that a range of Unix seconds touches."""
        return slice(*np.searchsorted(self.ts, [span[0] - MINUTE_S + 1, span[1]]).tolist())

    def spans(self, runs: list[Run]) -> Array:
        """(runs, 2) the rows from each run's first burst to the end of its last."""
        ends = [(self.bursts.start[run[0]], self.bursts.stop[run[-1]]) for run in runs]
        return np.array(ends, np.int64).reshape(-1, 2)

    def log_usual(self, is_claimed: Array, share: float = 1.0) -> Array:
        """The log rate at which unknown loads give each burst, with `share` of the unclaimed."""
        brief = self.bursts.is_brief
        # Of a brief burst only the energy is known, so it is harder to claim.
        weights = share * np.where(is_claimed, np.where(brief, 0.25, 0.05), 1)
        density = np.empty(len(brief))
        log_energy = (self.log_w + self.log_min)[brief, None]
        density[brief] = _density(log_energy, weights[brief], BLUR[:1])
        shapes = np.column_stack([self.log_w, self.log_min])[~brief]
        density[~brief] = _density(shapes, weights[~brief], BLUR)
        return np.log((density + 0.5) / (self.weeks * WEEK_MIN) + self.crowd)

    def match(self, signature: Signature, price: Array) -> tuple[list[Run], Array]:
        """The runs, and each one's score. `price` is the log rate that a burst must beat."""
        bursts, (watts, variation) = self.bursts, signature.watts
        apart = self.log_w - np.log(watts)
        reach = 0.25 + 3 * variation
        near = np.flatnonzero((apart < reach) & ((apart > -reach) | bursts.is_brief))
        apart, is_brief = apart[near], bursts.is_brief[near]
        sd = np.sqrt(variation**2 + (EDGE_NOISE_W / watts) ** 2 + (bursts.mismatch[near] / 3) ** 2)
        height = np.where(
            is_brief, -0.5 * (np.maximum(apart, 0) / sd) ** 2, _log_student(apart / sd) - np.log(sd)
        )
        # A heater's two edges match, but a compressor ramps up.
        base = (
            height - price[near] - min(3, 0.15 / signature.kind.variation) * bursts.mismatch[near]
        )
        log_min = np.log(bursts.lengths_min(watts)[near])
        first = base + _log_length(log_min, signature.minutes)
        first += np.log(signature.runs_per_week / WEEK_MIN)
        motor = signature.kind.motor
        if motor and motor.tumbles:
            first += self.tumbling[near]
        later = base + _log_length(log_min, signature.later_minutes)
        useful = np.flatnonzero(np.maximum(first, later - 2 if signature.goes_on[0] else -9) > -5)
        near = near[useful]
        chosen, begins, scores = _best_runs(
            bursts.start[near],
            bursts.stop[near],
            first[useful],
            later[useful],
            np.array(signature.goes_on),
            *signature.pause_minutes,
        )
        members, firsts = near[chosen], [*np.flatnonzero(begins).tolist(), len(chosen)]
        return [members[a:b] for a, b in pairwise(firsts)], scores


def _log_student(z: Array) -> Array:
    """Student's t with four degrees of freedom: other loads' edges often spoil a height."""
    return np.log(0.375) - 2.5 * np.log1p(z**2 / 4)


def _log_density(logs: Array, law: LogNormal) -> Array:
    return -0.5 * ((logs - np.log(law[0])) / law[1]) ** 2 - np.log(law[1] * np.sqrt(2 * np.pi))


def _log_length(logs: Array, law: LogNormal) -> Array:
    """Mostly the law, and now and then a run of another programme or load."""
    wide = _log_density(logs, (law[0], max(2 * law[1], 0.5)))
    return np.logaddexp(_log_density(logs, law) + np.log(0.85), wide + np.log(0.15))


def _density(points: Array, weights: Array, blur: tuple[float, ...]) -> Array:
    """How many of the (n, d) points lie in a unit of volume around each."""
    if not len(points):
        return np.empty(0)
    cells = tuple(((points - points.min(axis=0)) / blur * 3).astype(int).T)
    counts = np.zeros([column.max() + 1 for column in cells])
    np.add.at(counts, cells, weights)
    return gaussian_filter(counts, 3, mode="constant")[cells] / np.prod(np.array(blur) / 3)


@kernel
def _crowd(start: Array, log_w: Array, log_min: Array) -> Array:
    """The rate of like bursts just around each one: cooking gives dozens of all sizes."""
    crowd = np.zeros(len(start))
    for i in range(len(start)):
        for j in range(i + 1, len(start)):
            if start[j] - start[i] > 2 * CROWD_MIN:
                break
            z = ((log_w[i] - log_w[j]) / BLUR[0]) ** 2 + ((log_min[i] - log_min[j]) / BLUR[1]) ** 2
            alike = np.exp(-z / 2 - ((start[j] - start[i]) / CROWD_MIN) ** 2 / 2)
            crowd[i] += alike
            crowd[j] += alike
    # One neighbour is no crowd: people boil a kettle twice.
    for i in range(len(start)):
        crowd[i] = max(crowd[i] - 0.9, 0.0) / (2.5 * CROWD_MIN)
    return crowd


def _tumbling(load_w: Array, stop: Array, is_large: Array) -> Array:
    """The log odds that a drum turns in the half hour after each of these rows."""
    steps_w = np.pad(np.nan_to_num(np.abs(np.diff(load_w))), (0, RIPPLE_MIN + 1))
    ripple = np.log(np.median(sliding_window_view(steps_w, RIPPLE_MIN)[stop], axis=1) + 3)
    # In a restless home, ripple says less.
    usual = (max(12.0, np.exp(np.median(ripple[is_large]))) if is_large.any() else 12.0, 1.2)
    return np.maximum(_log_density(ripple, TUMBLE_W) - _log_density(ripple, usual), -4)


@kernel
def _best_runs(
    start: Array,
    stop: Array,
    first: Array,
    later: Array,
    goes_on: Array,
    pause_min: float,
    pause_sd: float,
) -> tuple[Array, Array, Array]:
    """The chosen bursts in time order, whether each begins a run, and the runs' scores."""
    count = len(start)
    best = np.full((count, PLACES), -np.inf)  # all runs so far, with this burst in this place
    source = np.full((count, PLACES), -1)  # the burst and place before, as one index
    closed, closed_at = np.zeros(count + 1), np.full(count + 1, -1)  # the best before each burst
    longest = pause_min * np.exp(3 * pause_sd) if goes_on[0] > 0 else 0.0
    for j in range(count + 1):
        if j and closed[j - 1] > closed[j]:
            closed[j], closed_at[j] = closed[j - 1], closed_at[j - 1]
        if j == count:
            break
        best[j, 0], source[j, 0] = closed[j] + first[j], closed_at[j]
        for i in range(j - 1, max(j - 30, -1), -1):
            pause = start[j] - stop[i] + 1.0
            if 1 <= pause <= longest:
                z = np.log(pause / pause_min) / pause_sd
                step = later[j] - z * z / 2 - np.log(2.507 * pause_sd * pause)
                for place in range(PLACES):
                    then = min(place + 1, PLACES - 1)
                    score = best[i, place] + np.log(goes_on[place]) + step
                    if score > best[j, then]:
                        best[j, then], source[j, then] = score, i * PLACES + place
        free = j + 1
        while free < count and start[free] < stop[j]:
            free += 1
        for place in range(PLACES):
            score = best[j, place] + np.log(1 - goes_on[place])
            if score > closed[free]:
                closed[free], closed_at[free] = score, j * PLACES + place
    chosen, begins, scores = np.empty(count, np.int64), np.empty(count, np.bool_), np.empty(count)
    at, total, filled, runs = closed_at[count], closed[count], count, count
    while at >= 0:
        j, place = at // PLACES, at % PLACES
        filled -= 1
        chosen[filled], begins[filled] = j, place == 0
        if place == 0:
            runs -= 1
            scores[runs], total = total - closed[j], closed[j]
        at = source[j, place]
    return chosen[filled:], begins[filled:], scores[runs:]
