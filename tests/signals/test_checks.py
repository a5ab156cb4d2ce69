"""Bad values in a simulated home's signal."""

import itertools

import numpy as np
import polars as pl
import pytest

import wattsplit
from benchmarks.signals import DAY, FAULTS, POWER, PV, TS, checked, has_flag, readings_of
from support import wattsplit as command
from wattsplit_models import faults
from wattsplit_models import minutes as m
from wattsplit_models.grid import Timing
from wattsplit_models.home import Home
from wattsplit_models.signals.signal import Signal
from wattsplit_models.simulate import Plant, add_generation

T = 1_780_315_200
NAMED = (*faults.FAULTS, "after_gap", "filled")
# With neither a sign nor PV, nothing but the meter's counter could tell export from load.
PAIRS = [pair for pair in itertools.combinations(FAULTS, 2) if pair != ("unsigned", "PV at 0")]


@pytest.fixture(scope="module")
def homes():
    return {(seed, pv): readings_of(seed, pv) for seed in range(6) for pv in (False, True)}


def error(minutes, load_w, where=slice(None)):
    return abs(np.nansum(minutes[where, m.LOAD_W]) / load_w[where].sum() - 1)


def test_clean_homes_raise_nothing_and_are_not_changed(homes):
    for readings, load_w in homes.values():
        minutes = checked(readings)
        assert not has_flag(minutes, NAMED).any()
        assert minutes[:, m.LOAD_W] == pytest.approx(load_w.clip(0), abs=0.1)


@pytest.mark.parametrize("metered", [False, True])
@pytest.mark.parametrize("plant", [Plant(4), Plant(5, 2, 8), Plant(0, 0, 8, policy="tariff")])
def test_clean_plants_raise_nothing(home, plant, metered):
    minutes = add_generation(home, plant, metered=metered).minutes
    readings = np.column_stack(
        [minutes[:, m.TS], minutes[:, m.POWER_W :], np.full((len(minutes), 2), np.nan)]
    )
    assert not has_flag(Signal(Timing()).push(readings)[0], NAMED).any()


