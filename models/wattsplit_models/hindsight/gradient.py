"""The loss, and backpropagation through `network.forward`."""

import numpy as np

from wattsplit_models.arrays import Array, Arrays
from wattsplit_models.hindsight.inputs import TOKEN_MIN, floor
from wattsplit_models.hindsight.layers import Tape, by_head, quick_sigmoid, sigmoid
from wattsplit_models.hindsight.network import ATTENTION, REACHES
from wattsplit_models.kernels import vector_kernel

_MISS_W = 250  # a miss of this many watts costs as much as one nat of being on
_SMOOTH_W = 10


def loss(outputs: Array, load_w: Array, power_w: Array, on_w: Array) -> tuple[float, Array]:
    """The loss of `outputs` against `power_w`, (views, n, appliances), and their gradient.

    Being on counts for more where the load is high, since a mistake there costs more watts.
    A hole in the labels counts for nothing.
    """
    log_odds, share = np.split(outputs, 2, axis=-1)
    height_w = load_w - np.stack([floor(view, 240) for view in load_w])
    weight = (0.5 + (height_w / 500).clip(max=6))[..., None] * ~np.isnan(power_w)
    is_on, share = power_w > on_w, sigmoid(share)
    watts = share * load_w[..., None]
    miss_w = np.where(is_on, watts - power_w, 0)
    size_w = np.hypot(miss_w, _SMOOTH_W)
    total = (weight * (np.logaddexp(0, log_odds) - is_on * log_odds) + size_w / _MISS_W).sum()
    by_odds = weight * (sigmoid(log_odds) - is_on)
    by_share = miss_w / size_w * watts * (1 - share) / _MISS_W
    gradient = np.concatenate([by_odds, by_share], axis=-1) + 1e-12  # denormals are slow
    return float(total), gradient.astype(outputs.dtype)


def backward(weights: Arrays, tape: Tape, gradient: Array) -> Arrays:
    """Each weight's gradient, from that of the outputs of whole views. `told` is left out."""
    back = _Backward(weights, tape)
    views, length, _ = gradient.shape
    spread = back.stack("decoder", back.norm("head.norm", back.linear("head", gradient)))
    tokens = back.stack("middle", back.linear("up", spread.reshape(views, length // TOKEN_MIN, -1)))
    minutes = spread + back.linear("down", tokens).reshape(spread.shape)
    back.note("entry", back.stack("encoder", minutes))
    return back.gradients


class _Backward:
    """Each method takes the gradient of a layer's output, and returns that of its input."""

    def __init__(self, weights: Arrays, tape: Tape) -> None:
        self.weights, self.tape = weights, tape
        self.gradients: Arrays = {}

    def note(self, name: str, gradient: Array) -> Array:
        """Keep the gradients of a linear layer's weights, and return `gradient` as a matrix."""
        (values,), flat = self.tape[name], gradient.reshape(-1, gradient.shape[-1])
        self.gradients[f"{name}.weight"] = values.reshape(len(flat), -1).T @ flat
        self.gradients[f"{name}.bias"] = np.ones(len(flat), flat.dtype) @ flat
        return flat

    def linear(self, name: str, gradient: Array) -> Array:
        flat = self.note(name, gradient) @ self.weights[f"{name}.weight"].T
        return flat.reshape(*gradient.shape[:-1], -1)

    def norm(self, name: str, gradient: Array, reach: int = 0) -> Array:
        (values, moments), scale = self.tape[name], self.weights[f"{name}.scale"]
        result, by_weight = np.empty_like(values), np.zeros((2, len(scale)), values.dtype)
        _norm(values, moments, scale, reach, gradient, result, by_weight)
        self.gradients[f"{name}.scale"], self.gradients[f"{name}.shift"] = by_weight
        return result

    def stack(self, part: str, gradient: Array) -> Array:
        for i, reach in reversed(list(enumerate(REACHES[part]))):
            name = f"{part}.{i}"
            inner = self.linear(f"{name}.out", gradient)
            inner = self.attention(name, inner) if reach == ATTENTION else self.gate(name, inner)
            inner = self.norm(f"{name}.norm", inner, reach)
            gradient = np.add(inner, gradient, out=inner)
        return gradient

    def gate(self, name: str, gradient: Array) -> Array:
        (halves,) = self.tape[name]
        _gate(halves, gradient)
        return self.linear(f"{name}.taps", halves)

    def attention(self, name: str, gradient: Array) -> Array:
        (query, key, value, shares), (read,) = self.tape[name], by_head(gradient, 1)
        scores = read @ value.mT
        scores -= (scores * shares).sum(axis=-1, keepdims=True)
        scores *= shares * query.shape[-1] ** -0.5
        joined = np.empty((*gradient.shape[:2], 3 * gradient.shape[2]), gradient.dtype)
        by_head(joined, 3)[:] = scores @ key, scores.mT @ query, shares.mT @ read
        return self.linear(f"{name}.project", joined)


@vector_kernel
def _gate(halves: Array, gradient: Array) -> None:
    """Replaces `halves` with their gradients."""
    width, one = gradient.shape[2], np.float32(1)
    for v in range(len(halves)):
        for t in range(halves.shape[1]):
            signal, gate, given = halves[v, t, :width], halves[v, t, width:], gradient[v, t]
            for j in range(width):
                x, share = gate[j], quick_sigmoid(gate[j])
                gate[j] = given[j] * signal[j] * share * (one + x * (one - share))
                signal[j] = given[j] * x * share


@vector_kernel
def _norm(
    values: Array,
    moments: Array,
    scale: Array,
    reach: int,
    gradient: Array,
    result: Array,
    by_weight: Array,
) -> None:
    views, steps, width = values.shape
    given, normal = np.empty(width, values.dtype), np.empty(width, values.dtype)
    by_scale, by_shift = by_weight[0], by_weight[1]
    for v in range(views):
        for t in range(steps):
            given[:] = 0
            for tap in range(3 if reach else 1):
                reader = t + (1 - tap) * reach
                if 0 <= reader < steps:
                    part = gradient[v, reader, tap * width : (tap + 1) * width]
                    for j in range(width):
                        given[j] += part[j]
            row, out, mean, gain = values[v, t], result[v, t], moments[v, t, 0], moments[v, t, 1]
            for j in range(width):
                normal[j] = (row[j] - mean) * gain
            for j in range(width):
                by_scale[j] += given[j] * normal[j]
                by_shift[j] += given[j]
            level = along = np.float32(0)
            for j in range(width):
                level += given[j] * scale[j]
                along += given[j] * scale[j] * normal[j]
            level, along = level / np.float32(width), along / np.float32(width)
            for j in range(width):
                out[j] = gain * (given[j] * scale[j] - level - normal[j] * along)
