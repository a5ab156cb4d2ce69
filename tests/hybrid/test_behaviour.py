"""What users of the hybrid engine see. The homes are simulated."""

import json
from dataclasses import replace

import numpy as np
import pytest

from wattsplit_models import minutes as m
from wattsplit_models.decoder import decode
from wattsplit_models.engine import STATE, WATTS
from wattsplit_models.home import Home
from wattsplit_models.scoring import as_slower, measure
from wattsplit_models.training import train

DAY = 1440
NAMES = ("heater", "washer", "twin", "other_twin", "lamp", "idle", "unread")


def runs(rng, count, shape_w, every_min):
    power_w = np.zeros(count + len(shape_w))
    for start in range(0, count - every_min, every_min):
        start += rng.integers(every_min - len(shape_w))
        power_w[start : start + len(shape_w)] = shape_w
    return power_w[:count]


@pytest.fixture(scope="module")
def odd_home():
    rng, count = np.random.default_rng(1), 6 * DAY
    heater_w = runs(rng, count, [3000] * 40, 300)
    washer_w = runs(rng, count, [2000] * 10 + [400] * 25, 400)
    twins_w = [runs(rng, count, [1200] * 6, every) for every in (170, 190)]
    lamp_w = runs(rng, count, [14] * 30, 200)
    power_w = np.column_stack([heater_w, washer_w, *twins_w, lamp_w, np.zeros((count, 2))])
    load_w = power_w.sum(axis=1) + 150 + rng.uniform(0, 120, count)
    power_w[:, -1] = np.nan
    return Home(m.make_minutes(60 * np.arange(count), power_w=load_w), NAMES, power_w.astype("f"))


@pytest.fixture(scope="module")
def trained(odd_home):
    return train(odd_home.rows(slice(0, 5 * DAY)), effort=0.3)


@pytest.fixture
def day(odd_home):
    return odd_home.rows(np.arange(5 * DAY, 6 * DAY))


def errors(model, home, stage=0):
    watts = decode(model, home.minutes)[stage].estimate[:, :, WATTS]
    return measure(home.power_w, watts, np.zeros(len(home.names))).errors


def test_scores_say_what_is_found_and_why_not(trained):
    scores = json.loads(json.dumps(trained.info["scores"], allow_nan=False))
    found = scores["appliances"]
    assert (found["heater"]["verdict"], found["heater"]["reason"]) == ("good", "")
    assert found["heater"]["typical_w"] == 3000 and found["heater"]["runs"] == 24
    assert any(found[a]["reason"].startswith("too like") for a in ("twin", "other_twin"))
    assert found["lamp"]["verdict"] == "poor" and found["lamp"]["reason"].startswith("too small")
    assert "never ran" in found["idle"]["reason"] and found["idle"]["f1"] is None
    assert "no values" in found["unread"]["reason"]
    assert scores["always_on_w"] == pytest.approx(155, abs=10)


def test_states_rise_with_power(trained, day):
    state = decode(trained, day.minutes).settled.estimate[:, 1, STATE]
    for level, watts in enumerate((0, 400, 2000)):
        assert (state[day.power_w[:, 1] == watts] == level).mean() > 0.8


def test_it_recovers_from_a_switch_off_that_it_missed(trained, day):
    """As the heater stops, an unknown load of its size starts, and then fades with no edge."""
    end = np.flatnonzero(np.diff(day.power_w[:, 0]) < 0)[0] + 1
    day.minutes[end : end + 30, m.POWER_W] += np.linspace(3000, 0, 30)
    is_on = decode(trained, day.minutes).live.estimate[:, 0, STATE] > 0
    assert is_on[end - 1] and not is_on[end + 30 : end + 40].any()


def test_a_long_gap_starts_afresh_and_says_so(trained, day):
    start = np.flatnonzero(np.diff(day.power_w[:, 0]) > 0)[1] + 10
    gapped = decode(trained, np.delete(day.minutes, np.s_[start - 100 : start], axis=0)).live
    fresh = decode(trained, day.minutes[start:]).live
    np.testing.assert_array_equal(gapped.estimate[start - 100 :], fresh.estimate)
    is_warming = fresh.minutes[:, m.FLAGS].astype(int) & m.WARMING_UP > 0
    assert is_warming[:30].all() and not is_warming[30:].any()
    assert (fresh.estimate[:25, 0, STATE] > 0).mean() > 0.7  # found without its switch-on


def test_fields_that_training_lacked_change_nothing(trained, day):
    plain = decode(trained, day.minutes).live.estimate
    day.minutes[:, [m.CURRENT_A, m.VOLTAGE_V, m.REACTIVE_VAR]] = 20, 230, 700
    np.testing.assert_array_equal(decode(trained, day.minutes).live.estimate, plain)


def test_current_without_voltage_tells_a_motor_from_a_heater(odd_home):
    minutes = odd_home.minutes.copy()
    minutes[:, m.CURRENT_A] = np.hypot(minutes[:, m.POWER_W], odd_home.power_w[:, 2]) / 230
    twins = Home(minutes, NAMES[2:4], odd_home.power_w[:, 2:4])
    model = train(twins.rows(slice(0, 5 * DAY)), effort=0.15, assess=False)
    assert errors(model, twins.rows(slice(5 * DAY, None))).max() < 35


def test_a_slow_meter_trains_and_is_served(odd_home, trained, day):
    model = train(as_slower(odd_home.rows(slice(0, 5 * DAY)), 300), effort=0.15, assess=False)
    for used in (model, trained):
        assert errors(used, as_slower(day, 300), stage=1)[0] < 30


def test_one_labelled_day_is_not_drowned_by_holes(odd_home, day):
    power_w = odd_home.power_w[: 5 * DAY, :2].copy()
    power_w[DAY:, 0] = np.nan
    model = train(Home(odd_home.minutes[: 5 * DAY], NAMES[:2], power_w), effort=0.15)
    assert errors(model, replace(day, names=NAMES[:2], power_w=day.power_w[:, :2]))[0] < 15


def test_training_on_two_threads_repeats_exactly(odd_home, monkeypatch):
    monkeypatch.setattr("wattsplit_models.training.ensemble.STEPS", 30)
    monkeypatch.setattr("wattsplit_models.training.hindsight.STEPS", 10)
    first, second = (train(odd_home.rows(slice(0, 600))) for _ in range(2))
    assert len(first.engine.weights.embedding) == 2 and first.id == second.id


def test_further_training_keeps_what_was_learned(odd_home, trained, day):
    further = train(odd_home.rows(slice(4 * DAY, 5 * DAY)), effort=0.01, start=trained)
    assert further.appliances == trained.appliances and further.id != trained.id
    assert errors(further, day)[0] < 10


@pytest.mark.parametrize("watts", [0, 500])
def test_the_shortest_and_dullest_record_trains(watts):
    minutes = m.make_minutes(60 * np.arange(60), power_w=np.full(60, watts))
    model = train(Home(minutes, ("flat",), np.full((60, 1), watts, "f")), effort=0.01)
    np.testing.assert_allclose(decode(model, minutes).live.estimate[:, 0, WATTS], watts, atol=5)
