from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wattsplit_models import minutes as m
from wattsplit_models.generation import Generation
from wattsplit_models.generation.sky import sun_height
from wattsplit_models.grid import Grid, Timing
from wattsplit_models.simulate import Plant, Weather, add_generation, simulate_home
from wattsplit_models.simulate.household import START_TS

BLANK = Generation({})
TRAINING = simulate_home(10, 1)
LATER = simulate_home(6, 2, START_TS + 10 * m.DAY_S)
HOUR = LATER.minutes[:, m.TS] // 3600 % 24


def prepared(generation, minutes):
    minutes = minutes.copy()
    generation.prepare(generation.start(), minutes)
    return minutes


def flagged(minutes, flag):
    return minutes[:, m.FLAGS].astype(int) & flag > 0


def with_plant(home, plant, weather=None):
    """The minutes with no generation columns, and the panels' true output."""
    hidden = add_generation(home, plant, weather, 5, metered=False).minutes
    return hidden, add_generation(home, plant, weather, 5).minutes[:, m.PV_W]


def sky(home, cover):
    ts = home.minutes[::60, m.TS]
    return Weather(ts, cloud_cover=np.full(len(ts), cover))


def pv_error(minutes, true_w):
    return np.abs(np.nan_to_num(minutes[:, m.PV_W]) - true_w).sum() / true_w.sum()


def readings(*stretches_w):
    power_w = np.concatenate(stretches_w)
    return m.make_minutes(START_TS + 60.0 * np.arange(len(power_w)), power_w=power_w)


@pytest.fixture(scope="module")
def hidden():
    return Generation.fit(add_generation(TRAINING, Plant(4), metered=False))


@pytest.fixture(scope="module")
def metered():
    return Generation.fit(add_generation(TRAINING, Plant(4, 1, 5)))


@pytest.fixture(scope="module")
def plain():
    return Generation.fit(TRAINING)


@pytest.fixture(params=["plain", "metered", "blank"])
def unsuspecting(request):
    return BLANK if request.param == "blank" else request.getfixturevalue(request.param)


def test_a_home_without_generation_is_untouched(unsuspecting):
    minutes = prepared(unsuspecting, LATER.minutes)
    np.testing.assert_array_equal(minutes[:, m.LOAD_W], minutes[:, m.POWER_W])
    np.testing.assert_array_equal(minutes[:, m.LOAD_CURRENT_A], minutes[:, m.CURRENT_A])
    assert not minutes[:, [m.FLAGS, m.PV_CLEAR_W, m.PV_SD_W]].any()
    assert np.isnan(minutes[:, m.PV_W]).all()


@pytest.mark.parametrize(
    "odd_w",
    [
        [-3000, 300, -2500, -2400, 300],
        np.full(300, -9999),
        np.zeros(600),
        np.full(600, 12),
        np.random.default_rng(0).normal(0, 1.2, 600),
    ],
    ids=["stray", "stuck", "zero", "steady", "noise at zero"],
)
def test_odd_readings_are_neither_panels_nor_a_battery(plain, odd_w):
    minutes = prepared(plain, readings(np.full(100, 300), odd_w, np.full(100, 300)))
    np.testing.assert_array_equal(minutes[:, m.LOAD_W], minutes[:, m.POWER_W].clip(0))
    np.testing.assert_array_equal(
        minutes[:, m.FLAGS], m.NEGATIVE_LOAD * (minutes[:, m.POWER_W] < 0)
    )


def test_a_reversed_clamp_is_no_array(plain):
    backwards = readings(-LATER.minutes[:, m.POWER_W])
    assert (prepared(BLANK, backwards)[:, m.FLAGS] == m.NEGATIVE_LOAD).all()
    assert (prepared(plain, backwards)[1440:, m.FLAGS] == m.NEGATIVE_LOAD).all()


def test_metered_generation_is_added_back_with_its_current(unsuspecting):
    net = add_generation(LATER, Plant(4, 1, 5)).minutes
    net[:, m.REACTIVE_VAR] = np.nan
    minutes, truth = prepared(unsuspecting, net), LATER.minutes
    np.testing.assert_allclose(minutes[:, m.LOAD_W], truth[:, m.POWER_W], atol=0.01)
    np.testing.assert_allclose(minutes[:, m.LOAD_CURRENT_A], truth[:, m.CURRENT_A], atol=0.02)
    assert np.abs(minutes[:, m.NONACTIVE_VAR] - np.abs(truth[:, m.REACTIVE_VAR])).mean() < 3
    assert not minutes[:, m.FLAGS].any()


