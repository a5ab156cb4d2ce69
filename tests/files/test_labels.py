"""Labels above the home's load are left out, and no others."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import wattsplit
from wattsplit_models import minutes as m
from wattsplit_models.scoring import as_slower
from wattsplit_models.signals.labels import without_impossible
from wattsplit_models.simulate import Plant, simulate_home

HOMES = {
    "plain": {},
    "metered plant": {"plant": Plant(pv_kw=5, wind_kw=2, battery_kwh=8)},
    "hidden panels": {"plant": Plant(pv_kw=5), "metered": False},
    "hidden battery": {"plant": Plant(pv_kw=5, battery_kwh=10), "metered": False},
}


def with_kettle(home, change):
    power_w = home.power_w.copy()
    change(power_w[:, home.names.index("kettle")])
    return replace(home, power_w=power_w)


@pytest.mark.parametrize("name", HOMES)
def test_sound_plugs_lose_nothing(name):
    home = simulate_home(4, **HOMES[name])
    late_and_high = replace(home, power_w=1.1 * np.roll(home.power_w, 1, axis=0) + 20)
    for sound in (home, late_and_high.rows(slice(1, None)), as_slower(home, 300)):
        assert without_impossible(sound)[1] == {}


@pytest.mark.parametrize("name", ["plain", "metered plant", "hidden panels"])
def test_a_stuck_plug_and_a_spike(name):
    def spoil(kettle_w):
        kettle_w[1440:1620], kettle_w[2160] = 9000, 400_000

    spoiled = with_kettle(simulate_home(3, **HOMES[name]), spoil)
    home, counts = without_impossible(spoiled)
    assert counts == {"kettle": 181}
    assert np.flatnonzero(np.isnan(home.power_w).any(axis=1)).tolist() == [*range(1440, 1620), 2160]
    assert not np.isnan(spoiled.power_w).any()


def test_a_plug_that_reads_ten_times_too_high():
    home = with_kettle(simulate_home(3), lambda kettle_w: np.multiply(kettle_w, 10, kettle_w))
    kettle = home.names.index("kettle")
    is_on = home.power_w[:, kettle] > 10_000
    assert is_on.any() and np.isnan(without_impossible(home)[0].power_w[is_on, kettle]).all()


def test_training_says_so_once(caplog):
    rows = np.arange(600)
    kettle_w = np.where((rows % 50 < 3) | (rows >= 500), 2900.0, 0)
    mains_w = 200 + rows % 7 + np.where(rows < 500, kettle_w, 0)
    frame = pl.DataFrame(
        {"ts": m.DAY_S * 20_000 + 60 * rows, "power_w": mains_w, "kettle": kettle_w}
    )
    model = wattsplit.train(frame, engine="bphmm")
    assert caplog.text.count("left out") == caplog.text.count("kettle: left out 100 minute(s)") == 1
    assert wattsplit.disaggregate(frame, model)["kettle"][500:].max() == 0
