"""One Viterbi step over all appliances at once, on a beam of paths.

A path carries each appliance's state, dwell time and watts, and the remainder. A step scores the
network's view of each state, the transition after that dwell, and the change in the remainder
that the reading then implies. Eq. 28 of paper 1 shares out what is left.
"""

from typing import NamedTuple

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.hmm.allocation import allocate
from wattsplit_models.hybrid.states import States
from wattsplit_models.kernels import kernel

BEAM = 8
JUMPS_W = (2.0, 12.0, 80.0, 800.0)  # the remainder's changes mix Student's t at these scales
MOODS = 6
LONGEST_MIN = 241  # dwell times stop counting here
LEVEL_BINS, LEVEL_ZERO = 120, 20
_MARGIN = 8.0  # a path this far behind the best is dropped
_RULED_OUT = -10.0  # a state with a lower log probability from the network is not tried
_MOVES = 8  # the likeliest departures from a path's own best guess; up to two are made at once
_DOUBTFUL_W = 500  # of the PV estimate's deviation, at which the load's evidence counts half

# The weight of each kind of evidence.
NETWORK, LEANING, TRANSITION, CHANGE, LEVEL, SHARING, PERSISTENCE = range(7)

# A path is float32 (appliances + 1, 4). Its last row is about the whole path.
STATE, DWELL, WATTS, OFFSET_W = range(4)
SCORE, PARENT, REMAINDER_W, UNREST = range(4)

# A view is the network's, float64 (4, states). A state's depth is the lesser of the chances of
# being at most and at least that high. It peaks at the median, which misassigns the least energy.
LOG_CHANCE, LOG_DEPTH, MEAN_W, SPREAD_W = range(4)


class Chain(NamedTuple):
    dwell_bin: Array  # (LONGEST_MIN + 1,) by minutes in the state
    log_next: Array  # (states, dwell bins, MAX_STATES)
    is_seen: Array  # (states, MAX_STATES) whether training had that transition
    wobble_w: Array  # (states,) the mean change in a minute within the state
    jump_shares: Array  # (MOODS, JUMPS_W)
    log_level: Array  # (LEVEL_BINS,) of the remainder
    usual: Array  # the remainder's median and variance


@kernel
def read_heads(heads: Array, states: States, view: Array) -> None:
    """Fill `view` from the mean of the networks' outputs, which it leaves in the first."""
    first, size, head = states.first, len(states.level_w), heads[0]
    for n in range(1, len(heads)):
        for j in range(len(head)):
            head[j] += (heads[n, j] - head[j]) / (n + 1)
    for a in range(len(first) - 1):
        top, total = -np.inf, 0.0
        for s in range(first[a], first[a + 1]):
            view[LOG_CHANCE, s] = head[s] + states.log_prior[s]
            top = max(top, view[LOG_CHANCE, s])
        for s in range(first[a], first[a + 1]):
            view[LOG_DEPTH, s] = np.exp(view[LOG_CHANCE, s] - top)
            total += view[LOG_DEPTH, s]
        top, below = top + np.log(total), 0.0
        for s in range(first[a], first[a + 1]):
            view[LOG_CHANCE, s] -= top
            chance = view[LOG_DEPTH, s] / total
            view[LOG_DEPTH, s] = np.log(max(min(below + chance, 1 - below), 1e-9))
            below += chance
            view[MEAN_W, s] = states.level_w[s] + states.spread_w[s] * head[size + s]
            view[SPREAD_W, s] = states.spread_w[s] * max(head[2 * size + s], 0.15) ** 2


