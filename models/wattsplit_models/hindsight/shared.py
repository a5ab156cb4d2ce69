"""Splits a day into the built-in kinds, with the shared weights and a summary of the home."""

import zlib

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.hindsight import exemplars, habits, presence
from wattsplit_models.hindsight.guess import Guess, View
from wattsplit_models.hindsight.network import encode, read, shared_weights
from wattsplit_models.hindsight.said import LACKS
from wattsplit_models.hindsight.work import Work

# All that is remembered of a home's earlier days. Zeros mean that nothing is.
SUMMARY = np.dtype(
    [("presence", presence.PRESENCE), ("habits", habits.HABITS), ("exemplars", exemplars.EXEMPLARS)]
)
SECOND_SHARE = 0.7
CALIBRATION = 0.7  # real homes are less plain than simulated ones
_HIDDEN = -2.0  # log odds, at most


def new_summary() -> Array:
    return np.zeros((), SUMMARY)


def compress(summary: Array) -> bytes:
    return zlib.compress(summary.tobytes())


def decompress(data: bytes) -> Array:
    return np.frombuffer(bytearray(zlib.decompress(data)), SUMMARY).reshape(())


def split(view: View, said: Array, summary: Array) -> Work[Guess]:
    """Split the view's wanted minutes, and add them to `summary` in place.

    The first pass finds which kinds the home seems to have. The second is told them, and has its
    tokens half a step along, so that the two also err differently.
    """
    context = exemplars.context(summary["exemplars"], said != LACKS)
    encoded = yield from encode(shared_weights(), view, context)
    first = yield from read(shared_weights(), encoded, said)
    presence.weigh(summary["presence"], first)
    inferred = presence.inferred(summary["presence"], said)
    second = yield from read(shared_weights(), encoded.shifted(), inferred)
    both = first.towards(second, SECOND_SHARE)
    yield
    shift = habits.familiarity(summary["habits"], view, both)
    answer = Guess(both.log_odds + shift + presence.trust(summary["presence"], said), both.watts)
    habits.learn(summary["habits"], view, both)
    yield
    exemplars.collect(summary["exemplars"], view, answer)
    presence.notice(summary["presence"], answer)
    return answer


def hide(guess: Guess, is_hidden: Array) -> Guess:
    """The guess with these kinds off."""
    return Guess(np.minimum(guess.log_odds, np.where(is_hidden, _HIDDEN, np.inf)), guess.watts)
