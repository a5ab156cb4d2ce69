"""Adaptation, on a made-up home whose heater and kettle are known exactly."""

from dataclasses import replace

import numpy as np
import pytest

from wattsplit_models.adaptation.exam import examine
from wattsplit_models.adaptation.learning import learn
from wattsplit_models.adaptation.memory import recall
from wattsplit_models.adaptation.relabel import DRIFT_LIMIT, drift, echo_shares, relabel
from wattsplit_models.adaptation.replay import decode_adapting
from wattsplit_models.adaptation.retraining import with_columns
from wattsplit_models.adaptation.teaching import train_taught
from wattsplit_models.decoder import decode
from wattsplit_models.discovery.lessons import Lesson
from wattsplit_models.discovery.synthetic import scatter
from wattsplit_models.engine import WATTS
from wattsplit_models.home import Home
from wattsplit_models.minutes import POWER_W, TS, make_minutes
from wattsplit_models.model import Model

EFFORT = 0.1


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
    assert (drift(estimate_w, labels_w) > DRIFT_LIMIT) == (scale != 1)


def test_a_fan_that_always_ran_with_the_heater_is_no_drift():
    old, new = made_home(3), made_home(3, seed=1)
    (old_ts, old_w), (ts, load_w) = (
        (h.minutes[:, TS], h.minutes[:, POWER_W] + 0.2 * h.power_w[:, 0]) for h in (old, new)
    )
    usual = echo_shares(old_ts, old_w, old.power_w)
    assert usual[0] == pytest.approx(0.2, abs=0.04)
    assert (relabel(ts, load_w, new.power_w, usual) == new.power_w).all()


def test_a_model_that_fits_is_left_alone(trained):
    outcome = learn(meter(made_home(4, seed=1)), current=trained)
    assert outcome.drift < DRIFT_LIMIT and not outcome.verdict.accepted
    assert [round(each.watts, -2) for each in outcome.discoveries] == [5000]


def test_drift_is_followed_and_an_idle_appliance_is_not_forgotten(trained):
    outcome = learn(meter(made_home(7, 1750, kettles=0, seed=1)), current=trained, effort=0.4)
    assert outcome.drift > DRIFT_LIMIT and outcome.verdict.accepted
    later = made_home(3, 1750, seed=2)
    assert error(outcome.model, later) < 0.6 * error(trained, later)
    kettle_w = decode(outcome.model, later.minutes).settled.estimate[:, 1, WATTS]
    assert kettle_w.sum() == pytest.approx(later.power_w[:, 1].sum(), rel=0.15)
    assert outcome.model.info["labels"]["heater"]["source"] == "adapted"
    assert outcome.model.info["memory"] == trained.info["memory"]
    assert np.median(recall(trained.info, "heater")[0]) == 1500


def test_a_model_that_swallows_other_loads_fails_the_exam(trained):
    home = made_home(5, seed=1)
    greedy_w = home.minutes[:, POWER_W] - home.power_w[:, 1] - 180
    columns = {"heater": greedy_w, "kettle": home.power_w[:, 1]}
    greedy = train_taught(with_columns(home, columns), effort=EFFORT, assess=False)
    settled = decode(trained, home.minutes).settled
    assert decode(greedy, home.minutes).settled.other_w.std() < settled.other_w.std() / 2
    verdict = examine(meter(home), trained, settled, greedy, set())
    assert not verdict.accepted and "planted" in verdict.reason
    assert not examine(meter(home), trained, settled, trained, set()).accepted
    # Plugs decide where there are any.
    stale = replace(trained, info={})
    assert "plugs" in examine(home, stale, settled, greedy, set()).reason


def test_a_named_discovery_joins_the_model_once(trained):
    home = meter(made_home(5, seed=1))
    lesson = learn(home, current=trained).discoveries[0].lesson(label="Sauna")
    outcome = learn(home, [lesson], trained, effort=EFFORT)
    assert outcome.verdict.accepted and not outcome.discoveries
    assert outcome.model.names == ("heater", "kettle", "unnamed_1")
    assert outcome.model.appliances[2].label == "Sauna"
    again = learn(home, [lesson], outcome.model, effort=EFFORT)
    assert "taught" not in again.verdict.reason


def test_a_mark_only_amends_a_measured_appliance(trained):
    home = made_home(4, seed=1)
    start = home.minutes[np.argmax(home.power_w[:, 1]), TS]
    lesson = Lesson(name="heater", absences=[(start, start + 60)])
    outcome = learn(meter(home), [lesson], trained, effort=EFFORT)
    assert outcome.verdict.accepted
    assert error(outcome.model, home) < error(trained, home) + 0.03


def test_adapting_is_causal_and_helps(trained):
    home = made_home(9, 1750, seed=1)
    decoded, reviews = decode_adapting(trained, home.minutes)
    assert [review.verdict.accepted for review in reviews] == [True]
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
