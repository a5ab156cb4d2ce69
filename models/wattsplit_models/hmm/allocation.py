"""Eq. 28: the most likely watts of each part, given its state and the total."""

from wattsplit_models.arrays import Array
from wattsplit_models.kernels import kernel


@kernel
def allocate(
    total_w: float, mean_w: Array, variance_w2: Array, highest_w: Array, out: Array
) -> None:
    """Minimise the sum of (out - mean)^2 / variance, with 0 <= out <= highest and the given total.

    All arrays are (parts,), with 0 <= mean <= highest. The remainder is a part with no upper bound.
    """
    excess_w, spread_w2 = total_w, 0.0
    for i in range(len(out)):
        excess_w -= mean_w[i]
        spread_w2 += variance_w2[i]
    # Every part moves the same way, so one that has reached its bound stays there.
    shift = excess_w / spread_w2
    bound_before = 0
    while True:
        excess_w, spread_w2, bound = total_w, 0.0, 0
        for i in range(len(out)):
            wanted_w = mean_w[i] + variance_w2[i] * shift  # Eq. 28
            out[i] = min(max(wanted_w, 0.0), highest_w[i])
            if out[i] == wanted_w:
                excess_w -= mean_w[i]
                spread_w2 += variance_w2[i]
            else:
                excess_w -= out[i]
                bound += 1
        if bound <= bound_before or bound == len(out):
            return
        shift, bound_before = excess_w / spread_w2, bound
