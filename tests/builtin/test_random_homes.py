import numpy as np
import pytest

from wattsplit_models import minutes as m
from wattsplit_models.kinds import KINDS
from wattsplit_models.simulate.dice import Dice
from wattsplit_models.simulate.figures import draw, read
from wattsplit_models.simulate.machine import Part, draw_machine
from wattsplit_models.simulate.metering import Metering
from wattsplit_models.simulate.population import random_home
from wattsplit_models.simulate.routine import Routine
from wattsplit_models.simulate.traces import trace

DAY = 1440


def homes(count, volts=230, days=2, **habits):
    meter = Metering(**habits)
    return [
        random_home(days * DAY, i, volts=volts, zone_hours=0, meter=meter) for i in range(count)
    ]


def columns(some, kind):
    return np.array([h.power_w[:, h.names.index(kind)] for h in some if kind in h.names])


def test_a_range_covers_nine_draws_in_ten():
    dice = Dice(0)
    drawn = np.array([draw([100, 400], dice) for _ in range(5000)])
    assert ((drawn > 100) & (drawn < 400)).mean() == pytest.approx(0.9, abs=0.02)
    assert np.median(drawn) == pytest.approx(200, rel=0.05)


def test_a_mean_shows_part_of_a_minute_and_a_sample_does_not():
    spells, rng = [(1.5, 3.25, Part(2000, var=0.5))], np.random.default_rng(0)
    np.testing.assert_allclose(trace(spells, 0, 5, 1, rng)[0], [0, 1000, 2000, 500, 0])
    np.testing.assert_allclose(trace(spells, 0, 5, 0.02, rng)[1], [0, 1000, 1000, 0, 0])


def test_quick_switching_keeps_its_energy():
    hob = [(0, 70, Part(1000, period_min=0.7, duty=0.25))]
    assert trace(hob, 0, 70, 1, np.random.default_rng(0))[0].mean() == pytest.approx(250)


@pytest.mark.parametrize("volts", [230, 120])
def test_every_design_runs(volts):
    dice = Dice(0)
    routine = Routine(read("homes", volts)["routine"], 0, 60 * DAY, dice)
    labels = set()
    for name, group in read("appliances", volts).items():
        labels.add(group.get("kind", name))
        for design in group["designs"].values():
            assert routine.spells(draw_machine(name, design, dice))
    assert labels > set(KINDS)


def test_a_seed_gives_one_home_whose_parts_lie_within_its_load():
    np.testing.assert_array_equal(random_home(DAY, 3).minutes, random_home(DAY, 3).minutes)
    for home in homes(10):
        assert home.power_w.min() >= 0
        assert (home.power_w.sum(1) <= home.minutes[:, m.POWER_W] + 0.01).all()


def test_appliances_use_what_their_labels_would_say():
    european, american = homes(60), homes(60, 120)

    def daily_kwh(kind):
        return np.median(columns(european, kind).mean(1)) * 24 / 1000

    assert 0.5 < daily_kwh("fridge") < 2
    assert 0.2 < daily_kwh("kettle") < 0.7  # a litre takes 0.1 kWh to boil
    assert 0.4 < daily_kwh("dishwasher") < 1.5
    assert 8 < np.median([home.minutes[:, m.POWER_W].mean() for home in european]) * 0.024 < 18
    assert columns(american, "kettle").max() < 1800  # 15 A
    assert np.quantile(columns(american, "tumble_dryer").max(1), 0.7) > 4000


def test_homes_keep_the_hours_of_their_zone():
    kettle_w = np.zeros(24)
    for seed in range(20):
        home = random_home(2 * DAY, seed, volts=230, zone_hours=9, meter=Metering())
        hour = (home.minutes[:, m.TS] // 3600 + 9).astype(int) % 24
        kettle_w += np.bincount(hour, columns([home], "kettle").sum(0) + np.zeros(len(hour)))
    assert kettle_w[1:5].sum() < 0.1 * kettle_w[6:10].sum()


def test_current_agrees_with_the_powers():
    minutes = homes(1, 120, has_reactive=True, step_a=0.001)[0].minutes
    apparent = np.hypot(minutes[:, m.POWER_W], minutes[:, m.REACTIVE_VAR])
    np.testing.assert_allclose(minutes[:, m.CURRENT_A] * minutes[:, m.VOLTAGE_V], apparent, atol=1)
    assert 110 < minutes[:, m.VOLTAGE_V].mean() < 128


def test_a_slow_meter_holds_its_readings_and_keeps_the_energy():
    quick, slow = homes(1)[0], homes(1, period_min=5)[0]
    is_held = slow.minutes[:, m.FLAGS] == m.HELD
    assert is_held.mean() == pytest.approx(0.8)
    assert not np.diff(slow.minutes[:, m.POWER_W])[is_held[1:]].any()
    assert slow.power_w.sum() == pytest.approx(quick.power_w.sum(), rel=0.01)


def test_an_outage_leaves_a_gap():
    ts = homes(1, gap_min=90)[0].minutes[:, m.TS]
    assert len(ts) == 2 * DAY
    assert np.diff(ts).max() == 91 * 60
