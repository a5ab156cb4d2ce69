import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

from wattsplit_models import minutes as m
from wattsplit_models.errors import InputError
from wattsplit_models.evaluation import hold_out
from wattsplit_models.scoring import as_slower, folds, measure


def test_measures_agree_with_scikit_learn_and_skip_holes():
    truth, estimate = np.random.default_rng(0).exponential(100, (2, 500, 1))
    truth[:50] = np.nan
    scores = measure(truth, estimate, np.array([80]))
    true, said = truth[50:, 0], estimate[50:, 0]
    assert_allclose(scores.state_accuracy, metrics.accuracy_score(true > 80, said > 80))
    assert_allclose(scores.f1, metrics.f1_score(true > 80, said > 80))
    assert_allclose(scores.precision, metrics.precision_score(true > 80, said > 80))
    assert_allclose(scores.recall, metrics.recall_score(true > 80, said > 80))
    assert_allclose(scores.mae_w, metrics.mean_absolute_error(true, said))
    assert_allclose(scores.rmse_w, metrics.root_mean_squared_error(true, said))
    assert_allclose(scores.error, 100 * metrics.mean_absolute_error(true, said) / true.mean())


def test_answering_off_scores_100_and_an_idle_appliance_has_no_f1():
    scores = measure(np.array([[600.0, 0], [0, 0]]), np.zeros((2, 2)), np.array([10, 10]))
    assert (scores.error, scores.mean_f1, scores.true_kwh[0]) == (100, 0, 0.01)
    assert np.isnan(scores.f1[1])


def test_folds_are_whole_days_when_there_are_enough():
    ts = 60 * np.arange(5 * 1440 + 10)
    assert folds(ts, 2) == [slice(0, 3 * 1440), slice(3 * 1440, len(ts))]
    assert folds(ts[:300], 3) == [slice(0, 100), slice(100, 200), slice(200, 300)]
    with pytest.raises(InputError):
        folds(ts[:2], 3)


def test_no_model_sees_the_minutes_that_it_is_scored_on(home, model):
    seen = []
    days, on_w = folds(home.minutes[:, m.TS], 2), np.zeros(len(home.names))
    evaluation = hold_out(
        home, days, lambda rest, _: seen.append(rest.minutes[:, m.TS]) or model, on_w
    )
    for trained, fold in zip(seen, evaluation.folds, strict=True):
        assert sorted([*trained, *home.minutes[fold, m.TS]]) == home.minutes[:, m.TS].tolist()


def test_a_slower_meter_holds_its_reading_and_leaves_the_truth(home):
    slow = as_slower(home, 300)
    assert_allclose(slow.minutes[:, m.POWER_W], home.minutes[::5, m.POWER_W].repeat(5))
    assert_allclose(slow.power_w, home.power_w)
    with pytest.raises(InputError, match="every 300 s"):
        as_slower(slow, 120)
