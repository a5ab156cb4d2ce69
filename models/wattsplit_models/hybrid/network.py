"""The network, one minute at a time.

Inputs enter a trunk, which passes through blocks. A block keeps cells, each a gated running mean,
and adds to the trunk what it makes of both. The first blocks run forwards in time and give the
live scores. The last runs backwards over the unsettled minutes and gives the settled scores.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from wattsplit_models.arrays import Array
from wattsplit_models.kernels import vector_kernel

FORWARD_BLOCKS = 2
LIVE, SETTLED = 0, 1


class Weights(NamedTuple):
    """Of one network. An engine stacks those of several along a new first axis."""

    entry: Array  # (inputs, width)
    drives: Array  # (blocks, width, 2 cells): gates, then targets
    mixes: Array  # (blocks, width + cells, width)
    heads: Array  # (stages, width, 3 states): log odds, shifts of watts, roots of their spreads
    gate_bias: Array  # (blocks, cells): fixed, so that cells start with a range of time scales


@vector_kernel
def project(values: Array, matrix: Array, out: Array) -> None:
    """`out = values @ matrix`, in the same order of sums however many minutes there are."""
    for j in range(len(out)):
        out[j] = 0
    held = p = q = r = 0
    for i in range(len(values)):
        if values[i] == 0:
            continue
        if held < 3:  # four rows a pass save most of the loads and stores
            held, p, q, r = held + 1, i, p, q
            continue
        a, b, c, d = values[p], values[q], values[r], values[i]
        for j in range(len(out)):
            out[j] += a * matrix[p, j] + b * matrix[q, j] + c * matrix[r, j] + d * matrix[i, j]
        held = 0
    a, b, c = values[p] * f32(held > 0), values[q] * f32(held > 1), values[r] * f32(held > 2)
    for j in range(len(out)):
        out[j] += a * matrix[p, j] + b * matrix[q, j] + c * matrix[r, j]


@vector_kernel
def recur(drive: Array, bias: Array, cells: Array, out: Array) -> None:
    """Move each cell towards its target as far as its gate says. Squashes `drive` in place."""
    size = len(cells)
    gates, targets = drive[:size], drive[size:]
    for i in range(size):
        gates[i] += bias[i]
    for i in range(2 * size):
        drive[i] /= np.sqrt(f32(1) + drive[i] * drive[i])
    for i in range(size):
        root = f32(0.5) + f32(0.5) * gates[i]  # squared, a gate can shut for hours
        cells[i] += root * root * (targets[i] - cells[i])
    for i in range(size):
        out[i] = cells[i]


@vector_kernel
def run_block(
    weights: Weights, network: int, block: int, cells: Array, trunk: Array, scratch: Array
) -> None:
    """`trunk` is (width + cells,), and its first part is changed in place."""
    width = len(trunk) - len(cells)
    drive, added = scratch[: 2 * len(cells)], scratch[:width]
    project(trunk[:width], weights.drives[network, block], drive)
    recur(drive, weights.gate_bias[network, block], cells, trunk[width:])
    project(trunk, weights.mixes[network, block], added)
    for j in range(width):
        trunk[j] += max(added[j], f32(0))
