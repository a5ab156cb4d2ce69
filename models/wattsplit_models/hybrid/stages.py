"""The live and the settled stage in compiled code, over one meter's state."""

from typing import NamedTuple

import numpy as np

from wattsplit_models import engine
from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.hybrid import viterbi
from wattsplit_models.hybrid.features import HIGHEST_W, RESTART_MIN, describe
from wattsplit_models.hybrid.memory import MEMORY
from wattsplit_models.hybrid.network import (
    FORWARD_BLOCKS,
    LIVE,
    SETTLED,
    Weights,
    project,
    run_block,
)
from wattsplit_models.hybrid.states import States
from wattsplit_models.hybrid.viterbi import BEAM, Chain, advance, read_heads
from wattsplit_models.kernels import kernel

WARM_UP_MIN = 30
_UNSETTLED = 20
_HIDDEN_STEP = 1 / 256  # unsettled minutes keep their hidden vector in 16 bits
_LAST_TS, _FIRST_TS, _LIVE_PATHS, _SETTLED_PATHS = range(4)


class Settings(NamedTuple):
    knots_w: Array
    usual: Array  # see `features`
    columns: Array  # the optional fields that the networks rely on
    evidence_weights: Array  # see `viterbi`
    calibration: Array  # (stages, 2): a slope and an offset for the log odds of being right


def new_state(weights: Weights, appliances: int) -> Array:
    """Bytes, as `_parts` reads them."""
    networks, _, width = weights.embedding.shape
    cells = networks * FORWARD_BLOCKS * weights.gate_bias.shape[2]
    floats = MEMORY + cells + (BEAM + 1) * (appliances + 1) * 4
    return np.zeros(32 + 4 * floats + 2 * _UNSETTLED * networks * width, np.uint8)


@kernel
def step(
    weights: Weights, states: States, chain: Chain, settings: Settings, state: Array, minutes: Array
) -> Array:
    size, (networks, count, width) = len(states.first) - 1, weights.embedding.shape
    clock, memory, cells, paths, saved_hidden = _parts(weights, size, state)
    estimate, posterior = np.empty((len(minutes), size, 3)), np.empty((4, len(states.level_w)))
    hidden, scratch, heads = _buffers(weights)
    inputs, extended = np.empty(count, np.float32), np.empty((BEAM, size + 1, 4), np.float32)
    for t in range(len(minutes)):
        row = minutes[t]
        if row[m.TS] - clock[_LAST_TS] > RESTART_MIN * m.MINUTE_S:
            state[:] = 0
            clock[_FIRST_TS] = row[m.TS]
        clock[_LAST_TS] = row[m.TS]
        describe(memory, row, settings.knots_w, settings.usual, inputs)
        for n in range(networks):
            project(inputs, weights.embedding[n], hidden[:width])
            for j in range(width):
                hidden[j] = max(hidden[j], 0)
            for block in range(FORWARD_BLOCKS):
                run_block(weights, n, block, cells[n, block], hidden, scratch)
            project(hidden[:width], weights.heads[n, LIVE], heads[n])
            saved = saved_hidden[int(row[m.TS] // m.MINUTE_S) % _UNSETTLED, n]
            for j in range(width):
                saved[j] = min(hidden[j] / _HIDDEN_STEP + 0.5, 65535)
        read_heads(heads, states, posterior)

        before = paths[: int(clock[_LIVE_PATHS])]
        found = advance(states, chain, settings.evidence_weights, posterior, row, before, extended)
        flags = _flags(states, chain, settings, row, before, extended[0])
        if row[m.TS] - clock[_FIRST_TS] < WARM_UP_MIN * m.MINUTE_S:
            flags |= m.WARMING_UP
        row[m.FLAGS], clock[_LIVE_PATHS] = int(row[m.FLAGS]) | flags, found
        for p in range(found):
            _copy(extended[p], paths[p])
        _report(states, settings.calibration[LIVE], posterior, paths[0], estimate[t])
    return estimate


@kernel
def settle(
    weights: Weights,
    states: States,
    chain: Chain,
    settings: Settings,
    state: Array,
    minutes: Array,
    count: int,
) -> Array:
    """Score all of `minutes` backwards, decode them forwards, and keep the first `count`."""
    size, (networks, _, width) = len(states.first) - 1, weights.embedding.shape
    clock, _, _, paths, saved_hidden = _parts(weights, size, state)
    hidden, scratch, heads = _buffers(weights)
    cells = np.zeros((networks, weights.gate_bias.shape[2]), np.float32)
    posteriors = np.empty((len(minutes), 4, len(states.level_w)))
    for t in range(len(minutes) - 1, -1, -1):
        for n in range(networks):
            saved = saved_hidden[int(minutes[t, m.TS] // m.MINUTE_S) % _UNSETTLED, n]
            for j in range(width):
                hidden[j] = saved[j] * _HIDDEN_STEP
            run_block(weights, n, weights.gating.shape[1] - 1, cells[n], hidden, scratch)
            project(hidden[:width], weights.heads[n, SETTLED], heads[n])
        read_heads(heads, states, posteriors[t])

    trellis = np.empty((len(minutes), BEAM, size + 1, 4), np.float32)
    before = paths[BEAM : BEAM + int(clock[_SETTLED_PATHS])]
    for t in range(len(minutes)):
        found = advance(
            states, chain, settings.evidence_weights, posteriors[t], minutes[t], before, trellis[t]
        )
        before = trellis[t][:found]
    estimate, p = np.empty((count, size, 3)), 0
    for t in range(len(minutes) - 1, -1, -1):
        if t == count - 1:
            _copy(trellis[t, p], paths[BEAM])
            clock[_SETTLED_PATHS] = 1
        if t < count:
            _report(
                states, settings.calibration[SETTLED], posteriors[t], trellis[t, p], estimate[t]
            )
        p = int(trellis[t, p, size, viterbi.PARENT])
    return estimate


@kernel
def _parts(weights: Weights, size: int, state: Array) -> tuple[Array, Array, Array, Array, Array]:
    """The clock, the features' memory, the cells, the paths, and the unsettled hidden vectors."""
    (networks, _, width), cells = weights.embedding.shape, weights.gate_bias.shape[2]
    end = len(state) - 2 * _UNSETTLED * networks * width
    floats, split = state[32:end].view(np.float32), MEMORY + networks * FORWARD_BLOCKS * cells
    return (
        state[:32].view(np.float64),
        floats[:MEMORY],
        floats[MEMORY:split].reshape(networks, FORWARD_BLOCKS, cells),
        floats[split:].reshape(BEAM + 1, size + 1, 4),
        state[end:].view(np.uint16).reshape(_UNSETTLED, networks, width),
    )


@kernel
def _buffers(weights: Weights) -> tuple[Array, Array, Array]:
    """A hidden vector, scratch space, and each network's head."""
    size, shape = weights.outputs.shape[2], (len(weights.heads), weights.heads.shape[3])
    return np.empty(size, np.float32), np.empty(2 * size, np.float32), np.empty(shape, np.float32)


@kernel
def _copy(path: Array, out: Array) -> None:
    for a in range(len(path)):
        for column in range(4):
            out[a, column] = path[a, column]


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
