"""The first `disaggregate` of a day, with nothing compiled, against another install's.

python benchmarks/cold_start.py [OTHER_VENV/bin/python] [--runs 3]

The runs take turns, so that a busy machine slows both alike. Each has an empty cache.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from statistics import median


def run(python: str, line: str, folder: str, **variables: str) -> tuple[float, float]:
    """Seconds by the clock, and of CPU."""
    env = os.environ | variables
    if python != sys.executable:
        env.pop("PYTHONPATH", None)
    began_s, used_s = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [python, "-m", "wattsplit", *line.split()]
    subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)
    cpu_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used_s
    return time.perf_counter() - began_s, cpu_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", nargs="?", type=os.path.abspath)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    pythons = [sys.executable, args.other] if args.other else [sys.executable]
    times: list[list[tuple[float, float]]] = [[] for _ in pythons]
    with tempfile.TemporaryDirectory() as folder:
        for line in ("simulate --days 1 -o day.csv", "train day.csv -o hybrid.model"):
            run(sys.executable, line, folder)
        line = "disaggregate day.csv --model hybrid.model -o out.csv"
        for _ in range(args.runs):
            for python, taken in zip(pythons, times, strict=True):
                taken.append(
                    run(python, line, folder, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder))
                )
                print(f"{python}: {taken[-1][0]:.1f} s, {taken[-1][1]:.1f} s of CPU", flush=True)
    if args.other:
        clock, cpu = (median(a[i] / b[i] for a, b in zip(*times, strict=True)) for i in (0, 1))
        print(f"median ratio: {clock:.2f} by the clock, {cpu:.2f} of CPU")


if __name__ == "__main__":
    main()
