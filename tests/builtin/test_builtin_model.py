import numpy as np
import pytest

from pretraining.homes import by_kind
from wattsplit_models import minutes as m
from wattsplit_models.builtin import builtin_model
from wattsplit_models.decoder import decode
from wattsplit_models.engine import WATTS
from wattsplit_models.generation.remix import with_load
from wattsplit_models.kinds import KINDS
from wattsplit_models.simulate import Plant, simulate_home
from wattsplit_models.simulate.metering import Metering
from wattsplit_models.simulate.population import random_home

UNSEEN_SEED = 10**9  # pre-training counts up from far below this


def error(stage, home, name):
    truth_w = home.power_w[:, home.names.index(name)]
    return np.abs(stage.estimate[:, KINDS.index(name), WATTS] - truth_w).sum() / truth_w.sum()


def test_it_names_the_kinds_and_stays_small():
    model = builtin_model()
    assert model.names == KINDS
    assert model.info["builtin"] is True
    assert len(model.to_bytes()) < 2_000_000
    assert model.engine.start().nbytes < 9000


@pytest.mark.parametrize("volts", [230, 120])
def test_it_splits_simulated_homes_that_it_never_saw(volts):
    wrong_w = total_w = 0
    for seed in range(UNSEEN_SEED, UNSEEN_SEED + 12):
        home = random_home(2 * 1440, seed, volts=volts, meter=Metering())
        settled = decode(builtin_model(), home.minutes).settled
        wrong_w += np.abs(settled.estimate[:, :, WATTS] - by_kind(home)).sum()
        total_w += home.power_w.sum()
    assert wrong_w < 0.7 * total_w


@pytest.mark.parametrize(
    "lacks",
    [
        [],
        [m.REACTIVE_VAR],
        [m.REACTIVE_VAR, m.VOLTAGE_V],
        [m.REACTIVE_VAR, m.VOLTAGE_V, m.CURRENT_A],
    ],
)
def test_it_takes_whatever_fields_there_are_without_complaint(lacks):
    home = simulate_home(7, plant=Plant(4))
    home.minutes[:, lacks] = np.nan
    live, settled = decode(builtin_model(), home.minutes)
    complaints = m.MISSING_FIELD | m.UNSEEN_READING | m.UNSEEN_TRANSITION
    assert not (live.minutes[:, m.FLAGS].astype(int) & complaints).any()
    assert error(settled, home, "kettle") < 0.6
    assert error(settled, home, "dishwasher") < 0.7


def test_current_with_no_voltage_is_not_guessed_at():
    minutes = simulate_home(0.5).minutes
    minutes[:, [m.REACTIVE_VAR, m.VOLTAGE_V]] = np.nan
    with_current = decode(builtin_model(), minutes).live.estimate
    minutes[:, m.CURRENT_A] = np.nan
    np.testing.assert_array_equal(decode(builtin_model(), minutes).live.estimate, with_current)


@pytest.mark.parametrize(("watts", "on_min", "off_min"), [(2750, 3, 8), (2400, 2, 5), (1250, 3, 3)])
def test_an_oven_that_cycles_for_hours_is_no_kettle_or_microwave(watts, on_min, off_min):
    minutes, added_w = simulate_home(2).minutes, np.zeros(2880)
    at_min = np.arange(660 * 60) / 60
    is_heating = (at_min < 12) | ((at_min - 12.3) % (on_min + off_min) > off_min)
    added_w[1920:2580] = watts * is_heating.reshape(-1, 60).mean(axis=1)
    for stage in decode(builtin_model(), with_load(minutes, added_w)):
        assert stage.estimate[1920:2580, :2, WATTS].sum() < 0.2 * added_w.sum()
