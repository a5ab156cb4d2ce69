import numpy as np

from wattsplit.importing.series import infer_period_s


def test_a_slow_meter_that_also_reports_on_change_stays_slow():
    beat = np.arange(0, 86_400, 300)
    assert infer_period_s(np.union1d(beat, beat[::8] + 40)) == 300


def test_a_one_minute_meter_that_loses_most_readings_stays_one():
    ts = np.arange(0, 86_400, 60)
    assert infer_period_s(ts[np.random.default_rng(0).random(len(ts)) < 0.3]) == 60
