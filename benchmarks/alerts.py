"""How true the alerts and the time left are, as a served meter gives them.

python benchmarks/alerts.py HOME.csv:DAYS ...   train on the first DAYS, and score the rest
python benchmarks/alerts.py                     planted faults in simulated homes, and the cost

A HOME.model in the working directory is used in place of training.
"""

import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import orjson

from wattsplit.core import runs
from wattsplit.core.kinds import kinds_of
from wattsplit.core.meter import Meter
from wattsplit.core.watch import Watch, programme
from wattsplit.importing.homes import read_home
from wattsplit.store.model_files import load_model
from wattsplit_models import minutes as m
from wattsplit_models.adaptation.teaching import train_taught
from wattsplit_models.appliance import Appliance, stretches
from wattsplit_models.builtin import builtin_model
from wattsplit_models.decoder import Decoder, Window
from wattsplit_models.grid import Timing
from wattsplit_models.home import Home
from wattsplit_models.simulate import simulate_home
from wattsplit_models.simulate.population import random_home

WITHIN_S = 1800
DAY = 1440


def play(meter, ts, power_w):
    readings = zip(ts.tolist(), power_w.tolist(), strict=True)
    return [each for t, w in readings if w == w for each in meter.read(t, {"power_w": w}) or []]


def of(results, topic):
    return [each for name, each in results if name == topic and each.get("kind") != "signal"]


def true_runs(home, name):
    """(runs, 2) starts and ends: over 20 W, with pauses of up to 15 minutes, for 20 or more."""
    power_w = home.power_w[:, home.names.index(name)]
    found = runs.find(Appliance(name, 20, 15), home.minutes[:, m.TS], power_w)
    real = [run for run in found if run.duration_s >= 1200 and run.energy_kwh > 0.05]
    return np.array([(run.start, run.start + run.duration_s) for run in real]).reshape(-1, 2)


def finished(results, name, truth):
    raised = np.array([each["ts"] for each in of(results, "alert") if each["appliance"] == name])
    delay_s = raised[:, None] - truth[:, 1]
    is_near = (delay_s >= 0) & (delay_s <= WITHIN_S)
    ends = [e for e in of(results, "event") if (e["appliance"], e["kind"]) == (name, "end")]
    empty = [
        not ((truth[:, 0] < e["ts"]) & (truth[:, 1] > e["ts"] - e["duration_s"])).any()
        for e in ends
    ]
    is_late = ((delay_s > WITHIN_S) & (delay_s <= 2 * WITHIN_S)).any(axis=1) & ~is_near.any(axis=1)
    delay = f"{np.median(delay_s[is_near]) / 60:.0f}" if is_near.any() else "-"
    print(
        f"  {name}: {len(truth)} runs, {len(raised)} alerts, {is_near.any(axis=0).sum()} real, "
        f"{is_late.sum()} late; delay {delay} min; {len(ends)} ends, {sum(empty)} with no run"
    )


