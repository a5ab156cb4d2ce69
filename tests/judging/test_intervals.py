"""Interval meters: the car is split, and small appliances are not guessed."""

import numpy as np
import polars as pl
import pytest

import wattsplit
from judging.parts import JANUARY, car_w, checked, plain_w, readings
from wattsplit.core.meter import Meter
from wattsplit_models import minutes as m
from wattsplit_models.adaptation.review import TOO_SELDOM, review
from wattsplit_models.builtin import builtin_model
from wattsplit_models.decoder import decode
from wattsplit_models.engine import WATTS
from wattsplit_models.grid import Timing
from wattsplit_models.home import Home
from wattsplit_models.kinds import KINDS

DAYS = 4
CAR_W = car_w(DAYS, every=1)
POWER_W, CAR_KWH = plain_w(DAYS) + CAR_W, CAR_W.sum() / 60_000


def assert_only_the_car(kwh):
    assert kwh.pop("ev_charger") == pytest.approx(CAR_KWH, rel=0.12)
    assert sum(kwh.values()) < 0.01


@pytest.mark.parametrize(
    ("period_min", "column", "stage"),
    [(15, "power_w", "live"), (30, "power_w", "settled"), (15, "import_kwh", "revised")],
)
def test_a_file_gives_the_car(period_min, column, stage):
    ts, values = readings(POWER_W, period_min)
    if column == "import_kwh":
        values = (900 + np.cumsum(values) * period_min / 60_000).round(3)
    parts = wattsplit.disaggregate(pl.DataFrame({"ts": ts, column: values}), stage=stage)
    assert_only_the_car((parts.drop("ts", "other").sum() / 60_000).row(0, named=True))


def test_a_served_meter_gives_the_car_across_a_restart():
    model, timing = builtin_model(), Timing(is_learned=True)
    meter, kwh = Meter(model, timing), dict.fromkeys(KINDS, 0.0)
    for ts, power_w in zip(*readings(POWER_W, 15), strict=True):
        for topic, payload in meter.read(ts, {"power_w": power_w}):
            for name, each in payload["appliances"].items() if topic == "live" else ():
                kwh[name] += each["power_w"] / 60_000
        if ts == JANUARY + m.DAY_S + 3 * 3600:
            meter = Meter.restore(meter.save(), model, timing)
    assert_only_the_car(kwh)


def test_a_meter_that_speeds_up_gets_its_small_appliances():
    minutes = np.vstack([checked(plain_w(1), 15), checked(plain_w(1), 1, JANUARY + m.DAY_S)])
    kettle_w = decode(builtin_model(), minutes).live.estimate[:, KINDS.index("kettle"), WATTS]
    assert not kettle_w[:1440].any() and kettle_w[1440:].any()


def test_a_meter_that_reports_on_change_is_no_interval_meter():
    minutes = checked(plain_w(1), 1)
    is_held = np.abs(np.diff(minutes[:, m.POWER_W], prepend=0)) < 30
    is_held[::15], is_held[1] = False, False
    minutes[is_held, m.FLAGS] = m.HELD
    assert decode(builtin_model(), minutes).live.estimate[:, KINDS.index("kettle"), WATTS].any()


def test_nothing_is_discovered_or_fitted():
    minutes, model = checked(POWER_W, 15), builtin_model()
    outcome = review(Home(minutes, (), minutes[:, :0]), (), model, builtin=model, known=())
    assert (outcome.model, outcome.discoveries, outcome.verdict.reason) == (None, (), TOO_SELDOM)
