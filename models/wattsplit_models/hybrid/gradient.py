"""The network over a batch of streams, and the gradient of its loss through time."""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from wattsplit_models.arrays import Array
from wattsplit_models.hybrid.network import FORWARD_BLOCKS, LIVE, SETTLED, Weights, recur
from wattsplit_models.hybrid.states import States
from wattsplit_models.kernels import vector_kernel

AHEAD_MIN = 20  # the backward block starts afresh this often, as it does for each window
WATTS_WEIGHT = 0.3  # of the loss on watts, against that on states


class Batch(NamedTuple):
    """Rows are stream after stream, each with the same multiple of AHEAD_MIN minutes."""

    inputs: Array  # (n, inputs)
    state: Array  # (n, appliances), -1 where it is not known
    power_w: Array  # (n, appliances)


def new_weights(
    inputs: int, width: int, cells: int, states: int, rng: np.random.Generator
) -> Weights:
    def normal(gain: float, *shape: int) -> Array:
        return rng.normal(0, gain / np.sqrt(shape[-2]), shape).astype(f32)

    blocks = FORWARD_BLOCKS + 1
    return Weights(
        entry=normal(2, inputs, width),
        drives=normal(1, blocks, width, 2 * cells),
        mixes=normal(0.7, blocks, width + cells, width),
        heads=normal(0.1, 2, width, 3 * states),
        gate_bias=np.linspace(1.5, [-1.5] * FORWARD_BLOCKS + [-0.7], cells, dtype=f32).T.copy(),
    )


