"""The hybrid engine's maths, against independent references."""

from itertools import product

import numpy as np
import pytest
from scipy.special import huber, log_softmax
from scipy.stats import t as student_t

from wattsplit_models import minutes as m
from wattsplit_models.engines.hybrid import Hybrid
from wattsplit_models.generation import Generation
from wattsplit_models.home import Home
from wattsplit_models.hybrid import gradient, viterbi
from wattsplit_models.hybrid.chain import fit_chain
from wattsplit_models.hybrid.contributions import contributions
from wattsplit_models.hybrid.features import describe_all
from wattsplit_models.hybrid.network import FORWARD_BLOCKS, project
from wattsplit_models.hybrid.optimiser import Soap
from wattsplit_models.hybrid.remix import Remixer
from wattsplit_models.hybrid.states import fit_states
from wattsplit_models.training import calibration, train


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def square_wave(count, on_min, off_min, watts):
    return watts * (np.arange(count) % (on_min + off_min) < on_min)


def prepared(power_w, rest_w, **fields):
    power_w = np.column_stack(power_w).astype(np.float32)
    load_w = np.nansum(power_w, axis=1) + rest_w
    minutes = m.make_minutes(60 * np.arange(len(power_w)), power_w=load_w, **fields)
    Generation({}).prepare(Generation({}).start(), minutes)
    return Home(minutes, tuple("abc"[: power_w.shape[1]]), power_w)


@pytest.mark.parametrize("used", range(10))
def test_projection_is_a_matrix_product(rng, used):
    values, matrix = rng.normal(size=9).astype("f"), rng.normal(size=(9, 21)).astype("f")
    values[rng.permutation(9)[used:]] = 0
    out = np.full(21, np.nan, "f")
    project(values, matrix, out)
    np.testing.assert_allclose(out, values @ matrix, atol=1e-5)


@pytest.mark.parametrize("watts_weight", [0, gradient.WATTS_WEIGHT, 30])
def test_gradient_matches_finite_differences(rng, monkeypatch, watts_weight):
    """At 30, the loss on watts drowns that on states, so a mistake in it cannot hide."""
    monkeypatch.setattr(gradient, "WATTS_WEIGHT", watts_weight)
    power_w = (rng.choice([0, 100, 2000, np.nan], (80, 2)) * rng.normal(1, 0.02, (80, 2))).astype(
        "f"
    )
    states = fit_states(power_w, np.array([10, 10]))
    batch = gradient.Batch(rng.normal(size=(80, 5)).astype("f"), states.label(power_w), power_w)
    weights = gradient.new_weights(5, 8, 4, len(states.level_w), rng)
    weights.heads[:] *= 3
    cells = rng.uniform(-1, 1, (FORWARD_BLOCKS, 2, 4)).astype("f")

    size, rows = len(states.level_w), np.arange(80)
    fixed_heads = gradient.forward(weights, batch.inputs, cells.copy())[0]

    def miss(head, a, true):
        shift = (np.nan_to_num(power_w[:, a]) - states.level_w[true]) / states.spread_w[true]
        return np.abs(head[rows, size + true].astype(float) - shift)

    def loss(weights):
        heads, total = gradient.forward(weights, batch.inputs, cells.copy())[0], 0
        minute_weights = 1, np.where(rows % 20 < 10, 1, 0.4)
        for head, fixed, weight in zip(heads, fixed_heads, minute_weights, strict=True):
            for a, state in enumerate(batch.state.T):
                true = states.first[a] + state.clip(0)
                logs = log_softmax(head[:, states.of(a)] + states.log_prior[states.of(a)], axis=1)
                smooth_l1 = miss(head, a, true) - 0.05 * np.log(miss(head, a, true) + 0.05)
                # The miss is the spread's target, so no gradient flows back through it.
                spread = huber(1, head[rows, 2 * size + true] - np.sqrt(miss(fixed, a, true)))
                scale = watts_weight * np.clip(states.spread_w[true] / 50, 0.1, 2)
                each = scale * (smooth_l1 + 0.3 * spread) - logs[rows, state]
                total += np.mean(weight * np.where(state >= 0, each, 0))
        return total

    grads = gradient.gradient(weights, states, batch, cells.copy())
    for name in ("embedding", "gating", "outputs", "heads"):
        grad, now = getattr(grads, name), getattr(weights, name)
        nudge = 3e-3 * grad / np.linalg.norm(grad)
        rise = loss(weights._replace(**{name: now + nudge})) - loss(
            weights._replace(**{name: now - nudge})
        )
        assert rise / 2 == pytest.approx(np.vdot(grad, nudge), rel=0.05), name


