"""Cumulative energy: each kWh is counted once, in the interval in which it was used."""

from datetime import UTC, datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose

from wattsplit.importing.gather import gather
from wattsplit.importing.options import FileOptions
from wattsplit.importing.roles import assign
from wattsplit_models import minutes as m
from wattsplit_models.errors import InputError
from wattsplit_models.simulate import Plant, simulate_home

T0 = 1_705_276_800  # a midnight
HOME = simulate_home(2, start_ts=T0)
WATTS = HOME.minutes[:, m.POWER_W]
SUNNY = simulate_home(2, start_ts=T0 + 150 * m.DAY_S, plant=Plant(pv_kw=4))
GRID_W = SUNNY.minutes[:, m.POWER_W]


def counted(watts, start=0.0):
    return start + np.append(0, np.cumsum(watts)) / 60_000


def table(columns, every=1, digits=5):
    rows = np.round(np.column_stack(list(columns.values())), digits)
    lines = (",".join(map(str, (T0 + 60 * i, *row))) for i, row in enumerate(rows.tolist()))
    return [",".join(["time", *columns]), *list(lines)[::every]]


def states(entity, values, minutes=None, late_s=0.25):
    """Home Assistant's rows, which mark changes."""
    minutes = np.arange(len(values)) if minutes is None else minutes
    changes = np.flatnonzero(np.diff(values, prepend=np.inf))
    times = (datetime.fromtimestamp(T0 + 60 * minutes[i] + late_s, UTC) for i in changes)
    return [
        f"sensor.{entity},{values[i]},{t.isoformat()}" for i, t in zip(changes, times, strict=True)
    ]


def assert_gives(home, watts, every=1, atol=1.0):
    assert home.minutes[:, m.TS].tolist() == list(range(T0, T0 + 60 * len(watts), 60))
    ours, theirs = (w.reshape(-1, every).mean(axis=1) for w in (home.minutes[:, m.POWER_W], watts))
    assert_allclose(ours, theirs, atol=atol)


@pytest.mark.parametrize("every", [1, 15, 60])
@pytest.mark.parametrize(
    ("header", "scale"),
    [("Import kWh", 1), ("Total (Wh)", 1e3), ("1.8.0 [MWh]", 1e-3), ("energy", 1), ("value", 1e3)],
)
def test_a_counter_in_any_unit_at_any_rate(write, read, header, scale, every):
    home = read(write(*table({header: counted(WATTS, 8000) * scale}, every, 8))).home
    assert_gives(home, WATTS, every)
    assert (home.period_s, home.names) == (60 * every, ())


@pytest.mark.parametrize("rows", [2, 3, 8])
def test_a_short_counter(write, read, rows):
    watts = np.full(15 * (rows - 1), 200.0)
    columns = {"Import kWh": counted(watts, 41.5), "Export kWh": counted(0 * watts, 0.2)}
    assert_gives(read(write(*table(columns, 15))).home, watts)


def test_a_register_that_stands_still_is_known_by_its_fellow(write, read):
    watts = np.full(120, -400.0)
    columns = {"Import kWh": counted(0 * watts, 0.02), "Export kWh": counted(-watts, 3)}
    assert_gives(read(write(*table(columns, 15))).home, watts)


def test_a_doubt_is_asked(write, read):
    path = write("ts,energy_kwh", *(f"{T0 + 900 * i},{0.25 * (i + 1)}" for i in range(3)))
    with pytest.raises(InputError, match="'energy_kwh=kWh-total' or --unit 'energy_kwh=kWh/row'"):
        read(path)
    assert_gives(read(path, units={"energy_kwh": "kWh-total"}).home, np.full(30, 1000))
    assert_gives(read(path, units={"*": "kWh/row"}).home, np.repeat([1000, 2000, 3000], 15))


@pytest.mark.parametrize(
    "headers",
    [
        ("Import T1 kWh", "Import T2 kWh", "Export T1 kWh", "Export T2 kWh"),
        ("1-0:1.8.1 (kWh)", "1-0:1.8.2 (kWh)", "1-0:2.8.1 (kWh)", "1-0:2.8.2 (kWh)"),
        [f"electricity_{way}_{t}" for way in ("delivered", "returned") for t in (1, 2)],
        [f"p1_meter_3c39e7_total_power_{way}_t{t}" for way in ("import", "export") for t in (1, 2)],
        [f"meter_energy_{way}_tarif_{t}" for way in ("consumption", "production") for t in (1, 2)],
    ],
)
@pytest.mark.parametrize("has_total", [False, True])
def test_tariffs_add_up_and_export_is_taken_off(write, read, headers, has_total):
    is_low = np.arange(len(GRID_W)) % 1440 < 300
    parts = [(way * GRID_W).clip(0) * tariff for way in (1, -1) for tariff in (is_low, ~is_low)]
    columns = {name: counted(watts, 500) for name, watts in zip(headers, parts, strict=True)}
    if has_total:
        columns[headers[0].replace("T1 ", "").replace("8.1", "8.0").rstrip("_t1")] = counted(
            GRID_W.clip(0)
        )
    columns |= {"L1 max W": np.append(GRID_W, 0), "Total gas used": counted(WATTS, 70)}
    home = read(write(*table(columns, 15))).home
    assert_gives(home, GRID_W, 15)
    assert home.names == ()


