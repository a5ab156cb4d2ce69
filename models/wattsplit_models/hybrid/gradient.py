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
        embedding=normal(2, inputs, width),
        gating=normal(1, blocks, width, 2 * cells),
        outputs=normal(0.7, blocks, width + cells, width),
        heads=normal(0.1, 2, width, 3 * states),
        gate_bias=np.linspace(1.5, [-1.5] * FORWARD_BLOCKS + [-0.7], cells, dtype=f32).T.copy(),
    )


class Activations(NamedTuple):
    """What one block's gradient needs of the forward pass."""

    hidden: Array  # (n, width + cells): its input, then its cells
    gating: Array  # (n, 2 cells), squashed
    added: Array  # (n, width), before the ReLU
    first_cells: Array


def forward(
    weights: Weights, inputs: Array, cells: Array
) -> tuple[list[Array], list[Array], list[Activations]]:
    """Each head's outputs and inputs, and each block's activations.

    Advances `cells`, (FORWARD_BLOCKS, streams, cells).
    """
    width, size = weights.embedding.shape[1], cells.shape[2]
    hidden = np.empty((len(inputs), width + size), f32)
    np.maximum(inputs @ weights.embedding, 0, out=hidden[:, :width])
    activations = []
    for block, bias in enumerate(weights.gate_bias):
        backwards = block == FORWARD_BLOCKS
        now = np.zeros((len(inputs) // AHEAD_MIN, size), f32) if backwards else cells[block]
        first, gating = now.copy(), hidden[:, :width] @ weights.gating[block]
        _scan(gating, bias, now, hidden, backwards)
        added = hidden @ weights.outputs[block]
        activations.append(Activations(hidden, gating, added, first))
        hidden = _add_residual(hidden, added)
    features = [activations[-1].hidden[:, :width], hidden[:, :width]]
    heads = [features[stage] @ weights.heads[stage] for stage in (LIVE, SETTLED)]
    return heads, features, activations


def gradient(weights: Weights, states: States, batch: Batch, cells: Array) -> Weights:
    """Of the mean loss. `cells` carries each stream from batch to batch, but no gradient."""
    width, count = weights.embedding.shape[1], len(batch.inputs)
    heads, features, activations = forward(weights, batch.inputs, cells)
    grads = Weights(*map(np.zeros_like, weights))
    watts_weight = WATTS_WEIGHT * np.clip(states.spread_w / 50, 0.1, 2)
    # Minutes with less than a window ahead of them are settled only when a meter falls silent.
    minute_weights = np.ones(count), np.where(np.arange(count) % AHEAD_MIN < AHEAD_MIN / 2, 1, 0.4)
    for stage in (LIVE, SETTLED):
        share = (minute_weights[stage] / count).astype(f32)
        _loss_gradient(heads[stage], states, batch.state, batch.power_w, share, watts_weight)
        grads.heads[stage] = features[stage].T @ heads[stage]
    grad = heads[SETTLED] @ weights.heads[SETTLED].T
    for block in reversed(range(FORWARD_BLOCKS + 1)):
        hidden, gating, added, first = activations[block]
        _relu_gradient(added, grad, added)
        grads.outputs[block] = hidden.T @ added
        both = added @ weights.outputs[block].T
        _scan_gradient(gating, first, hidden, both, block == FORWARD_BLOCKS)
        grads.gating[block] = hidden[:, :width].T @ gating
        grad += both[:, :width]
        grad += gating @ weights.gating[block].T
        if block == FORWARD_BLOCKS:
            grad += heads[LIVE] @ weights.heads[LIVE].T
    _relu_gradient(activations[0].hidden, grad, added)
    grads.embedding[:] = batch.inputs.T @ added
    return grads


@vector_kernel
def _scan(gating: Array, bias: Array, cells: Array, hidden: Array, backwards: bool) -> None:
    span, width = len(gating) // len(cells), hidden.shape[1] - len(bias)
    for stream in range(len(cells)):
        for i in range(span):
            n = stream * span + (span - 1 - i if backwards else i)
            recur(gating[n], bias, cells[stream], hidden[n][width:])


@vector_kernel
def _scan_gradient(
    gating: Array, first: Array, hidden: Array, grad: Array, backwards: bool
) -> None:
    """Turn the squashed `gating` into the gradient of the loss by what it was before squashing."""
    span, size = len(gating) // len(first), first.shape[1]
    width = hidden.shape[1] - size
    for stream in range(len(first)):
        carried = np.zeros(size, np.float32)
        for i in range(span - 1, -1, -1):
            n = stream * span + (span - 1 - i if backwards else i)
            before = hidden[n + 1 if backwards else n - 1][width:] if i else first[stream]
            gates, candidates, own = gating[n][:size], gating[n][size:], grad[n][width:]
            for j in range(size):
                total, gate, candidate = carried[j] + own[j], gates[j], candidates[j]
                root = f32(0.5) + f32(0.5) * gate
                u, v = abs(f32(1) - gate * gate), abs(f32(1) - candidate * candidate)
                gates[j] = total * (candidate - before[j]) * root * u * np.sqrt(u)
                candidates[j] = total * root * root * v * np.sqrt(v)
                carried[j] = total * (f32(1) - root * root)


@vector_kernel
def _add_residual(hidden: Array, added: Array) -> Array:
    out = np.empty(hidden.shape, np.float32)
    for n in range(len(added)):
        for j in range(added.shape[1]):
            out[n, j] = hidden[n, j] + max(added[n, j], f32(0))
    return out


@vector_kernel
def _relu_gradient(values: Array, grad: Array, out: Array) -> None:
    for n in range(len(grad)):
        for j in range(grad.shape[1]):
            out[n, j] = grad[n, j] * f32(values[n, j] > 0)


@vector_kernel
def _loss_gradient(
    head: Array, states: States, state: Array, power_w: Array, share: Array, watts_weight: Array
) -> None:
    """Turn `head` into the gradient of the loss.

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
            true, weight = first[a] + max(state[n, a], 0), share[n] if state[n, a] >= 0 else f32(0)
            total, root_spread = f32(0), row[2 * size + true]
            miss = row[size + true] - (power_w[n, a] - states.level_w[true]) / states.spread_w[true]
            for s in range(first[a], first[a + 1]):
                total += odds[s]
            for s in range(first[a], first[a + 1]):
                row[s], row[size + s], row[2 * size + s] = odds[s] * weight / total, 0, 0
            if weight:
                row[true] -= weight
                weight *= watts_weight[true]
                row[size + true] = weight * miss / (abs(miss) + f32(0.05))
                excess = min(max(root_spread - np.sqrt(abs(miss)), f32(-1)), f32(1))
                row[2 * size + true] = weight * f32(0.3) * excess