@kernel
def advance(
    states: States,
    chain: Chain,
    trust: Array,
    view: Array,
    row: Array,
    paths: Array,
    out: Array,
) -> int:
    """Extend `paths` into `out`, best first, and return their number. With none, start afresh."""
    size, load_w = len(states.first) - 1, row[m.LOAD_W]
    options = np.empty((3, len(states.level_w)))  # each state's score, watts and variance
    guess, moves, gains = (
        np.empty(size, np.int64),
        np.empty((_MOVES, 2), np.int64),
        np.empty(_MOVES),
    )
    kept = np.empty((BEAM, size + 1, 4))  # as `out`, but means and variances stand for the watts
    keys = np.empty(BEAM, np.int64)
    is_warm, count, bar = len(paths) > 0, 0, -np.inf
    # Under cloud the load is itself a guess, and its changes are weak evidence.
    sure = 1 / (1 + (row[m.PV_SD_W] / _DOUBTFUL_W) ** 2)
    for p in range(max(len(paths), 1)):
        score = paths[p, size, SCORE] if is_warm else 0.0
        unrest = paths[p, size, UNREST] if is_warm else 0.0
        usual_w, usual_w2 = chain.usual[0], chain.usual[1]
        # Where nothing but the known appliances is metered, the remainder cannot drift.
        last_w = paths[p, size, REMAINDER_W] if is_warm else usual_w
        last_w += (usual_w - last_w) * 5 / (usual_w2 + 5)
        shares = chain.jump_shares[min(int(np.sqrt(unrest)), MOODS - 1)]
        found = _weigh(states, chain, trust, view, paths, p, options, guess, moves, gains)
        total_w = spread_w2 = 0.0
        key = 0
        for s in guess:
            score, key = score + options[0, s], key + _key(int(s))
            total_w, spread_w2 = total_w + options[1, s], spread_w2 + options[2, s]
        for i in range(found):  # move 0 changes nothing
            for j in range(max(i, 1)):
                new_score = score + gains[i] + gains[j]
                if new_score < bar:
                    break
                if j and moves[i, 0] == moves[j, 0]:
                    continue
                new_w, new_w2, new_key = total_w, spread_w2, key
                for move in (i, j):
                    old, new = guess[moves[move, 0]], moves[move, 1]
                    new_w += options[1, new] - options[1, old]
                    new_w2 += options[2, new] - options[2, old]
                    new_key += _key(new) - _key(old)
                surprise_w = load_w - new_w - last_w
                density, theirs = _explain(surprise_w, new_w2, shares)
                theirs = max(theirs * trust[SHARING], 1e-6) if is_warm else 1e-6
                rest_w = last_w + (1 - theirs) * surprise_w
                level = min(max(np.copysign(np.sqrt(abs(rest_w)), rest_w) + LEVEL_ZERO, 0), 1e4)
                new_score += sure * trust[LEVEL] * chain.log_level[min(int(level), LEVEL_BINS - 1)]
                new_score += is_warm * sure * trust[CHANGE] * np.log(2 * density)
                slot = _slot(kept, keys, count, new_key, new_score) if new_score >= bar else -1
                if slot < 0:
                    continue
                count, bar, keys[slot] = (
                    max(count, slot + 1),
                    max(bar, new_score - _MARGIN),
                    new_key,
                )
                for a in range(size):
                    s = moves[i, 1] if i and moves[i, 0] == a else guess[a]
                    s = moves[j, 1] if j and moves[j, 0] == a else s
                    kept[slot, a, STATE] = s
                    kept[slot, a, WATTS], kept[slot, a, OFFSET_W] = options[1, s], options[2, s]
                whole = kept[slot, size]
                whole[SCORE], whole[PARENT], whole[REMAINDER_W] = new_score, p, last_w
                whole[UNREST] = new_w2 * (1 - theirs) / theirs + 1e-3

    work = np.empty((4, size + 1))
    for rank in range(count):
        best = 0
        for slot in range(count):
            best = slot if kept[slot, size, SCORE] > kept[best, size, SCORE] else best
        if kept[best, size, SCORE] < bar:
            return rank
        _share_out(states, view, row, kept[best], paths, work, out[rank])
        out[rank, size, SCORE] = kept[best, size, SCORE] - bar - _MARGIN
        kept[best, size, SCORE] = -np.inf
    return count


@kernel
def _weigh(
    states: States,
    chain: Chain,
    trust: Array,
    view: Array,
    paths: Array,
    p: int,
    options: Array,
    guess: Array,
    moves: Array,
    gains: Array,
) -> int:
    """Fill in the last four arguments for path `p`, and return the number of moves, best first."""
    first, found = states.first, 1
    for a in range(len(guess)):
        was = int(paths[p, a, STATE]) if len(paths) else -1
        best = first[a]
        for s in range(first[a], first[a + 1]):
            score = 0.9 * view[LOG_DEPTH, s] + 0.1 * view[LOG_CHANCE, s]
            if s > first[a]:  # lean towards on, the more so where a mistake costs few watts
                score += trust[LEANING] * (0.4 + 0.6 / (1 + (states.level_w[s] / 400) ** 2))
            score *= trust[NETWORK]
            score -= 1e3 * (view[LOG_CHANCE, s] < _RULED_OUT)
            mean_w, spread_w2 = view[MEAN_W, s], view[SPREAD_W, s] ** 2
            if was >= 0:
                dwell = chain.dwell_bin[int(paths[p, a, DWELL])]
                score += trust[TRANSITION] * chain.log_next[was, dwell, s - first[a]]
            if s == was:
                mean_w += trust[PERSISTENCE] * paths[p, a, OFFSET_W]
                spread_w2 = 0.15 * spread_w2 + 0.5 * chain.wobble_w[s] ** 2
            elif was >= 0:
                spread_w2 = 2 * spread_w2 + 0.04 * states.spread_w[was] ** 2
            options[0, s], options[2, s] = score, spread_w2 + 0.1
            options[1, s] = min(max(mean_w, _lowest_w(states, a, s)), states.highest_w[s])
            best = s if score > options[0, best] else best
        guess[a] = best
        for s in range(first[a], first[a + 1]):
            gain, at = options[0, s] - options[0, best], min(found, _MOVES - 1)
            if s == best or gain < -100 or (found == _MOVES and gain <= gains[at]):
                continue
            while at > 1 and gains[at - 1] < gain:
                moves[at, 0], moves[at, 1] = moves[at - 1, 0], moves[at - 1, 1]
                gains[at] = gains[at - 1]
                at -= 1
            moves[at, 0], moves[at, 1], gains[at] = a, s, gain
            found = min(found + 1, _MOVES)
    moves[0, 0], moves[0, 1], gains[0] = 0, guess[0], 0
    return found


