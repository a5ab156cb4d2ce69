"""What the arrays in a model file must be like.

Kernels check no bounds, so a wrong shape or index would end the process, and another type would
make it stop to compile.
"""

from typing import NamedTuple

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array, Arrays, unnest
from wattsplit_models.generation.signs import CHOICE
from wattsplit_models.generation.split import BANDS, SHARE, VARIANCE
from wattsplit_models.generation.tracker import SIGNS, new_state
from wattsplit_models.hindsight.network import shared_weights
from wattsplit_models.hindsight.tuned import HEAD, is_tuned
from wattsplit_models.hybrid import viterbi
from wattsplit_models.hybrid.network import FORWARD_BLOCKS
from wattsplit_models.hybrid.states import MAX_STATES
from wattsplit_models.kinds import KINDS
from wattsplit_models.pattern.swarm import LENGTH

LONGEST_PATTERN = 100_000  # minutes; with the others, this bounds a step's time and memory
MAX_NETWORKS, MAX_WIDTH, MAX_KNOTS = 16, 512, 256

_ANY, _SIZE, _WEIGHT, _LOG = (-1e18, 1e18), (0, 1e18), (-100, 100), (-1e4, 1)
_WATTS = (-1e12, 1e12)
_UNCHECKED = (-np.inf, np.inf)  # and NaN


class _Check(NamedTuple):
    arrays: Arrays
    prefix: str

    def __call__(
        self, name: str, dtype: str, shape: tuple[int | range, ...], bounds: tuple[float, float]
    ) -> Array:
        """An axis that is given as a range may have any of those lengths."""
        array = self.arrays[self.prefix + name]
        lengths = [each if isinstance(each, range) else [each] for each in shape]
        self.that(array.dtype == dtype and array.ndim == len(shape), name)
        self.that(all(n in each for n, each in zip(array.shape, lengths, strict=True)), name)
        if bounds is not _UNCHECKED and array.size:
            self.that(bounds[0] <= array.min() and array.max() <= bounds[1], name)
        return array

    def starts(self, name: str, dtype: str, count: int, gaps: range) -> int:
        """Where each of `count` parts begins in another array. Returns that one's length."""
        starts = self(name, dtype, (count + 1,), _SIZE)
        sizes = np.diff(starts)
        self.that(starts[0] == 0 and ((gaps.start <= sizes) & (sizes < gaps.stop)).all(), name)
        return int(starts[-1])

    def that(self, holds: object, name: str) -> None:
        if not holds:
            raise ValueError(f"{self.prefix}{name} has a wrong type, shape or value")


def check_layout(engine: str, appliances: int, arrays: Arrays) -> None:
    """Raises ValueError, or KeyError for an array that is missing."""
    if engine == "blank":
        if appliances:
            raise ValueError("it has appliances and no engine")
    else:
        (_hybrid if engine == "hybrid" else _hmm)(arrays, appliances)
        _patterns(_Check(arrays, "engine.pattern."), appliances)
    if engine == "obsa":
        _Check(arrays, "engine.")("on_w", "f8", (appliances,), _ANY)
    _generation(_Check(arrays, "generation."))
    _hindsight(_Check(arrays, "hindsight."), appliances)


def _up_to(most: int) -> range:
    return range(1, most + 1)


