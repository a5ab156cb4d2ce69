"""One meter's state, as bytes. A fleet holds one for each meter, so it is packed tightly."""

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.hybrid.memory import MEMORY
from wattsplit_models.hybrid.network import FORWARD_BLOCKS, Weights
from wattsplit_models.hybrid.viterbi import BEAM, DWELL, OFFSET_W, STATE
from wattsplit_models.kernels import kernel, vector_kernel

UNSETTLED = 20  # minutes, at most
LAST_TS, FIRST_TS, LIVE_PATHS, SETTLED_PATHS = range(4)  # the clock
_CLOCK_BYTES = 32
_DWELLS = 256


def new_state(weights: Weights, appliances: int) -> Array:
    networks, _, width = weights.embedding.shape
    cells = networks * FORWARD_BLOCKS * weights.gate_bias.shape[2]
    floats = MEMORY + cells + (BEAM + 1) * (2 * appliances + 4) + UNSETTLED * networks
    return np.zeros(_CLOCK_BYTES + 4 * floats + UNSETTLED * networks * width, np.uint8)


def from_format_1(weights: Weights, appliances: int, stored: Array) -> Array:
    """It had whole paths, and hidden vectors in 16 bits."""
    state = new_state(weights, appliances)
    _, memory, cells, paths, peaks, codes = parts(weights, appliances, state)
    same = _CLOCK_BYTES + memory.nbytes + cells.nbytes
    state[:same], end = stored[:same], len(stored) - 2 * codes.size
    whole = np.frombuffer(stored[same:end].tobytes(), np.float32).reshape(BEAM + 1, -1, 4)
    pack_paths(whole.copy(), paths)
    hidden = np.frombuffer(stored[end:].tobytes(), np.uint16).reshape(codes.shape) / np.float32(256)
    for at in np.ndindex(peaks.shape):
        peaks[at] = pack_hidden(hidden[at], codes[at])
    return state


@kernel
def parts(weights: Weights, size: int, state: Array) -> tuple[Array, ...]:
    """The clock, the features' memory, the cells, the paths, and the unsettled hidden vectors."""
    (networks, _, width), cells = weights.embedding.shape, weights.gate_bias.shape[2]
    end = len(state) - UNSETTLED * networks * width
    floats = state[_CLOCK_BYTES:end].view(np.float32)
    paths, peaks = MEMORY + networks * FORWARD_BLOCKS * cells, len(floats) - UNSETTLED * networks
    return (
        state[:_CLOCK_BYTES].view(np.float64),
        floats[:MEMORY],
        floats[MEMORY:paths].reshape(networks, FORWARD_BLOCKS, cells),
        floats[paths:peaks].reshape(BEAM + 1, 2 * size + 4),
        floats[peaks:].reshape(UNSETTLED, networks),
        state[end:].reshape(UNSETTLED, networks, width),
    )


@kernel
def pack_paths(paths: Array, packed: Array) -> None:
    """All that the next step reads of them, exactly."""
    size = paths.shape[1] - 1
    for p in range(len(paths)):
        for a in range(size):
            packed[p, 2 * a] = paths[p, a, STATE] * _DWELLS + paths[p, a, DWELL]
            packed[p, 2 * a + 1] = paths[p, a, OFFSET_W]
        for column in range(4):
            packed[p, 2 * size + column] = paths[p, size, column]


@kernel
def unpack_paths(packed: Array) -> Array:
    size = packed.shape[1] // 2 - 2
    paths = np.empty((len(packed), size + 1, 4), np.float32)
    for p in range(len(paths)):
        for a in range(size):
            both = int(packed[p, 2 * a])
            paths[p, a, STATE], paths[p, a, DWELL] = both // _DWELLS, both % _DWELLS
            paths[p, a, OFFSET_W] = packed[p, 2 * a + 1]
        for column in range(4):
            paths[p, size, column] = packed[p, 2 * size + column]
    return paths


@vector_kernel
def pack_hidden(hidden: Array, codes: Array) -> np.float32:
    """Each value as the root of its share of the peak, in a byte. Returns the peak."""
    peak = np.float32(1e-9)
    for j in range(len(codes)):
        peak = max(peak, hidden[j])
    for j in range(len(codes)):
        codes[j] = np.int32(np.sqrt(hidden[j] / peak) * np.float32(255) + np.float32(0.5))
    return peak


@vector_kernel
def unpack_hidden(codes: Array, peak: np.float32, hidden: Array) -> None:
    for j in range(len(codes)):
        root = np.float32(codes[j])
        hidden[j] = root * root * (peak / np.float32(255 * 255))
