"""One Viterbi step over all appliances at once, on a beam of paths.

A path carries each appliance's state, dwell time and watts, and the remainder. A step scores the
network's posterior for each state, the transition after that dwell, and the change in the remainder
that the reading then implies. Eq. 28 of paper 1 shares out what is left.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64 as u64

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.hmm.allocation import allocate
from wattsplit_models.hybrid.states import States
from wattsplit_models.kernels import kernel

BEAM = 8
MIXTURE_SCALES_W = (2.0, 12.0, 80.0, 800.0)  # the remainder's changes mix Student's t at these
VOLATILITY_BINS = 6  # the mixture's weights depend on how much the remainder has moved of late
VOLATILITY_RATE = 0.25  # of that running mean
LONGEST_MIN = 241  # dwell times stop counting here
LEVEL_BINS, LEVEL_ZERO = 120, 20
_MARGIN = 8.0  # a path this far behind the best is dropped
_MOVES = 8  # the likeliest departures from a path's own best guess; up to two are made at once
_HOPELESS = -100.0  # a move that loses more is not tried...
_RULED_OUT, _RULED_OUT_COST = -10.0, 1e3  # ...such as one to a state of lower log probability

# The rest were tuned, not derived. Each comment gives the reason for the direction alone.
_DEPTH_WEIGHT, _PROBABILITY_WEIGHT = 0.9, 0.1  # depth leads; probability breaks its ties
# A false "on" costs few watts in a small state, so the bias has a part that fades with size.
_ON_BIAS, _SMALL_ON_BIAS, _SMALL_W = 0.4, 0.6, 400
# Within a state the last minute's watts say most, so the network's variance counts little.
_STAY_NETWORK, _STAY_CHANGE = 0.15, 0.5
# A switch may come part way through the minute, and leaves a trace of the state before.
_SWITCH_NETWORK, _SWITCH_BEFORE = 2, 0.04
_LEAST_VARIANCE_W2 = 0.1  # so that Eq. 28 can move every appliance
_LEAST_ROOT_SPREAD = 0.15  # the network is never taken to be exact
_DOUBTFUL_W = 500  # of the PV estimate's deviation, at which the load's evidence counts half
_STEADY_W2 = 5  # a remainder with about this variance or less is pulled back to its median

# The weight of each kind of evidence.
NETWORK, ON_BIAS, TRANSITION, CHANGE, LEVEL, SHARING, PERSISTENCE = range(7)

# A path is float32 (appliances + 1, 4): a row for each appliance, and then a footer.
STATE, DWELL, WATTS, OFFSET_W = range(4)
SCORE, PARENT, REMAINDER_W, VOLATILITY = range(4)  # the footer's

# A posterior is the network's, float64 (4, states). A state's depth is the lesser of the chances of
# being at most and at least that high. It peaks at the median, which misassigns the least energy.
LOG_PROBABILITY, LOG_DEPTH, MEAN_W, SPREAD_W = range(4)

# `options` is (4, states): what each state would bring to one path.
_SCORE, _MEAN_W, _VARIANCE_W2, _LOWEST_W = range(4)
# A path that is kept, until its watts are shared out, is (3, appliances + 1), the remainder last.
_KEPT_STATE, _KEPT_MEAN_W, _KEPT_VARIANCE_W2 = range(3)


class Chain(NamedTuple):
    dwell_bin: Array  # (LONGEST_MIN + 1,) by minutes in the state
    log_next: Array  # (states, dwell bins, MAX_STATES)
    is_seen: Array  # (states, MAX_STATES) whether training had that transition
    mean_change_w: Array  # (states,) in a minute, within the state
    mixture_weights: Array  # (VOLATILITY_BINS, MIXTURE_SCALES_W)
    log_level: Array  # (LEVEL_BINS,) of the remainder
    usual: Array  # the remainder's median and variance


@kernel
def read_heads(heads: Array, states: States, posterior: Array) -> None:
    """Fill `posterior` from the mean of the networks' outputs, which it leaves in the first."""
    first, size, head = states.first, len(states.level_w), heads[0]
    for n in range(1, len(heads)):
        for j in range(len(head)):
            head[j] += (heads[n, j] - head[j]) / (n + 1)
    odds = np.empty(size)
    for a in range(len(first) - 1):
        top, total = -np.inf, 0.0
        for s in range(first[a], first[a + 1]):
            posterior[LOG_PROBABILITY, s] = head[s] + states.log_prior[s]
            top = max(top, posterior[LOG_PROBABILITY, s])
        for s in range(first[a], first[a + 1]):
            odds[s] = np.exp(posterior[LOG_PROBABILITY, s] - top)
            total += odds[s]
        top, below = top + np.log(total), 0.0
        for s in range(first[a], first[a + 1]):
            posterior[LOG_PROBABILITY, s] -= top
            probability = odds[s] / total
            posterior[LOG_DEPTH, s] = np.log(max(min(below + probability, 1 - below), 1e-9))
            below += probability
            posterior[MEAN_W, s] = states.level_w[s] + states.spread_w[s] * head[size + s]
            root_spread = max(head[2 * size + s], _LEAST_ROOT_SPREAD)
            posterior[SPREAD_W, s] = states.spread_w[s] * root_spread**2