def _hybrid(arrays: Arrays, appliances: int) -> None:
    check = _Check(arrays, "engine.")
    states = check.starts("states.first", "i8", appliances, _up_to(MAX_STATES))
    for name in ("above_w", "highest_w", "level_w", "spread_w"):
        check(f"states.{name}", "f4", (states,), _WATTS)
    check("states.log_prior", "f4", (states,), _LOG)

    inputs = _up_to(20 * MAX_KNOTS)  # the engine matches these to its knots
    entry = check("network.entry", "f4", (_up_to(MAX_NETWORKS), inputs, _up_to(MAX_WIDTH)), _WEIGHT)
    (networks, _, width), blocks = entry.shape, FORWARD_BLOCKS + 1
    bias = check("network.gate_bias", "f4", (networks, blocks, _up_to(MAX_WIDTH)), _WEIGHT)
    cells = bias.shape[2]
    check("network.drives", "f4", (networks, blocks, width, 2 * cells), _WEIGHT)
    check("network.mixes", "f4", (networks, blocks, width + cells, width), _WEIGHT)
    check("network.heads", "f4", (networks, 2, width, 3 * states), _WEIGHT)

    dwells = _up_to(viterbi.LONGEST_MIN + 1)
    bins = check("chain.log_next", "f4", (states, dwells, MAX_STATES), _LOG).shape[1]
    check("chain.dwell_bin", "i8", (dwells[-1],), (0, bins - 1))
    check("chain.is_seen", "?", (states, MAX_STATES), _ANY)
    check("chain.wobble_w", "f4", (states,), _WATTS)
    mixture = viterbi.VOLATILITY_BINS, len(viterbi.MIXTURE_SCALES_W)
    check("chain.jump_shares", "f8", mixture, (1e-12, 1))
    check("chain.log_level", "f8", (viterbi.LEVEL_BINS,), _LOG)
    check.that(check("chain.usual", "f8", (2,), _ANY)[1] >= 0, "chain.usual")

    knots_w = check("settings.knots_w", "f4", (_up_to(MAX_KNOTS),), (1e-6, 1e18))
    check.that((np.diff(knots_w) >= 0).all(), "settings.knots_w")
    usual = check("settings.usual", "f8", (3,), _UNCHECKED)  # the voltage may be unknown
    check.that(0 <= usual[0] <= 1e18, "settings.usual")
    check("settings.columns", "i8", (range(len(m.FIELDS)),), (m.POWER_W, m.BATTERY_W))
    check("settings.trust", "f8", (7,), (0, 100))
    check("settings.calibration", "f8", (2, 2), _ANY)


def _hmm(arrays: Arrays, appliances: int) -> None:
    check, many = _Check(arrays, "engine.hmm."), _up_to(1 << 22)
    levels = check("levels", "f8", (appliances + 1, range(2, 128), 3), _UNCHECKED)
    check.that((np.abs(levels[..., :2]) <= 1e18).all() and (levels[..., 1:] >= 0).all(), "levels")
    own = levels.shape[1]
    states = len(check("labels", "i1", (many, appliances), (0, own - 1)))
    check("log_pi", "f8", (states,), _LOG)
    check("log_switch", "f8", (appliances, own, own), _LOG)
    check("confidence", "f8", (appliances, 2, 6), (0, 1))
    check.that(not check("volts", "f8", (), _UNCHECKED) <= 0, "volts")  # NaN with no current
    symbols = len(check("alphabet", "i8", (many,), (0, 1 << 32)))
    for table, rows, least in (("a", states, 0), ("b", symbols, 1)):
        size = check.starts(f"{table}_start", "i4", rows, range(least, states + 1))
        check(f"{table}_state", "i4", (size,), (0, states - 1))
        check(f"{table}_log", "f4", (size,), _LOG)


def _patterns(check: _Check, appliances: int) -> None:
    size = check.starts("starts", "i8", appliances, range(LENGTH, LONGEST_PATTERN))
    check("watts", "f4", (size,), _WATTS)
    check("cost", "f4", (size,), (-1, 1e30))
    check.that(0 <= check("remainder", "f8", (2,), _ANY)[1] <= 1, "remainder")


def _generation(check: _Check) -> None:
    """`Generation` checks types and shapes."""
    if (state := check.arrays.get("generation.state")) is not None:
        is_untrained = np.isclose(state, new_state(), equal_nan=True)
        check.that((is_untrained | (np.abs(state) <= _WATTS[1])).all(), "state")
        check.that(0 <= state[SIGNS + CHOICE] < CHOICE, "state")
    if (habits := check.arrays.get("generation.habits")) is not None:
        is_positive = (habits[[VARIANCE, SHARE]] > 0).all() and (habits[:BANDS] >= 0).all()
        check.that(is_positive and (np.abs(habits) <= _ANY[1]).all(), "habits")
    if (season := check.arrays.get("generation.season")) is not None:
        check.that((np.abs(season) <= _WATTS[1]).all(), "season")


def _hindsight(check: _Check, appliances: int) -> None:
    arrays = unnest("hindsight", check.arrays)
    if "kinds" in arrays:
        check("kinds", "i1", (appliances,), (-1, len(KINDS) - 1))
        check("said", "i1", (len(KINDS),), (-1, 1))
    if is_tuned(arrays):
        shared = shared_weights()
        trunk = [array.size for name, array in shared.items() if name not in HEAD]
        check("tuned.levels", "i1", (sum(trunk),), _ANY)
        check("tuned.steps", "f4", (len(trunk),), _WEIGHT)
        for name in HEAD:
            check(f"tuned.{name}", "f4", (*shared[name].shape[:-1], 2 * appliances), _ANY)
        check("engine_share", "f8", (appliances,), (0, 1))
        check("is_rare", "?", (appliances,), _ANY)
