"""What every engine promises. The home is simulated."""

from dataclasses import replace

import numpy as np
import pytest

from wattsplit.core.meter import Meter
from wattsplit_models import minutes as m
from wattsplit_models.decoder import Decoder, Live, decode
from wattsplit_models.engine import CONFIDENCE, ENGINES, STATE, WATTS
from wattsplit_models.grid import Timing
from wattsplit_models.model import Model
from wattsplit_models.scoring import measure
from wattsplit_models.training import train

DAY = 1440


@pytest.fixture(scope="module", params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture(scope="module")
def trained(engine, home):
    return train(home.rows(slice(0, 3 * DAY)), engine, effort=0.2)


@pytest.fixture
def day(home):
    """A held-out day, with a gap inside one window and another over several."""
    return home.rows(3 * DAY + np.delete(np.arange(DAY), np.r_[503:506, 707:765]))


def assert_same(ours, theirs, rows=slice(None)):
    for mine, other in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(mine[rows], other[rows])


def assert_sound(decoded):
    for minutes, estimate, other_w in decoded:
        assert (estimate >= 0).all() and (other_w >= 0).all()
        assert (estimate[:, :, CONFIDENCE] <= 1).all()
        assert (estimate[:, :, STATE] % 1 == 0).all()
        total_w = estimate[:, :, WATTS].sum(axis=1) + other_w
        np.testing.assert_allclose(total_w, minutes[:, m.LOAD_W], atol=0.011)


def error(home, stage):
    return measure(home.power_w, stage.estimate[:, :, WATTS], np.zeros(len(home.names))).error


def flagged(stage, flag):
    return stage.minutes[:, m.FLAGS].astype(int) & flag > 0


def test_parts_add_up_and_beat_answering_off(trained, day):
    decoded = decode(trained, day.minutes)
    assert_sound(decoded)
    for stage in decoded:
        np.testing.assert_array_equal(stage.minutes[:, m.TS], day.minutes[:, m.TS])
        np.testing.assert_allclose(stage.minutes[:, m.LOAD_W], day.minutes[:, m.POWER_W], atol=0.01)
        assert error(day, stage) < 85


def test_confidence_is_the_chance_of_being_right(trained, day):
    estimate = decode(trained, day.minutes).live.estimate
    is_on = day.power_w > [appliance.on_w for appliance in trained.appliances]
    is_right, confidence = (estimate[:, :, STATE] > 0) == is_on, estimate[:, :, CONFIDENCE]
    assert confidence.mean() == pytest.approx(is_right.mean(), abs=0.03)
    assert confidence[~is_right].mean() < confidence[is_right].mean()


@pytest.mark.parametrize("size", [1, 7])
def test_batches_change_nothing(trained, day, size):
    decoder, results = Decoder(trained), []
    for start in range(0, len(day.minutes), size):
        results += decoder.step(day.minutes[start : start + size].copy()) + decoder.settle_due()
    results += decoder.finish()
    for is_live, whole in zip((True, False), decode(trained, day.minutes), strict=True):
        parts = [result[:3] for result in results if isinstance(result, Live) == is_live]
        assert_same(map(np.concatenate, zip(*parts, strict=True)), whole)


def test_the_future_does_not_change_the_past(trained, day):
    changed = day.minutes.copy()
    changed[1005:, m.POWER_W] += 2000
    changed[1005:, m.CURRENT_A] += 9
    before, after = decode(trained, day.minutes), decode(trained, changed)
    assert_same(before.live, after.live, slice(0, 1005))
    assert_same(before.settled, after.settled, slice(0, 1005 - 20))
    assert not np.array_equal(before.live.estimate, after.live.estimate)


def test_a_loaded_model_gives_the_same(trained, day):
    loaded = Model.from_bytes(trained.to_bytes())
    assert loaded.id == trained.id
    for ours, theirs in zip(decode(loaded, day.minutes), decode(trained, day.minutes), strict=True):
        assert_same(ours, theirs)


def test_a_restored_meter_gives_the_same(trained, day):
    steady, restarted, windows = Meter(trained, Timing()), Meter(trained, Timing()), 0
    for i, row in enumerate(day.minutes[400:800]):
        values = dict(zip(m.FIELDS, row[m.POWER_W :], strict=True))
        results = steady.read(row[m.TS], values)
        assert restarted.read(row[m.TS], values) == results
        windows += sum(kind == "window" for kind, _ in results)
        if i % 13 == 0:
            restarted = Meter.restore(restarted.save(), trained, Timing())
    assert windows > 30
    assert restarted.silence() == steady.silence()


def test_meters_share_a_model_and_keep_little(trained, day):
    digest, decoder = replace(trained).id, Decoder(trained)
    decoder.step(day.minutes.copy())
    assert decoder.engine_state.shape == trained.engine.start().shape
    assert decoder.engine_state.nbytes <= 12_000
    assert replace(trained).id == digest


def test_a_missing_field_is_flagged_and_survived(trained, day):
    minutes = day.minutes.copy()
    minutes[300:, [m.CURRENT_A, m.VOLTAGE_V, m.REACTIVE_VAR]] = np.nan
    decoded = decode(trained, minutes)
    assert_sound(decoded)
    assert not flagged(decoded.live, m.MISSING_FIELD)[:300].any()
    assert flagged(decoded.live, m.MISSING_FIELD)[300:].all()
    assert error(day, decoded.live) < 90


def test_absurd_readings_are_survived_and_forgotten(trained, day):
    minutes = day.minutes.copy()
    minutes[10:16, m.POWER_W] = 0, 900_000, -5000, 1e-9, 60_000, 0
    decoded = decode(trained, minutes)
    assert_sound(decoded)
    assert flagged(decoded.live, m.UNSEEN_READING)[11]
    assert decoded.live.other_w[11] > 800_000
    assert error(day, decoded.live) < error(day, decode(trained, day.minutes).live) + 10


def test_holes_and_idle_appliances_train(engine, trained, home, day):
    """No minute has every appliance measured, and most of the heat pump's record is missing."""
    known = home.rows(slice(0, 3 * DAY))
    power_w = known.power_w.copy()
    pump, never_ran, never_read = map(home.names.index, ("heat_pump", "kettle", "microwave"))
    power_w[np.arange(3 * DAY) // 240 % 5 < 3, pump] = np.nan
    power_w[:, never_ran], power_w[:, never_read] = 0, np.nan
    decoded = decode(train(replace(known, power_w=power_w), engine, effort=0.2), day.minutes)
    assert_sound(decoded)
    for (_, estimate, _), whole in zip(decoded, decode(trained, day.minutes), strict=True):
        assert not estimate[:, [never_ran, never_read], STATE].any()
        assert estimate[:, pump, WATTS].sum() > 0.7 * whole.estimate[:, pump, WATTS].sum() > 0