def by_swarm(model, name, window, now):
    """The seconds from the window's time coefficient to the end of that piece of the pattern."""
    place, patterns = model.names.index(name), model.engine.patterns
    sequence = patterns.watts[patterns.starts[place] : patterns.starts[place + 1]]
    starts, stops = stretches(sequence > model.appliances[place].on_w)
    is_last = np.append(starts[1:] - stops[:-1] >= 10, True)
    at = window["pattern"]["time_coefficients"][place] - 1
    if not (sequence[at : at + 10] > model.appliances[place].on_w).any():
        return None
    return 60 * (stops[is_last & (stops > at)][0] - at) - (now - window["ts"][0] // 600 * 600)


def time_left(results, model, name, truth, usual_s):
    """Errors over the minutes of true runs that have `remaining_s`. An idle swarm takes `usual`."""
    errors, window = [], None
    for topic, each in results:
        window = each if topic == "window" else window
        if topic == "live" and (own := each["appliances"][name]).get("remaining_s"):
            now = each["ts"] + 60
            for start, end in truth[(truth[:, 0] < now) & (now <= truth[:, 1])]:
                usual = usual_s - own["remaining_s"] * own["progress"] / (1 - own["progress"])
                swarm = window and by_swarm(model, name, window, now)
                answers = own["remaining_s"], swarm or usual, usual, usual_s - (now - start)
                errors.append(np.abs(np.maximum(answers, 0) - (end - now)) / 60)
    ours, swarm, usual, exact = np.median(errors, axis=0)
    print(
        f"    time left: {ours:.1f} min; swarm {swarm:.1f}; usual {usual:.1f}, or {exact:.1f} from "
        f"the true start; given in {len(errors) * 60 / np.diff(truth).sum():.0%} of the minutes"
    )


def oven_w(rng):
    """Six hours on a thermostat."""
    minutes, on, off = np.arange(3600) / 10, rng.uniform(1, 3), rng.uniform(2.5, 6)
    is_hot = (minutes < 12) | ((minutes - 12) % (on + off) > off)
    return (45 + rng.uniform(2000, 2800) * is_hot).reshape(-1, 10).mean(axis=1)


def planted(meter, home, seed, ovens):
    """Hours until each fault is told, or None, in the next minutes of a meter's home."""
    ts, power_w, saved = home.minutes[:, m.TS], home.minutes[:, m.POWER_W], meter.save()
    rng, delays = np.random.default_rng(seed), {}

    def hours(kind, start, change_w):
        stop = start + len(change_w)
        changed_w = power_w[:stop] + np.append(np.zeros(start), change_w)
        results = play(Meter.restore(saved, meter.model, Timing()), ts[:stop], changed_w)
        told = [e["ts"] for e in of(results, "alert") if e["kind"] == kind and e["ts"] > ts[start]]
        return round((told[0] - ts[start]) / 3600, 1) if told else None

    starts = rng.integers(0, DAY - 400, ovens)
    delays["oven"] = [hours("left_on", start, np.append(oven_w(rng), [0] * 30)) for start in starts]
    if "fridge" in home.names:
        fridge_w = np.nan_to_num(home.power_w[:, home.names.index("fridge")])
        delays["fridge"] = [hours("stopped", 0, -fridge_w)]
    return delays


def tell(delays):
    for fault, hours in delays.items():
        caught = [each for each in hours if each is not None]
        span = f", after {np.median(caught):.1f} h ({min(caught)}-{max(caught)})" if caught else ""
        print(f"  planted {fault}: {len(caught)} of {len(hours)}{span}")


def real(path, days):
    home = read_home([path])
    is_test = home.minutes[:, m.TS] >= home.minutes[0, m.TS] + days * m.DAY_S
    before, test = home.rows(~is_test), home.rows(is_test)
    kept = Path(f"{path.stem}.model")
    trained = load_model(kept) if kept.exists() else train_taught(before)
    for how, model in {"trained": trained, "no model": builtin_model()}.items():
        print(f"{path.stem}, {how}")
        meter, (ts, power_w) = Meter(model, Timing()), test.minutes[:, [m.TS, m.POWER_W]].T
        results = play(meter, ts[:-DAY], power_w[:-DAY])
        delays = planted(meter, test.rows(slice(-DAY, None)), 0, ovens=5)
        results += play(meter, ts[-DAY:], power_w[-DAY:])
        scored = [n for n in home.names if kinds_of(model).get(n) in programme.RULES]
        for name in scored:
            truth = true_runs(test, name)
            finished(results, name, truth)
            time_left(results, model, name, truth, np.median(np.diff(true_runs(before, name))))
        others = [e["text"] for e in of(results, "alert") if e["appliance"] not in scored]
        print(f"  other alerts: {others}")
        tell(delays)


def simulated(title, model, homes):
    """Two weeks of each home, and then two days with a fault."""
    delays, others = {"oven": [], "fridge": []}, Counter()
    for seed, home in enumerate(homes):
        meter = Meter(model, Timing())
        results = play(meter, *home.minutes[: 14 * DAY, [m.TS, m.POWER_W]].T)
        for each in of(results, "alert"):
            if each["kind"] != "finished" or each["appliance"] not in home.names:
                others[each["kind"], each["appliance"]] += 1
        for fault, hours in planted(meter, home.rows(slice(14 * DAY, None)), seed, 1).items():
            delays[fault] += hours
    print(f"{title}\n  false alerts: {dict(others)}")
    tell(delays)
    print(f"  state: {len(orjson.dumps(meter.watch.save()))} bytes")
    cost(model, home, of(results, "live"))


def mains_only(home):
    ts, power_w = home.minutes[:, [m.TS, m.POWER_W]].T
    return Home(m.make_minutes(ts, power_w=power_w), home.names, home.power_w)


def cost(model, home, lives):
    watch = Watch()
    parts = Decoder(model, match=False).step(home.minutes[: 14 * DAY].copy())
    windows = [part for part in parts if isinstance(part, Window)]
    began_s = time.process_time()
    for number, window in enumerate(windows):
        watch.settled(model, window)
        for live in lives[10 * number + 20 : 10 * number + 30]:
            watch.live(model, live, 0, {})
    print(f"  watching: {(time.process_time() - began_s) / len(lives) * 1e6:.1f} µs a reading")


if __name__ == "__main__":
    for path, days in (argument.rsplit(":", 1) for argument in sys.argv[1:]):
        real(Path(path), int(days))
    if len(sys.argv) == 1:
        homes = (random_home(16 * DAY, seed) for seed in range(12))
        simulated("12 random homes, no model", builtin_model(), homes)
        model = train_taught(mains_only(simulate_home(14, 99)), hindsight=False, effort=0.5)
        simulated("The demo's home, trained", model, (simulate_home(16, seed) for seed in range(3)))
