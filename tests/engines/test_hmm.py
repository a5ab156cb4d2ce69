"""Paper 1's parts against independent oracles."""

from dataclasses import replace

import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM
from scipy.optimize import LinearConstraint, minimize

from wattsplit_models import minutes as m
from wattsplit_models.decoder import decode
from wattsplit_models.engine import STATE
from wattsplit_models.experiments.baselines import dense_viterbi
from wattsplit_models.hmm import counting, viterbi
from wattsplit_models.hmm.allocation import allocate
from wattsplit_models.hmm.states import UNKNOWN, fit_states, state_codes
from wattsplit_models.hmm.symbols import COLUMNS, POWER_ONLY, nearest_symbol
from wattsplit_models.home import Home
from wattsplit_models.training import train


def test_the_papers_state_code():
    assert state_codes(np.array([[0, 2, 6]], np.int8), [2, 3, 8]) == [0b010110]


def test_codes_past_64_bits_stay_distinct_and_in_order():
    labels = np.random.default_rng(0).integers(0, 4, (500, 64)).astype(np.int8)
    labels[250:, 1:] = labels[:250, 1:]  # pairs that differ in the highest bits, if at all
    ours = np.unique(state_codes(labels, [4] * 64), return_inverse=True)[1]
    assert (ours == np.unique(labels, axis=0, return_inverse=True)[1]).all()


@pytest.mark.parametrize("levels", [[2000], [150, 900], [100, 500, 2000]])
def test_bic_finds_the_levels(levels):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, len(levels) + 1, 1500)
    power_w = np.array([0, *levels])[truth] + rng.normal(0, 8, 1500) * (truth > 0)
    power_w[:100] = np.nan
    states = fit_states(power_w, 10)
    assert (states.labels == np.where(np.isnan(power_w), UNKNOWN, truth)).all()
    assert states.mean_w == pytest.approx([0, *levels], abs=2)


def test_current_tells_apart_states_of_one_power():
    rng = np.random.default_rng(0)
    is_motor = rng.random(600) < 0.5
    power_w = rng.normal(500, 5, 600)
    assert len(fit_states(power_w, 10).mean_w) == 2
    labels = fit_states(power_w, 10, power_w / 230 * (1 + 0.5 * is_motor)).labels
    assert len(set(labels)) == len(set(zip(labels, is_motor, strict=True))) == 2


def sparse(matrix):
    rows, columns = np.nonzero(matrix)
    start = np.searchsorted(rows, np.arange(len(matrix) + 1))
    return (
        start.astype(np.int32),
        columns.astype(np.int32),
        np.log(matrix[rows, columns], dtype="f"),
    )


def random_hmm(seed, states=12, symbols=9):
    rng = np.random.default_rng(seed)
    a = rng.random((states, states)) * (rng.random((states, states)) < 0.3) + np.eye(states)
    b = rng.random((states, symbols)) * (rng.random((states, symbols)) < 0.4)
    b[np.arange(states), np.arange(states) % symbols] += 0.2
    hmm = CategoricalHMM(states, n_features=symbols)
    hmm.startprob_ = rng.dirichlet(np.ones(states))
    hmm.transmat_, hmm.emissionprob_ = (x / x.sum(axis=1, keepdims=True) for x in (a, b))
    return hmm


def search(hmm, symbols, log_jump=-np.inf, ts=None):
    """Nothing is pruned: the trellis is wider than the model."""
    trellis, labels = viterbi.new_trellis(), np.zeros((hmm.n_components, 1), np.int8)
    ts = 60.0 * np.arange(len(symbols)) if ts is None else ts
    tables = *sparse(hmm.emissionprob_.T), *sparse(hmm.transmat_), np.log(hmm.startprob_), labels
    best, jumped, _ = viterbi.advance(
        trellis, ts, symbols, *tables, np.zeros((1, 1, 1)), log_jump, 1e9
    )
    return best, jumped, viterbi.backtrack(trellis, min(len(ts), viterbi.LAG), labels)[0]


def log_probability(hmm, symbols, path):
    steps = hmm.transmat_[path[:-1], path[1:]], hmm.emissionprob_[path, symbols]
    return np.log(hmm.startprob_[path[0]]) + np.log(np.concatenate(steps)).sum()


@pytest.mark.parametrize("seed", range(10))
def test_sparse_viterbi_equals_dense(seed):
    hmm = random_hmm(seed)
    symbols = hmm.sample(150, random_state=seed)[0][:, 0]
    live, jumped, settled = search(hmm, symbols)
    most, path = hmm.decode(symbols[:, None])
    # Paths can tie, so compare their probabilities.
    ours = np.append(path[: -viterbi.LAG], settled)
    assert log_probability(hmm, symbols, ours) == pytest.approx(most)
    assert list(live[::10]) == [hmm.predict(symbols[: t + 1, None])[-1] for t in range(0, 150, 10)]
    assert not jumped.any()
    with np.errstate(divide="ignore"):
        logs = map(np.log, (hmm.startprob_, hmm.transmat_, hmm.emissionprob_.T[symbols]))
        assert log_probability(hmm, symbols, dense_viterbi(*logs)) == pytest.approx(most)