def test_a_net_register_runs_both_ways(write, read):
    assert_gives(read(write(*table({"Net (kWh)": counted(GRID_W, 900)}, 5))).home, GRID_W, 5)


def spoiled(rows, values):
    kwh = counted(WATTS, 8000)
    kwh[rows] = values
    return kwh


KWH = counted(WATTS)
ROW = np.arange(len(KWH))
MISHAPS = {
    "reset": np.where(ROW > 1000, KWH - KWH[1000], KWH + 8000),
    "daily": KWH - KWH[np.maximum(ROW - 1, 0) // 1440 * 1440],
    "daily, with zeros": np.where(ROW % 500 == 250, 0, KWH - KWH[(ROW - 1).clip(0) // 1440 * 1440]),
    "decimal wrap": (KWH + 99_990) % 100_000,
    "binary wrap": (KWH + 60) % 65.536,
    "zeros": spoiled(slice(7, -7, 20), 0),
    "zero at first": np.append(0, spoiled([], 0)[1:]),
    "leaps": spoiled([100, 900, 901], 4_294_967.295),
    "dips": spoiled([100, 900, 901], [4000, 0, 17]),
    "new meter": KWH + np.where(ROW > 1000, 312, 8000),
}


@pytest.mark.parametrize("name", MISHAPS)
def test_mishaps_add_no_energy_and_lose_none(write, read, name):
    home = read(write(*table({"import_kwh": MISHAPS[name]}))).home
    is_blind = name in ("new meter", "zero at first")  # for one minute
    assert_gives(home, WATTS, 60, atol=60)
    assert home.minutes[:, m.POWER_W].mean() == pytest.approx(
        WATTS.mean(), abs=1 if is_blind else 0.01
    )


def test_a_long_hole_is_spread_and_told(write, read, caplog):
    watts = read(write(*table({"import_kwh": spoiled(slice(601, 900), 0)}))).home.minutes[
        :, m.POWER_W
    ]
    assert_allclose(watts, [*WATTS[:600], *[WATTS[600:900].mean()] * 300, *WATTS[900:]], atol=1)
    assert "1 hole(s) of over an hour" in caplog.text


@pytest.mark.parametrize("tick", [0.01, 0.1, 1])
def test_coarse_ticks_are_no_bursts(write, read, tick):
    watts = np.repeat([150.0, 3000, 150], [1200, 120, 1560])
    kwh = np.floor(counted(watts, 500) / tick + 1e-6) * tick
    ours = read(write(*table({"import_kwh": kwh}))).home.minutes[:, m.POWER_W]
    assert ours.sum() / 60_000 == pytest.approx(kwh[-1] - kwh[0], abs=1e-4)
    assert_allclose(ours[:1190], 150, atol=tick * 60 + 2)
    assert_allclose(ours[1230:1300].mean(), 3000, rtol=0.02)


def test_a_counter_that_is_read_more_often_than_it_moves(write, read):
    home = read(write(*table({"import_kwh": counted(WATTS, 70)[ROW // 5 * 5]}))).home
    assert_gives(home, WATTS.reshape(-1, 5).mean(axis=1).repeat(5))


def test_home_assistant_energy_after_its_hourly_statistics(write, read):
    kettle_w = SUNNY.power_w[:, SUNNY.names.index("kettle")].astype(float)
    lines = ["entity_id,state,last_changed"]
    for entity, watts in {
        "grid_energy_import": GRID_W.clip(0),
        "grid_energy_export": (-GRID_W).clip(0),
        "opendtu_yieldtotal": SUNNY.minutes[:, m.PV_W],
        "kettle_energy": kettle_w * (kettle_w > 100),
        "gas_energy": WATTS,
    }.items():
        kwh = counted(watts, 300).round(4)
        for hour in range(24):
            lines += states(entity, kwh[[60 * hour + 60]], [60 * hour], late_s=0)
        lines += states(entity, kwh[1440:], ROW[1440:])
    home = read(write(*lines)).home
    ours = np.append(GRID_W[:60], home.minutes[:, m.POWER_W])
    assert (home.minutes[0, m.TS], home.names) == (T0 + 3600, ("kettle",))
    assert_allclose(*(w.reshape(-1, 60).mean(axis=1) for w in (ours, GRID_W)), atol=3)
    assert_allclose(ours[1440:], GRID_W[1440:], atol=60)
    assert np.nansum(home.minutes[:, m.PV_W]) == pytest.approx(SUNNY.minutes[:, m.PV_W].sum(), 0.01)
    is_known = ~np.isnan(home.power_w[1380:, 0])
    assert kettle_w[1440:][is_known].max() > 2000
    assert_allclose(home.power_w[1380:, 0][is_known], kettle_w[1440:][is_known], atol=100)


def test_home_assistants_energy_dashboard(write, read):
    times = (f"2024-01-15T0{hour}:00:00.000Z" for hour in range(3))
    home = read(
        write(
            f"entity_id,type,unit,{','.join(times)}",
            "sensor.t1,grid_consumption,kWh,0.1,0.2,",
            "sensor.t2,grid_consumption,Wh,,100,400",
            "sensor.t1_cost,grid_consumption_cost,EUR,9,9,9",
            "sensor.out,grid_return,kWh,0,0,0.5",
            "sensor.roof,solar_production,kWh,0,0,1",
            "sensor.gas,gas_consumption,kWh,5,5,5",
            "sensor.fridge_energy,device_consumption,kWh,0.05,0.06,0.07",
        )
    ).home
    assert_gives(home, np.repeat([100, 300, -100], 60))
    assert (home.names, home.power_w[::60, 0].tolist()) == (("fridge",), [50, 60, 70])
    assert home.minutes[::60, m.PV_W].tolist() == [0, 0, 1000]


def beside_power(header, watts):
    drawn, returned = counted(GRID_W.clip(0), 900), counted((-GRID_W).clip(0), 40)
    return table({header: np.append(watts, 0), "import_kwh": drawn, "Export (Wh)": 1000 * returned})


def test_registers_beside_power_are_kept_in_kwh(write):
    roles = assign(gather([write(*beside_power("power_w", GRID_W))], FileOptions()), FileOptions())
    assert_allclose(roles.fields["power_w"].values[:-1], GRID_W, atol=1e-3)
    assert not roles.appliances
    assert_allclose(roles.counters["import_kwh"].values, counted(GRID_W.clip(0), 900), atol=1e-4)
    assert_allclose(roles.counters["export_kwh"].values, counted((-GRID_W).clip(0), 40), atol=1e-4)


@pytest.mark.parametrize(
    ("header", "factor", "told"),
    [("power", 1e-3, "is in kW"), ("power_w", -1, "import negative"), ("Haus", -1e-3, "kW, with")],
)
def test_registers_show_a_wrong_unit_or_sign(write, read, caplog, header, factor, told):
    home = read(write(*beside_power(header, factor * GRID_W))).home
    assert_gives(home.rows(slice(-1)), GRID_W)
    assert told in caplog.text


def test_registers_fill_an_outage(write, read):
    lines = beside_power("power_w", GRID_W)
    watts = read(write(*lines[:1000], *lines[1400:])).home.minutes[:-1, m.POWER_W]
    assert (len(watts), watts.mean()) == (len(GRID_W), pytest.approx(GRID_W.mean(), abs=1))


def test_a_meters_power_is_preferred_to_its_registers(write, read):
    lines = ["entity_id,state,last_changed", *states("p1_meter_power_l1", GRID_W / 3)]
    lines += states("p1_meter_power", GRID_W - 3000)
    lines += states("p1_meter_energy_import", counted((GRID_W - 3000).clip(0), 50))
    lines += states("p1_meter_energy_export", counted((3000 - GRID_W).clip(0), 50))
    home, taken, _ = read(write(*lines))
    assert (taken, home.names) == ({"power_w": "sensor.p1_meter_power"}, ())


def test_a_plugs_counter_is_not_the_mains(write, read):
    lines = table({"Haus (W)": np.append(WATTS, 0), "fridge_energy_kwh": counted(WATTS / 9, 5)})
    assert_gives(read(write(*lines)).home.rows(slice(-1)), WATTS)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (table({"import_kwh": counted(WATTS, 9) * 1000}), "faster than any home's"),
        (table({"import_kwh": counted(WATTS, 9000)}, 1440), "24.0 hours apart"),
        (table({"import_kwh": [9000]}), "one reading"),
    ],
)
def test_counters_that_give_no_power(write, read, lines, message):
    with pytest.raises(InputError, match=message):
        read(write(*lines))
