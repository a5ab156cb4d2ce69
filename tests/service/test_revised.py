"""The built-in model and the third stage, through a broker, on the simulated home."""

import csv
import io
import json

import numpy as np
import orjson
import polars as pl
import pytest

import wattsplit
from serve_support import START, InThread, ask, get, readings, send
from support import wait_for
from wattsplit.core import jobs
from wattsplit.core.fleet import Fleet
from wattsplit.core.jobs import Job, make_input, numbered
from wattsplit.outputs import reviser
from wattsplit.settings.config import Config
from wattsplit.sources.router import Router
from wattsplit.sources.sample import Sample
from wattsplit.store.model_files import save_model
from wattsplit_models import minutes as m
from wattsplit_models.builtin import builtin_model
from wattsplit_models.kinds import KINDS
from wattsplit_models.simulate import Plant, simulate_home
from wattsplit_models.training import train

DAY_MIN = 1440
COUNT = 2 * DAY_MIN + 9 * 60  # history is revised up to each third hour
QUIET = {"learning": {"enabled": False}, "fsync": False}


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(reviser, "POLL_S", 0.05)


@pytest.fixture(scope="module")
def rows(home):
    return readings(home, COUNT)


def revised(rows, model=None, **options):
    return wattsplit.disaggregate(pl.DataFrame(rows), model, stage="revised", **options)


def api(served, path):
    return json.loads(get(f"{served.running.http_url}/api/meters/home{path}")[1])


def history(served):
    """Its minutes, once all that is due is revised."""
    wait_for(lambda: not served.running.reviser.waiting)
    url = f"{served.running.http_url}/api/meters/home/minutes.csv?days=5"
    return list(csv.DictReader(io.StringIO(get(url)[1])))


def column(minutes, name):
    return np.array([float(row[name]) for row in minutes])


def test_each_local_day_is_sent_once_and_equals_the_files(mosquitto, bus, tmp_path, rows):
    """This meter keeps no history, and its days end at 23:00 UTC."""
    settings = {"timezone": "Europe/Berlin", "history": {"max_meters": 0}, "http": {"port": 0}}
    due = 23 * 60 + 6 * 60
    with InThread(mosquitto.url, tmp_path, **settings, **QUIET) as served:
        send(bus, "home", rows[: due - 1])
        ask(bus, "home")
        assert tuple(bus.payloads("wattsplit/home/live")[0]["appliances"]) == KINDS
        assert not bus.raw("wattsplit/home/day")
        assert wait_for(lambda: api(served, "").get("live"))["appliances"] == {}
        send(bus, "home", rows[due - 1 : due])
        [first] = bus.wait("wattsplit/home/day")
        wait_for(lambda: api(served, "")["live"]["appliances"].keys() == first["appliances"].keys())
    with InThread(mosquitto.url, tmp_path, **settings, **QUIET):
        send(bus, "home", rows[due:])
        ask(bus, "home")
    days = bus.payloads("wattsplit/home/day")
    assert [(day["date"], day["minutes"]) for day in days] == [
        ("2026-01-01", 23 * 60),
        ("2026-01-02", DAY_MIN),
    ]
    assert "kettle" in days[1]["appliances"] and "electric_shower" not in days[1]["appliances"]
    kwh = revised(rows, timezone="Europe/Berlin")[23 * 60 : 47 * 60].drop("ts").sum() / 60_000
    parts = {name: each["energy_kwh"] for name, each in days[1]["appliances"].items()}
    expected = dict.fromkeys(KINDS, 0) | parts | {"other": days[1]["other_kwh"]}
    assert kwh.row(0, named=True) == pytest.approx(expected, abs=1e-5)
    assert days[1]["load_kwh"] == pytest.approx(sum(expected.values()), abs=1e-4)


def test_a_day_waits_for_spare_time_and_outlives_a_restart(rows):
    def make_fleet():
        return Fleet(Config(), Router.of(Config()), lambda key: builtin_model())

    def days(output):
        return [orjson.loads(data)["date"] for _, kind, data in output.messages if kind == "day"]

    inputs = [make_input(jobs.SWAP, "home", 0, model="key")]
    inputs += [jobs.Input(jobs.READING, Sample("home", r["ts"], r, 0)) for r in rows[: 31 * 60]]
    output = make_fleet().work(Job([], numbered(inputs, 1), 1, 10**6, 1))
    assert (days(output), output.days_due) == ([], 1)

    fleet = make_fleet()
    output = fleet.work(Job(output.saved, revise_s=1e-9))
    assert (days(output), output.days_due) == ([], 1)  # a slice is a small part of the work
    output = fleet.work(Job(save_before=10**6, save_count=1, revise_s=60))
    assert days(output) == ["2026-01-01"]
    assert make_fleet().work(Job(output.saved)).days_due == 0


