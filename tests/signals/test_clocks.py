"""Neither the meter's clock nor ours is trusted alone."""

from datetime import UTC, datetime

import pytest

T = 1_780_315_200
HOUR, DAY, YEAR = 3600, 86_400, 365 * 86_400


def run(served, first, stop, meter_off=0, our_off=0, step=60):
    """1 kW, in real time. `meter_off` is None for readings with no time."""
    for second in range(first, stop, step):
        own = {} if meter_off is None else {"ts": T + second + meter_off}
        served.send(T + second + our_off + 0.25, {"power_w": 997 + second % 7} | own)


def minutes(first, stop):
    return list(range(T + first, T + stop, 60))


def test_a_tasmota_that_ignores_summer_time_is_served_at_the_present(serve):
    source = {"preset": "tasmota", "topic": "tele/mains/SENSOR"}
    served = serve(timezone="Europe/Berlin", meters={"home": {"sources": [source]}})
    change = int(datetime(2026, 3, 29, 1, tzinfo=UTC).timestamp())
    for now in range(change - 600, change + 2 * HOUR, 10):
        stamp = f"{datetime.fromtimestamp(now + HOUR, UTC):%FT%T}"
        served.send(now + 0.3, {"Time": stamp, "ENERGY": {"Power": 897 + now % 7}}, source["topic"])
    assert served.kwh() == pytest.approx(0.9 * 13 / 6, rel=0.002)
    assert served.live("ts") == list(range(change - 600, change + 2 * HOUR, 60))
    assert served.faults() == ["wrong_clock"]


@pytest.mark.parametrize("off", [360, HOUR, YEAR])
@pytest.mark.parametrize("step", [1, 60])
def test_a_fast_clock_is_served_at_the_present(serve, off, step):
    served = serve()
    run(served, 0, 1200, off, step=step)
    assert served.kwh() == pytest.approx(1 / 3, rel=0.01)
    assert (served.live("ts"), served.faults()) == (minutes(0, 1200), ["wrong_clock"])


@pytest.mark.parametrize("off", [360, HOUR, YEAR, -HOUR, -90 * DAY, 100 - T])
def test_a_meters_clock_may_step_and_be_put_right(serve, off):
    served = serve()
    run(served, 0, 1200)
    run(served, 1200, 1260, off)
    served.restart()
    run(served, 1260, 2400, off)
    run(served, 2400, 3600)
    assert served.kwh() == pytest.approx(1, rel=0.002)
    assert served.live("ts") == minutes(0, 3600)
    assert "wrong_clock" not in served.live("flags")[-1]


def test_a_device_that_is_months_behind_is_served_at_the_present(serve):
    served = serve(meters={"home": {"sources": [{"topic": "p1", "power_w": "w", "ts": "t"}]}})
    for second in range(0, 1200, 10):
        served.send(T + second + 0.2, {"t": T + second - 90 * DAY, "w": 1000}, "p1")
    assert served.kwh() == pytest.approx(1 / 3, rel=0.06)
    assert (served.live("ts")[-1], served.faults()[0]) == (T + 1140, "wrong_clock")


@pytest.mark.parametrize("our_off", [-6 * HOUR, 5 - T, 2 * YEAR])
@pytest.mark.parametrize("is_new", [False, True])
def test_a_backlog_keeps_its_times_whatever_our_clock_says(serve, our_off, is_new):
    served, first = serve(), 1800 * is_new
    run(served, 0, 1800 * (not is_new))
    for second in range(1800, 6 * HOUR, 60):
        served.send(T + 6 * HOUR + our_off, {"ts": T + second, "power_w": 997 + second % 7})
    run(served, 6 * HOUR, 6 * HOUR + 600, our_off=our_off)
    run(served, 6 * HOUR + 600, 7 * HOUR)
    assert served.live("ts") == minutes(first, 7 * HOUR)


@pytest.mark.parametrize("our_off", [2 * YEAR, 6 * HOUR, -6 * HOUR, 5 - T])
@pytest.mark.parametrize("wrong_s", [60, 600])
def test_untimed_readings_outlive_a_step_of_our_clock(serve, our_off, wrong_s):
    served = serve()
    run(served, 0, 8 * HOUR, None)
    run(served, 8 * HOUR, 8 * HOUR + wrong_s, None, our_off)
    run(served, 8 * HOUR + wrong_s, 31 * HOUR, None)
    assert served.kwh() == pytest.approx(31, rel=0.001)
    assert set(minutes(0, 8 * HOUR) + minutes(9 * HOUR, 31 * HOUR)) <= set(served.live("ts"))
    assert len(served.live("ts")) == 31 * 60
    assert served.results("day")[-1]["date"] == "2026-06-01"


