"""Minutes, then ten-minute tokens that attend over the whole view, then minutes again."""

from functools import cache
from importlib.resources import files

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
_UNSAID, _NO_CONTEXT = say(), np.zeros((0, INPUTS), np.float32)


@cache
def shared_weights() -> Arrays:
    """The weights that ship, which were trained on simulated homes."""
    with (files(__package__) / "weights.npz").open("rb") as file, np.load(file) as stored:
        return {name: stored[name].astype(np.float32) for name in stored}


def run(
    weights: Arrays, view: View, said: Array = _UNSAID, lead: int = 0, context: Array = _NO_CONTEXT
) -> Work[Guess]:
    """One pass. `lead` moves the tokens, and `context` is further inputs that they may read."""
    rows, places = unbroken(view.minutes, lead)
    inputs = describe(view.minutes[rows, LOAD_W], view.clock_min[0] - lead)
    told = np.concatenate([said == HAS, said == LACKS]).astype(np.float32)
    places = places[view.wanted] + len(context)
    span, inputs = slice(places[0], places[-1] + 1), np.concatenate([context, inputs])
    outputs = yield from forward(weights, inputs[None], told[None], span)
    log_odds, share = np.split(outputs[0, places - places[0]].astype(float), 2, axis=1)
    return Guess(log_odds, sigmoid(share) * view.load_w[:, None])


def forward(
    weights: Arrays, inputs: Array, told: Array, wanted: slice, tape: Tape | None = None
) -> Work[Array]:
    """The head's outputs for the `wanted` minutes: (views, minutes, outputs). Yields by layer.

    `inputs` is (views, n, INPUTS). `told` is (views, 2 * kinds): 1 for each kind that the home is
    said to have, and then for each that it is said to lack. The shared head gives each kind's log
    odds of being on, and then the logit of its share of the load if it is.
    """
    views, length, _ = inputs.shape
    minutes = yield from _stack(weights, "encoder", linear(weights, "entry", inputs, tape), tape)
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
