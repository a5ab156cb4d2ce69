from dataclasses import replace

import numpy as np
import pytest

from wattsplit.core.meter import Meter
from wattsplit_models import minutes as m
from wattsplit_models.decoder import decode
from wattsplit_models.engine import WATTS
from wattsplit_models.errors import InputError
from wattsplit_models.grid import Timing
from wattsplit_models.model import Model


@pytest.fixture
def minutes(home):
    """An evening, with a gap of 47 minutes."""
    return np.delete(home.minutes[1020:1320], np.s_[104:151], axis=0)


def feed(meter, minutes, *, eager=True):
    results = []
    for row in minutes.tolist():
        results += meter.read(row[m.TS], dict(zip(m.FIELDS, row[m.POWER_W :], strict=True)))
        results += meter.settle() if eager else []
    return results


def of_kind(results, kind):
    return [payload for name, payload in results if name == kind]


def run(model, minutes, **options):
    meter = Meter(model, Timing())
    return feed(meter, minutes, **options) + meter.silence()


def test_one_reading_at_a_time_equals_the_whole_file(model, minutes):
    results = run(model, minutes)
    minutes[104, m.FLAGS] = m.AFTER_GAP
    decoded = decode(model, minutes)
    live = [[a["power_w"] for a in p["appliances"].values()] for p in of_kind(results, "live")]
    settled = np.hstack(
        [[a["power_w"] for a in p["appliances"].values()] for p in of_kind(results, "window")]
    )
    np.testing.assert_array_equal(live, decoded.live.estimate[:, :, WATTS])
    np.testing.assert_array_equal(settled.T, decoded.settled.estimate[:, :, WATTS])


def test_putting_off_windows_changes_nothing(model, minutes):
    assert run(model, minutes, eager=False) == run(model, minutes)


def test_each_minute_is_settled_once_and_within_twenty_minutes(model, minutes):
    settled, now = [], 0
    for kind, payload in run(model, minutes):
        if kind == "live":
            now = payload["ts"]
        elif kind == "window":
            assert len({ts // 600 for ts in payload["ts"]}) == 1
            assert now - payload["ts"][0] < 1200
            settled += payload["ts"]
    assert settled == minutes[:, m.TS].tolist()


def test_the_counters_add_up_to_the_load_s_energy(model, minutes):
    last = of_kind(run(model, minutes), "window")[-1]
    total_kwh = last["other_kwh"] + sum(a["energy_kwh"] for a in last["appliances"].values())
    assert total_kwh == pytest.approx(minutes[:, m.POWER_W].sum() / 60_000, abs=1e-4)


def test_every_run_that_starts_ends(model, minutes):
    events = of_kind(run(model, minutes), "event")
    kinds = [event["kind"] for event in events]
    assert kinds.count("start") == kinds.count("end") > 0
    assert len({event["id"] for event in events}) == len(events)


def test_generation_is_added_back_and_a_negative_load_is_flagged(model):
    meter = Meter(model, Timing())
    values = {"power_w": -900, "pv_w": 1500, "wind_w": 50, "battery_w": -200}
    assert meter.read(0, values)[0][1]["load_w"] == 450
    live = meter.read(60, values | {"power_w": -2000})[0][1]
    assert (live["load_w"], live["other_w"]) == (0, 0)
    assert "negative_load" in live["flags"]
    assert not any(a["on"] or a["power_w"] for a in live["appliances"].values())


def test_a_late_reading_is_told_apart_and_silence_settles_once(model):
    meter = Meter(model, Timing())
    assert meter.read(60, {"power_w": 100})
    assert meter.read(60, {"power_w": 100}) is None
    assert of_kind(meter.silence(), "window")[0]["ts"] == [60]
    assert meter.silence() == []


@pytest.mark.parametrize("cut", [1, 19, 20, 104, 200])
def test_a_restored_meter_carries_on_as_if_unbroken(model, minutes, cut):
    meter = Meter(model, Timing())
    results = feed(meter, minutes[:cut], eager=False)
    meter = Meter.restore(meter.save(), model, Timing())
    assert results + feed(meter, minutes[cut:]) + meter.silence() == run(model, minutes)


def test_damaged_state_is_refused(model):
    saved = Meter(model, Timing()).save()
    for broken in (b"", saved[:-9], saved.replace(b"ledger", b"ledges")):
        with pytest.raises(InputError, match="damaged"):
            Meter.restore(broken, model, Timing())


def test_counters_and_open_windows_carry_over_a_new_model(model, minutes):
    first, *rest = model.appliances
    newer = replace(model, appliances=(replace(first, pause_min=19), *rest))
    meter = Meter(Model.blank(), Timing())
    results = feed(meter, minutes[:45]) + meter.swap(model) + feed(meter, minutes[45:97])
    results += meter.swap(newer) + feed(meter, minutes[97:]) + meter.silence()
    windows = of_kind(results, "window")
    assert [ts for window in windows for ts in window["ts"]] == minutes[:, m.TS].tolist()
    totals = [
        w["other_kwh"] + sum(a["energy_kwh"] for a in w["appliances"].values()) for w in windows
    ]
    assert totals == sorted(totals)
    assert totals[-1] == pytest.approx(minutes[:, m.POWER_W].sum() / 60_000, abs=1e-4)
    assert windows[-1]["model"] == newer.id


def test_always_on_is_the_floor_of_other():
    ts = np.arange(0, 86_400, 60)
    minutes = m.make_minutes(ts, power_w=80 + 900.0 * (ts % 1800 < 600))
    assert of_kind(run(Model.blank(), minutes), "live")[-1]["always_on_w"] == 80


def test_a_swap_keeps_what_the_meter_found_of_its_pv_sign(model):
    meter = Meter(Model.blank(), Timing())

    def load_w(minute):
        results = meter.read(1_780_000_020 + 60 * minute, {"power_w": -1500.0, "pv_w": -2000.0})
        return dict(results)["live"]["load_w"]

    assert [load_w(minute) for minute in range(30)][-1] == 500
    meter.swap(model)
    assert load_w(30) == 500
