"""Adaptation, on a made-up home whose heater and kettle are known exactly."""

from dataclasses import replace

import numpy as np
import pytest

from wattsplit_models.adaptation.exemplars import recall
from wattsplit_models.adaptation.relabel import DRIFT_LIMIT, drift_share, relabel, residual_shares
from wattsplit_models.adaptation.replay import decode_adapting
from wattsplit_models.adaptation.retraining import with_columns
from wattsplit_models.adaptation.review import review
from wattsplit_models.adaptation.teaching import train_taught
from wattsplit_models.adaptation.validation import Trials, validate
from wattsplit_models.decoder import decode
from wattsplit_models.discovery.lessons import Lesson
from wattsplit_models.discovery.synthetic import scatter
from wattsplit_models.engine import WATTS
from wattsplit_models.generation.remix import with_load
from wattsplit_models.home import Home
from wattsplit_models.minutes import CURRENT_A, POWER_W, TS, make_minutes
from wattsplit_models.model import Model
from wattsplit_models.simulate import Plant, simulate_home

EFFORT = 0.1
DRIFTED_W = 1650  # from about 1,750, whether a model still sees the heater at all is chance


def made_home(days, heater_w=1500, kettles=5, seed=0):
    """A sauna of 5 kW runs too, and has no column."""
    rng, rows = np.random.default_rng(seed), days * 1440

    def column(watts, shortest, longest, per_day):
        lengths = rng.integers(shortest, longest, per_day * days)
        return scatter([np.full(length, watts) for length in lengths], np.ones(rows, bool), rng)

    power_w = np.column_stack([column(heater_w, 20, 50, 8), column(2900, 3, 5, kettles)])
    load_w = power_w.sum(axis=1) + column(5000, 8, 12, 2) + rng.normal(200, 4, rows)
    ts = 1_767_225_600 + 60 * (np.arange(rows) + seed * 20 * 1440)
    return Home(make_minutes(ts, power_w=load_w), ("heater", "kettle"), power_w.astype(np.float32))


def meter(home):
    return with_columns(home, {})


def error(model, home):
    estimate_w = decode(model, home.minutes).settled.estimate[:, :2, WATTS]
    return np.abs(estimate_w - home.power_w).sum() / home.power_w.sum()


@pytest.fixture(scope="module")
def trained():
    return Model.from_bytes(train_taught(made_home(5), effort=EFFORT, assess=False).to_bytes())


@pytest.mark.parametrize("scale", [0.85, 1, 1.15])
def test_the_meter_corrects_a_wrong_level_and_leaves_a_right_one(scale):
    home = made_home(3)
    estimate_w = home.power_w * [scale, 1]
    labels_w = relabel(home.minutes[:, TS], home.minutes[:, POWER_W], estimate_w, np.zeros(2))
    wrong_w = np.abs(estimate_w - home.power_w).sum()
    assert np.abs(labels_w - home.power_w).sum() <= 0.35 * wrong_w
    assert (drift_share(estimate_w, labels_w) > DRIFT_LIMIT) == (scale != 1)


def test_a_fan_that_always_ran_with_the_heater_is_no_drift():
    old, new = made_home(3), made_home(3, seed=1)
    (old_ts, old_w), (ts, load_w) = (
        (h.minutes[:, TS], h.minutes[:, POWER_W] + 0.2 * h.power_w[:, 0]) for h in (old, new)
    )
    usual = residual_shares(old_ts, old_w, old.power_w)
    assert usual[0] == pytest.approx(0.2, abs=0.04)
    assert (relabel(ts, load_w, new.power_w, usual) == new.power_w).all()


def test_a_model_that_fits_is_left_alone(trained):
    outcome = review(meter(made_home(4, seed=1)), current=trained, known=())
    assert outcome.drift < DRIFT_LIMIT and not outcome.verdict.accepted
    assert [round(each.watts, -2) for each in outcome.discoveries] == [5000]


def test_drift_is_followed_and_an_idle_appliance_is_not_forgotten(trained):
    outcome = review(meter(made_home(7, DRIFTED_W, kettles=0, seed=1)), current=trained, effort=0.4)
    assert outcome.drift > DRIFT_LIMIT and outcome.verdict.accepted
    later = made_home(3, DRIFTED_W, seed=2)
    assert error(outcome.model, later) < 0.6 * error(trained, later)
    kettle_w = decode(outcome.model, later.minutes).settled.estimate[:, 1, WATTS]
    assert kettle_w.sum() == pytest.approx(later.power_w[:, 1].sum(), rel=0.15)
    assert outcome.model.info["labels"]["heater"]["source"] == "adapted"
    assert outcome.model.info["memory"] == trained.info["memory"]
    assert np.median(recall(trained.info, "heater")[0]) == 1500


