"""The improved Viterbi (Eq. 20-27): online, sparse, in log space, and with a fixed lag.

A trellis is (2 + LAG, width). Row 0 is its head, row 1 the survivors' log probabilities, best
first, and the others a ring of the last LAG minutes: each survivor's state * 256 + its parent.
"""

import numpy as np
from numpy import uint32 as u32  # an unsigned index needs no check for wrapping

from wattsplit_models.arrays import Array
from wattsplit_models.kernels import kernel
from wattsplit_models.minutes import MINUTE_S

LAG = 20
WIDTH = 16
_LAST_TS, _NEWEST, _SURVIVORS = range(3)
_RING = 2
_SHIFT = 8


def new_trellis(width: int = WIDTH) -> Array:
    trellis = np.zeros((_RING + LAG, width))
    trellis[0, _LAST_TS] = -np.inf
    return trellis


@kernel
def advance(
    trellis: Array,
    ts: Array,
    symbols: Array,
    b_start: Array,
    b_state: Array,
    b_log: Array,
    a_start: Array,
    a_state: Array,
    a_log: Array,
    log_pi: Array,
    labels: Array,
    log_switch: Array,
    log_jump: float,
    margin: float,
) -> tuple[Array, Array, Array]:
    """Take one symbol a minute. B is stored by symbol and A by the state left, as sparse rows.

    A transition that training never saw leaves from the best path (Eq. 23-24), and costs `log_jump`
    plus each appliance's own `log_switch` (appliances, from, to). Paths that fall `margin` behind
    are dropped. Returns for each minute the best state, whether it came by such a jump, and
    (n, appliances) the share of the survivors' probability that has each appliance on.
    """
    width, appliances = trellis.shape[1], labels.shape[1]
    best, jumped = np.empty(len(ts), np.int64), np.empty(len(ts), np.bool_)
    on_share = np.zeros((len(ts), appliances))
    arrival = np.empty(len(log_pi))  # by state; only this symbol's candidates are set and used
    parent = np.empty(len(log_pi), np.int32)
    order, score = np.empty(width + 1, np.uint32), np.empty(width + 1)
    for t in range(len(ts)):
        candidates = range(u32(b_start[symbols[t]]), u32(b_start[symbols[t] + 1]))
        before = _RING + int(trellis[0, _NEWEST])
        follows = ts[t] - trellis[0, _LAST_TS] == MINUTE_S
        for c in candidates:
            state = u32(b_state[c])
            arrival[state], parent[state] = -np.inf if follows else log_pi[state], 0  # Eq. 20
        for j in range(int(trellis[0, _SURVIVORS]) if follows else 0):
            left, delta = int(trellis[before, j]) >> _SHIFT, trellis[1, j]
            for e in range(u32(a_start[left]), u32(a_start[left + 1])):
                state, offer = u32(a_state[e]), delta + a_log[e]
                parent[state] = j if offer > arrival[state] else parent[state]  # Eq. 22
                arrival[state] = max(offer, arrival[state])  # Eq. 21
        top = -np.inf
        for c in candidates:
            top = max(top, arrival[u32(b_state[c])] + b_log[c])

        leader, kept = u32(int(trellis[before, 0]) >> _SHIFT), 0
        for c in candidates:
            state = u32(b_state[c])
            delta, jump = arrival[state] + b_log[c], log_jump + b_log[c]
            if follows and jump > max(delta, top - margin):
                for a in range(appliances):
                    jump += log_switch[a, u32(labels[leader, a]), u32(labels[state, a])]
                if jump > delta:
                    delta, parent[state], top = jump, -1, max(top, jump)
            if delta >= top - margin:
                i = kept
                while i and score[i - 1] < delta:
                    order[i], score[i] = order[i - 1], score[i - 1]
                    i -= 1
                order[i], score[i], kept = state, delta, min(kept + 1, width)
        while score[kept - 1] < top - margin:
            kept -= 1

        newest, total = (before - _RING + 1) % LAG, 0.0
        for j in range(kept):
            state = order[j]
            trellis[1, j] = score[j] - top
            trellis[_RING + newest, j] = (state << _SHIFT) + max(parent[state], 0)
            weight = np.exp(np.float32(score[j] - top)) if j else 1.0
            total += weight
            for a in range(appliances):
                on_share[t, a] += weight * (labels[state, a] > 0)
        for a in range(appliances):
            on_share[t, a] /= total
        trellis[0, _LAST_TS], trellis[0, _NEWEST], trellis[0, _SURVIVORS] = ts[t], newest, kept
        best[t], jumped[t] = order[0], parent[order[0]] < 0  # Eq. 26
    return best, jumped, on_share


@kernel
def backtrack(trellis: Array, count: int, labels: Array) -> tuple[Array, Array]:
    """The best path over the last `count` <= LAG minutes (Eq. 27), and the survivors' on share."""
    path, on_share = np.zeros(count, np.int64), np.zeros((count, labels.shape[1]))
    survivors, total = int(trellis[0, _SURVIVORS]), 0.0
    for survivor in range(survivors):
        total += np.exp(trellis[1, survivor])
    for survivor in range(survivors - 1, -1, -1):  # the best writes last
        j, weight = survivor, np.exp(trellis[1, survivor]) / total
        for back in range(count):
            t = count - 1 - back
            path[t], j = divmod(
                int(trellis[_RING + (int(trellis[0, _NEWEST]) - back) % LAG, j]), 1 << _SHIFT
            )
            for a in range(labels.shape[1]):
                on_share[t, a] += weight * (labels[path[t], a] > 0)
    return path, on_share
