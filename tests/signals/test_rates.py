"""Meters at any rate, with no settings, and outages that their own counters fill."""

import numpy as np
import pytest

T = 1_780_315_200
HOUR = 3600


def watts(second):
    """A mean of 600 W over any half hour."""
    return 600 + 300 * np.sin(2 * np.pi * second / 1800)


def test_a_mixed_fleet_gives_each_meters_energy(serve):
    served, periods = serve(), (10, 30, 50, 60, 120, 300, 900)
    for second in range(0, 4 * HOUR, 10):
        for period in (each for each in periods if second % each == 0):
            reading = {"ts": T + second, "power_w": watts(second)}
            served.send(T + second, reading, f"wattsplit/m{period}/reading")
        served.listen(10)
    for period in periods:
        assert served.kwh(f"m{period}") == pytest.approx(2.4, rel=0.01)
        assert served.live("ts", f"m{period}") == list(range(T, T + 4 * HOUR, 60))
    assert served.dropped.total() <= 2  # the first extra readings of the 30 s and 50 s meters
    assert served.live("hold_s", "m900")[-1] == 1830


def test_a_hob_that_pulses_is_averaged(serve):
    served = serve()
    for second in range(0, HOUR, 10):
        served.send(
            T + second, {"ts": T + second, "power_w": 2000 * (second % 60 >= 30) + second % 7}
        )
    assert (served.kwh(), served.dropped) == (pytest.approx(1, rel=0.02), {})


@pytest.mark.parametrize("phase_s", [0, 30])
@pytest.mark.parametrize("batch_s", [60, 300])
def test_batches_lose_no_reading(serve, phase_s, batch_s):
    served = serve()
    for start in range(phase_s, 1800, batch_s):
        served.listen(batch_s)
        for second in range(start, start + batch_s, 10):
            served.send(
                T + start + batch_s, {"ts": T + second, "power_w": 2000 * (second % 60 >= 30)}
            )
    assert served.dropped == {}
    assert set(served.live("load_w")[1:]) == {1000}


def test_a_meter_that_reports_on_change(serve):
    rng, served = np.random.default_rng(0), serve()
    steps_s = np.exp(rng.uniform(np.log(3), np.log(1800), 150)).round()
    levels_w = rng.uniform(100, 2000, len(steps_s)).round()
    for second, step_s, level_w in zip(steps_s.cumsum() - steps_s, steps_s, levels_w, strict=True):
        served.send(T + second, {"power_w": level_w})
        served.listen(step_s)
    assert served.kwh() == pytest.approx(steps_s @ levels_w / 3.6e6, rel=0.02)


