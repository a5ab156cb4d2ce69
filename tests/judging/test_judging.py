"""Which homes have what."""

from datetime import UTC
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

import wattsplit
from judging.parts import JANUARY, JULY, car_w, checked, daily_w, plain_w, readings, saved, sun_w
from support import wattsplit as run
from wattsplit.core.meter import Meter
from wattsplit_models import minutes as m
from wattsplit_models.builtin import builtin_model
from wattsplit_models.grid import Timing
from wattsplit_models.judging import NEW_MEMORY, judge_minutes
from wattsplit_models.judging.blocks import START, STOP, WATTS, find_blocks
from wattsplit_models.model import Model
from wattsplit_models.plugs import with_plugs
from wattsplit_models.revision import with_kinds

BLANK = Model.blank()


def compressor_w(days):
    minute = np.arange(days * 1440)
    return 2000 * (minute % 83 < 40) * (1 - 0.2 * np.exp(-(minute % 83) / 3))


def judged(power_w, period_min=15, first_ts=JANUARY, model=BLANK, zone=UTC):
    return judge_minutes(model, checked(power_w, period_min, first_ts), zone)


def answers(has):
    return {thing: each["answer"] for thing, each in has.items()}


def found(has):
    return [thing for thing, each in has.items() if each["answer"] == "yes"]


def test_a_block_is_timed_within_its_slots():
    [block] = find_blocks(np.array([200.0] * 4 + [2000, 7400, 7400, 9000, 7400, 3800] + [200] * 4))
    assert block[[START, STOP, WATTS]].tolist() == [4.75, 9.5, 7200]


@pytest.mark.parametrize("period_min", [1, 15, 30])
@pytest.mark.parametrize(
    ("thing", "added_w"),
    [
        ("ev_charger", car_w(14, 3600)),
        ("ev_charger", car_w(14, 7200)),
        ("ev_charger", car_w(14, 11_000, every=4)),
        ("water_heater", daily_w(14, 3000, (5.2, 6.6), (21.4, 22.4))),
        ("heat_pump", compressor_w(14)),
        ("pv", -sun_w(14)),
    ],
)
def test_each_thing_is_found_and_taken_for_no_other(thing, added_w, period_min):
    assert found(judged(plain_w(14) + added_w, period_min)) == [thing]


@pytest.mark.parametrize("period_min", [1, 15, 30, 60])
def test_a_plain_home_has_none(period_min):
    has = judged(plain_w(14), period_min)
    assert set(answers(has).values()) == {"no"}
    assert all(each["confidence"] < 0.25 and "14 days" in each["evidence"] for each in has.values())


def test_the_evidence_has_the_figures():
    car = judged(plain_w(14) + car_w(14), 60)["ev_charger"]
    assert car["evidence"].startswith("A load of 7.2 kW ran 3.")
    assert "times a week for about 3.6 hours" in car["evidence"] and car["confidence"] > 0.9


def test_it_is_unsure_at_first():
    assert set(answers(judged(plain_w(1) + car_w(1))).values()) == {"unsure"}
    assert set(answers(judged(plain_w(3))).values()) == {"unsure"}


@pytest.mark.parametrize("power_w", [0.0, 777.0])
def test_a_stuck_meter_shows_nothing(power_w):
    assert set(answers(judged(np.full(8 * 1440, power_w), 1)).values()) == {"unsure"}


@pytest.mark.parametrize("period_min", [1, 15])
def test_panels_show_on_a_meter_of_import_alone(period_min):
    pv = judged((plain_w(7) - sun_w(7)).clip(0), period_min)["pv"]
    assert (pv["answer"], pv["is_registered"]) == ("yes", False) and "read 0 W" in pv["evidence"]


def test_a_power_cut_at_noon_is_no_sun():
    power_w = plain_w(7)
    power_w[3 * 1440 + 600 : 3 * 1440 + 840] = 0
    assert judged(power_w)["pv"]["answer"] == "no"


