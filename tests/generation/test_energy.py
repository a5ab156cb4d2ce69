"""The energy figures in windows, through a meter."""

import numpy as np
import orjson
import pytest

from wattsplit.core.meter import Meter
from wattsplit_models import minutes as m
from wattsplit_models.grid import Timing
from wattsplit_models.model import Model
from wattsplit_models.simulate import Plant, simulate_home

START = 1_767_225_600
COUNTERS = ("import_kwh", "export_kwh", "generation_kwh", "self_consumption_kwh")


def windows(readings, model=None, restart_at=None):
    model = model or Model.blank()
    meter, results = Meter(model, Timing()), []
    for minute, values in enumerate(readings):
        if minute == restart_at:
            meter = Meter.restore(meter.save(), model, Timing())
        results += meter.read(START + 60 * minute, values)
    return [payload for kind, payload in results + meter.silence() if kind == "window"]


def hour(power_w, pv_w=0, battery_w=0):
    return [{"power_w": power_w, "pv_w": pv_w, "battery_w": battery_w}] * 60


def readings_of(home):
    return [
        {name: value for name, value in zip(m.FIELDS, row, strict=True) if not np.isnan(value)}
        for row in home.minutes[:, m.POWER_W :].tolist()
    ]


def test_a_plain_home_has_import_only():
    last = windows([{"power_w": 500}] * 120)[-1]
    assert last["import_kwh"] == 1
    assert not {"export_kwh", "generation_kwh", "grid_w", "pv_w"} & set(last)


def test_flows_of_panels():
    last = windows(hour(-2000, 3000) + hour(600, 400))[-1]
    assert [last[name] for name in COUNTERS] == [0.6, 2, 3.4, 1.4]
    assert (last["grid_w"], last["pv_w"]) == ([600] * 10, [400] * 10)
    assert "wind_w" not in last


@pytest.mark.parametrize(("pv_w", "own_kwh"), [(0, 0), (500, 0.25), (2000, 1)])
def test_a_battery_gives_back_what_it_was_charged_with(pv_w, own_kwh):
    last = windows(hour(2000 - pv_w, pv_w, -2000) + hour(0, 0, 1000), restart_at=75)[-1]
    assert last["self_consumption_kwh"] == pytest.approx(own_kwh)


def test_an_emptied_battery_forgets_its_last_charge():
    cycles = hour(0, 1000, -1000) + hour(0, 0, 1000) + hour(1000, 0, -1000) + hour(0, 0, 1000)
    assert windows(cycles)[-1]["self_consumption_kwh"] == pytest.approx(1)


def test_a_silent_source_is_null_in_json():
    first = windows([{"power_w": 100, "wind_w": 50}] * 2 + [{"power_w": 100}] * 18)[-1]
    assert orjson.loads(orjson.dumps(first))["wind_w"][-1] is None


@pytest.mark.parametrize("metered", [True, False])
def test_appliances_share_the_self_generated_energy(model, metered):
    home = simulate_home(2, 1, plant=Plant(4), metered=metered)
    payloads = windows(readings_of(home), model)[-200:]
    assert (np.diff([[p[name] for name in COUNTERS] for p in payloads], axis=0) >= 0).all()
    last = payloads[-1]
    import_kwh, export_kwh, generation_kwh, _ = (last[n] - payloads[0][n] for n in COUNTERS)
    load_kwh = sum(sum(p["load_w"]) for p in payloads[1:]) / 60_000
    assert generation_kwh + import_kwh - export_kwh == pytest.approx(load_kwh, abs=1e-3)
    assert ("pv_estimated" in last["flags"]) != metered
    own_kwh = sum(a["self_generated_kwh"] for a in last["appliances"].values())
    assert 0 < own_kwh < last["self_consumption_kwh"] < last["generation_kwh"]
    shares = [p["appliances"]["fridge"]["self_share"] for p in payloads]
    assert (min(shares), max(shares)) == (0, 1)


def test_a_suspected_battery_lowers_the_confidence(model):
    meter = Meter(model, Timing())
    home = simulate_home(0.2, plant=Plant(battery_kwh=10), metered=False)
    lives = [
        payload
        for ts, values in zip(home.minutes[:, m.TS], readings_of(home), strict=True)
        for kind, payload in meter.read(ts, values)
        if kind == "live" and "battery_suspected" in payload["flags"]
    ]
    assert len(lives) > 100
    assert max(a["confidence"] for live in lives for a in live["appliances"].values()) <= 0.5
