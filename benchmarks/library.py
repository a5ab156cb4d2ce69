"""The library beside the commands, by the clock, on a simulated home of 8 appliances.

python benchmarks/library.py [--days 28] [--engine hybrid]

A command's time includes its start-up and its files. The library's is that of a second call.
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from functools import partial

import pandas as pd
import polars as pl

import wattsplit


def command(line):
    words = [sys.executable, "-m", "wattsplit", *line.split()]
    subprocess.run(words, check=True, capture_output=True)


def seconds(work):
    work()  # compiles or loads the kernels
    began_s = time.perf_counter()
    work()
    return time.perf_counter() - began_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=28)
    parser.add_argument("--engine", default="hybrid")
    args = parser.parse_args()
    command(f"simulate --days {args.days} -o home.csv")
    frames = pd.read_csv("home.csv"), pl.read_csv("home.csv", infer_schema_length=None)
    cases = {
        f"train home.csv --engine {args.engine} -o home.model": partial(
            wattsplit.train, engine=args.engine
        ),
        "disaggregate home.csv --model home.model -o out.csv": partial(
            wattsplit.disaggregate, model="home.model"
        ),
    }
    print(f"{'Seconds':14}{'command':>9}{'pandas':>9}{'Polars':>9}")
    for line, call in cases.items():
        works = partial(command, line), *(partial(call, frame) for frame in frames)
        print(f"{line.split()[0]:14}" + "".join(f"{seconds(work):9.2f}" for work in works))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main()
