"""Splits minutes into the built-in kinds with the shared weights."""

from typing import NamedTuple

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.hindsight.inputs import describe, unbroken
from wattsplit_models.hindsight.layers import sigmoid
from wattsplit_models.hindsight.network import forward, shared_weights
from wattsplit_models.hindsight.said import HAS, LACKS
from wattsplit_models.hindsight.work import Work


class Guess(NamedTuple):
    log_odds: Array  # (n, appliances), of being on
    watts: Array  # (n, appliances), if on


def guess(view: Array, wanted: slice, utc_offset_s: float, said: Array) -> Work[Guess]:
    """For the `wanted` rows of the minutes in `view`. `said` is HAS, UNSAID or LACKS by kind."""
    rows, places = unbroken(view[:, m.TS])
    inputs = describe(view[rows, m.LOAD_W], (view[0, m.TS] + utc_offset_s) % m.DAY_S / m.MINUTE_S)
    told = np.concatenate([said == HAS, said == LACKS]).astype(np.float32)
    places = places[wanted]
    span = slice(places[0], places[-1] + 1)
    outputs = yield from forward(shared_weights(), inputs[None], told[None], span)
    log_odds, share = np.split(outputs[0, places - places[0]].astype(float), 2, axis=1)
    return Guess(log_odds, sigmoid(share) * view[wanted, m.LOAD_W, None])
