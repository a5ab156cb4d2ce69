import numpy as np
import pandas as pd
import pvlib
import pytest

from support import wattsplit
from wattsplit.importing.homes import read_home
from wattsplit_models import minutes as m
from wattsplit_models.errors import InputError
from wattsplit_models.generation.site import tilted_wm2
from wattsplit_models.generation.sky import clear_sky_wm2, sun_direction, sun_height
from wattsplit_models.simulate import Plant, Weather, add_generation, simulate_home
from wattsplit_models.simulate.household import START_TS
from wattsplit_models.simulate.plant import battery_power_w, pv_power_w, wind_power_w

TS = START_TS + 60.0 * np.arange(3 * 1440)


def test_pv_equals_pvlib():
    light, air = np.random.default_rng(0).uniform((0, -20), (1200, 45), (500, 2)).T
    cell = pvlib.temperature.ross(light, air, noct=45)
    expected = pvlib.pvsystem.pvwatts_dc(light, cell, 4000, -0.0036)
    np.testing.assert_allclose(pv_power_w(4000, light, air), expected)


def test_heat_lowers_the_output():
    assert pv_power_w(1, np.array(1000), np.array(30)) == pytest.approx(0.8695)


@pytest.mark.parametrize("site", [(48, 0), (49.25, -123), (-34, 151), (69, 19)])
def test_the_sun_is_where_pvlib_has_it(site):
    ts = 1_767_225_600 + 40_000.0 * np.arange(800)
    sun = pvlib.solarposition.get_solarposition(pd.to_datetime(ts, unit="s"), *site)
    height = sun_height(ts, *site)
    np.testing.assert_allclose(np.degrees(np.arcsin(height)), sun["elevation"], atol=1)
    expected = pvlib.clearsky.haurwitz(sun["zenith"])["ghi"]
    np.testing.assert_allclose(clear_sky_wm2(height), expected, atol=15)


@pytest.mark.parametrize("site", [(48, 0), (-34, 151), (69, 19)])
@pytest.mark.parametrize("facing", [(0, 0), (40, 180), (20, 90), (40, 330)])
def test_a_tilted_panel_gets_the_light_that_pvlib_gives_it(site, facing):
    """They differ most at sunrise, where pvlib lifts the sun by refraction."""
    ts = 1_767_225_600 + 40_000.0 * np.arange(800)
    sun = pvlib.solarposition.get_solarposition(pd.to_datetime(ts, unit="s"), *site)
    sky = pvlib.clearsky.simplified_solis(sun["apparent_elevation"])
    angles = *facing, sun["apparent_zenith"], sun["azimuth"]
    expected = pvlib.irradiance.get_total_irradiance(*angles, sky["dni"], sky["ghi"], sky["dhi"])
    miss = np.abs(tilted_wm2(sun_direction(ts, *site), *facing) - expected["poa_global"])
    assert miss.max() < 30 and miss.mean() < 2


def test_the_turbine_follows_its_curve():
    wind_ms = np.array([0, 2.9, 3, 7.5, 12, 24.9, 25, 40])
    assert wind_power_w(1000, wind_ms).tolist() == [0, 0, 0, 500, 1000, 1000, 0, 0]


@pytest.mark.parametrize("policy", ["self-consumption", "tariff"])
def test_the_battery_keeps_its_limits_and_its_books(policy):
    need_w = 3000 * np.sin(TS / 9000)
    power_w, soc = battery_power_w(Plant(battery_kwh=5, battery_kw=2, policy=policy), TS, need_w)
    assert np.abs(power_w).max() == pytest.approx(2000)
    assert (soc.min(), soc.max()) == (0.1, 0.95)
    stored_kwh = (0.96 * (-power_w).clip(0) - power_w.clip(0) / 0.96).cumsum() / 60_000
    np.testing.assert_allclose(0.5 + stored_kwh / 5, soc)
    assert (power_w <= need_w.clip(0) + 1e-6).all()  # it never feeds the grid


def test_the_tariff_charges_by_night_for_the_peaks():
    power_w, _ = battery_power_w(Plant(battery_kwh=5, policy="tariff"), TS, np.full(len(TS), 400))
    hour = TS // 3600 % 24
    assert set(hour[power_w < 0]) <= {23, 0, 1, 2, 3, 4, 5, 6}
    assert set(hour[power_w > 0]) == {8, 9, 10, 17, 18, 19, 20, 21}