def test_optimiser_solves_an_ill_conditioned_fit(rng):
    inputs = (rng.normal(size=(200, 6)) * np.geomspace(1, 0.01, 6)) @ rng.normal(size=(6, 6))
    wanted = inputs @ rng.normal(0, 0.3, (6, 3))
    optimiser = Soap(np.zeros((6, 3), "f"))
    for rate in np.linspace(0.05, 0, 300):
        optimiser.step((inputs.T @ (inputs @ optimiser.weights - wanted)).astype("f"), rate)
    assert np.abs(inputs @ optimiser.weights - wanted).mean() < 0.01 * np.abs(wanted).mean()


def test_compiled_steps_give_the_trained_networks_chances(home):
    engine = train(home.rows(slice(0, 2000)), effort=0.02, assess=False).engine
    minutes = home.minutes[2000:2200].copy()
    Generation({}).prepare(Generation({}).start(), minutes)
    weights = engine.weights._make(stack[0] for stack in engine.weights)
    inputs = np.empty((200, len(weights.embedding)), "f")
    describe_all(minutes, engine.settings.knots_w, engine.settings.usual, inputs)
    cells = np.zeros((FORWARD_BLOCKS, 1, weights.gate_bias.shape[1]), "f")
    live, settled = gradient.forward(weights, inputs, cells)[0]
    state = engine.start()
    stages = [(live, engine.step(state, minutes))]
    stages.append((settled[180:190], engine.settle(state, minutes[180:], 10).estimate))
    for head, estimate in stages:
        for a in range(len(home.names)):
            own = engine.states.of(a)
            off = np.exp(log_softmax(head[:, own] + engine.states.log_prior[own], axis=1)[:, 0])
            expected = np.where(estimate[:, a, 1] > 0, 1 - off, off)
            np.testing.assert_allclose(estimate[:, a, 2], expected, atol=0.005)
    with pytest.raises(ValueError, match="does not fit"):
        Hybrid(engine.arrays | {"settings.knots_w": engine.settings.knots_w[1:]})


def test_beam_agrees_with_a_search_of_all_paths(rng):
    """Two appliances have four joint states, which the beam holds whole."""
    power_w = np.column_stack([square_wave(600, 3, 4, 100.0), square_wave(600, 5, 6, 900.0)])
    power_w = rng.permuted(power_w, axis=0)
    states = fit_states(power_w, np.array([10, 10]))
    chain = fit_chain(states, power_w, np.zeros(600))
    chain = chain._replace(dwell_bin=chain.dwell_bin * 0)
    evidence_weights = np.zeros(7)
    evidence_weights[[viterbi.NETWORK, viterbi.TRANSITION]] = 1
    row = np.zeros(m.WIDTH)
    for _ in range(10):
        posteriors, paths = np.empty((5, 4, 4)), np.empty((0, 3, 4), "f")
        for posterior in posteriors:
            viterbi.read_heads(rng.normal(size=(1, 12)).astype("f"), states, posterior)
            out = np.empty((viterbi.BEAM, 3, 4), "f")
            paths = out[
                : viterbi.advance(states, chain, evidence_weights, posterior, row, paths, out)
            ]
        for a in range(2):

            def score(path, a=a, posteriors=posteriors):
                path = np.array(path)
                moves = chain.log_next[2 * a + path[:-1], 0, path[1:]].sum()
                return posteriors[range(5), viterbi.LOG_PROBABILITY, 2 * a + path].sum() + moves

            assert (
                paths[0, a, viterbi.STATE] == 2 * a + max(product((0, 1), repeat=5), key=score)[-1]
            )


