"""Exports and data sets, each written here from its documented layout."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from wattsplit.importing.weather import read_weather
from wattsplit_models import minutes as m
from wattsplit_models.errors import InputError

T0 = 1_705_320_000  # 2024-01-15 12:00 UTC
NAN = np.nan


def at(seconds, form="%Y-%m-%dT%H:%M:%S.000Z"):
    return datetime.fromtimestamp(T0 + seconds, UTC).strftime(form)


def rows(header, *cells, step=60, count=3):
    return [header, *(",".join(map(str, (T0 + step * i, *cells))) for i in range(count))]


def power(home):
    return home.minutes[:, m.POWER_W]


def test_what_cannot_be_an_appliance_is_left(write, read):
    header = (
        "ts,power_w,idx,energy_kwh,reading,Frequency,other,temp_c,note,spare,tv,tv.current_a,idle"
    )
    lines = [
        f"{T0 + 60 * i},300,{i},1,{5000 + i * 7},50,1,20,ok,,{i % 2 * 90},0.5,0" for i in range(30)
    ]
    path = write(header, *lines)
    home, _, left = read(path)
    assert home.names == ("tv", "idle")
    assert list(home.current_a) == ["tv"]
    assert list(left) == header.split(",")[2:10]
    assert read(path, appliances=("TV",)).home.names == ("tv",)
    with pytest.raises(InputError, match="no column 'tvv': did you mean 'tv'"):
        read(path, appliances=("tvv",))
    with pytest.raises(InputError, match="'reading' is no appliance: a counter"):
        read(path, appliances=("reading",))
    with pytest.raises(InputError, match="cannot name an appliance"):
        read(path, columns={"other": "tv"})


def test_columns_named_by_flags(write, read):
    path = write("Wann;Bezug;Ein-speisung;Dach;K1", f"{T0};0,5;0,2;-300;0,09")
    columns = {"ts": "wann", "power_w": "Bezug-Ein-speisung", "pv_w": "-Dach", "fridge": "K1"}
    home = read(path, columns=columns, units={"*": "kW", "dach": "W"}).home
    assert home.minutes[0, [m.POWER_W, m.PV_W]].tolist() == [300, 300]
    assert (home.names, home.power_w.tolist()) == (("fridge",), [[90]])


def test_home_assistant(write, read, caplog):
    hourly = [f"sensor.grid_power,999,{at(-3600 * hours)}" for hours in (3, 2, 1)]
    grid = [
        f"sensor.grid_power,{0.2 + s // 60 / 10},{at(s + 0.5)[:-5]}.001Z" for s in range(0, 600, 10)
    ]
    plug = {-3700: 0, 90: 120, 300: "unavailable", 480: 0}
    path = write(
        "entity_id,state,last_changed,current_temperature",
        *(f"sensor.fridge_power,{value},{at(s)}" for s, value in plug.items()),
        *hourly,
        *grid,
        f"switch.fridge,on,{at(1)}",
        f"sensor.fridge_energy,12.5,{at(1)}",
        f"climate.hall,heat,{at(1)},19.5",
    )
    with pytest.raises(InputError, match="may be kW"):
        read(path)
    home = read(path, units={"sensor.grid_power": "kW"}).home
    assert home.minutes[0, m.TS] == T0
    assert_allclose(power(home), 200 + 100 * np.arange(10), atol=0.01)
    assert home.names == ("fridge",)
    assert_allclose(home.power_w[:, 0], [0, 60, 120, 120, 120, 120, NAN, NAN, 0, 0])
    assert "hourly statistics" in caplog.text


def test_home_assistant_phases_add_up_and_a_steady_value_stands(write, read):
    lines = [f"sensor.l1,{100 + s % 20},{at(s + 1)}" for s in range(0, 1200, 10)]
    path = write("entity_id,state,last_changed", *lines, f"sensor.l2,50,{at(1)}")
    home = read(path, columns={"power_w": "sensor.l1+l2"}).home
    assert_allclose(power(home), [155] * 20, atol=0.1)


def test_shelly(write, read):
    header = "timestamp," + ",".join(
        f"{p}_{c}"
        for p in "ab"
        for c in (
            "total_act_energy",
            "total_act_ret_energy",
            "max_act_power",
            "avg_voltage",
            "avg_current",
        )
    )
    for step, watts in ((60, 720), (300, 144)):
        home = read(write(*rows(header, 15, 0, 999, 230, 4, 0, 3, 0, 231, 1, step=step))).home
        assert home.minutes[0, m.POWER_W : m.REACTIVE_VAR].tolist() == [watts, 5, 230]
        assert (home.names, home.period_s) == ((), step)
    lines = [f"{at(600 * i, '%F %R')},50.0,10.0,229,233" for i in range(3)]
    path = write("Date/time UTC,Active energy Wh (1),Returned energy Wh (1),Min V,Max V", *lines)
    home = read(path, timezone="Asia/Tokyo").home
    assert (home.minutes[0, m.TS], power(home).tolist()) == (T0, [240] * 30)


@pytest.mark.parametrize(("unit", "watts"), [("kWatts", 1000), ("kWhs", 60_000)])
def test_emporia(write, read, unit, watts):
    channels = "Mains_A", "Mains_B", "Mains_C", "Dryer-Dryer", "Other-Dryer", "Other-Spare"
    header = "Time Bucket (America/New_York)," + ",".join(f"My-Vue-{c} ({unit})" for c in channels)
    legs = [0.1 + i / 1000 for i in range(5)] + [0.3] * 20 + [0.1, 0.2]  # an outage, filled flat
    lines = [
        f"01/02/2024 07:{i:02}:00,{leg},0.1,No CT,0.05,0.02,No CT" for i, leg in enumerate(legs)
    ]
    home = read(write(header, *lines)).home
    assert home.minutes[0, m.TS] == T0 - 13 * m.DAY_S
    assert_allclose(power(home) / watts, np.add(legs[:5] + legs[-2:], 0.1))
    assert home.names == ("Dryer",)
    assert_allclose(home.power_w / watts, 0.07, rtol=1e-6)


def test_influxdb(write, read):
    notes = "#group,false,false,false,false,true,true,true", "#default,_result,,,,,,"
    flux = write(
        *notes,
        ",result,table,_time,_value,_field,_measurement,device",
        *(f",,0,{at(60 * i)[:-1]}000000Z,400,power,home,mains" for i in range(3)),
        *(f",,1,{at(60 * i)},2.5,current,home,mains" for i in range(3)),
        "",
        *notes,
        ",result,table,_value,_time,_measurement,_field,device",
        *(f",,2,90,{at(60 * i)},home,power,fridge" for i in range(3)),
    )
    home = read(flux).home
    assert home.minutes[:, m.POWER_W : m.VOLTAGE_V].tolist() == [[400, 2.5]] * 3
    assert (home.names, home.power_w.tolist()) == (("fridge",), [[90]] * 3)
    lines = [
        f"{unit},{(T0 + 60 * i + 1) * 10**9},{entity},{value}"
        for i in range(3)
        for unit, entity, value in (("kW", "grid_power", 0.4), ("W", "tv_power", 9.5))
    ]
    home = read(write("name,time,entity_id,value", *lines)).home
    assert (power(home).tolist(), home.names, home.power_w.max()) == ([400] * 3, ("tv",), 9.5)


def test_refit_is_averaged_over_time(write, read):
    lines = [
        f"{at(s + 3600, '%F %T')},{T0 + s},{300 + 2000 * (s >= 45)},{2000 * (s >= 45)},0"
        for s in (0, 8, 16, 45, 50, 58, 66, 74, 119)
    ]
    home, _, left = read(write("Time,Unix,Aggregate,Appliance1,Issues", *lines))
    assert home.minutes[:, [m.TS, m.POWER_W]].tolist() == [[T0, 800], [T0 + 60, 2300]]
    assert (home.power_w.tolist(), list(left)) == ([[500], [2000]], ["Issues"])


def test_uci(write, read):
    header = "Date;Time;Global_active_power;Global_reactive_power;Voltage;Global_intensity;"
    path = write(
        header + "Sub_metering_1;Sub_metering_2;Sub_metering_3",
        "1/2/2007;00:00:00;1.250;0.100;240.000;5.200;0.000;1.000;17.000",
        "1/2/2007;00:01:00;?;?;?;?;?;?;",
    )
    home = read(path).home
    assert home.minutes[:, [m.TS, *range(m.POWER_W, m.PV_W)]].tolist() == [
        [1_170_288_000, 1250, 5.2, 240, 100]
    ]
    assert dict(zip(home.names, home.power_w[0], strict=True)) == {
        "kitchen": 0,
        "laundry": 60,
        "water_heater": 1020,
    }


def test_ampds2_in_both_layouts(write, read, tmp_path):
    header = "UNIX_TS,WHE,RSE,MHE,CDE,FGE,UNE"
    wide = [
        write(*rows(header, 900, 1, 1, 500, 100, 1), name="Electricity_P.csv"),
        write(*rows(header, 9, 1, 1, 2.5, 1.5, 1), name="Electricity_I.csv"),
    ]
    own = [
        write(
            "unix_ts,V,I,f,DPF,APF,P,Pt,Q,Qt,S,St",
            *(f"+{T0 + 60 * k},120,{i},60,1,1,{p},7,3,7,8,7" for k in range(3)),
            name=f"Electricity_{code}.csv",
        )
        for code, p, i in (("CDE", 500, 2.5), ("FGE", 100, 1.5), ("WHE", 900, 9))
    ]
    for paths in (wide, own, [tmp_path]):
        home = read(*paths).home
        assert home.minutes[:, m.POWER_W : m.VOLTAGE_V].tolist() == [[900, 9]] * 3
        assert (home.names, home.power_w[0].tolist()) == (("CDE", "FGE"), [500, 100])
        assert home.current_a["FGE"].tolist() == [1.5] * 3
    assert power(read(*own[:2], appliances=()).home).tolist() == [600] * 3
    home = read(*wide, columns={"power_w": "appliances"}, appliances=("CDE",)).home
    assert home.minutes[0, m.POWER_W : m.VOLTAGE_V].tolist() == [500, 2.5]


def test_months_join_and_plugs_take_their_files_names(write, read):
    def meter(name, watts, minutes, step=60):
        lines = [f"{T0 + s},{watts}" for s in range(60 * minutes[0], 60 * minutes[1], step)]
        return write("ts,power_w", *lines, name=name)

    months = meter("house-2024-01.csv", 500, (0, 6)), meter("house-2024-02.csv", 500, (4, 12))
    assert power(read(*months).home).tolist() == [500] * 12
    plugs = meter("tv.csv", 80, (2, 6)), meter("kettle.csv", 200, (8, 11), step=5)
    with pytest.raises(InputError, match="the data has house, tv, kettle"):
        read(*months, *plugs)
    home = read(*months, *plugs, columns={"power_w": "house"}).home
    assert (power(home).tolist(), home.names) == ([500] * 12, ("tv", "kettle"))
    assert_allclose(
        home.power_w.T, [[NAN] * 2 + [80] * 4 + [NAN] * 6, [NAN] * 8 + [200] * 3 + [NAN]]
    )


def test_files_with_and_without_a_zone_need_one(write, read):
    mains = write(*rows("ts,power_w", 500), name="a.csv")
    plug = write("time,tv", "2024-01-15 13:01,80", name="b.csv")
    with pytest.raises(InputError, match="csv name no zone"):
        read(mains, plug)
    with pytest.raises(InputError, match="'tv' has no values while the mains has"):
        read(mains, plug, timezone="UTC", appliances=("tv",))
    assert list(read(mains, plug, timezone="UTC").left) == ["tv"]
    assert_allclose(read(mains, plug, timezone="Europe/Paris").home.power_w[:, 0], [NAN, 80, NAN])


def test_weather(write):
    header = '"Date/Time","Year","Time","Data Quality",'
    header += '"Temp (C)","Dew Point Temp (C)","Wind Spd (km/h)","Weather"'
    weather = read_weather(
        write(
            header,
            '"2024-01-15 04:00","2024","04:00","x","4.5","1","36","Rain,Fog"',
            '"2024-01-15 05:00","2024","05:00","x","","1","18","Mainly Clear"',
        )
    )
    assert (weather.ts.tolist(), weather.ghi_wm2) == ([T0, T0 + 3600], None)
    assert_allclose(
        [weather.temp_c, weather.wind_ms, weather.cloud_cover], [[4.5, NAN], [10, 5], [1, 0.3]]
    )
    weather = read_weather(
        write(*rows("unix_ts,station,ghi_Wm2,temp_F,wind_ms", "A", 600, 50, 3, count=1))
    )
    assert_allclose([weather.ghi_wm2, weather.temp_c, weather.wind_ms], [[600], [10], [3]])
    with pytest.raises(InputError, match="a unit"):
        read_weather(write(*rows("ts,wind", 3)))


def test_an_appliance_never_stands_in_for_a_missing_mains(write, read):
    with pytest.raises(InputError, match="no power_w column"):
        read(write(*rows("ts,current_a,fridge", 1, 90)))
    assert power(read(write(*rows("ts,Haus (W)", 400))).home).tolist() == [400] * 3


def test_a_column_named_as_in_an_export_does_not_replace_power_w(write, read):
    home = read(write(*rows("ts,power_w,fridge,active_energy_wh", 400, 90, 5))).home
    assert (power(home).tolist(), home.names) == ([400] * 3, ("fridge",))


def test_results_are_no_appliances_and_a_kitchen_counter_is(write, read):
    header = "ts,power_w,kitchen_counter,tv.state,tv.confidence,pv_estimated_w,tv_on"
    assert read(write(*rows(header, 400, 90, 1, 0.9, 700, 1))).home.names == ("kitchen_counter",)


def test_an_appliance_refused_for_its_name_can_be_vouched_for(write, read):
    path = write(*rows("ts,power_w,bike_battery", 400, 90))
    with pytest.raises(InputError, match="--unit 'bike_battery=W'"):
        read(path, appliances=("bike_battery",))
    assert read(path, units={"bike_battery": "W"}).home.names == ("bike_battery",)


@pytest.mark.parametrize("form", ["%Y%m%dT%H%M%SZ", "%Y%m%dT%H%M%S+0000", "%Y%m%dT%H%M%S"])
def test_iso_8601_without_separators(write, read, form):
    home = read(write("ts,power_w", f"{at(0, form)},400", f"{at(60, form)},500")).home
    assert home.minutes[:, m.TS].tolist() == [T0, T0 + 60]


def test_a_half_filled_meter_column_does_not_thin_the_mains(write, read):
    lines = [f"{T0 + 60 * i},400,{'house' if i % 5 else ''}" for i in range(20)]
    with pytest.raises(InputError, match="'meter' names a meter in some rows"):
        read(write("ts,power_w,meter", *lines))
    assert len(read(write("ts,power_w,note", *lines)).home.minutes) == 20


def test_a_nested_time_column_is_named(tmp_path, read):
    pl.DataFrame({"ts": [[T0]], "power_w": [400]}).write_parquet(tmp_path / "a.parquet")
    with pytest.raises(InputError, match="time column holds lists"):
        read(tmp_path / "a.parquet")