def test_strays_from_the_future_and_repeats_from_the_past_move_nothing(serve):
    served = serve()
    run(served, 0, 1800)
    for second in (*range(YEAR, YEAR + 180, 60), *range(0, 1800, 60)):
        served.send(T + 1790 + second / 1e9, {"ts": T + second, "power_w": 9000})
    run(served, 1800, 3600)
    assert (served.kwh(), served.faults()) == (pytest.approx(1, rel=0.002), [])
    assert served.dropped == {"future": 3, "late": 30}


def test_a_replay_keeps_its_own_times_and_is_counted_once(serve):
    served = serve()
    for start in (0, 0, -DAY):
        for second in range(start, start + HOUR, 60):
            served.send(T + YEAR + second / 60, {"ts": T + second, "power_w": 997 + second % 7})
        assert served.kwh() == pytest.approx(1, rel=0.002)
        assert served.live("ts")[-60:] == minutes(start, start + HOUR)
        served.settle(command="reset")
    assert served.faults() == []


@pytest.mark.parametrize("step", [10, 60])
def test_a_stuck_clock_loses_no_reading(serve, step):
    served = serve(limits={"readings_per_minute": 10})
    run(served, 0, 1200, step=step)
    for second in range(1200, 2400, step):
        run(served, second, second + 1, 1200 - second)
        served.restart()
    run(served, 2400, 3600, step=step)
    assert served.kwh() == pytest.approx(1, rel=0.002)
    assert (served.live("ts"), served.faults()) == (minutes(0, 3600), ["wrong_clock"])


def test_times_without_seconds_are_averaged(serve):
    served = serve(meters={"home": {"sources": [{"topic": "p1", "power_w": "w", "ts": "t"}]}})
    for second in range(0, 1200, 10):
        served.send(T + second + 0.2, {"t": T + second // 60 * 60, "w": second % 60 * 40 + 5}, "p1")
    assert (served.kwh(), served.faults()) == (pytest.approx(0.335, rel=0.002), [])


def test_a_message_that_is_only_repeated_is_no_stuck_clock(serve):
    served = serve()
    for second in range(0, 1200, 60):
        served.send(T + second + 0.2, {"ts": T, "power_w": 1000})
    assert (served.live("ts"), served.dropped) == ([T], {"late": 19})


@pytest.mark.parametrize(("date", "off"), [((2026, 3, 29), -HOUR), ((2026, 10, 25), HOUR)])
def test_summer_time_is_followed_within_a_backlog(serve, date, off):
    served = serve(timezone="Europe/Berlin")
    change = int(datetime(*date, 1, tzinfo=UTC).timestamp())
    times = range(change - HOUR, change + 2 * HOUR, 60)
    for ts in times:
        served.send(times.stop + 0.2, {"ts": ts + off * (ts >= change), "power_w": 997 + ts % 7})
    assert (served.live("ts"), served.faults()) == (list(times), ["wrong_clock"])


@pytest.mark.parametrize("off", [HOUR, -HOUR])
@pytest.mark.parametrize("batch_s", [60, 300])
def test_the_clock_of_batches_may_step(serve, off, batch_s):
    served = serve()
    for end in range(batch_s, 2400 + 1, batch_s):
        for second in range(end - batch_s, end, 10):
            run(served, second, second + 1, off * (end > 1200), end - second)
    assert served.kwh() == pytest.approx(2 / 3, rel=0.002)
    assert (served.live("ts"), served.faults()) == (minutes(0, 2400), ["wrong_clock"])


def test_a_slow_clock_that_is_put_right_has_lost_nothing(serve):
    served = serve()
    run(served, 0, 1200, -HOUR)
    run(served, 1200, 2400)
    assert (served.kwh(), served.faults()) == (pytest.approx(2 / 3, rel=0.002), ["wrong_clock"])


def test_a_fast_clock_may_be_put_right_within_a_backlog(serve):
    served = serve()
    run(served, 0, 1200, HOUR)
    for second in range(1200, 2 * HOUR, 60):
        run(served, second, second + 1, 0, 2 * HOUR - second)
    assert served.live("ts") == minutes(0, 2 * HOUR)


def test_an_outage_is_no_jump_while_our_clock_is_behind(serve):
    served = serve()
    run(served, 0, 600)
    run(served, 600, 1200, our_off=-6 * HOUR)
    run(served, 2 * HOUR, 3 * HOUR, our_off=-6 * HOUR)
    assert served.live("ts") == minutes(0, 1200) + minutes(2 * HOUR, 3 * HOUR)