def test_a_meter_may_change_its_rate_and_be_restarted(serve):
    served, second = serve(), 0
    for period in (60, 10, 60, 300, 60):
        for _ in range(4 * HOUR // period):
            served.send(T + second, {"ts": T + second, "power_w": watts(second)})
            second += period
        served.restart()
    assert served.kwh() == pytest.approx(12, rel=0.01)
    assert served.live("ts")[-1] == T + second - 60  # answered at once again


def test_a_stated_period_is_kept(serve):
    served = serve(period_s=60)
    for second in range(0, HOUR, 300):
        served.send(T + second, {"ts": T + second, "power_w": 600})
    assert len(served.live("ts")) == 12


def test_a_device_that_reports_every_quarter_hour(serve):
    served = serve(meters={"home": {"sources": [{"topic": "meter/w"}]}})
    for second in range(0, 6 * HOUR + 1, 900):
        served.send(T + second, 600 + second % 7, "meter/w")
        served.listen(900 * (second < 6 * HOUR))
    assert served.kwh() == pytest.approx(3.6, rel=0.02)


def reading(second, **more):
    return {"power_w": 1000 + second % 7, "import_kwh": round(500 + second / HOUR, 3)} | more


@pytest.mark.parametrize("period", [10, 60, 300])
@pytest.mark.parametrize("away_s", [1200, 6 * HOUR])
def test_the_counter_fills_an_outage_as_other(serve, model, period, away_s):
    served = serve(model)
    for second in (*range(0, HOUR, period), *range(HOUR + away_s, 2 * HOUR + away_s, period)):
        served.send(T + second, reading(second, ts=T + second))
        if second == HOUR + away_s:
            served.restart()
    assert served.kwh() == pytest.approx(2 + away_s / HOUR, rel=0.01)
    assert served.live("ts") == list(range(T, T + 2 * HOUR + away_s, 60))
    filled = [each for each in served.results("live") if "filled" in each["flags"]]
    assert len(filled) >= away_s / 60 - 1
    assert all(each["other_w"] == each["load_w"] for each in filled)
    assert served.faults() == []


def test_an_untimed_backlog_is_kept_by_a_counter_on_its_own_topic(serve):
    served = serve(
        meters={"home": {"sources": [{"preset": "shelly-gen1", "topic": "shellies/em"}]}}
    )
    for second in range(0, 3 * HOUR, 30):
        is_queued = HOUR <= second < 2 * HOUR
        arrival_s = T + (2 * HOUR - 1 + second / 1e4 if is_queued else second)
        served.send(arrival_s, 1000 + second % 7, "shellies/em/emeter/0/power")
        served.send(arrival_s, round(500_000 + second / 3.6, 1), "shellies/em/emeter/0/total")
    assert served.kwh() == pytest.approx(3, rel=0.01)


def test_export_is_filled_too(serve):
    served = serve()
    for second in range(0, HOUR, 60):
        served.send(T + second, reading(second, export_kwh=20.001))
    for second in range(4 * HOUR, 5 * HOUR, 60):
        served.send(T + second, reading(second - 2 * HOUR, export_kwh=25.001))
    served.settle()
    last = served.results("window")[-1]
    assert (last["import_kwh"], last["export_kwh"]) == pytest.approx((3, 5), rel=0.01)


@pytest.mark.parametrize("after", [{"import_kwh": None}, {"import_kwh": 0}, {"import_kwh": 9e6}])
def test_a_loss_is_told_where_no_counter_can_fill_it(serve, after):
    served = serve()
    for second in range(0, HOUR, 60):
        served.send(T + second, reading(second))
    for second in range(7 * HOUR, 7 * HOUR + 600, 60):
        served.send(T + second, reading(second) | after)
    assert served.kwh() == pytest.approx(7 / 6, rel=0.01)
    [alert] = served.results("alert")
    assert (alert["fault"], alert["lost_kwh"]) == ("lost", pytest.approx(6, rel=0.01))
    assert "6.0 hours" in alert["text"]


@pytest.mark.parametrize(
    ("scale", "faults", "kwh"),
    [
        (1, [], 6),
        (0.001, ["wrong_unit"], 6),
        (-1, ["wrong_sign"], 6),
        (3, ["counter_mismatch"], 18),
    ],
)
def test_the_counter_vouches_for_the_power(serve, scale, faults, kwh):
    served = serve()
    for second in range(0, 6 * HOUR, 60):
        served.send(T + second, reading(second, power_w=scale * (1003 + second % 7)))
    assert (served.kwh(), served.faults()) == (pytest.approx(kwh, rel=0.04), faults)


def around_an_outage(served, kwh, period=60, watts=1000):
    """5 hours, of which the third and fourth are not heard."""
    for second in (*range(0, 2 * HOUR, period), *range(4 * HOUR, 5 * HOUR, period)):
        served.send(T + second, {"power_w": watts + second % 7, "import_kwh": kwh(second / HOUR)})


@pytest.mark.parametrize(
    ("period", "kwh"),
    [
        (900, lambda hours: 500 + hours),
        (60, lambda hours: 500 + hours if round(hours * 60) % 15 == 14 else None),
        (60, lambda hours: 500 + hours if hours % 1 == 0.5 else None),
        (60, lambda hours: 500 + 1.003 * ((hours + 0.5) // 1)),
        (60, lambda hours: 500 + (119 / 60 if 4 <= hours < 4.05 else hours)),
    ],
    ids=["slow meter", "each quarter hour", "hourly", "hourly and repeated", "stale at first"],
)
def test_an_outage_waits_for_its_counter(serve, period, kwh):
    served = serve()
    around_an_outage(served, kwh, period)
    assert (served.kwh(), served.faults()) == (pytest.approx(5, rel=0.01), [])


def test_another_meters_counter_fills_nothing(serve):
    served = serve()
    around_an_outage(served, lambda hours: 500 + hours + 80 * (hours > 3))
    assert (served.kwh(), served.faults()) == (pytest.approx(3, rel=0.01), ["lost"])


def test_a_daily_counter_fills_no_day(serve):
    served = serve()
    for second in (*range(0, HOUR, 60), *range(27 * HOUR, 28 * HOUR, 60)):
        served.send(T + second, reading(second, import_kwh=(second / HOUR + 23.5) % 24))
    assert served.faults() == ["lost"]


def test_short_gaps_add_up_to_a_loss(serve):
    served = serve()
    for second in range(0, 2 * HOUR + 60, 60):
        if second % HOUR < 2400:
            served.send(T + second, reading(second, import_kwh=None))
    [alert] = served.results("alert")
    assert alert["lost_kwh"] == pytest.approx(2 / 3, rel=0.01)
