"""What the revised stage costs, and how well it splits a real home with no model.

python benchmarks/hindsight.py                  CPU, slices, memory and state, on a simulated home
python benchmarks/hindsight.py HOME.csv:DAYS    error and confidence after the home's first DAYS

A real home is scored on those of its columns that are named as built-in kinds.
"""

import sys
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np

from wattsplit.importing.homes import read_home
from wattsplit_models import minutes as m
from wattsplit_models.appliance import Appliance, describe
from wattsplit_models.engine import CONFIDENCE, STATE, WATTS
from wattsplit_models.hindsight.labelling import label
from wattsplit_models.hindsight.network import shared_weights
from wattsplit_models.kinds import KINDS
from wattsplit_models.model import Model
from wattsplit_models.revision import Past, revise
from wattsplit_models.scoring import measure
from wattsplit_models.simulate import simulate_home
from wattsplit_models.training.calibration import calibration_error

# This stage asks nothing of the built-in model but its names.
MODEL = replace(
    Model.blank(), appliances=tuple(Appliance(k, 15, 3) for k in KINDS), info={"builtin": True}
)


def prepared(minutes):
    minutes = minutes.copy()
    MODEL.generation.prepare(MODEL.generation.start(), minutes)
    return minutes


def serve(minutes):
    """As the service calls it: CPU seconds for each add and slice, and the state's sizes."""
    past, adds_s, slices_s, sizes = Past(), [], [], []
    for start in range(0, len(minutes), 60):
        rows = [minutes[t : t + 1] for t in range(start, start + 60)]
        began_s = time.process_time()
        for row in rows:
            past.add(row)
        adds_s.append((time.process_time() - began_s) / 60)
        sizes.append(len(past.to_bytes()))
        if past.is_due:
            marks_s = [time.process_time()]
            marks_s += [time.process_time() for _ in past.revise_next(MODEL)]
            slices_s += list(np.diff([*marks_s, time.process_time()]))
    return adds_s, slices_s, sizes, past


def costs():
    whole = simulate_home(15).minutes[: 14 * 1440 + 360]
    minutes = prepared(m.make_minutes(whole[:, m.TS], power_w=whole[:, m.POWER_W]))
    serve(minutes[:1800])  # compile
    adds_s, slices_s, sizes, past = serve(minutes)
    print(f"add: {np.median(adds_s) * 1e6:.1f} µs")
    print(f"revising: {sum(slices_s) / (14 * 1440) * 1e6:.0f} µs a minute")
    print(f"a slice: {np.median(slices_s) * 1e3:.1f} ms, at most {max(slices_s) * 1e3:.1f} ms")
    print(f"state: {np.mean(sizes[-168:]) / 1e3:.1f} kB, at most {max(sizes) / 1e3:.1f} kB")
    tracemalloc.start()
    for _ in past.provisional(MODEL):
        pass
    revise(MODEL, minutes[:1800])
    peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    weights_mb = sum(array.nbytes for array in shared_weights().values()) / 1e6
    print(f"memory: {peak_mb:.0f} MB while revising, beside {weights_mb:.0f} MB of weights")
    began_s = time.process_time()
    label(minutes)
    print(f"labelling: {(time.process_time() - began_s) / len(minutes) * 43_200:.1f} s a month")


def accuracy(path, days):
    home = read_home([Path(path)])
    home = home.rows(home.minutes[:, m.TS] >= home.minutes[0, m.TS] + days * m.DAY_S)
    names = [name for name in home.names if name in KINDS]
    truth_w = home.power_w[:, [home.names.index(name) for name in names]]
    estimate = revise(MODEL, prepared(home.minutes)).estimate[:, list(map(KINDS.index, names))]
    on_w = np.array([appliance.on_w for appliance in map(describe, names, truth_w.T)])
    is_on, confidence = estimate[..., STATE] > 0, estimate[..., CONFIDENCE]
    is_right = is_on == (truth_w > on_w)
    print(
        f"{Path(path).stem}: error {measure(truth_w, estimate[..., WATTS], on_w).error:.1f}%, "
        f"calibration error {calibration_error(confidence.ravel(), is_right.ravel()):.3f}; "
        f"when on, {confidence[is_on].mean():.0%} sure and {is_right[is_on].mean():.0%} right"
    )


if __name__ == "__main__":
    for path, days in (argument.rsplit(":", 1) for argument in sys.argv[1:]):
        accuracy(path, int(days))
    if len(sys.argv) == 1:
        costs()
