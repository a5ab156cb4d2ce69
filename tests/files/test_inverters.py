"""An inverter is generation, or a question, and never an appliance."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from wattsplit_models import minutes as m
from wattsplit_models.errors import InputError
from wattsplit_models.simulate import Plant, simulate_home

HOME = simulate_home(2, plant=Plant(pv_kw=3))
TS, GRID_W, PV_W = HOME.minutes[:, [m.TS, m.POWER_W, m.PV_W]].T
PLUGS = dict(zip(HOME.names, HOME.power_w.T, strict=True))


@pytest.fixture
def table(tmp_path):
    def table(**columns):
        pl.DataFrame({"ts": TS, "mains": GRID_W, **PLUGS, **columns}).write_csv(tmp_path / "a.csv")
        return tmp_path / "a.csv"

    return table


@pytest.mark.parametrize("name", ["opendtu_ac_power", "solarnet_power_photovoltaics", "shelly_3"])
def test_an_inverter_in_home_assistant(write, read, name):
    lines = [
        f"sensor.{entity},{watts[i]:.0f},{TS[i] + 1}"
        for entity, watts in {"grid_power": GRID_W, name: PV_W, "kettle": PLUGS["kettle"]}.items()
        for i in np.flatnonzero(np.diff(watts.round(), prepend=np.inf))
    ]
    path = write("entity_id,state,last_changed", *lines)
    home = read(path).home
    assert home.names == ("kettle",)
    assert_allclose(home.minutes[:, m.PV_W], PV_W, atol=1)
    assert_allclose(read(path, appliances=()).home.minutes, home.minutes)


def test_two_inverters_add_up_and_their_strings_do_not(table, read):
    east_w, west_w = 0.6 * PV_W, 0.4 * PV_W
    path = table(opendtu_dc_power=1.05 * east_w, opendtu_ac_power=east_w, hm_600_power=west_w)
    home, _, left = read(path)
    assert (home.names, list(left)) == (HOME.names, ["opendtu_dc_power"])
    assert_allclose(home.minutes[:, m.PV_W], PV_W, atol=0.01)


def test_an_inverters_other_sensors_are_no_appliances(table, read):
    assert read(table(opendtu_limit_absolute=np.full(len(TS), 800))).home.names == HOME.names


def test_its_unit_is_asked_for_and_makes_it_no_appliance(table, read):
    path = table(roof=PV_W / 1000)
    with pytest.raises(InputError, match="--unit 'roof=kW'"):
        read(path)
    assert_allclose(read(path, units={"roof": "kW"}).home.minutes[:, m.PV_W], PV_W, atol=0.01)


@pytest.mark.parametrize("name", ["growatt_output_power", "channel_b"])
def test_beside_a_meter_of_the_load_it_is_a_question(table, read, caplog, name):
    path = table(mains=GRID_W + PV_W, **{name: PV_W})
    home = read(path).home
    assert home.names == HOME.names and np.isnan(home.minutes[:, m.PV_W]).all()
    assert f"left out '{name}': is it solar power" in caplog.text


def test_a_load_that_follows_the_sun_is_an_appliance(table, read):
    path = table(mains=GRID_W + PV_W / 2, pv_w=PV_W, solar_diverter=PV_W / 2)
    assert read(path).home.names == (*HOME.names, "solar_diverter")
