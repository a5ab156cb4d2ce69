"""The network, one minute at a time.

Inputs are embedded in a hidden vector, which passes through residual blocks. A block keeps cells,
each a gated running mean, and adds to the hidden vector what it makes of both. The first blocks
run forwards in time and give the live scores. The last runs backwards over the unsettled minutes
and gives the settled scores.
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

    embedding: Array  # (inputs, width)
    gating: Array  # (blocks, width, 2 cells): gates, then candidates
    outputs: Array  # (blocks, width + cells, width)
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
def recur(gating: Array, bias: Array, cells: Array, out: Array) -> None:
    """Move each cell towards its candidate as far as its gate says. Squashes `gating` in place."""
    size = len(cells)
    gates, candidates = gating[:size], gating[size:]
    for i in range(size):
        gates[i] += bias[i]
    for i in range(2 * size):
        gating[i] /= np.sqrt(f32(1) + gating[i] * gating[i])
    for i in range(size):
        root = f32(0.5) + f32(0.5) * gates[i]  # squared, a gate can shut for hours
        cells[i] += root * root * (candidates[i] - cells[i])
    for i in range(size):
        out[i] = cells[i]


@vector_kernel
def move_cells(
    weights: Weights, network: int, block: int, cells: Array, hidden: Array, scratch: Array
) -> None:
    """A block's first half. `hidden` is (width + cells,), and gets the cells as its second part."""
    width, gating = len(hidden) - len(cells), scratch[: 2 * len(cells)]
    project(hidden[:width], weights.gating[network, block], gating)
    recur(gating, weights.gate_bias[network, block], cells, hidden[width:])


@vector_kernel
def add_output(weights: Weights, network: int, block: int, hidden: Array, scratch: Array) -> None:
    """Its second half, which changes the first part of `hidden`."""
    added = scratch[: weights.outputs.shape[3]]
    project(hidden, weights.outputs[network, block], added)
    for j in range(len(added)):
        hidden[j] += max(added[j], f32(0))