def test_metered_panels_are_registered():
    minutes = m.make_minutes(
        JANUARY + 60 * np.arange(1440), power_w=plain_w(1) - sun_w(1), pv_w=sun_w(1)
    )
    pv = judge_minutes(BLANK, minutes)["pv"]
    assert (pv["answer"], pv["confidence"], pv["is_registered"]) == ("yes", 1, True)


def test_a_car_that_is_sold_fades():
    assert judged(plain_w(84) + np.pad(car_w(21), (0, 63 * 1440)))["ev_charger"]["answer"] == "no"


def test_only_a_winter_rules_a_heat_pump_out():
    assert judged(plain_w(7), first_ts=JULY)["heat_pump"]["answer"] == "unsure"
    south = judged(plain_w(7), first_ts=JULY, zone=ZoneInfo("Australia/Sydney"))
    assert south["heat_pump"]["answer"] == "no"


def test_a_heat_pump_is_remembered_through_the_summer():
    pump = judged(plain_w(200) + np.pad(compressor_w(90), (0, 110 * 1440)))["heat_pump"]
    assert pump["answer"] == "yes" and "last winter" in pump["evidence"]


def test_the_users_word_and_plugs_win():
    model = with_kinds(builtin_model(), {}, has=["heat_pump"], lacks=["ev_charger"])
    has = judged(plain_w(7) + car_w(7), model=with_plugs(model, ["water_heater"]))
    assert [each["confidence"] for each in has.values()][:3] == [0, 1, 1]
    assert found(has) == ["heat_pump", "water_heater"]


def test_a_listed_heat_pump_is_doubted_and_is_no_other_homes(tmp_path, caplog):
    path, out = saved(plain_w(6) + car_w(6), 15, tmp_path), tmp_path / "out.csv"
    kinds = "--kinds", "heat_pump,ev_charger"
    told = run("disaggregate", path, *kinds, "-o", out)
    run("train", path, *kinds, "--engine", "bphmm", "-o", tmp_path / "model")
    for text in (told, caplog.text):
        assert "heat_pump is split because it was listed, but the home seems to have none" in text
        assert "ev_charger is split" not in text
    has = judged(plain_w(6), model=wattsplit.load(tmp_path / "model"))
    assert set(answers(has).values()) == {"no"}


def test_a_meter_with_no_appliances_is_judged_as_its_file_is_and_across_restarts():
    power_w, timing = plain_w(6) + car_w(6), Timing(is_learned=True)
    meter, days = Meter(BLANK, timing), []
    for row in checked(power_w, 15)[::15]:
        meter.read(row[m.TS], {"power_w": row[m.POWER_W]})
        if meter.past.is_due:
            days += [day for _, day in meter.revise_all()]
            meter = Meter.restore(meter.save(), BLANK, timing)
    meter.silence()
    meter.past.finish()
    days += [day for _, day in meter.revise_all()]
    assert days[-1]["has"] == judged(power_w) and found(days[-1]["has"]) == ["ev_charger"]
    assert len(NEW_MEMORY) < 250


def test_a_long_table_is_judged_by_the_command_as_by_the_library(tmp_path):
    homes = {"=car": plain_w(6) + car_w(6), "plain": plain_w(6)}
    frame = pl.concat(
        pl.DataFrame(
            dict(zip(("ts", "power_w"), readings(power_w, 30), strict=True), meter_id=name)
        )
        for name, power_w in homes.items()
    )
    rows = wattsplit.judge(frame)
    assert rows.filter(answer="yes").select("meter_id", "has").rows() == [("=car", "ev_charger")]
    frame.write_csv(path := tmp_path / "fleet.csv")
    run("judge", path, "--meter", "plain", "-o", out := tmp_path / "has.parquet")
    assert pl.read_parquet(out).equals(rows.filter(meter_id="plain").drop("meter_id"))


def test_hindsight_has_a_say_only_at_one_minute():
    power_w = plain_w(3) + compressor_w(3) / 2
    assert judged(power_w, 15, model=builtin_model()) == judged(power_w, 15)
    assert judged(power_w, 1, model=builtin_model()) != judged(power_w, 1)
