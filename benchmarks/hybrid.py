"""What the hybrid engine costs, on the simulated home.

python benchmarks/hybrid.py           a reading in relay units, the model's size, training time
python benchmarks/hybrid.py --large   peak memory to train on two years of 20 appliances
"""

import resource
import sys
import time
from dataclasses import replace

import numpy as np
from relay import relay_unit_s

from wattsplit_models import minutes as m
from wattsplit_models.builtin import builtin_model
from wattsplit_models.decoder import decode
from wattsplit_models.home import Home
from wattsplit_models.simulate import simulate_home
from wattsplit_models.training import train

METERS = 200  # taken in turn, so that no meter's state stays in the nearest cache


def reading_cost_s(model, minutes):
    """CPU a reading for each stage, called one minute at a time as the service does."""
    engine, rows = model.engine, decode(model, minutes).live.minutes
    states = [engine.start() for _ in range(METERS)]
    starts = range(0, METERS * 100, 100)
    live_s = settled_s = 0.0
    for t in range(100):
        began_s = time.process_time()
        for state, start in zip(states, starts, strict=True):
            engine.step(state, rows[start + t : start + t + 1])
        stepped_s = time.process_time()
        if t % 10 == 9 and t > 10:
            for state, start in zip(states, starts, strict=True):
                engine.settle(state, rows[start + t - 19 : start + t + 1], 10)
        live_s += stepped_s - began_s
        settled_s += time.process_time() - stepped_s
    return live_s / (100 * METERS), settled_s / (90 * METERS)


def usual():
    home = simulate_home(28)
    decode(train(home.rows(slice(0, 600)), effort=0.01), home.minutes[:30])  # compile
    four = replace(home, names=home.names[:4], power_w=home.power_w[:, :4])
    began_s, began_cpu_s = time.perf_counter(), time.process_time()
    train(four)
    wall_s, cpu_s = time.perf_counter() - began_s, time.process_time() - began_cpu_s
    print(f"training on 28 days of 4 appliances: {wall_s:.0f} s ({cpu_s:.0f} s of CPU)")

    report("8 appliances", train(home, effort=0.5, assess=False))
    report("built-in", builtin_model())


def report(name, model):
    size_mb, state_kb = len(model.to_bytes()) / 1e6, model.engine.start().nbytes / 1e3
    print(f"{name}: model {size_mb:.2f} MB, engine state {state_kb:.1f} kB a meter")
    live_s, settled_s = reading_cost_s(model, simulate_home(14, seed=1).minutes)
    unit_s = relay_unit_s()
    print(
        f"a reading: live {live_s * 1e6:.1f} µs, settled with OBSA {settled_s * 1e6:.1f} µs; "
        f"together {(live_s + settled_s) / unit_s:.2f} relay units of {unit_s * 1e6:.0f} µs"
    )


def large():
    """The 20 are the home's own 8 on other days and at other sizes."""
    month = simulate_home(31)
    rows = np.arange(730 * m.DAY_S // m.MINUTE_S)
    minutes = month.minutes.take(rows, axis=0, mode="wrap")
    minutes[:, m.TS] = minutes[0, m.TS] + rows * m.MINUTE_S
    power_w = np.empty((len(rows), 20), np.float32)
    for a in range(20):
        power_w[:, a] = month.power_w[:, a % 8].take(rows + a // 8 * 7000, mode="wrap") / (
            1 + a // 8
        )
    minutes[:, m.POWER_W] += power_w[:, 8:].sum(axis=1)
    began_s = time.process_time()
    train(Home(minutes, tuple(f"a{a}" for a in range(20)), power_w))
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    cpu_s = time.process_time() - began_s
    print(f"two years of 20 appliances: {peak_gb:.2f} GB, {cpu_s:.0f} s of CPU")


if __name__ == "__main__":
    large() if "--large" in sys.argv else usual()