def test_history_is_revised_across_a_restart_and_again_for_a_new_model(
    mosquitto, bus, tmp_path, rows, model_path
):
    for part in (rows[:2000], rows[2000:]):
        with InThread(mosquitto.url, tmp_path, http={"port": 0}, **QUIET) as served:
            send(bus, "home", part)
            ask(bus, "home")
            minutes = history(served)
            days, series, runs = (
                api(served, f"/{path}?days=5") for path in ("days", "series", "runs")
            )
    stages = [row["stage"] for row in minutes]
    assert stages == ["revised"] * (COUNT - 60) + ["settled"] * 50 + ["live"] * 10
    assert days["revised_minutes"] == [DAY_MIN, DAY_MIN, 8 * 60]
    assert series["revised_until"] == START + 60 * (COUNT - 60)
    assert "electric_shower" not in {*minutes[0], *days["appliances"], *series["appliances"]}
    expected = revised(rows)
    for name in ("kettle", "fridge"):
        assert column(minutes, name)[:-60] == pytest.approx(
            expected[name][:-60].to_numpy(), abs=0.2
        )
    parts = column(minutes, "other") + sum(column(minutes, name) for name in days["appliances"])
    assert parts == pytest.approx(column(minutes, "load_w"), abs=0.1)
    boils = [run for run in runs["runs"] if run["appliance"] == "kettle"]
    boils = [run for run in boils if START + 86_400 <= run["start"] < START + 2 * 86_400]
    assert {run["stage"] for run in boils} == {"revised"}
    assert len(boils) == bus.payloads("wattsplit/home/day")[1]["appliances"]["kettle"]["runs"]

    with InThread(mosquitto.url, tmp_path, http={"port": 0}, model=model_path, **QUIET) as served:
        send(bus, "home", [{"ts": START + 60 * COUNT, "power_w": 100}])
        ask(bus, "home")
        history(served)
        assert (
            "ev_charger" not in api(served, "/days?start=2026-01-01&stop=2026-01-03")["appliances"]
        )
        dryer_w = column(history(served)[:-61], "dryer")
    assert dryer_w == pytest.approx(revised(rows, model_path)["dryer"][:-60].to_numpy(), abs=1)


def test_other_readings_replayed_over_revised_history_replace_it(mosquitto, bus, tmp_path, rows):
    flat = [{"ts": row["ts"], "power_w": 50} for row in rows[:DAY_MIN]]
    with InThread(mosquitto.url, tmp_path, http={"port": 0}, **QUIET) as served:
        send(bus, "home", rows[:DAY_MIN])
        ask(bus, "home")
        assert column(history(served), "load_w").max() > 2000
        ask(bus, "home", "reset")
        send(bus, "home", flat)
        ask(bus, "home")
        wait_for(lambda: history(served)[-61]["stage"] == "revised")
        assert set(column(history(served), "load_w")) == {50}
        assert api(served, "/runs")["runs"] == []


def test_panels_that_only_a_later_model_knows_stay_an_estimate(mosquitto, bus, tmp_path):
    home = simulate_home(3, 0, START + 150 * 86_400, Plant(pv_kw=4), metered=False)
    save_model(train(home, "bphmm"), tmp_path / "sunny.model")
    rows = [{"ts": row[m.TS], "power_w": row[m.POWER_W]} for row in home.minutes[:DAY_MIN].tolist()]
    for part, model in ((rows[:-1], None), (rows[-1:], tmp_path / "sunny.model")):
        with InThread(mosquitto.url, tmp_path, http={"port": 0}, model=model, **QUIET) as served:
            send(bus, "home", part)
            ask(bus, "home")
            minutes = history(served)
    first_light = next(row for row in minutes if float(row["pv_estimated_w"] or 0) > 0)
    live = bus.payloads("wattsplit/home/live")[minutes.index(first_light)]
    assert "pv_w" not in live and "pv_estimated" in first_light["flags"]
    assert not any(row["pv_w"] for row in minutes)
