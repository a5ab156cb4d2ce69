"""Minutes, then ten-minute tokens that attend over the whole view, then minutes again."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from wattsplit_models.arrays import Array, Arrays
from wattsplit_models.hindsight.guess import Guess, View
from wattsplit_models.hindsight.inputs import INPUTS, TOKEN_MIN, describe, unbroken
from wattsplit_models.hindsight.layers import (
    Tape,
    attention,
    convolution,
    linear,
    norm,
    product,
    sigmoid,
)
from wattsplit_models.hindsight.said import HAS, LACKS, say
from wattsplit_models.hindsight.work import Work
from wattsplit_models.minutes import LOAD_W

ATTENTION = 0  # in place of a convolution's reach
REACHES = {
    "encoder": (1, 2, 4),
    "middle": (1, 2, ATTENTION, 4, ATTENTION, 8, ATTENTION, 1),
    "decoder": (1, 3, 1),
}
_NO_CONTEXT = np.zeros((0, INPUTS), np.float32)


@cache
def shared_weights() -> Arrays:
    """The weights that ship, which were trained on simulated homes."""
    with (files(__package__) / "weights.npz").open("rb") as file, np.load(file) as stored:
        return {name: stored[name].astype(np.float32) for name in stored}


class Encoded(NamedTuple):
    """A view as far as it does not depend on what is told, or on where the tokens fall."""

    minutes: Array  # (1, n, width)
    places: Array  # of the wanted minutes
    load_w: Array

    def shifted(self) -> "Encoded":
        """With the tokens half a step along."""
        half = TOKEN_MIN // 2
        minutes = np.pad(self.minutes, ((0, 0), (half, half), (0, 0)), "edge")
        return Encoded(minutes, self.places + half, self.load_w)


def run(weights: Arrays, view: View, lead: int = 0) -> Work[Guess]:
    """One pass, told nothing. `lead` moves the tokens."""
    encoded = yield from encode(weights, view, lead=lead)
    return (yield from read(weights, encoded, say()))


def encode(
    weights: Arrays, view: View, context: Array = _NO_CONTEXT, lead: int = 0
) -> Work[Encoded]:
    """`context` is further inputs that the tokens may read."""
    rows, places = unbroken(view.minutes, lead)
    inputs = describe(view.minutes[rows, LOAD_W], view.clock_min[0] - lead)
    minutes = yield from _encode(weights, np.concatenate([context, inputs])[None], None)
    return Encoded(minutes, places[view.wanted] + len(context), view.load_w)


def read(weights: Arrays, encoded: Encoded, said: Array) -> Work[Guess]:
    minutes, places, load_w = encoded
    told = np.concatenate([said == HAS, said == LACKS]).astype(np.float32)
    outputs = yield from _read(weights, minutes, told[None], slice(places[0], places[-1] + 1), None)
    log_odds, share = np.split(outputs[0, places - places[0]].astype(float), 2, axis=1)
    return Guess(log_odds, sigmoid(share) * load_w[:, None])


def forward(
    weights: Arrays, inputs: Array, told: Array, wanted: slice, tape: Tape | None = None
) -> Work[Array]:
    """The head's outputs for the `wanted` minutes: (views, minutes, outputs). Yields by layer.

    `inputs` is (views, n, INPUTS). `told` is (views, 2 * kinds): 1 for each kind that the home is
    said to have, and then for each that it is said to lack. The shared head gives each kind's log
    odds of being on, and then the logit of its share of the load if it is.
    """
    minutes = yield from _encode(weights, inputs, tape)
    return (yield from _read(weights, minutes, told, wanted, tape))


def _encode(weights: Arrays, inputs: Array, tape: Tape | None) -> Work[Array]:
    return _stack(weights, "encoder", linear(weights, "entry", inputs, tape), tape)


def _read(
    weights: Arrays, minutes: Array, told: Array, wanted: slice, tape: Tape | None
) -> Work[Array]:
    views, length, _ = minutes.shape
    tokens = linear(weights, "down", minutes.reshape(views, length // TOKEN_MIN, -1), tape)
    tokens += product(weights, "told", told[:, None], tape)
    tokens = yield from _stack(weights, "middle", tokens, tape)

    # The decoder reaches less than a token, so the rest of the view need not be decoded.
    start, stop, _ = wanted.indices(length)
    first, last = max(start // TOKEN_MIN - 1, 0), stop // TOKEN_MIN + 2
    spread = linear(weights, "up", tokens[:, first:last], tape).reshape(views, -1, minutes.shape[2])
    spread += minutes[:, first * TOKEN_MIN : last * TOKEN_MIN]
    minutes = yield from _stack(weights, "decoder", spread, tape)
    outputs = linear(weights, "head", norm(weights, "head.norm", minutes, tape), tape)
    return outputs[:, start - first * TOKEN_MIN : stop - first * TOKEN_MIN]


def _stack(weights: Arrays, part: str, values: Array, tape: Tape | None) -> Work[Array]:
    for i, reach in enumerate(REACHES[part]):
        yield
        if reach == ATTENTION:
            values = attention(weights, f"{part}.{i}", values, tape)
        else:
            values = convolution(weights, f"{part}.{i}", values, tape, reach)
    return values