def test_without_voltage_the_inverters_current_is_not_passed_off_as_the_loads():
    net = add_generation(LATER, Plant(4)).minutes
    net[:, m.VOLTAGE_V] = np.nan
    is_unknown = np.isnan(prepared(BLANK, net)[:, m.LOAD_CURRENT_A])
    np.testing.assert_array_equal(is_unknown, net[:, m.PV_W] > 0)


@pytest.mark.parametrize("columns", [[m.PV_W], [m.BATTERY_W], [m.PV_W, m.WIND_W, m.BATTERY_W]])
def test_the_opposite_sign_is_found(columns):
    training, later = (add_generation(home, Plant(4, 1, 5)) for home in (TRAINING, LATER))
    for home in (training, later):
        home.minutes[:, columns] *= -1
    generation = Generation.fit(training)
    assert len(generation.summary()) == len(columns)
    for model, start in ((generation, 0), (BLANK, 1440)):
        load_w = prepared(model, later.minutes)[start:, m.LOAD_W]
        np.testing.assert_allclose(load_w, LATER.minutes[start:, m.POWER_W], atol=0.01)


@pytest.mark.parametrize("day", [0, 3])
def test_an_inverter_silent_by_day_is_estimated_and_one_asleep_is_not(unsuspecting, day):
    net = add_generation(LATER, Plant(4), sky(LATER, 0.0)).minutes
    true_w = net[:, m.PV_W].copy()
    calm_hour = 10 + LATER.minutes[:, m.POWER_W].reshape(-1, 24, 60)[day, 10:14].mean(1).argmin()
    is_out = (np.arange(len(net)) // 1440 == day) & (calm_hour == HOUR)
    net[is_out | (true_w < 10), m.PV_W] = np.nan
    minutes = prepared(unsuspecting, net)
    np.testing.assert_array_equal(flagged(minutes, m.INVERTER_SILENT), is_out)
    np.testing.assert_array_equal(flagged(minutes, m.PV_ESTIMATED), is_out)
    assert pv_error(minutes[is_out], true_w[is_out]) < 0.15


def through_grid(minutes, timing):
    return Grid(timing).push(minutes[:, [m.TS, *range(m.POWER_W, m.WIDTH)]], end=True)[0]


def test_a_slow_inverter_is_estimated_between_its_readings_under_cloud():
    net = add_generation(LATER, Plant(4), sky(LATER, 0.5)).minutes
    true_w, last_read = net[:, m.PV_W].copy(), np.arange(len(net)) // 5 * 5
    net[last_read != np.arange(len(net)), m.PV_W] = np.nan
    minutes = prepared(BLANK, through_grid(net, Timing()))
    np.testing.assert_array_equal(minutes[::5, m.PV_W], true_w[::5])
    assert set(minutes[:, m.FLAGS]) <= {0, m.PV_ESTIMATED, m.NEGATIVE_LOAD}
    held_error = np.abs(true_w[last_read] - true_w).sum() / true_w.sum()
    assert pv_error(minutes, true_w) < 0.75 * held_error


def test_an_inverter_that_dies_at_zero_is_found_out_by_export():
    net = add_generation(LATER, Plant(4), sky(LATER, 0.0)).minutes
    true_w = net[:, m.PV_W].copy()
    net[3 * 1440 :, m.PV_W] = np.nan
    minutes = prepared(BLANK, through_grid(net, Timing(generation_hold_s=9 * m.DAY_S)))
    is_out = np.isnan(net[:, m.PV_W])
    assert flagged(minutes, m.INVERTER_SILENT)[is_out & (HOUR > 9) & (HOUR < 17)].all()
    assert pv_error(minutes[is_out], true_w[is_out]) < 0.2


def test_a_silent_battery_is_flagged():
    net = add_generation(LATER, Plant(battery_kwh=5)).minutes[:60]
    net[30:, m.BATTERY_W] = np.nan
    assert flagged(prepared(BLANK, net), m.MISSING_FIELD).tolist() == [False] * 30 + [True] * 30


def test_unmetered_panels_are_learned_and_estimated(hidden):
    assert hidden.has_hidden_pv
    assert "unmetered panels" in hidden.summary()[0]
    net, true_w = with_plant(LATER, Plant(4))
    minutes = prepared(hidden, net)
    assert (minutes[:, m.FLAGS] == m.PV_ESTIMATED).all()
    np.testing.assert_allclose(minutes[:, m.LOAD_W], net[:, m.POWER_W] + minutes[:, m.PV_W])
    assert (minutes[:, m.PV_W] <= minutes[:, m.PV_CLEAR_W] + 1e-6).all()
    assert pv_error(minutes, true_w) < 0.15
    assert not minutes[HOUR < 2, m.PV_W].any()


def test_cloud_widens_the_estimate(hidden):
    def sd_w(cover):
        net, _ = with_plant(LATER, Plant(4), sky(LATER, cover))
        return np.median(prepared(hidden, net)[(HOUR > 9) & (HOUR < 14), m.PV_SD_W])

    assert sd_w(0.5) > 1.5 * sd_w(0.0)


def test_a_kettle_goes_to_the_load_and_clouds_go_to_the_panels(hidden):
    ts = LATER.minutes[:1440, m.TS]
    clear_w = 3700 * sun_height(ts, 48, 0).clip(0)
    light, load_w = np.ones(1440), np.full(1440, 150.0)
    load_w[660:663] += 2750
    light[780:800] = [0.8, 0.5, 0.3, 0.35, 0.28, 0.6, 0.95, 0.7, 0.4, 0.3] * 2
    minutes = prepared(hidden, m.make_minutes(ts, power_w=load_w - clear_w * light))
    np.testing.assert_allclose(minutes[655:670, m.LOAD_W], load_w[655:670], atol=200)
    # The first cloud out of a clear sky is in doubt for some minutes; the next is not.
    assert minutes[781:786, m.PV_SD_W].min() > 3 * minutes[779, m.PV_SD_W]
    assert minutes[790:805, m.LOAD_W].max() < 800


def test_panels_fitted_after_training_are_noticed_and_reported(plain):
    net, true_w = with_plant(LATER, Plant(4))
    for generation in (plain, BLANK):
        minutes = prepared(generation, net)
        assert flagged(minutes, m.NEW_PV)[720:].all()
        assert pv_error(minutes[2880:], true_w[2880:]) < 0.2


def test_a_model_of_metered_panels_serves_a_meter_that_hides_them(metered):
    net, true_w = with_plant(LATER, Plant(4))
    minutes = prepared(metered, net)
    assert pv_error(minutes, true_w) < 0.2
    assert not flagged(minutes, m.NEW_PV).any()


def test_the_envelope_follows_the_year(hidden):
    year = simulate_home(230, 3, START_TS + 10 * m.DAY_S)  # to the end of December
    net, true_w = with_plant(year, Plant(4))
    minutes = prepared(hidden, net)
    last = slice(-14 * 1440, None)
    is_night = sun_height(net[last, m.TS], 48, 0) < -0.2
    assert minutes[last, m.PV_W][is_night].mean() < 10
    assert minutes[last, m.PV_CLEAR_W].max() < 1.6 * true_w[last].max()


def test_a_location_carries_the_envelope_to_another_season(hidden):
    sited = Generation.fit(add_generation(TRAINING, Plant(4), metered=False), (48, 0))
    net, true_w = with_plant(simulate_home(3, 3, START_TS + 220 * m.DAY_S), Plant(4))
    assert pv_error(prepared(sited, net), true_w) < 0.6 * pv_error(prepared(hidden, net), true_w)


def test_a_location_finds_panels_that_never_export():
    busy = replace(TRAINING, minutes=readings(TRAINING.minutes[:, m.POWER_W] + 700))
    home = add_generation(busy, Plant(0.8), metered=False)
    assert home.minutes[:, m.POWER_W].min() > 0
    assert Generation.fit(home, (48, 0)).has_hidden_pv
    busy.minutes[:, m.POWER_W] += 300 * (sun_height(busy.minutes[:, m.TS], 48, 0) < 0)  # lights
    assert not Generation.fit(busy, (48, 0)).has_hidden_pv


@pytest.mark.parametrize("plant", [Plant(4, 0, 5), Plant(battery_kwh=5, policy="tariff")])
@pytest.mark.parametrize("noise_w", [0, 8])
def test_an_unmetered_battery_is_suspected_while_it_holds_the_grid(plant, noise_w):
    net, _ = with_plant(LATER, plant)
    is_held = net[:, m.POWER_W] == 0
    net[:, m.POWER_W] += np.random.default_rng(0).normal(0, noise_w, len(net))
    suspected = flagged(prepared(BLANK, net), m.BATTERY_SUSPECTED)
    assert suspected[is_held].mean() > 0.9
    assert suspected[~is_held].mean() < 0.02
    assert "battery" in Generation.fit(replace(LATER, minutes=net)).summary()[-1]


def test_an_inverter_that_may_not_export_is_no_battery():
    net = add_generation(LATER, Plant(4)).minutes
    net[:, m.PV_W] += net[:, m.POWER_W].clip(max=0)
    net[:, m.POWER_W] = net[:, m.POWER_W].clip(0)
    assert not prepared(BLANK, net)[:, m.FLAGS].any()


def test_batches_and_a_saved_state_change_nothing(hidden):
    net, _ = with_plant(LATER, Plant(4, 0, 5))
    net = np.delete(net, np.s_[700:760], axis=0)
    pieces, state = np.array_split(net.copy(), 3001), hidden.start()
    for piece in pieces:
        state = np.frombuffer(state.tobytes()).copy()
        Generation(hidden.arrays).prepare(state, piece)
    np.testing.assert_array_equal(np.vstack(pieces), prepared(hidden, net))
    assert state.nbytes <= 1500


def test_preparing_twice_does_not_take_an_estimate_for_a_reading(hidden):
    once = prepared(hidden, with_plant(LATER, Plant(4))[0])
    np.testing.assert_array_equal(prepared(hidden, once), once)


WATTS = st.floats(-1e6, 1e6) | st.sampled_from([0.0, -500.0, 3000.0])


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from([1, 1, 1, 40, 900]), WATTS, WATTS | st.just(np.nan))))
def test_any_readings_give_a_finite_load(hidden, rows):
    step_min, power_w, pv_w = np.array([(600, 0, np.nan), *rows]).T
    net = m.make_minutes(START_TS + 60 * step_min.cumsum(), power_w=power_w, pv_w=pv_w)
    results = prepared(hidden, net)[:, [m.LOAD_W, m.PV_CLEAR_W, m.PV_SD_W]]
    assert np.isfinite(results).all()
    assert (results >= 0).all()