@kernel
def advance(
    states: States,
    chain: Chain,
    weights: Array,
    posterior: Array,
    row: Array,
    paths: Array,
    out: Array,
) -> int:
    """Extend `paths` into `out`, best first, and return their number. With none, start afresh."""
    size, load_w = len(states.first) - 1, row[m.LOAD_W]
    fresh = _score_states(states, weights, posterior)
    options, guess = fresh.copy(), np.empty(size, np.int64)
    own_scores, lowest_w = options[_SCORE], options[_LOWEST_W]
    moves, gains = np.empty((_MOVES, 2), np.int64), np.empty(_MOVES)
    kept = np.empty((BEAM, 3, size + 1))
    scores, keys, parents = np.empty(BEAM), np.empty(BEAM, np.int64), np.empty(BEAM, np.int64)
    is_warm, count, bar = len(paths) > 0, 0, -np.inf
    # Under cloud the load is itself a guess, and its changes are weak evidence.
    sure = 1 / (1 + (row[m.PV_SD_W] / _DOUBTFUL_W) ** 2)
    for p in range(max(len(paths), 1)):
        score = paths[p, size, SCORE] if is_warm else 0.0
        volatility = paths[p, size, VOLATILITY] if is_warm else 0.0
        usual_w, usual_w2 = chain.usual[0], chain.usual[1]
        # Where nothing but the known appliances is metered, the remainder cannot drift.
        last_w = paths[p, size, REMAINDER_W] if is_warm else usual_w
        last_w += (usual_w - last_w) * _STEADY_W2 / (usual_w2 + _STEADY_W2)
        mixture = chain.mixture_weights[min(int(np.sqrt(volatility)), VOLATILITY_BINS - 1)]
        if is_warm:
            _add_transitions(states, chain, weights, fresh, paths, p, own_scores)
        found = _rank_moves(states.first, own_scores, guess, moves, gains)
        for i in range(size + found if is_warm else 0):  # only these states can be chosen
            a, s = (i, guess[i]) if i < size else (moves[i - size, 0], moves[i - size, 1])
            _expect(states, chain, weights, posterior, paths, p, a, s, options)
        total_w = variance_w2 = 0.0
        key = 0
        for s in guess:
            score, key = score + own_scores[s], key + _key(int(s))
            total_w += options[_MEAN_W, s]
            variance_w2 += options[_VARIANCE_W2, s]
        for i in range(found):  # move 0 changes nothing
            for j in range(max(i, 1)):
                new_score = score + gains[i] + gains[j]
                if new_score < bar:
                    break
                if j and moves[i, 0] == moves[j, 0]:
                    continue
                new_w, new_w2, new_key = total_w, variance_w2, key
                for move in (i, j):
                    old, new = guess[moves[move, 0]], moves[move, 1]
                    new_w += options[_MEAN_W, new] - options[_MEAN_W, old]
                    new_w2 += options[_VARIANCE_W2, new] - options[_VARIANCE_W2, old]
                    new_key += _key(new) - _key(old)
                surprise_w = load_w - new_w - last_w
                density, theirs = _surprise_density(surprise_w, new_w2, mixture)
                theirs = max(theirs * weights[SHARING], 1e-6) if is_warm else 1e-6
                rest_w = last_w + (1 - theirs) * surprise_w
                level = min(max(np.copysign(np.sqrt(abs(rest_w)), rest_w) + LEVEL_ZERO, 0), 1e4)
                log_level = chain.log_level[min(int(level), LEVEL_BINS - 1)]
                new_score += sure * weights[LEVEL] * log_level
                if is_warm:
                    new_score += sure * weights[CHANGE] * np.log(2 * density)
                slot = _slot(scores, keys, count, new_key, new_score) if new_score >= bar else -1
                if slot < 0:
                    continue
                count, bar = max(count, slot + 1), max(bar, new_score - _MARGIN)
                scores[slot], keys[slot], parents[slot] = new_score, new_key, p
                for a in range(size):
                    s = moves[i, 1] if i and moves[i, 0] == a else guess[a]
                    s = moves[j, 1] if j and moves[j, 0] == a else s
                    kept[slot, _KEPT_STATE, a] = s
                    kept[slot, _KEPT_MEAN_W, a] = options[_MEAN_W, s]
                    kept[slot, _KEPT_VARIANCE_W2, a] = options[_VARIANCE_W2, s]
                kept[slot, _KEPT_MEAN_W, size] = last_w
                kept[slot, _KEPT_VARIANCE_W2, size] = new_w2 * (1 - theirs) / theirs + 1e-3

    work = np.empty((3, size + 1))
    for rank in range(count):
        best = 0
        for slot in range(count):
            best = slot if scores[slot] > scores[best] else best
        if scores[best] < bar:
            return rank
        _share_out(
            states, posterior, lowest_w, row, kept[best], parents[best], paths, work, out[rank]
        )
        out[rank, size, SCORE] = scores[best] - bar - _MARGIN
        scores[best] = -np.inf
    return count


