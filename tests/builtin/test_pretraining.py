from itertools import islice

import numpy as np
import pytest

from pretraining import calibration, live
from pretraining.homes import prepared_homes
from wattsplit_models.builtin import builtin_model
from wattsplit_models.decoder import decode
from wattsplit_models.errors import InputError
from wattsplit_models.home import Home
from wattsplit_models.simulate import simulate_home


def test_a_seed_gives_one_live_model(monkeypatch):
    monkeypatch.setattr(live, "CENSUS_HOMES", 20)
    first, again, other = (next(live.train(2, 0.004, seed)).id for seed in (0, 0, 1))
    assert first == again != other


def test_prepared_homes_have_their_length_whatever_their_meter():
    assert {len(home.minutes) for home in islice(prepared_homes(600, 0), 60)} == {600}


def test_calibration_changes_the_confidence_alone():
    home = simulate_home(2)
    models = builtin_model(), calibration.calibrated(builtin_model(), [home])
    before, after = (decode(model, home.minutes).settled.estimate for model in models)
    np.testing.assert_array_equal(before[:, :, :2], after[:, :, :2])
    assert (before[:, :, 2] != after[:, :, 2]).any()
    with pytest.raises(InputError, match="built-in kind"):
        calibration.calibrated(models[0], [Home(home.minutes, ("tv",), home.power_w[:, :1])])