def forward(weights: Weights, inputs: Array, cells: Array) -> tuple[list[Array], list[tuple]]:
    """Both heads' outputs, and a tape. Advances `cells`, (FORWARD_BLOCKS, streams, cells)."""
    width, size = weights.entry.shape[1], cells.shape[2]
    trunk = np.empty((len(inputs), width + size), f32)
    np.maximum(inputs @ weights.entry, 0, out=trunk[:, :width])
    tape: list[tuple] = []
    for block, bias in enumerate(weights.gate_bias):
        backwards = block == FORWARD_BLOCKS
        now = np.zeros((len(inputs) // AHEAD_MIN, size), f32) if backwards else cells[block]
        first, drive = now.copy(), trunk[:, :width] @ weights.drives[block]
        _scan(drive, bias, now, trunk, backwards)
        added = trunk @ weights.mixes[block]
        tape.append((trunk, drive, added, first))
        trunk = _add(trunk, added)
    tape.append((trunk,))
    return [tape[stage - 2][0][:, :width] @ weights.heads[stage] for stage in (LIVE, SETTLED)], tape


def gradient(weights: Weights, states: States, batch: Batch, cells: Array) -> Weights:
    """Of the mean loss. `cells` carries each stream from batch to batch, but no gradient."""
    width, count = weights.entry.shape[1], len(batch.inputs)
    heads, tape = forward(weights, batch.inputs, cells)
    slopes = Weights(*map(np.zeros_like, weights))
    care = WATTS_WEIGHT * np.clip(states.spread_w / 50, 0.1, 2)
    # Minutes with less than a window ahead of them are settled only when a meter falls silent.
    worth = np.ones(count), np.where(np.arange(count) % AHEAD_MIN < AHEAD_MIN / 2, 1, 0.4)
    for stage in (LIVE, SETTLED):
        share = (worth[stage] / count).astype(f32)
        _loss_slope(heads[stage], states, batch.state, batch.power_w, share, care)
        slopes.heads[stage] = tape[stage - 2][0][:, :width].T @ heads[stage]
    slope = heads[SETTLED] @ weights.heads[SETTLED].T
    for block in reversed(range(FORWARD_BLOCKS + 1)):
        trunk, drive, added, first = tape[block]
        _through_relu(added, slope, added)
        slopes.mixes[block] = trunk.T @ added
        both = added @ weights.mixes[block].T
        _unscan(drive, first, trunk, both, block == FORWARD_BLOCKS)
        slopes.drives[block] = trunk[:, :width].T @ drive
        slope += both[:, :width]
        slope += drive @ weights.drives[block].T
        if block == FORWARD_BLOCKS:
            slope += heads[LIVE] @ weights.heads[LIVE].T
    _through_relu(tape[0][0], slope, added)
    slopes.entry[:] = batch.inputs.T @ added
    return slopes


@vector_kernel
def _scan(drive: Array, bias: Array, cells: Array, trunk: Array, backwards: bool) -> None:
    span, width = len(drive) // len(cells), trunk.shape[1] - len(bias)
    for stream in range(len(cells)):
        for i in range(span):
            n = stream * span + (span - 1 - i if backwards else i)
            recur(drive[n], bias, cells[stream], trunk[n][width:])


@vector_kernel
def _unscan(drive: Array, first: Array, trunk: Array, slope: Array, backwards: bool) -> None:
    """Turn the squashed `drive` into the slope of the loss by what it was before squashing."""
    span, size = len(drive) // len(first), first.shape[1]
    width = trunk.shape[1] - size
    for stream in range(len(first)):
        carried = np.zeros(size, np.float32)
        for i in range(span - 1, -1, -1):
            n = stream * span + (span - 1 - i if backwards else i)
            before = trunk[n + 1 if backwards else n - 1][width:] if i else first[stream]
            gates, targets, own = drive[n][:size], drive[n][size:], slope[n][width:]
            for j in range(size):
                total, gate, target = carried[j] + own[j], gates[j], targets[j]
                root = f32(0.5) + f32(0.5) * gate
                u, v = abs(f32(1) - gate * gate), abs(f32(1) - target * target)
                gates[j] = total * (target - before[j]) * root * u * np.sqrt(u)
                targets[j] = total * root * root * v * np.sqrt(v)
                carried[j] = total * (f32(1) - root * root)


@vector_kernel
def _add(trunk: Array, added: Array) -> Array:
    out = np.empty(trunk.shape, np.float32)
    for n in range(len(added)):
        for j in range(added.shape[1]):
            out[n, j] = trunk[n, j] + max(added[n, j], f32(0))
    return out


@vector_kernel
def _through_relu(values: Array, slope: Array, out: Array) -> None:
    for n in range(len(slope)):
        for j in range(slope.shape[1]):
            out[n, j] = slope[n, j] * f32(values[n, j] > 0)


@vector_kernel
def _loss_slope(
    head: Array, states: States, state: Array, power_w: Array, share: Array, care: Array
) -> None:
    """Turn `head` into the slope of the loss.

    The loss is the cross-entropy of each appliance's state, plus, for its true state alone, the
    absolute miss of its watts and the squared miss of the guess at how large that is.
    """
    first, log_prior, size = states.first, states.log_prior, len(states.level_w)
    odds = np.empty(size, np.float32)
    for n in range(len(head)):
        row = head[n]
        for a in range(len(first) - 1):
            top = f32(-1e30)
            for s in range(first[a], first[a + 1]):
                top = max(top, row[s] + log_prior[s])
            for s in range(first[a], first[a + 1]):
                odds[s] = row[s] + log_prior[s] - top
        for s in range(size):
            value = max(f32(1) + odds[s] * f32(1 / 64), f32(0.6))
            for _ in range(6):  # exp, in a form that vectorises
                value *= value
            odds[s] = value
        for a in range(len(first) - 1):
            true, weight = first[a] + max(state[n, a], 0), share[n] * f32(state[n, a] >= 0)
            total, root_spread = f32(0), row[2 * size + true]
            miss = row[size + true] - (power_w[n, a] - states.level_w[true]) / states.spread_w[true]
            for s in range(first[a], first[a + 1]):
                total += odds[s]
            for s in range(first[a], first[a + 1]):
                row[s], row[size + s], row[2 * size + s] = odds[s] * weight / total, 0, 0
            if weight:
                row[true] -= weight
                weight *= care[true]
                row[size + true] = weight * miss / (abs(miss) + f32(0.05))
                excess = min(max(root_spread - np.sqrt(abs(miss)), f32(-1)), f32(1))
                row[2 * size + true] = weight * f32(0.3) * excess