def test_a_remix_adds_the_load_and_its_current(metered):
    minutes = prepared(metered, add_generation(LATER, Plant(4, 1, 5)).minutes)
    mixed = metered.remix(minutes, np.full(len(minutes), 2000.0), np.random.default_rng(0))
    np.testing.assert_allclose(mixed[:, m.LOAD_W], minutes[:, m.LOAD_W] + 2000)
    apparent_va = np.hypot(mixed[:, m.LOAD_W], mixed[:, m.REACTIVE_VAR])
    np.testing.assert_allclose(
        mixed[:, m.LOAD_CURRENT_A] * mixed[:, m.VOLTAGE_V], apparent_va, atol=2
    )


def test_submeters_sharpen_the_estimate_in_hindsight(hidden):
    net, true_w = with_plant(LATER, Plant(4))
    live = prepared(hidden, net)
    assert pv_error(hidden.hindsight(live, LATER.power_w), true_w) < 0.7 * pv_error(live, true_w)


def test_a_remix_of_hidden_panels_has_another_sky_over_the_same_load(hidden):
    minutes = prepared(hidden, add_generation(TRAINING, Plant(4), metered=False).minutes)
    minutes, rng = hidden.hindsight(minutes, TRAINING.power_w), np.random.default_rng(0)
    one, two = (hidden.remix(minutes, np.zeros(len(minutes)), rng) for _ in range(2))
    sky_change_w = np.abs(one[:, m.POWER_W] - two[:, m.POWER_W]).mean()
    assert sky_change_w > 200
    assert np.abs(one[:, m.LOAD_W] - TRAINING.minutes[:, m.POWER_W]).mean() < sky_change_w / 3


def test_damaged_arrays_are_refused(hidden):
    with pytest.raises(ValueError, match="state"):
        Generation(hidden.arrays | {"state": np.zeros(3)})
