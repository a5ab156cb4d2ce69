"""All that is held against the built-in network's estimate, in one call."""

from wattsplit_models.arrays import Array
from wattsplit_models.hybrid import intervals
from wattsplit_models.hybrid.cycling import MOST_WH, cut_bursts
from wattsplit_models.kernels import kernel

_BUCKETS = len(MOST_WH)
RESTRAINT_SIZE = _BUCKETS + intervals.STATE_SIZE


@kernel
def restrain(minutes: Array, estimate: Array, said: Array, state: Array) -> None:
    """`estimate` and `state` change in place."""
    cut_bursts(estimate, state[:_BUCKETS])
    intervals.keep_large(minutes, estimate, said, state[_BUCKETS:])
