"""The clearest runs of each kind so far, kept as stretches of the load.

Attention has no sense of place, so the network reads them as it would the days that they came
from, and a day's doubtful run is judged beside a clear one of the same appliance.
"""

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.hindsight.guess import Guess, View
from wattsplit_models.hindsight.inputs import FLOORS_MIN, INPUTS, MOST_W, describe, unbroken
from wattsplit_models.kinds import KINDS
from wattsplit_models.minutes import LOAD_W

# A kind, its exemplars' minutes, and how many are kept. Fridges run all day, and need none.
_SHELVES = (
    ("kettle", 30, 3),
    ("microwave", 30, 3),
    ("dishwasher", 180, 2),
    ("washing_machine", 160, 2),
    ("tumble_dryer", 120, 1),
    ("cooking", 90, 1),
    ("water_heater", 120, 1),
    ("heat_pump", 120, 1),
)
_KINDS = np.array([KINDS.index(kind) for kind, _, count in _SHELVES for _ in range(count)])
_LENGTHS = [length for _, length, count in _SHELVES for _ in range(count)]
_STARTS = np.cumsum([0, *_LENGTHS])
LEAST_CLARITY = 1.0  # in log odds
FADING = 0.98  # a day, so that a new appliance takes an old one's place
_FAINT_W = 100  # a stretch in which a kind averages this counts for half

EXEMPLARS = np.dtype(
    [
        ("clarity", "<f2", len(_KINDS)),  # 0 for an empty place
        ("clock_min", "<i2", len(_KINDS)),
        ("floor_w", "<i2", len(_KINDS)),  # the lowest load of the hours before
        ("steps_w", "<i2", _STARTS[-1]),  # changes compress better than levels
    ]
)


def context(exemplars: Array, is_wanted: Array) -> Array:
    """The network's inputs for the exemplars of the wanted kinds, end to end."""
    parts, lead = [np.zeros((0, INPUTS), np.float32)], FLOORS_MIN[-2]
    for i in np.flatnonzero((exemplars["clarity"] > 0) & is_wanted[_KINDS]):
        load_w = exemplars["steps_w"][_STARTS[i] : _STARTS[i + 1]].cumsum()
        load_w = np.concatenate([[exemplars["floor_w"][i]], np.full(lead - 1, load_w[0]), load_w])
        parts.append(describe(load_w, exemplars["clock_min"][i] - lead)[lead:])
    return np.concatenate(parts)


def collect(exemplars: Array, view: View, guess: Guess) -> None:
    """Let each kind's clearest run in the view take the place of a less clear one."""
    rows, places = unbroken(view.minutes)
    load_w, clock_min = view.minutes[rows, LOAD_W].clip(max=MOST_W).round(), view.clock_min[0]
    chance = guess.chance
    likely_w = np.zeros((2, len(rows), len(KINDS)))
    likely_w[0, places[view.wanted]] = guess.watts * chance * (chance > 0.3)
    likely_w[1, places[view.wanted]] = likely_w[0, places[view.wanted]] * guess.log_odds.clip(0, 6)
    exemplars["clarity"] *= FADING
    for kind, length, _ in _SHELVES:
        k = KINDS.index(kind)
        if len(rows) < 2 * length:
            continue
        mean_w, sure_w = (_means(part[:, k], length) for part in likely_w)
        clarity = _means(sure_w / (mean_w + _FAINT_W), length // 3)  # so the run is in the middle
        start = int(clarity.argmax()) + length // 6
        i = min(np.flatnonzero(k == _KINDS), key=exemplars["clarity"].__getitem__)
        if clarity.max() > max(exemplars["clarity"][i], LEAST_CLARITY):
            exemplars["clarity"][i], exemplars["clock_min"][i] = clarity.max(), clock_min + start
            exemplars["floor_w"][i] = load_w[max(start - FLOORS_MIN[-1] // 2, 0) : start + 1].min()
            steps_w = np.diff(load_w[start : start + length], prepend=0)
            exemplars["steps_w"][_STARTS[i] : _STARTS[i + 1]] = steps_w


def _means(values: Array, length: int) -> Array:
    """Of each whole stretch of this length."""
    sums = np.cumsum(np.concatenate([[0], values]))
    return (sums[length:] - sums[:-length]) / length