def test_an_unseen_transition_is_rescued_and_a_gap_needs_no_rescue():
    hmm = random_hmm(0, 2, 2)
    hmm.transmat_ = hmm.emissionprob_ = np.eye(2)
    symbols = np.array([0, 0, 1, 1])
    live, jumped, settled = search(hmm, symbols, -5.0)
    assert list(live) == list(settled) == [0, 0, 1, 1]
    assert list(jumped) == [False, False, True, False]
    _, jumped, settled = search(hmm, symbols, -5.0, np.array([0.0, 60, 600, 660]))
    assert list(settled) == [0, 0, 1, 1] and not jumped.any()


def test_eq_23_as_printed_would_switch_the_hmm_off():
    hmm = random_hmm(1)
    a, b, symbols = hmm.transmat_, hmm.emissionprob_, hmm.sample(100, random_state=1)[0][:, 0]
    delta, printed = hmm.startprob_, []
    for k in symbols:
        following, likeliest = b[:, k] * (delta[:, None] * a).max(axis=0), b[:, k].argmax()
        following[likeliest] = b[likeliest, k] * delta.max() * a.max()  # Eq. 23
        delta = following / following.sum()
        printed.append(delta.argmax())
    assert printed == list(b[:, symbols].argmax(axis=0))
    assert printed != list(search(hmm, symbols, -5.0)[0])


def test_counts_are_probabilities_and_skip_gaps():
    labels = np.array([[0], [0], [0], [1], [2], [2]], np.int8)
    keys = (20 + 40 * labels[:, 0].astype(int)) * COLUMNS + POWER_ONLY
    ts = np.array([0, 60, 120, 180, 900, 960])
    tables = counting.count_tables(counting.Samples(ts, keys, labels, np.ones(6)))
    assert list(tables["a_start"]) == [0, 2, 2, 3] and list(tables["a_state"]) == [0, 1, 2]
    assert np.exp(tables["a_log"]) == pytest.approx([2 / 3, 1 / 3, 1])
    assert np.exp(tables["log_pi"]) == pytest.approx([3 / 6, 1 / 6, 2 / 6])
    assert np.bincount(tables["b_state"], np.exp(tables["b_log"])) == pytest.approx([1, 1, 1])


def test_nearest_symbol_equals_a_full_search():
    rng = np.random.default_rng(0)
    alphabet = np.unique(rng.integers(0, 60, 80) * COLUMNS + rng.integers(0, 60, 80))
    for row, column in rng.integers(0, 80, (200, 2)):
        distance = np.hypot(alphabet // COLUMNS - row, alphabet % COLUMNS - column)
        found = nearest_symbol(alphabet, row * COLUMNS + column)
        assert distance[found] == pytest.approx(distance.min())


@pytest.mark.parametrize("seed", range(20))
def test_eq_28_equals_a_qp_solver(seed):
    rng = np.random.default_rng(seed)
    mean, variance = rng.uniform(0, 2, 6), rng.uniform(0.1, 1, 6) ** 2
    highest = np.append(mean[:-1] + rng.uniform(0, 1, 5), np.inf)
    total, ours = mean.sum() * seed / 10, np.empty(6)
    allocate(total, mean, variance, highest, ours)
    theirs = minimize(
        lambda x: ((x - mean) ** 2 / variance).sum(),
        mean,
        jac=lambda x: 2 * (x - mean) / variance,
        bounds=[(0, high) for high in highest],
        constraints=LinearConstraint(np.ones(6), total, total),
        method="SLSQP",
        tol=1e-10,
    )
    assert ours == pytest.approx(theirs.x, abs=1e-4)


def switching_home(watts, amps, count, mean_off_min, seed=0):
    """Appliances that run for 15 minutes on average. Only the mains has current."""
    rng = np.random.default_rng(seed)
    spells = rng.geometric([1 / mean_off_min, 1 / 15], (len(watts), count // 10, 2))
    is_on = np.transpose([np.repeat(np.arange(s.size) % 2, s.ravel())[:count] for s in spells])
    fields = {"power_w": is_on @ watts + rng.normal(100, 2, count), "current_a": is_on @ amps + 0.5}
    minutes = m.make_minutes(60 * np.arange(count), **fields)
    return Home(minutes, tuple(f"a{i}" for i in range(len(watts))), np.float32(is_on * watts))


def held_out(home, count):
    model = train(home.rows(slice(0, -count)), "bphmm")
    live = decode(model, home.minutes[-count:]).live
    is_on, said_on = home.power_w[-count:] > 0, live.estimate[:, :, STATE] > 0
    return 2 * (is_on & said_on).sum() / (is_on.sum() + said_on.sum()), model, live


def test_mains_current_tells_apart_appliances_of_one_power():
    home = switching_home([800, 800], [3.5, 5.5], 4000, 60)
    assert held_out(home, 1500)[0] > 0.99
    minutes = m.make_minutes(home.minutes[:, m.TS], power_w=home.minutes[:, m.POWER_W])
    assert held_out(replace(home, minutes=minutes), 1500)[0] < 0.8


def test_twenty_appliances_with_the_rarest_super_states_dropped(monkeypatch):
    monkeypatch.setattr(counting, "MAX_SUPER_STATES", 256)
    watts = np.geomspace(60, 3000, 20).round()
    home = switching_home(watts, watts / 230 * (1 + np.arange(20) % 3 / 4), 30_000, 300)
    f1, model, live = held_out(home, 3000)
    assert len(model.engine.chain.labels) == 256
    assert f1 > 0.75
    assert 0 < np.mean(live.minutes[:, m.FLAGS].astype(int) & m.UNSEEN_TRANSITION > 0) < 0.1