@kernel
def _score_states(states: States, weights: Array, posterior: Array) -> Array:
    """The options of a path with no past."""
    first, options = states.first, np.empty((4, len(states.level_w)))
    for a in range(len(first) - 1):
        for s in range(u64(first[a]), u64(first[a + 1])):
            log_probability = posterior[LOG_PROBABILITY, s]
            score = _DEPTH_WEIGHT * posterior[LOG_DEPTH, s] + _PROBABILITY_WEIGHT * log_probability
            lowest_w = 0.0
            if s > u64(first[a]):
                small_bias = _SMALL_ON_BIAS / (1 + (states.level_w[s] / _SMALL_W) ** 2)
                score += weights[ON_BIAS] * (_ON_BIAS + small_bias)
                # What is on draws more than its threshold, also after rounding.
                lowest_w = min(states.above_w[first[a] + 1] + 0.2, states.highest_w[s])
            score *= weights[NETWORK]
            if log_probability < _RULED_OUT:
                score -= _RULED_OUT_COST
            options[_SCORE, s], options[_LOWEST_W, s] = score, lowest_w
            options[_MEAN_W, s] = min(max(posterior[MEAN_W, s], lowest_w), states.highest_w[s])
            options[_VARIANCE_W2, s] = posterior[SPREAD_W, s] ** 2 + _LEAST_VARIANCE_W2
    return options


@kernel
def _add_transitions(
    states: States, chain: Chain, weights: Array, fresh: Array, paths: Array, p: int, scores: Array
) -> None:
    """Each state's score after path `p`."""
    for a in range(len(states.first) - 1):
        first, was = u64(states.first[a]), u64(paths[p, a, STATE])
        dwell = u64(chain.dwell_bin[u64(paths[p, a, DWELL])])
        for s in range(first, u64(states.first[a + 1])):
            log_next = chain.log_next[was, dwell, s - first]
            scores[s] = fresh[_SCORE, s] + weights[TRANSITION] * log_next


@kernel
def _expect(
    states: States,
    chain: Chain,
    weights: Array,
    posterior: Array,
    paths: Array,
    p: int,
    a: int,
    s: int,
    options: Array,
) -> None:
    """Fill in the watts that appliance `a` would draw in state `s`, after path `p`."""
    was, own = u64(paths[p, a, STATE]), u64(s)
    mean_w, variance_w2 = posterior[MEAN_W, own], posterior[SPREAD_W, own] ** 2
    if own == was:
        mean_w += weights[PERSISTENCE] * paths[p, a, OFFSET_W]
        variance_w2 = variance_w2 * _STAY_NETWORK + _STAY_CHANGE * chain.mean_change_w[own] ** 2
    else:
        variance_w2 = variance_w2 * _SWITCH_NETWORK + _SWITCH_BEFORE * states.spread_w[was] ** 2
    options[_VARIANCE_W2, own] = variance_w2 + _LEAST_VARIANCE_W2
    options[_MEAN_W, own] = min(max(mean_w, options[_LOWEST_W, own]), states.highest_w[own])


