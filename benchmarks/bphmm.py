"""What current is worth to `bphmm`, and what training on a large home costs.

python benchmarks/bphmm.py HOMES    # a folder with uci.csv
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np

from wattsplit.importing.homes import read_home
from wattsplit_models import minutes as m
from wattsplit_models.decoder import decode
from wattsplit_models.engine import CONFIDENCE, STATE, WATTS
from wattsplit_models.experiments.paper1 import without_current
from wattsplit_models.home import Home
from wattsplit_models.scoring import folds, measure
from wattsplit_models.simulate import simulate_home
from wattsplit_models.training import train


def held_out(label, known, served):
    """Four folds of whole days."""
    ts, live, settled, is_right = known.minutes[:, m.TS], [], [], []
    for rows in folds(ts, 4):
        model = train(known.rows(np.delete(np.arange(len(ts)), rows)), "bphmm")
        decoded, on_w = decode(model, served.minutes[rows]), [a.on_w for a in model.appliances]
        live.append(decoded.live.estimate)
        settled.append(decoded.settled.estimate)
        is_right.append((live[-1][:, :, STATE] > 0) == (known.power_w[rows] > on_w))
    live, settled, is_right = map(np.concatenate, (live, settled, is_right))
    now, later = (measure(known.power_w, e[:, :, WATTS], on_w) for e in (live, settled))
    confidence = live[:, :, CONFIDENCE].ravel()
    gaps = np.bincount((confidence * 10).astype(int), confidence - is_right.ravel())
    print(
        f"{label:36} live {now.error:5.1f}%  settled {later.error:5.1f}%  live F1 {now.mean_f1:.2f}"
        f"  calibration error {np.abs(gaps).sum() / len(confidence):.3f}"
    )


def large_home(days=730, appliances=20):
    """A simulated home's appliances, repeated at other times and sizes."""
    home = simulate_home(days // 10)
    count = days * m.DAY_S // m.MINUTE_S
    power_w = np.empty((count, appliances), np.float32)
    for a in range(appliances):
        source = home.power_w[997 * a :, a % len(home.names)]
        power_w[:, a] = np.resize(source, count) * (1 - a / 40)
    load_w = power_w.sum(axis=1) + np.resize(home.minutes[:, m.POWER_W], count) / 4
    current_a = load_w / 230 + np.resize(home.minutes[7:, m.CURRENT_A], count) / 10
    minutes = m.make_minutes(m.MINUTE_S * np.arange(count), power_w=load_w, current_a=current_a)
    return Home(minutes, tuple(f"a{a}" for a in range(appliances)), power_w)


def cost():
    home, start = large_home(), time.process_time()
    model = train(home, "bphmm")
    print(
        f"Two simulated years of 20 appliances: {time.process_time() - start:.0f} s of CPU, "
        f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB, "
        f"model {len(model.to_bytes()) / 1e6:.1f} MB, state {model.engine.start().nbytes} bytes"
    )


if __name__ == "__main__":
    homes = {"uci": read_home([Path(sys.argv[1]) / "uci.csv"]), "simulated": simulate_home(28)}
    for name, home in homes.items():
        bare = without_current(home)
        held_out(f"{name}, P and I", home, home)
        held_out(f"{name}, P alone", bare, bare)
        held_out(f"{name}, I lost after training", home, bare)
    cost()
