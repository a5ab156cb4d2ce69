"""With labels, the network learns the home, and its answer joins the engine's."""

from dataclasses import replace

import numpy as np
import pytest

from wattsplit.library.splitting import Splitter
from wattsplit_models import minutes as m
from wattsplit_models.adaptation.retraining import with_columns
from wattsplit_models.adaptation.review import review
from wattsplit_models.engine import WATTS
from wattsplit_models.hindsight import tuned
from wattsplit_models.hindsight.guess import Guess
from wattsplit_models.model import Model
from wattsplit_models.revision import revise, with_kinds
from wattsplit_models.training import ensemble, hindsight, train


@pytest.fixture(scope="module")
def odd_home(plain_home):
    """With a pump, which is of no kind, and a hole in a column."""
    pump_w = 600.0 * (np.arange(len(plain_home.minutes)) % 173 < 21)
    minutes = plain_home.minutes.copy()
    minutes[:, [m.LOAD_W, m.POWER_W]] += pump_w[:, None]
    power_w = np.column_stack([plain_home.power_w[:, 1], pump_w]).astype(np.float32)
    power_w[1000:1500, 0] = np.nan
    return replace(plain_home, minutes=minutes, names=("dishes", "pump"), power_w=power_w)


def briefly(home, steps, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ensemble, "STEPS", 1)
        patch.setattr(hindsight, "STEPS", steps)
        return train(home.rows(slice(4320)), **options)


@pytest.fixture(scope="module")
def tuned_model(odd_home):
    return briefly(odd_home, 100)


def error(model, home):
    """Of the network alone, on the day that it did not train on."""
    alone = replace(model, hindsight=model.hindsight | {"engine_share": np.zeros(2)})
    test = home.rows(slice(4320, None))
    miss_w = revise(alone, test.minutes).estimate[..., WATTS] - test.power_w
    return np.abs(miss_w).sum(axis=0) / test.power_w.sum(axis=0)


def test_it_learns_appliances_of_any_name_and_kind(tuned_model, odd_home):
    data = tuned_model.to_bytes()
    assert len(data) < 0.8e6
    assert (error(Model.from_bytes(data), odd_home) < 0.3).all()


def test_the_tuned_network_shares_in_a_kind_only_if_it_saw_enough_runs(tuned_model, odd_home):
    def dishes_w(model, lacks=()):
        model = with_kinds(model, {"dishes": "dishwasher", "pump": "kettle"}, lacks=lacks)
        return revise(model, odd_home.minutes[4320:]).estimate[:, 0, WATTS]

    learned = replace(tuned_model, hindsight=tuned_model.hindsight | {"is_rare": np.zeros(2, bool)})
    shared_w, truth_w = dishes_w(replace(tuned_model, hindsight={})), odd_home.power_w[4320:, 0]
    assert tuned_model.hindsight["is_rare"].tolist() == [True, False]
    assert np.abs(dishes_w(tuned_model) - shared_w).sum() < 0.001 * truth_w.sum()
    assert not np.array_equal(dishes_w(learned), dishes_w(tuned_model))
    assert np.abs(dishes_w(learned) - truth_w).sum() < 0.2 * truth_w.sum()
    assert not dishes_w(learned, lacks=["dishwasher"]).any()


def test_it_trains_further_and_repeats_itself(tuned_model, odd_home):
    first, second = (briefly(odd_home, 5, start=tuned_model) for _ in range(2))
    assert first.id == second.id != tuned_model.id
    assert (error(first, odd_home) < 0.35).all()


def test_a_tuning_of_other_shared_weights_is_told_of_and_made_again(
    tuned_model, odd_home, monkeypatch
):
    old = replace(tuned_model, hindsight=tuned_model.hindsight | {"tuned.base": np.uint32(1)})
    for model, told in ((tuned_model, []), (old, [tuned.LOST_TUNING])):
        splitter = Splitter(model, None, "revised", adapt=False, details=False)
        assert splitter.split(with_columns(odd_home.rows(slice(60)), {}), None).warnings == told
    monkeypatch.setattr(ensemble, "STEPS", 1)
    monkeypatch.setattr(hindsight, "STEPS", 2)
    outcome = review(with_columns(odd_home.rows(slice(1440)), {}), current=old)
    assert outcome.verdict.accepted and tuned.is_tuned(outcome.model.hindsight)
    assert outcome.model.engine is old.engine


@pytest.mark.parametrize("options", [{"effort": 0.4}, {"hindsight": False}])
def test_a_quick_training_tunes_nothing(odd_home, options):
    assert not briefly(odd_home, 10**6, assess=False, **options).hindsight


def test_an_hour_with_an_empty_column_is_enough(odd_home):
    home = odd_home.rows(np.arange(1000, 1060))
    assert np.isfinite(revise(briefly(home, 5), home.minutes).estimate).all()


def test_each_side_has_its_share_of_the_say():
    own = Guess(np.full((1, 3), -4.0), np.full((1, 3), 900.0))
    settled = np.tile([1000.0, 2, 0.98], (1, 3, 1))
    estimate = tuned.join(own, settled, np.array([0.25, 0.75, 1]))[0]
    assert estimate[0, WATTS] == 0 and estimate[1, WATTS] == pytest.approx(1000, abs=1)
    assert estimate[2].tolist() == [1000, 2, 0.98]