@kernel
def _rank_moves(first: Array, score: Array, guess: Array, moves: Array, gains: Array) -> int:
    """Fill in each appliance's best state, and the best (appliance, state) departures from that.

    Returns the number of moves.
    """
    found = 1
    for a in range(len(guess)):
        best = first[a]
        for s in range(first[a], first[a + 1]):
            best = s if score[s] > score[best] else best
        guess[a] = best
        for s in range(first[a], first[a + 1]):
            gain, at = score[s] - score[best], min(found, _MOVES - 1)
            if s == best or gain < _HOPELESS or (found == _MOVES and gain <= gains[at]):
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
def _surprise_density(surprise_w: float, variance_w2: float, mixture: Array) -> tuple[float, float]:
    """The density of a surprise, and the share of it that is the appliances' own."""
    density = theirs = 0.0
    for i, scale_w in enumerate(MIXTURE_SCALES_W):
        scale_w2 = scale_w**2 + variance_w2
        reach_w2 = scale_w2 + surprise_w**2
        part = mixture[i] / (reach_w2 * np.sqrt(reach_w2))
        density, theirs = density + part * scale_w2, theirs + part * variance_w2
    return density, theirs / density


@kernel
def _slot(scores: Array, keys: Array, count: int, key: int, score: float) -> int:
    """Where a new path goes: over a worse one in the same states, or the worst; else -1."""
    worst = 0
    for slot in range(count):
        if keys[slot] == key:
            return slot if score > scores[slot] else -1
        worst = slot if scores[slot] < scores[worst] else worst
    if count < BEAM:
        return count
    return worst if score > scores[worst] else -1


@kernel
def _share_out(
    states: States,
    posterior: Array,
    lowest_w: Array,
    row: Array,
    kept: Array,
    parent: int,
    paths: Array,
    work: Array,
    out: Array,
) -> None:
    """Finish a path: give the appliances their watts by Eq. 28, and the remainder the rest."""
    size = len(out) - 1
    mean_w, highest_w, shared_w = work[0], work[1], work[2]
    # Unmetered panels may be giving more than we think.
    slack_w = max(row[m.PV_CLEAR_W] - row[m.PV_W], 0) if row[m.PV_CLEAR_W] > 0 else 0.0
    load_w = row[m.LOAD_W] + slack_w
    for a in range(size):
        s = int(kept[_KEPT_STATE, a])
        low_w = lowest_w[s]
        mean_w[a], highest_w[a] = kept[_KEPT_MEAN_W, a] - low_w, states.highest_w[s] - low_w
        load_w -= low_w
    mean_w[size], highest_w[size] = max(kept[_KEPT_MEAN_W, size] + slack_w, 0), np.inf
    allocate(load_w, mean_w, kept[_KEPT_VARIANCE_W2], highest_w, shared_w)
    for a in range(size):
        s = int(kept[_KEPT_STATE, a])
        stays = len(paths) > 0 and paths[parent, a, STATE] == s
        out[a, STATE] = s
        out[a, DWELL] = min(paths[parent, a, DWELL] + 1, LONGEST_MIN) if stays else 1
        out[a, WATTS] = shared_w[a] + lowest_w[s]
        out[a, OFFSET_W] = out[a, WATTS] - posterior[MEAN_W, s]
    volatility = paths[parent, size, VOLATILITY] if len(paths) else 0.0
    root_change = np.sqrt(abs(shared_w[size] - mean_w[size]))
    out[size, VOLATILITY] = (1 - VOLATILITY_RATE) * volatility + VOLATILITY_RATE * root_change
    out[size, PARENT], out[size, REMAINDER_W] = parent, shared_w[size] - slack_w


@kernel
def _key(s: int) -> int:
    """Sums of these tell sets of states apart."""
    mixed = (s + 1) * 0x2545F4914F6CDD1D
    return (mixed ^ mixed >> 29) * 0x1CE4E5B9 >> 8