def test_the_remainders_density_is_a_mixture_of_student_t():
    shares = np.array([0.4, 0.3, 0.2, 0.1])
    scales = np.sqrt((np.square(viterbi.MIXTURE_SCALES_W) + 25) / 2)
    for surprise_w in (0.0, 30.0, 2000.0):
        expected = shares @ student_t.pdf(surprise_w, 2, scale=scales)
        assert viterbi._surprise_density(surprise_w, 25.0, shares)[0] / 2 == pytest.approx(expected)


def test_states_are_bands_of_power(rng):
    power_w = rng.choice([2, 120, 2000, np.nan], 3000) * rng.normal(1, 0.005, 3000)
    states = fit_states(np.column_stack([power_w, 0 * power_w]), np.array([10, 10]))
    assert states.first.tolist() == [0, 3, 4]
    np.testing.assert_allclose(states.level_w, [2, 120, 2000, 0], rtol=0.01)
    assert states.label(np.array([[5, 0], [130, 0], [1900, np.nan]])).tolist() == [
        [0, 0],
        [1, 0],
        [2, -1],
    ]


def test_leaving_a_state_depends_on_its_dwell_time():
    power_w = square_wave(9000, 20, 40, 500.0)[:, None]
    chain = fit_chain(fit_states(power_w, np.array([10])), power_w, np.zeros(9000))
    early, late = np.exp(chain.log_next[1, chain.dwell_bin[[4, 20]], 0])
    assert early < 0.01 and late > 0.2


def test_an_appliances_var_is_learned_from_the_grid_meter(rng):
    motor_w, heater_w = square_wave(3000, 13, 24, 400.0), square_wave(3000, 7, 46, 2000.0)
    home = prepared([motor_w, heater_w], 100, reactive_var=0.75 * motor_w + rng.normal(50, 3, 3000))
    parts = contributions(home, fit_states(home.power_w, np.array([10, 10])))
    assert np.median(parts[0, motor_w > 0, 1]) == pytest.approx(300, abs=5)
    assert np.median(parts[1, heater_w > 0, 1]) == pytest.approx(0, abs=5)


def test_remixes_add_up_and_leave_out_holes_and_held_out_days(rng):
    first_w, second_w = square_wave(6000, 13, 24, 400.0), square_wave(6000, 7, 46, 2000.0)
    first_w[4000:] *= 10
    home = prepared([first_w, second_w], 0)
    home.power_w[1000:2000, 1] = np.nan
    remixer = Remixer(home, fit_states(home.power_w, np.array([10, 10])), Generation({}))
    remixer.use(np.arange(6000) < 4000)
    overlaps = set()
    for _ in range(40):
        minutes, power_w = remixer.draw(300, rng)
        assert (np.diff(minutes[:, m.TS]) > 0).all() and power_w[:, 0].max() < 500
        is_known = ~np.isnan(power_w[:, 1]) & (minutes[:, m.FLAGS].astype(int) & m.HELD == 0)
        # Other loads may be added, but a labelled watt is always in the load.
        assert (minutes[is_known, m.LOAD_W] >= power_w[is_known].sum(axis=1) - 1).all()
        overlaps.add(int((power_w > 0).all(axis=1).sum()))
    assert len(overlaps) > 8


def test_calibration_mends_overconfidence(rng):
    log_odds = rng.uniform(0, 4, 100_000)
    is_right = rng.random(len(log_odds)) < 1 / (1 + np.exp(-log_odds))
    brash = 1 / (1 + np.exp(-2 * log_odds))
    assert calibration.calibration_error(brash, is_right) > 0.07
    assert calibration.platt_scale(brash, is_right) == pytest.approx([0.5, 0], abs=0.05)
