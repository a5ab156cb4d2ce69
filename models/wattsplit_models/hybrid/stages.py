"""The live and the settled stage in compiled code, over one meter's state."""

from typing import NamedTuple

import numpy as np

from wattsplit_models import engine
from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.hybrid import viterbi
from wattsplit_models.hybrid.features import HIGHEST_W, RESTART_MIN, describe
from wattsplit_models.hybrid.network import (
    FORWARD_BLOCKS,
    LIVE,
    SETTLED,
    Weights,
    add_output,
    move_cells,
    project,
)
from wattsplit_models.hybrid.state import (
    FIRST_TS,
    LAST_TS,
    LIVE_PATHS,
    SETTLED_PATHS,
    UNSETTLED,
    pack_hidden,
    pack_paths,
    parts,
    unpack_hidden,
    unpack_paths,
)
from wattsplit_models.hybrid.states import States
from wattsplit_models.hybrid.viterbi import BEAM, Chain, advance, read_heads
from wattsplit_models.kernels import kernel

WARM_UP_MIN = 30


class Settings(NamedTuple):
    knots_w: Array
    usual: Array  # see `features`
    columns: Array  # the optional fields that the networks rely on
    evidence_weights: Array  # see `viterbi`
    calibration: Array  # (stages, 2): a slope and an offset for the log odds of being right


Plain = tuple[tuple[Array, ...], ...]  # numba takes microseconds longer over named tuples


@kernel
def step(arrays: Plain, state: Array, minutes: Array) -> Array:
    weights, states, chain, settings = _named(arrays)
    size, (networks, count, width) = len(states.first) - 1, weights.embedding.shape
    clock, memory, cells, paths, peaks, codes = parts(weights, size, state)
    estimate, posterior = np.empty((len(minutes), size, 3)), np.empty((4, len(states.level_w)))
    hidden, scratch, heads = _buffers(weights)
    inputs, extended = np.empty(count, np.float32), np.empty((BEAM, size + 1, 4), np.float32)
    for t in range(len(minutes)):
        row = minutes[t]
        if row[m.TS] - clock[LAST_TS] > RESTART_MIN * m.MINUTE_S:
            state[:] = 0
            clock[FIRST_TS] = row[m.TS]
        clock[LAST_TS], slot = row[m.TS], _slot(row)
        describe(memory, row, settings.knots_w, settings.usual, inputs)
        for n in range(networks):
            project(inputs, weights.embedding[n], hidden[:width])
            for j in range(width):
                hidden[j] = max(hidden[j], 0)
            for block in range(FORWARD_BLOCKS):
                move_cells(weights, n, block, cells[n, block], hidden, scratch)
                add_output(weights, n, block, hidden, scratch)
            project(hidden[:width], weights.heads[n, LIVE], heads[n])
            peaks[slot, n] = pack_hidden(hidden, codes[slot, n])
        read_heads(heads, states, posterior)

        before = unpack_paths(paths[: int(clock[LIVE_PATHS])])
        found = advance(states, chain, settings.evidence_weights, posterior, row, before, extended)
        flags = _flags(states, chain, settings, row, before, extended[0])
        if row[m.TS] - clock[FIRST_TS] < WARM_UP_MIN * m.MINUTE_S:
            flags |= m.WARMING_UP
        row[m.FLAGS], clock[LIVE_PATHS] = int(row[m.FLAGS]) | flags, found
        pack_paths(extended[:found], paths)
        _report(states, settings.calibration[LIVE], posterior, extended[0], estimate[t])
    return estimate


