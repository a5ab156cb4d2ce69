"""`finished`, the time left, and the events of a wash."""

import numpy as np
import pytest

from alerts.scripted import DISHES, START, WASH, Script, told
from wattsplit.core.meter import Meter
from wattsplit.sources.sample import Sample
from wattsplit_models.grid import Timing
from wattsplit_models.model import Model


def washes(*starts, **info):
    script = Script(starts[-1] + 150, "washer", **info)
    for start in starts:
        script.run("washer", start, WASH)
    return script


def time_left(results, name):
    lives = {(each["ts"] - START) // 60: each for topic, each in results if topic == "live"}
    own = {minute: live["appliances"][name] for minute, live in lives.items()}
    return {minute: each for minute, each in own.items() if "remaining_s" in each}


def events(results):
    return [(e["kind"], (e["ts"] - START) // 60) for topic, e in results if topic == "event"]


@pytest.mark.parametrize("start", range(30, 40, 3))
def test_a_wash_is_told_once_soon_after_its_end(start):
    results = washes(start).play()
    [(kind, name, minute)] = told(results)
    assert (kind, name) == ("finished", "washer")
    assert 10 <= minute - start - len(WASH) <= 20
    assert dict(results)["alert"]["text"] == "Washer has finished."


def test_a_pause_is_no_end():
    script = washes(30).run("washer", 60, [0] * 9)
    assert [minute > 105 for *_, minute in told(script.play())] == [True]


@pytest.mark.parametrize(
    ("name", "watts", "confidence"),
    [
        ("washer", WASH[:15], 0.95),
        ("washer", WASH, 0.52),
        ("dishwasher", DISHES[:50], 0.95),  # one heating, as a washer has
    ],
)
def test_a_short_or_doubtful_run_is_not_told(name, watts, confidence):
    assert not told(Script(200, name).run(name, 30, watts, confidence).play())


def test_a_wash_that_is_lost_under_another_load_is_not_told():
    assert not told(washes(30).run("washer", 80, [0] * 60, confidence=0.6).play())


def test_a_dishwasher_whose_pump_is_missed_is_told_after_its_last_heating():
    heating = [2100] * 12 + [0] * 25
    [(*_, minute)] = told(Script(250, "dishwasher").run("dishwasher", 30, heating * 3).play())
    assert minute > 30 + 2 * len(heating) + 12


def test_a_built_in_kind_that_is_always_in_doubt_is_not_told():
    def play(**info):
        return Script(200, "dishwasher", **info).run("dishwasher", 30, DISHES, 0.7).play()

    assert told(play())
    assert not told(play(builtin=True))
    assert not told(play(lacks=["dishwasher"]))


def test_a_gap_ends_no_wash_but_one_before_the_end_does_no_harm():
    assert not told(washes(30).play([*range(80), *range(140, 180)]))
    assert told(washes(30).play([*range(45), *range(55, 180)]))


def test_minutes_that_go_to_no_appliance_end_no_wash():
    script = washes(30)
    meter = Meter(script.model(), Timing())
    results = script.play(range(80), meter)
    for minute in range(80, 180):
        results += meter.read(START + 60 * minute, {"power_w": 400_000.0 + minute})
    assert not told(results)


def test_a_new_model_that_cannot_see_the_wash_does_not_end_it():
    meter = Meter(washes(30).model(), Timing())
    results = washes(30).play(range(80), meter)
    results += meter.swap(washes(30).run("washer", 80, [0] * 25).model(pause_min=9))
    assert not told(results + washes(30).play(range(80, 180), meter))


@pytest.mark.parametrize(("reports", "texts"), [(180, ["after 75 minutes and 0.7 kWh"]), (80, [])])
def test_a_plug_tells_of_a_wash_unless_it_goes_quiet_first(reports, texts):
    meter, results = Meter(Model.blank(), Timing()), []
    script = washes(30)
    for minute, (ts, load_w) in enumerate(script.readings()):
        if minute < reports:
            report = {"power_w": script.table[minute, 0, 0], "hold_s": 180}
            results += meter.measure("Waschmaschine", Sample("home", ts, report, ts + 0.1))
        meter.clock.place(ts, ts + 0.2, {"power_w": load_w}, 300, False)
        results += meter.read(ts, {"power_w": load_w})
    alerts = [each["text"] for topic, each in results if topic == "alert"]
    assert alerts == [f"Waschmaschine has finished, {text}." for text in texts]
    assert events(results)[0] == ("start", 30)
    assert min(time_left(results, "Waschmaschine")) == 33


def test_a_restart_at_any_minute_changes_nothing():
    script = washes(10, 130)
    model, results = script.model(), []
    meter = Meter(model, Timing())
    for minute in range(280):
        results += script.play([minute], meter)
        meter = Meter.restore(meter.save(), model, Timing())
    assert results == script.play()
    assert len(told(results)) == 2


def test_the_time_left_is_learned_and_goes_by_the_last_heating():
    cold_fill = WASH[:10] + [2000] * 20 + WASH[10:]
    script = washes(10, 160, 310).run("washer", 310, cold_fill)
    left = time_left(script.play(), "washer")
    assert left[40]["remaining_s"] == (90 - 31) * 60  # the kind's usual length
    assert left[190]["remaining_s"] == (75 - 31) * 60
    assert left[190]["progress"] == pytest.approx(31 / 75, abs=0.001)
    assert left[380]["remaining_s"] == (95 - 71) * 60
    assert not left.keys() & {*range(10), *range(105, 160), *range(236, 310)}


def test_a_trained_model_knows_the_length_from_the_first_run():
    memory = {"washer": {"runs": [" ".join(map(str, WASH))]}}
    left = time_left(washes(10, memory=memory).play(), "washer")
    assert left[40]["remaining_s"] == (75 - 31) * 60


def test_a_wash_s_events_keep_its_own_times():
    assert events(washes(30).play()) == [("start", 30), ("end", 105)]


@pytest.mark.parametrize(
    ("name", "watts", "confidence"),
    [("washer", [2000] * 4, 0.99), ("washer", [90] * 25, 0.55), ("fridge", [90] * 8, 0.6)],
)
def test_what_only_looked_like_a_start_has_no_events(name, watts, confidence):
    assert not events(Script(90, name).run(name, 30, watts, confidence).play())


@pytest.mark.parametrize(("name", "confidence"), [("kettle", 0.55), ("fridge", 0.9)])
def test_a_brief_or_sure_run_starts_at_once(name, confidence):
    script = Script(31, name).run(name, 30, np.array([900]), confidence)
    assert events(script.play()) == [("start", 30)]
