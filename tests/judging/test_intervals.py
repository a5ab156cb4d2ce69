"""Interval meters: the car is split, and small appliances are not guessed."""

import numpy as np
import polars as pl
import pytest

import wattsplit
from judging.parts import JANUARY, car_w, checked, plain_w, readings, saved
from serve_support import InThread, ask, send
from support import Listener
from support import wattsplit as run
from wattsplit_models import minutes as m
from wattsplit_models.adaptation.review import TOO_SELDOM, review
from wattsplit_models.builtin import builtin_model
from wattsplit_models.decoder import decode
from wattsplit_models.engine import WATTS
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


def test_a_served_meter_gives_the_car_across_a_restart(mosquitto, tmp_path):
    ts, means_w = readings(POWER_W, 15)
    rows = [{"ts": int(t), "power_w": float(w)} for t, w in zip(ts, means_w, strict=True)]
    with Listener(mosquitto.url) as bus:
        for part, days in ((rows[:108], 0), (rows[108:], DAYS - 1)):  # in the middle of a charge
            with InThread(mosquitto.url, tmp_path, fsync=False):
                send(bus, "home", part)
                ask(bus, "home")
                bus.wait("wattsplit/home/day", days)
    live = {each["ts"]: each["appliances"] for each in bus.payloads("wattsplit/home/live")}
    assert_only_the_car(
        {kind: sum(each[kind]["power_w"] for each in live.values()) / 60_000 for kind in KINDS}
    )
    day = bus.payloads("wattsplit/home/day")[-1]
    assert list(day["appliances"]) == ["ev_charger"]
    assert day["appliances"]["ev_charger"]["energy_kwh"] == pytest.approx(CAR_KWH / DAYS, rel=0.05)
    assert [thing for thing, each in day["has"].items() if each["answer"] == "yes"] == [
        "ev_charger"
    ]


def test_training_finds_the_car_and_says_what_it_cannot(tmp_path, caplog):
    path, model = saved(POWER_W, 15, tmp_path), tmp_path / "model"
    run("train", path, "--kinds", "ev_charger,freezer", "--engine", "bphmm", "-o", model)
    assert "what is found of freezer is a guess" in caplog.text
    parts = wattsplit.disaggregate(pl.read_csv(path), model)
    assert parts["ev_charger"].sum() / 60_000 == pytest.approx(CAR_KWH, rel=0.05)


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