@kernel
def settle(arrays: Plain, state: Array, minutes: Array, count: int) -> Array:
    """Read all of `minutes` backwards, decode them forwards, and keep the first `count`."""
    weights, states, chain, settings = _named(arrays)
    size, (networks, _, width) = len(states.first) - 1, weights.embedding.shape
    clock, _, _, paths, peaks, codes = parts(weights, size, state)
    hidden, scratch, heads = _buffers(weights)
    cells = np.zeros((networks, weights.gate_bias.shape[2]), np.float32)
    read = np.empty((len(minutes), networks, len(hidden)), np.float32)
    for t in range(len(minutes) - 1, -1, -1):
        for n in range(networks):
            slot = _slot(minutes[t])
            unpack_hidden(codes[slot, n], peaks[slot, n], read[t, n])
            move_cells(weights, n, FORWARD_BLOCKS, cells[n], read[t, n], scratch)

    posteriors = np.empty((len(minutes), 4, len(states.level_w)))
    trellis = np.empty((len(minutes), BEAM, size + 1, 4), np.float32)
    before, last = unpack_paths(paths[BEAM : BEAM + int(clock[SETTLED_PATHS])]), 0
    for last in range(len(minutes)):
        for n in range(networks):
            add_output(weights, n, FORWARD_BLOCKS, read[last, n], scratch)
            project(read[last, n][:width], weights.heads[n, SETTLED], heads[n])
        posterior, out = posteriors[last], trellis[last]
        read_heads(heads, states, posterior)
        found = advance(
            states, chain, settings.evidence_weights, posterior, minutes[last], before, out
        )
        before = out[:found]
        if last >= count - 1 and _have_merged(trellis[count : last + 1], found):
            break  # no later minute can change the window's path
    estimate, p = np.empty((count, size, 3)), 0
    for t in range(last, -1, -1):
        if t == count - 1:
            pack_paths(trellis[t][p : p + 1], paths[BEAM:])
            clock[SETTLED_PATHS] = 1
        if t < count:
            _report(
                states, settings.calibration[SETTLED], posteriors[t], trellis[t, p], estimate[t]
            )
        p = int(trellis[t, p, size, viterbi.PARENT])
    return estimate


@kernel
def _named(arrays: Plain) -> tuple[Weights, States, Chain, Settings]:
    return Weights(*arrays[0]), States(*arrays[1]), Chain(*arrays[2]), Settings(*arrays[3])


@kernel
def _have_merged(trellis: Array, found: int) -> bool:
    """Whether the `found` paths at its end all come from one path before its start."""
    common = 0
    for end in range(found):
        p = end
        for t in range(len(trellis) - 1, -1, -1):
            p = int(trellis[t, p, -1, viterbi.PARENT])
        if end and p != common:
            return False
        common = p
    return True


@kernel
def _slot(row: Array) -> int:
    return int(row[m.TS] // m.MINUTE_S) % UNSETTLED


@kernel
def _buffers(weights: Weights) -> tuple[Array, Array, Array]:
    """A hidden vector, scratch space, and each network's head."""
    size, shape = weights.outputs.shape[2], (len(weights.heads), weights.heads.shape[3])
    return np.empty(size, np.float32), np.empty(2 * size, np.float32), np.empty(shape, np.float32)


@kernel
def _flags(
    states: States, chain: Chain, settings: Settings, row: Array, before: Array, path: Array
) -> int:
    flags = m.UNSEEN_READING if row[m.LOAD_W] > settings.usual[HIGHEST_W] else 0
    for column in settings.columns:
        if np.isnan(row[column]) and not int(row[m.FLAGS]) & m.HELD:
            flags |= m.MISSING_FIELD
    for a in range(len(path) - 1 if len(before) else 0):
        was, now = before[int(path[-1, viterbi.PARENT]), a, viterbi.STATE], path[a, viterbi.STATE]
        if was != now and not chain.is_seen[int(was), int(now) - states.first[a]]:
            flags |= m.UNSEEN_TRANSITION
    return flags


@kernel
def _report(states: States, calibration: Array, posterior: Array, path: Array, out: Array) -> None:
    for a in range(len(out)):
        state = path[a, viterbi.STATE] - states.first[a]
        off = min(max(np.exp(posterior[viterbi.LOG_PROBABILITY, states.first[a]]), 1e-6), 1 - 1e-6)
        log_odds = np.log((1 - off) / off) * (1 if state else -1)
        out[a, engine.WATTS], out[a, engine.STATE] = path[a, viterbi.WATTS], state
        out[a, engine.CONFIDENCE] = 1 / (1 + np.exp(-calibration[0] * log_odds - calibration[1]))
