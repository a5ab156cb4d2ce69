"""`left_on`, `stopped` and `always_on_rose`."""

import orjson
import pytest

from alerts.scripted import DAY, Script, fridge, oven, told
from wattsplit.core.meter import Meter
from wattsplit_models.builtin import builtin_model
from wattsplit_models.grid import Timing
from wattsplit_models.minutes import POWER_W, TS


def meals(name, lengths, last):
    script = Script(400 * len(lengths) + last + 60, name)
    for number, minutes in enumerate([*lengths, last]):
        script.run(name, 400 * number, oven(minutes))
    return script


@pytest.mark.parametrize(
    ("name", "lengths", "limit"),
    [
        ("oven", [], 240),
        ("oven", [50] * 5, 180),
        ("oven", [50, 50, 50, 130, 130], 260),
        ("oven", [50, 50, 50, 200, 200], 320),
        ("iron", [], 120),
        ("heater", [100] * 8, 240),
    ],
)
def test_left_on_goes_by_the_appliance_s_own_runs(name, lengths, limit):
    [(kind, appliance, minute)] = told(meals(name, lengths, 360).play())
    assert (kind, appliance) == ("left_on", name)
    assert 0 <= minute - 400 * len(lengths) - limit <= 25


def test_one_fault_does_not_raise_the_limit():
    assert len(told(meals("oven", [50] * 5 + [360], 360).play())) == 2


@pytest.mark.parametrize("name", ["heater", "heat_pump", "ev_charger"])
def test_what_may_run_for_hours_is_not_told_at_first(name):
    assert not told(meals(name, [], 600).play())


def test_two_meals_with_a_gap_between_are_not_one():
    assert not told(meals("oven", [], 400).play([*range(100), *range(300, 460)]))


def test_an_oven_that_the_model_lacks_is_told_as_a_load():
    script = Script(1500, "kettle")
    for start in range(30, 1000, 100):
        script.other_w[start : start + 40] += oven(40)
    script.other_w[1100:1460] += oven(360)
    assert told(script.play()) == [("left_on", None, 1379)]


def cold(then):
    script = Script(DAY + len(then), "fridge").run("fridge", 0, fridge(DAY))
    return script.run("fridge", DAY, then)


@pytest.mark.parametrize(("watts", "limit", "word"), [(0, 240, "cold"), (90, 480, "rest")])
def test_a_fridge_that_stops_cycling_is_told_once(watts, limit, word):
    results = cold([watts] * DAY).play()
    [(kind, name, minute)] = told(results)
    assert (kind, name) == ("stopped", "fridge")
    assert abs(minute - DAY - limit) <= 30
    assert word in dict(results)["alert"]["text"]


def test_a_dead_fridge_is_told_in_spite_of_unsure_runs():
    assert told(cold([0] * 400).run("fridge", DAY, fridge(400), confidence=0.6).play())


def test_a_fridge_is_not_dead_for_being_out_of_sight():
    script = cold([0] * 600)
    assert not told(script.play([*range(DAY), *range(DAY + 500, DAY + 600)]))
    meter = Meter(script.model(), Timing())
    results = script.play(range(DAY), meter) + meter.swap(script.model(pause_min=9))
    assert not told(results + script.play(range(DAY, DAY + 600), meter))
    script.other_w[DAY:] += 7000
    assert not told(script.play())


def test_a_home_with_no_fridge_is_not_told_of_one():
    assert not told(Script(DAY, "fridge").run("fridge", 0, fridge(200)).play())


@pytest.mark.parametrize(
    ("extra_w", "days"),
    [
        ([0] * 5 + [80] * 5, [8]),
        ([0] * 5 + [80, 80, 0, 80], []),
        ([80] * 3 + [0] * 3 + [80] * 4, []),
    ],
)
def test_always_on_must_rise_for_three_days_above_what_it_was(extra_w, days):
    script = Script(DAY * len(extra_w))
    script.other_w += [watts for watts in extra_w for _ in range(DAY)]
    results = script.play()
    assert [minute // DAY for *_, minute in told(results)] == days
    assert not days or "from 100 W to 180 W" in dict(results)["alert"]["text"]


def test_the_built_in_model_on_a_home_with_its_oven_left_on(home):
    meter, results = Meter(builtin_model(), Timing()), []
    power_w = home.minutes[:, POWER_W].copy()
    power_w[3 * DAY : 3 * DAY + 360] += oven(360)
    for ts, watts in zip(home.minutes[:, TS].tolist(), power_w.tolist(), strict=True):
        results += meter.read(ts, {"power_w": watts})
    alerts = told(results)
    assert [(kind, minute // DAY) for kind, _, minute in alerts if kind != "finished"] == [
        ("left_on", 3)
    ]
    assert {name for kind, name, _ in alerts if kind == "finished"} >= {"dishwasher"}
    assert len(orjson.dumps(meter.watch.save())) < 800