@kernel
def _explain(surprise_w: float, spread_w2: float, shares: Array) -> tuple[float, float]:
    """The density of a surprise, and the share of it that is the appliances' own."""
    density = theirs = 0.0
    for i, jump_w in enumerate(JUMPS_W):
        scale_w2 = jump_w**2 + spread_w2
        reach_w2 = scale_w2 + surprise_w**2
        part = shares[i] / (reach_w2 * np.sqrt(reach_w2))
        density, theirs = density + part * scale_w2, theirs + part * spread_w2
    return density, theirs / density


@kernel
def _slot(kept: Array, keys: Array, count: int, key: int, score: float) -> int:
    """Where a new path goes: over a worse one in the same states, or the worst; else -1."""
    worst = 0
    for slot in range(count):
        if keys[slot] == key:
            return slot if score > kept[slot, -1, SCORE] else -1
        worst = slot if kept[slot, -1, SCORE] < kept[worst, -1, SCORE] else worst
    if count < BEAM:
        return count
    return worst if score > kept[worst, -1, SCORE] else -1


@kernel
def _share_out(
    states: States, view: Array, row: Array, kept: Array, paths: Array, work: Array, out: Array
) -> None:
    """Finish a path: give the appliances their watts by Eq. 28, and the remainder the rest."""
    size, parent = len(kept) - 1, int(kept[-1, PARENT])
    mean_w, variance_w2, highest_w, shared_w = work[0], work[1], work[2], work[3]
    # Unmetered panels may be giving more than we think.
    slack_w = max(row[m.PV_CLEAR_W] - row[m.PV_W], 0) if row[m.PV_CLEAR_W] > 0 else 0.0
    load_w = row[m.LOAD_W] + slack_w
    for a in range(size):
        s = int(kept[a, STATE])
        lowest_w = _lowest_w(states, a, s)
        mean_w[a], highest_w[a] = kept[a, WATTS] - lowest_w, states.highest_w[s] - lowest_w
        variance_w2[a], load_w = kept[a, OFFSET_W], load_w - lowest_w
    mean_w[size], variance_w2[size] = max(kept[size, REMAINDER_W] + slack_w, 0), kept[size, UNREST]
    highest_w[size] = np.inf
    allocate(load_w, mean_w, variance_w2, highest_w, shared_w)
    for a in range(size):
        s = int(kept[a, STATE])
        stays = len(paths) > 0 and paths[parent, a, STATE] == s
        out[a, STATE], out[a, DWELL] = (
            s,
            min(paths[parent, a, DWELL] + 1, LONGEST_MIN) if stays else 1,
        )
        out[a, WATTS] = shared_w[a] + _lowest_w(states, a, s)
        out[a, OFFSET_W] = out[a, WATTS] - view[MEAN_W, s]
    unrest = paths[parent, size, UNREST] if len(paths) else 0.0
    out[size, UNREST] = 0.75 * unrest + 0.25 * np.sqrt(abs(shared_w[size] - mean_w[size]))
    out[size, PARENT], out[size, REMAINDER_W] = parent, shared_w[size] - slack_w


@kernel
def _lowest_w(states: States, a: int, s: int) -> float:
    """What is on draws more than its threshold, also after rounding."""
    if s == states.first[a]:
        return 0.0
    return min(states.above_w[states.first[a] + 1] + 0.2, states.highest_w[s])


@kernel
def _key(s: int) -> int:
    """Sums of these tell sets of states apart."""
    mixed = (s + 1) * 0x2545F4914F6CDD1D
    return (mixed ^ mixed >> 29) * 0x1CE4E5B9 >> 8