def test_generation_changes_only_the_active_current(home):
    net = add_generation(home, Plant(4, 1, 5)).minutes
    load_w = net[:, m.POWER_W] + net[:, m.PV_W :].sum(1)
    np.testing.assert_allclose(load_w, home.minutes[:, m.POWER_W], atol=0.01)
    apparent_va = np.hypot(net[:, m.POWER_W], net[:, m.REACTIVE_VAR])
    assert np.abs(net[:, m.CURRENT_A] * net[:, m.VOLTAGE_V] - apparent_va).mean() < 2
    hidden = add_generation(home, Plant(4, 1, 5), metered=False).minutes
    np.testing.assert_array_equal(hidden[:, : m.PV_W], net[:, : m.PV_W])
    assert np.isnan(hidden[:, m.PV_W :]).all()


def test_measured_weather_is_used_as_it_is():
    home = simulate_home(3)
    light = 800 * sun_height(TS, 48, 0).clip(0)
    weather = Weather(TS, light, np.full(len(TS), 10.0), np.full(len(TS), 7.5))
    minutes = add_generation(home, Plant(2, 1), weather).minutes
    np.testing.assert_allclose(minutes[:, m.PV_W], pv_power_w(2000, light, 10), atol=0.06)
    assert (minutes[:, m.WIND_W] == 500).all()


def test_borrowed_days_shine_at_the_sites_noon():
    ts = TS - 400 * m.DAY_S
    weather = Weather(ts, 800 * sun_height(ts, 38, -106).clip(0))
    pv_w = add_generation(simulate_home(2), Plant(2), weather).minutes[:, m.PV_W]
    assert np.average(np.arange(2880) % 1440, weights=pv_w) == pytest.approx(720, abs=10)


def test_hourly_weather_gains_clouds_and_gusts_and_keeps_its_mean():
    ts = TS[::60]
    light = 0.65 * clear_sky_wm2(sun_height(ts, 48, 0))
    weather = Weather(ts, light, np.full(len(ts), 10.0), np.full(len(ts), 7.5))
    minutes = add_generation(simulate_home(3), Plant(1, 1), weather).minutes
    assert minutes[:, m.PV_W].mean() == pytest.approx(pv_power_w(1000, light, 10).mean(), rel=0.05)
    assert minutes[:, m.WIND_W].mean() == pytest.approx(500, rel=0.05)
    assert np.abs(np.diff(minutes[:, [m.PV_W, m.WIND_W]], axis=0)).max(0).min() > 150


def test_reported_cloud_dims_the_made_up_sun():
    def energy(cover):
        weather = Weather(TS[::60], cloud_cover=np.full(72, cover))
        return add_generation(simulate_home(3), Plant(1), weather).minutes[:, m.PV_W].sum()

    assert energy(1.0) < 0.6 * energy(0.0)


def test_the_home_is_seeded_and_has_a_remainder():
    home = simulate_home(7, seed=3)
    np.testing.assert_array_equal(home.minutes, simulate_home(7, seed=3).minutes)
    assert not np.array_equal(home.power_w, simulate_home(7, seed=4).power_w)
    assert len(home.names) == len(home.current_a) == len(home.reactive_var) == 8
    assert home.power_w.min() >= 0
    assert (home.power_w.max(0) > 100).all()
    assert (home.minutes[:, m.POWER_W] - home.power_w.sum(1)).min() > 50


@pytest.mark.parametrize("name", ["home.csv", "home.csv.gz", "home.parquet"])
def test_the_command_writes_what_training_reads(tmp_path, name):
    wattsplit("simulate", "--days", 1, "--pv-kw", 3, "--seed", 2, "-o", tmp_path / name)
    read, made = read_home([tmp_path / name]), simulate_home(1, 2, plant=Plant(3))
    assert read.names == made.names
    np.testing.assert_allclose(read.minutes[:, m.POWER_W :], made.minutes[:, m.POWER_W :])
    np.testing.assert_allclose(read.power_w, made.power_w)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--pv-kw", "4000"], "pv_kw must be from 0 to 1000"),
        (["--wind-kw", "nan"], "wind_kw must be"),
        (["--battery-kw", "3"], "add --battery-kwh"),
        (["--hidden"], "nothing to hide"),
        (["--site", "London"], "latitude,longitude"),
        (["--days", "0"], "from a minute to"),
    ],
)
def test_mistakes_are_named(tmp_path, words, cause):
    with pytest.raises(InputError, match=cause):
        wattsplit("simulate", "-o", tmp_path / "home.csv", *words)
