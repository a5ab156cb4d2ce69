"""Hourly means make up the totals, and are marked as saying nothing of appliances."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from past.parts import DAY_MIN, grid_w, history_csv, stamp
from serve_support import START
from wattsplit.importing.gather import gather
from wattsplit.importing.hourly import load_with_hourly
from wattsplit.importing.options import FileOptions
from wattsplit_models import minutes as m


def read(*paths, **options):
    options = FileOptions(**options)
    home = load_with_hourly(gather(paths, options), options).home
    return home, home.minutes[:, m.FLAGS].astype(int) & m.FILLED > 0


def hours(watts):
    return watts[: len(watts) // 60 * 60].reshape(-1, 60).mean(axis=1)


@pytest.mark.parametrize(
    ("sensors", "options"),
    [
        ({"grid_power": 1}, {}),
        ({"grid_power": 0.001}, {"units": {"sensor.grid_power": "kW"}}),
        ({"l1": 0.75, "l2": 0.25}, {"columns": {"power_w": "l1+l2"}}),
        ({"in": 1.5, "out": 0.5}, {"columns": {"power_w": "in-out"}}),
    ],
)
def test_statistics_come_before_the_states(tmp_path, home, sensors, options):
    watts, fridge_w = grid_w(home), home.power_w[:, home.names.index("fridge")]
    sensors = {name: watts * share for name, share in sensors.items()} | {"fridge_power": fridge_w}
    got, is_filled = read(history_csv(tmp_path / "h.csv", sensors, DAY_MIN, 2000), **options)
    assert got.minutes[:2000, m.TS].tolist() == list(range(START, START + 120_000, 60))
    assert np.flatnonzero(is_filled).tolist() == list(range(DAY_MIN))
    assert_allclose(hours(got.minutes[:, m.POWER_W]), hours(watts[:2000]), atol=0.5)
    assert got.names == ("fridge",)
    assert np.isnan(got.power_w[is_filled]).all()


def test_statistics_alone_with_solar(tmp_path, home):
    pv_w = 2000 * np.sin((np.arange(len(home.minutes)) / DAY_MIN - 0.25) * 2 * np.pi).clip(0)
    sensors = {"grid_power": grid_w(home) - pv_w, "solar_power": pv_w}
    got, is_filled = read(history_csv(tmp_path / "h.csv", sensors, 2 * DAY_MIN, 0))
    assert is_filled.tolist() == [True] * 2 * DAY_MIN
    load_w = got.minutes[:, m.POWER_W] + got.minutes[:, m.PV_W]
    assert_allclose(hours(load_w), hours(grid_w(home)[: 2 * DAY_MIN]), atol=0.5)


def test_a_counter_s_statistics(tmp_path, home):
    kwh = 500 + np.append(0, grid_w(home).cumsum()) / 60_000
    lines = [f"sensor.grid_energy,{kwh[i + 60]:.4f},{stamp(i)}" for i in range(0, DAY_MIN, 60)]
    lines += [
        f"sensor.grid_energy,{kwh[i]:.4f},{stamp(i, 0.001)}" for i in range(DAY_MIN + 1, 3000)
    ]
    (path := tmp_path / "h.csv").write_text("\n".join(["entity_id,state,last_changed", *lines]))
    got, is_filled = read(path)
    assert got.minutes[is_filled, m.TS].tolist() == list(range(START + 3600, START + 86_400, 60))
    assert_allclose(hours(got.minutes[:, m.POWER_W]), hours(grid_w(home)[60:2999]), atol=3)


def test_a_utility_s_hours(tmp_path, home):
    means_w = hours(grid_w(home))
    lines = [f"{stamp(60 * i)},{w / 1000:.3f}" for i, w in enumerate(means_w)]
    (path := tmp_path / "u.csv").write_text("\n".join(["Start,Consumption (kWh)", *lines]))
    got, is_filled = read(path)
    assert is_filled.all()
    assert_allclose(hours(got.minutes[:, m.POWER_W]), means_w, atol=0.6)
