"""The network as tuned on one home's labels, and how its answer joins the engine's.

A model holds only the change to the shared weights, in a few levels, and a head of its own.
"""

import zlib
from functools import cache

import numpy as np

from wattsplit_models.arrays import Array, Arrays, nest, unnest
from wattsplit_models.engine import CONFIDENCE, STATE, WATTS
from wattsplit_models.hindsight.guess import Guess, View
from wattsplit_models.hindsight.inputs import TOKEN_MIN
from wattsplit_models.hindsight.network import run, shared_weights
from wattsplit_models.hindsight.work import Work

HEAD = ("head.weight", "head.bias")
LOST_TUNING = "the model was tuned for another release, so `revised` does without: train it again"
_LARGE = 16_000  # a matrix of this many weights averages its rounding errors out
_COARSE, _FINE = 3.0, 0.1  # the step between levels, in deviations of the change
_SUREST = 6.0  # the engine's confidence is rounded, and says nothing past these log odds


def pack(weights: Arrays) -> Arrays:
    """What a model stores of these weights."""
    levels, steps = [], []
    for name, shared in _trunk().items():
        change = weights[name] - shared
        fineness = _COARSE if change.size > _LARGE else _FINE
        steps.append(max(fineness * np.sqrt(np.mean(change**2)), np.abs(change).max() / 127, 1e-12))
        levels.append(np.rint(change / steps[-1]).astype(np.int8).ravel())
    stored = {"levels": np.concatenate(levels), "steps": np.array(steps, np.float32)}
    head = {name: weights[name].copy() for name in HEAD}
    return nest("tuned", stored | head | {"base": shared_digest()})


def is_tuned(hindsight: Arrays) -> bool:
    """False too if the change was made to other shared weights, since it then means nothing."""
    return "tuned.base" in hindsight and np.array_equal(hindsight["tuned.base"], shared_digest())


def is_outdated(hindsight: Arrays) -> bool:
    """Whether it was tuned, but on the shared weights of another release."""
    return "tuned.base" in hindsight and not is_tuned(hindsight)


def unpack(hindsight: Arrays) -> Work[Arrays]:
    stored, start = unnest("tuned", hindsight), 0
    weights = {name: stored[name] for name in HEAD}
    for (name, shared), step in zip(_trunk().items(), stored["steps"], strict=True):
        levels = stored["levels"][start : (start := start + shared.size)]
        weights[name] = shared + step * levels.reshape(shared.shape)
        yield
    return weights


def guess(weights: Arrays, view: View) -> Work[Guess]:
    """The mean of two passes, with their tokens half a step apart."""
    first = yield from run(weights, view)
    second = yield from run(weights, view, lead=TOKEN_MIN // 2)
    return first.towards(second, 0.5)


def join(own: Guess, settled: Array, engine_share: Array) -> Array:
    """An estimate from the network's guess and the engine's, with this much say by appliance."""
    engine_w, is_on = settled[..., WATTS], settled[..., STATE] > 0
    confidence = settled[..., CONFIDENCE].clip(1e-3, 1 - 1e-3)
    log_odds = np.log(confidence / (1 - confidence)).clip(0.5, _SUREST) * np.where(is_on, 1, -1)
    # Where both see the same state, the engine knows its watts better.
    agrees = is_on & (np.abs(engine_w - own.watts) < 0.25 * engine_w + 20)
    log_odds = own.log_odds + engine_share * (log_odds - own.log_odds)
    estimate = Guess(log_odds, np.where(agrees, engine_w, own.watts)).estimate()
    is_off = estimate[..., STATE] == 0
    estimate[..., WATTS] = np.where(is_off & ~is_on, engine_w, estimate[..., WATTS])  # standby
    estimate[..., STATE] = np.where(is_on & ~is_off, settled[..., STATE], estimate[..., STATE])
    return np.where(engine_share[:, None] == 1, settled, estimate)


def _trunk() -> Arrays:
    return {name: array for name, array in sorted(shared_weights().items()) if name not in HEAD}


@cache
def shared_digest() -> Array:
    digest = 0
    for array in _trunk().values():
        digest = zlib.crc32(array.data, digest)
    return np.array(digest, np.uint32)
