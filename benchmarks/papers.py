"""The two papers' kernels against hmmlearn and mealpy, in CPU time within one run.

pip install --no-deps mealpy opfunu    # with its dependencies, mealpy would downgrade NumPy
python benchmarks/papers.py HOMES      # a folder with ampds-sixteen.csv and ampds-four.csv
"""

import sys
import time
import timeit
from pathlib import Path

import numpy as np
from hmmlearn.hmm import CategoricalHMM
from mealpy import BSA, FloatVar
from threadpoolctl import threadpool_limits

from wattsplit.importing.homes import read_home
from wattsplit_models import minutes as m
from wattsplit_models.hmm.chain import observe
from wattsplit_models.pattern.swarm import LENGTH
from wattsplit_models.training import train

DAY = 1440


def cpu_s(work, number=1):
    work()
    return min(timeit.repeat(work, timer=time.process_time, number=number, repeat=3)) / number


def last_day_held_out(path):
    home = read_home([path])
    model = train(home.rows(slice(0, -DAY)), "bphmm")
    minutes = home.minutes[-DAY:].copy()
    model.generation.prepare(model.generation.start(), minutes)
    return model.engine, minutes


def dense(start, column, log, width):
    matrix = np.zeros((len(start) - 1, width))
    matrix[np.repeat(np.arange(len(matrix)), np.diff(start)), column] = np.exp(log)
    return matrix


def stochastic(matrix):
    matrix = matrix + 1e-12  # or an unseen transition would leave hmmlearn with no path
    return matrix / matrix.sum(axis=-1, keepdims=True)


def viterbi(path):
    engine, minutes = last_day_held_out(path)
    chain, tables = engine.chain, engine.chain.arrays
    count = len(chain.labels)
    peer = CategoricalHMM(count, n_features=len(chain.alphabet))
    peer.startprob_ = stochastic(np.exp(tables["log_pi"]))
    peer.transmat_ = stochastic(dense(tables["a_start"], tables["a_state"], tables["a_log"], count))
    emission = dense(tables["b_start"], tables["b_state"], tables["b_log"], count)
    peer.emissionprob_ = stochastic(emission.T)
    symbols = observe(minutes, chain.alphabet, chain.volts)[1][:, None]
    theirs = cpu_s(lambda: peer.decode(symbols)) / DAY
    ours = cpu_s(lambda: engine.step(engine.start(), minutes), 20) / DAY
    state, rows = engine.start(), np.split(minutes, DAY)
    singly = cpu_s(lambda: [engine.step(state, row) for row in rows], 3) / DAY
    print(f"Viterbi over {count} super-states, per sample")
    print(f"  hmmlearn {theirs * 1e6:.1f} µs, bphmm {ours * 1e6:.2f} µs: {theirs / ours:.0f} times")
    print(f"  bphmm with one call a sample {singly * 1e6:.1f} µs")


def swarm(path):
    engine, minutes = last_day_held_out(path)
    patterns = engine.patterns
    load_w = max(minutes[:, m.LOAD_W].reshape(-1, LENGTH).copy(), key=np.std)  # the busiest window
    positions = np.diff(patterns.starts) - LENGTH + 1
    windows = np.lib.stride_tricks.sliding_window_view(patterns.watts, LENGTH)
    before = patterns.starts[:-1] - 1
    problem = {
        "obj_func": lambda x: np.linalg.norm(windows[before + x.astype(int)].sum(axis=0) - load_w),
        "bounds": FloatVar(lb=np.ones(len(positions)), ub=positions + 0.99),
        "minmax": "min",
        "log_to": None,
    }
    theirs = cpu_s(lambda: BSA.OriginalBSA(epoch=500, pop_size=30).solve(problem, seed=0))
    ours = cpu_s(lambda: patterns.match(load_w, 0), 200)
    iterations = len(patterns.match(load_w, 0).curve) - 1
    print(f"30 birds x {iterations} iterations, {len(positions)} appliances, per window")
    print(f"  mealpy {theirs * 1e3:.0f} ms, OBSA {ours * 1e3:.3f} ms: {theirs / ours:.0f} times")


if __name__ == "__main__":
    with threadpool_limits(1):
        viterbi(Path(sys.argv[1]) / "ampds-sixteen.csv")
        swarm(Path(sys.argv[1]) / "ampds-four.csv")