@pytest.mark.parametrize("names", [(name,) for name in FAULTS] + PAIRS, ids=" and ".join)
def test_the_energy_is_right_or_the_cause_is_named_and_the_rest_is_right(homes, names):
    """Each fault lasts a day from its own start. The rest is what lies 6 hours or more outside."""
    rng = np.random.default_rng([list(FAULTS).index(name) for name in names])
    readings, load_w = homes[rng.integers(6), any(FAULTS[name].needs_pv for name in names)]
    readings, is_rest = readings.copy(), np.ones(len(load_w), bool)
    for name in names:
        start = DAY + rng.integers(DAY // 2)
        FAULTS[name].spoil(readings[start : start + DAY])
        is_rest[start : start + DAY + 360] = False
    minutes = checked(readings)
    causes = tuple(flag for name in names for flag in FAULTS[name].names)
    assert error(minutes, load_w) < 0.02 or has_flag(minutes, causes).any()
    is_rest &= ~has_flag(minutes, NAMED)
    assert is_rest.mean() > 0.4
    assert error(minutes, load_w, is_rest) < 0.02


@pytest.mark.parametrize(
    ("name", "within"),
    [("spikes", 0.02), ("wrapped export", 0.001), ("reversed", 0.001), ("kW", 0.001),
     ("PV late", 0.01), ("load side", 0.001), ("unsigned", 0.1)],
)  # fmt: skip
def test_the_right_value_is_used_where_it_can_be_had(homes, name, within):
    """From the second day on, minute by minute."""
    readings, load_w = homes[3, FAULTS[name].needs_pv]
    readings = readings.copy()
    FAULTS[name].spoil(readings)
    minutes = checked(readings)[DAY:]
    is_counted = ~has_flag(minutes, ("left_out",))
    assert is_counted.mean() > 0.9
    miss_w = np.abs(minutes[:, m.LOAD_W] - load_w[DAY:])
    assert miss_w[is_counted].sum() < within * load_w[DAY:].sum()


@pytest.mark.parametrize("lag", [-2, 2, 3])
def test_pv_is_aligned_either_way(homes, lag):
    readings, load_w = homes[3, True]
    readings = readings.copy()
    readings[:, PV] = np.roll(readings[:, PV], lag)
    assert checked(readings)[2 * DAY :, m.LOAD_W] == pytest.approx(load_w[2 * DAY :], abs=0.1)


@pytest.mark.parametrize("name", FAULTS)
def test_one_reading_at_a_time_equals_the_whole(name):
    readings = readings_of(1, True, has_registers=True)[0][: 2 * DAY]
    FAULTS[name].spoil(readings[400:])
    readings = readings[~np.isnan(readings[:, POWER])]
    whole = Signal(Timing(is_learned=True)).push(readings.copy(), end=True)[0]
    signal = Signal(Timing(is_learned=True))
    parts = [signal.push(reading[None])[0] for reading in readings]
    np.testing.assert_array_equal(np.vstack([*parts, signal.finish()]), whole)


def send(served, watts, step=60):
    for i, value in enumerate(watts):
        served.send(T + step * i + 0.5, {"ts": T + step * i, "power_w": float(value)})


@pytest.mark.parametrize("spike_w", [360_000, 655_350, 65_535, 32_767, 6553.5, -50_000])
@pytest.mark.parametrize("step", [5, 60])
def test_spikes_are_left_out_and_told_once(serve, spike_w, step):
    served, watts = serve(), 200.0 + np.arange(3600 // step) % 3
    watts[[20, 21, 40]] = spike_w
    send(served, watts, step)
    assert (served.kwh(), served.faults()) == (pytest.approx(0.201, abs=0.001), ["spike"])
    assert served.results("alert")[0]["text"] == faults.FAULTS["spike"]


def test_a_22_kw_charger_is_no_spike_and_a_large_building_is_served(serve):
    for levels_w in ([150, 22_150, 31_000, 150], [80_000, 60_000, 140_000, 90_000]):
        served, watts = serve(), np.repeat(levels_w, 60) + np.arange(240) % 3
        send(served, watts)
        assert (served.live("load_w"), served.faults()) == (watts.tolist(), [])


def test_a_frozen_value_is_load_but_no_appliance(serve, home, model):
    served, watts = serve(model), home.minutes[:600, m.POWER_W].copy()
    watts[200:560] = 2284.2
    send(served, watts)
    assert (served.kwh(), served.faults()) == (pytest.approx(watts.sum() / 60_000), ["frozen"])
    assert served.live("other_w")[230:560] == [2284.2] * 330
    assert "frozen" not in served.live("flags")[560]


def test_a_check_can_be_turned_off(serve):
    served = serve(meters={"home": {"trust": "frozen"}})
    send(served, [2000] * 200)
    assert served.faults() == []


def test_what_is_left_out_is_not_counted(serve):
    served = serve()
    send(served, [*(300 + np.arange(60) % 3), *(300_000 + 1000 * (np.arange(60) % 3))])
    assert served.kwh() == pytest.approx(0.301, abs=0.001)
    assert served.results("window")[-1]["import_kwh"] == pytest.approx(0.301, abs=0.001)
    assert served.faults()[-1] == "wrong_unit"
    assert (served.live("load_w")[-1], served.live("grid_w")[-1]) == (0, None)


def test_a_reversed_clamp_invents_no_panels_and_may_be_turned_again(serve, home, model):
    served, watts = serve(model), home.minutes[: 2 * DAY, m.POWER_W]
    send(served, np.r_[-watts[:DAY], watts[DAY:]])
    assert served.faults() == ["wrong_sign"]
    assert not {"new_pv", "pv_estimated"} & set().union(*served.live("flags"))
    for part in (slice(DAY // 2, DAY), slice(DAY + 60, None)):
        assert served.live("load_w")[part] == pytest.approx(watts[part], abs=0.01)


def test_a_file_says_what_is_wrong_in_the_same_words(home, model_path, tmp_path, caplog):
    clean = pl.DataFrame({"ts": home.minutes[:DAY, m.TS], "power_w": home.minutes[:DAY, m.POWER_W]})
    spoiled = clean.with_columns(-pl.col("power_w"))
    spoiled[300, "power_w"] = -360_000
    spoiled[[*range(600), *range(720, DAY)]].write_csv(tmp_path / "in.csv")
    command("disaggregate", tmp_path / "in.csv", "--model", model_path, "-o", tmp_path / "o.csv")
    for text in (
        faults.FAULTS["wrong_sign"],
        faults.FAULTS["spike"],
        "No readings came for 2.0 hours",
    ):
        assert text in caplog.text
    total_w = pl.read_csv(tmp_path / "o.csv").drop("ts").sum_horizontal()
    assert total_w[:300].to_numpy() == pytest.approx(clean["power_w"][:300].to_numpy(), abs=0.1)


def test_a_files_counter_fills_its_outage(home, model):
    watts = home.minutes[:600, m.POWER_W]
    columns = {
        "ts": home.minutes[:600, m.TS],
        "power_w": watts,
        "import_kwh": 70 + (watts.cumsum() - watts) / 60_000,
    }
    parts = wattsplit.disaggregate(pl.DataFrame(columns)[[*range(200), *range(500, 600)]], model)
    assert parts.drop("ts").sum_horizontal().sum() == pytest.approx(watts.sum(), rel=0.001)


def test_training_takes_no_minute_of_a_frozen_spell(homes):
    readings = homes[0, False][0].copy()
    readings[500:700, POWER] = 2284.2
    minutes = checked(readings)
    kept = Home(minutes, (), minutes[:, :0]).usable().minutes[:, m.TS]
    assert kept.tolist() == np.delete(readings[:, TS], np.s_[500:700]).tolist()


@pytest.mark.parametrize("name", ["frozen", "frozen at 0", "unsigned", "export as 0"])
def test_the_counter_gives_what_the_power_lacks(name):
    readings = readings_of(2, FAULTS[name].needs_pv, has_registers=True)[0]
    readings[:, PV] = np.nan
    grid_w = readings[:, POWER].copy()
    FAULTS[name].spoil(readings[DAY:])
    minutes = checked(readings)
    is_named = has_flag(minutes, FAULTS[name].names)
    assert is_named.sum() > 300
    assert minutes[is_named, m.POWER_W].sum() == pytest.approx(grid_w[is_named].sum(), rel=0.05)


def _on_a_battery(grid_w, setpoint_w):
    """It takes or gives up to 2.5 kW, and is never full or empty."""
    return grid_w - (grid_w - setpoint_w).clip(-2500, 2500)


@pytest.mark.parametrize("is_metered", [False, True])
@pytest.mark.parametrize(
    ("pv_of", "grid_of"),
    [
        (lambda load, pv: np.minimum(pv, load + 600), lambda grid: grid),
        (lambda load, pv: np.minimum(pv, load - 20), lambda grid: grid),
        (lambda load, pv: pv.clip(0, 800), lambda grid: grid),
        (lambda load, pv: 0.15 * pv * (np.arange(len(pv)) > 2000), lambda grid: grid),
        (lambda load, pv: pv, lambda grid: _on_a_battery(grid, 1.5)),
        (lambda load, pv: pv, lambda grid: _on_a_battery(grid, 50)),
    ],
    ids=["export limit", "zero export", "clipping", "new balcony", "battery", "battery at 50 W"],
)
def test_a_grid_that_is_held_at_a_limit_is_no_fault(homes, is_metered, pv_of, grid_of):
    for seed in range(6):
        readings, load_w = homes[seed, True]
        readings, pv_w = readings.copy(), pv_of(load_w, readings[:, PV]).clip(0)
        noise_w = np.random.default_rng(seed).normal(0, 0.5, len(pv_w))
        readings[:, POWER] = (grid_of(load_w - pv_w) + noise_w).round(1)
        readings[:, PV] = pv_w if is_metered else np.nan
        assert not has_flag(checked(readings), NAMED).any()


@pytest.mark.parametrize("period", [5, 15])
def test_a_meter_that_samples_agrees_with_its_counter(period):
    for seed in range(3):
        readings = readings_of(seed, True, has_registers=True)[0]
        readings[np.arange(len(readings)) % period > 0, 1:] = np.nan
        assert not has_flag(checked(readings), NAMED).any()


@pytest.mark.parametrize("watts", [[5], [2.4, 2.3, 2.7, 2.4, 2.5]])
def test_an_empty_home_is_no_fault(serve, watts):
    served = serve()
    send(served, np.resize(np.repeat(watts, 10), 300))
    assert (served.kwh(), served.faults()) == (pytest.approx(np.mean(watts) / 200, abs=0.001), [])


@pytest.mark.parametrize(
    "spike",
    [{"power_w": 360_000, "current_a": 1565}, {"pv_w": 6553.5}, {"current_a": 6553.5},
     {"voltage_v": 6553.5}],
)  # fmt: skip
def test_any_field_may_spike(serve, spike):
    served, usual = serve(), {"power_w": 1000, "current_a": 4.4, "voltage_v": 230, "pv_w": 0}
    for i in range(30):
        served.send(T + 60 * i, usual | (spike if i == 10 else {}))
    assert (served.kwh(), served.faults()) == (pytest.approx(0.5), ["spike"])


def test_milliwatts_stay_left_out_when_the_home_rests(serve):
    served = serve()
    send(served, np.repeat([300, 301_234, 290_123, 61_234, 28_123, 301], 10))
    assert served.kwh() == pytest.approx(0.1, abs=0.001)


def test_training_takes_no_minute_of_a_reversed_clamp_before_it_was_known(homes):
    readings, load_w = homes[2, False]
    readings = readings.copy()
    readings[DAY : 2 * DAY, POWER] *= -1
    minutes = Signal(Timing()).push(readings, end=True)[0]
    kept = Home(minutes, (), minutes[:, :0]).usable().minutes
    assert len(minutes) > len(kept) > len(minutes) - 120
    rows = np.searchsorted(minutes[:, m.TS], kept[:, m.TS])
    assert kept[:, m.POWER_W] == pytest.approx(load_w[rows])