def test_a_model_that_swallows_other_loads_is_refused(trained):
    home = made_home(5, seed=1)
    greedy_w = home.minutes[:, POWER_W] - home.power_w[:, 1] - 180
    columns = {"heater": greedy_w, "kettle": home.power_w[:, 1]}
    greedy = train_taught(with_columns(home, columns), effort=EFFORT, assess=False)
    settled = decode(trained, home.minutes).settled
    assert decode(greedy, home.minutes).settled.other_w.std() < settled.other_w.std() / 2
    verdict = validate(meter(home), trained, settled, greedy, set())
    assert not verdict.accepted and "planted" in verdict.reason
    assert not validate(meter(home), trained, settled, trained, set()).accepted
    # Plugs decide where there are any.
    stale = replace(trained, info={})
    assert "labels" in validate(home, stale, settled, greedy, set()).reason


def test_a_named_discovery_joins_the_model_once(trained):
    home = meter(made_home(5, seed=1))
    lesson = review(home, current=trained, known=()).discoveries[0].lesson(label="Sauna")
    outcome = review(home, [lesson], trained, known=(), effort=EFFORT)
    assert outcome.verdict.accepted and not outcome.discoveries
    assert outcome.model.names == ("heater", "kettle", "unnamed_1")
    assert outcome.model.appliances[2].label == "Sauna"
    again = review(home, [lesson], outcome.model, effort=EFFORT)
    assert "taught" not in again.verdict.reason


def test_a_mark_only_amends_a_measured_appliance(trained):
    home = made_home(4, seed=1)
    start = home.minutes[np.argmax(home.power_w[:, 1]), TS]
    lesson = Lesson(name="heater", absences=[(start, start + 60)])
    outcome = review(meter(home), [lesson], trained, effort=EFFORT)
    assert outcome.verdict.accepted
    assert error(outcome.model, home) < error(trained, home) + 0.03


def test_adapting_is_causal_and_helps(trained):
    home = made_home(9, DRIFTED_W, seed=1)
    decoded, reviews = decode_adapting(trained, home.minutes)
    assert [each.verdict.accepted for each in reviews] == [True]
    plain = decode(trained, home.minutes)
    week, cut = 7 * 1440, 8 * 1440
    assert (decoded.live.estimate[:week] == plain.live.estimate[:week]).all()
    adapted, fixed = (
        np.abs(each.settled.estimate[week:, :, WATTS] - home.power_w[week:]).sum()
        for each in (decoded, plain)
    )
    assert adapted < 0.6 * fixed
    shorter = decode_adapting(trained, home.minutes[:cut])[0]
    assert (shorter.live.estimate == decoded.live.estimate[:cut]).all()


def test_one_unlucky_planted_run_does_not_decide_but_a_steady_loss_does():
    size = np.full(24, 100.0)
    unlucky, steady = np.zeros((2, 2, 24))
    unlucky[1, 0], unlucky[1, 1], steady[1] = 100, 100, 8
    assert Trials(unlucky, size).shares[1] > Trials(steady, size).shares[1]
    assert not Trials(unlucky, size).is_worse(0.03)
    assert Trials(steady, size).is_worse(0.03)


@pytest.mark.parametrize("volts", [120, 230])
def test_a_planted_load_draws_the_current_of_the_homes_own_supply(volts):
    power_w = np.linspace(100, 2000, 50)
    minutes = make_minutes(60 * np.arange(50), power_w=power_w, current_a=power_w / volts)
    more = with_load(minutes, np.full(50, 1320.0))
    assert more[:, CURRENT_A] - minutes[:, CURRENT_A] == pytest.approx(1320 / volts, rel=1e-3)


def test_a_review_keeps_the_season_that_a_location_gave():
    home = simulate_home(5, 0, 1_780_000_000, Plant(pv_kw=4), metered=False)
    current = train_taught(home, engine="bphmm", location=(48, 0))
    lesson = Lesson(name="sauna", watts=6000)
    candidate = review(meter(home), [lesson], current).model
    assert candidate.generation.has_hidden_pv
    assert (candidate.generation.arrays["season"] == current.generation.arrays["season"]).all()
