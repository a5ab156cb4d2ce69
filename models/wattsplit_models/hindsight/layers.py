"""The network's layers. Values are float32 (views, steps, width).

Each takes the weights, its name among them, and its input. With a `tape`, it leaves there what
`gradient` needs to go back through it.
"""

import numpy as np

from wattsplit_models.arrays import Array, Arrays
from wattsplit_models.kernels import vector_kernel

Tape = dict[str, tuple[Array, ...]]
HEADS = 4
_EPSILON = np.float32(1e-5)


def linear(weights: Arrays, name: str, values: Array, tape: Tape | None) -> Array:
    result = product(weights, name, values, tape)
    result += weights[f"{name}.bias"]
    return result


def product(weights: Arrays, name: str, values: Array, tape: Tape | None) -> Array:
    """`linear` without its bias."""
    if tape is not None:
        tape[name] = (values,)
    flat = values.reshape(-1, values.shape[-1]) @ weights[f"{name}.weight"]
    return flat.reshape(*values.shape[:-1], -1)


def norm(weights: Arrays, name: str, values: Array, tape: Tape | None, reach: int = 0) -> Array:
    """Layer normalisation. With a `reach`, each step has its two neighbours that far off too."""
    views, steps, width = values.shape
    result = np.empty((views, steps, 3 * width if reach else width), values.dtype)
    moments = np.empty((views, steps, 2), values.dtype)
    _norm(values, weights[f"{name}.scale"], weights[f"{name}.shift"], reach, result, moments)
    if tape is not None:
        tape[name] = (values, moments)
    return result


def convolution(weights: Arrays, name: str, values: Array, tape: Tape | None, reach: int) -> Array:
    """A residual block: three taps, `reach` steps apart, through a gated unit."""
    taps = norm(weights, f"{name}.norm", values, tape, reach)
    halves = product(weights, f"{name}.taps", taps, tape)
    gated = np.empty_like(values)
    _gate(halves, weights[f"{name}.taps.bias"], gated)
    if tape is not None:
        tape[name] = (halves,)
    result = linear(weights, f"{name}.out", gated, tape)
    result += values
    return result


def attention(weights: Arrays, name: str, values: Array, tape: Tape | None) -> Array:
    """A residual block in which every step reads every other of its view."""
    normal = norm(weights, f"{name}.norm", values, tape)
    query, key, value = by_head(linear(weights, f"{name}.project", normal, tape), 3)
    shares = (query * query.shape[-1] ** -0.5) @ key.mT
    shares -= shares.max(axis=-1, keepdims=True)
    np.exp(np.maximum(shares, -40, out=shares), out=shares)  # denormals are slow
    shares /= shares.sum(axis=-1, keepdims=True)
    if tape is not None:
        tape[name] = (query, key, value, shares)
    read = (shares @ value).swapaxes(1, 2).reshape(values.shape)
    result = linear(weights, f"{name}.out", read, tape)
    result += values
    return result


def by_head(values: Array, parts: int) -> Array:
    """(parts, views, HEADS, steps, width of a head)."""
    return values.reshape(*values.shape[:2], parts, HEADS, -1).transpose(2, 0, 3, 1, 4)


def sigmoid(values: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * values)


@vector_kernel
def quick_sigmoid(value: np.float32) -> np.float32:
    """Within 2e-6, in plain arithmetic, so that loops over it vectorise."""
    x = min(max(value, np.float32(-16)), np.float32(16)) * np.float32(-1 / 16)
    series = np.float32(1 / 120) + x * (np.float32(1 / 720) + x * np.float32(1 / 5040))
    series = np.float32(1 / 2) + x * (np.float32(1 / 6) + x * (np.float32(1 / 24) + x * series))
    power = np.float32(1) + x * (np.float32(1) + x * series)  # exp(x), then its 16th power
    power *= power
    power *= power
    power *= power
    return np.float32(1) / (np.float32(1) + power * power)


@vector_kernel
def _gate(halves: Array, bias: Array, gated: Array) -> None:
    """Adds the bias to `halves` in place. The second half gates the first."""
    width = gated.shape[2]
    for v in range(len(halves)):
        for t in range(halves.shape[1]):
            row, out = halves[v, t], gated[v, t]
            for j in range(2 * width):
                row[j] += bias[j]
            signal, gate = row[:width], row[width:]
            for j in range(width):
                out[j] = signal[j] * gate[j] * quick_sigmoid(gate[j])


@vector_kernel
def _norm(
    values: Array, scale: Array, shift: Array, reach: int, result: Array, moments: Array
) -> None:
    views, steps, width = values.shape
    normal = np.empty(width, values.dtype)
    for v in range(views):
        for t in range(steps):
            row, total, square = values[v, t], np.float32(0), np.float32(0)
            for j in range(width):
                total += row[j]
            mean = total / np.float32(width)
            for j in range(width):
                square += (row[j] - mean) * (row[j] - mean)
            gain = np.float32(1) / np.sqrt(square / np.float32(width) + _EPSILON)
            moments[v, t, 0], moments[v, t, 1] = mean, gain
            for j in range(width):
                normal[j] = (row[j] - mean) * gain * scale[j] + shift[j]
            for tap in range(3 if reach else 1):
                reader = t + (1 - tap) * reach
                # What falls off one end makes the zeros that pad the other.
                kept = np.float32(0 <= reader < steps)
                out = result[v, reader % steps, tap * width : (tap + 1) * width]
                for j in range(width):
                    out[j] = kept * normal[j]
