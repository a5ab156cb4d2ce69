"""File commands on a long table, on one core and on all. The meters are simulated.

python benchmarks/long_table.py [--days 30] [--every 15] [--order time] ["METERS COMMAND"...]

Times are by the clock, with start-up. Memory is the peak of the largest process.
"""

import argparse
import filecmp
import os
import subprocess
import sys
import tempfile
import time
from functools import partial

CASES = ("4 judge", "200 judge", "10 disaggregate --stage revised")
HOMES = 8  # further meters repeat these, some days later and a little larger


def write_table(meters: int, path: str, args: argparse.Namespace) -> None:
    import numpy as np
    import polars as pl

    from wattsplit_models.minutes import POWER_W, TS
    from wattsplit_models.simulate import simulate_home

    homes = [simulate_home(args.days, seed).minutes for seed in range(min(HOMES, meters))]
    ts, parts = homes[0][:: args.every, TS].astype(int), []
    for number in range(meters):
        watts = np.roll(homes[number % HOMES][:, POWER_W], 1440 * (number // HOMES))
        watts = watts.reshape(-1, args.every).mean(axis=1) * (1 + number / meters / 10)
        parts.append(pl.DataFrame({"meter_id": f"{number:07}", "ts": ts, "power_w": watts}))
    rows = pl.concat(parts).sort("ts" if args.order == "time" else "meter_id", maintain_order=True)
    rows = rows.with_columns(pl.from_epoch("ts"))
    rows.write_csv(path, datetime_format="%FT%TZ", float_precision=1)


def run(words: list[str], cores: set[int]) -> tuple[float, float, float]:
    """Seconds by the clock and of CPU, and peak MB."""
    began_s = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", "wattsplit", *words],
        stderr=subprocess.PIPE,
        preexec_fn=partial(os.sched_setaffinity, 0, cores),
    ) as child:
        told = child.stderr.read()
        _, status, used = os.wait4(child.pid, 0)
    assert status == 0, told
    return time.perf_counter() - began_s, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, metavar='"METERS COMMAND"')
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--every", type=int, default=15, help="minutes between readings")
    parser.add_argument("--order", choices=("time", "meter"), default="time")
    parser.add_argument("--write", nargs=2, metavar=("METERS", "FILE"), help="only write a table")
    args = parser.parse_args()
    if args.write:
        return write_table(int(args.write[0]), args.write[1], args)
    cores = os.sched_getaffinity(0)
    print(f"{args.days} days, with a reading every {args.every} minutes")
    headings = (f"{f'{count} core(s): s':>14}{'CPU s':>8}{'MB':>6}" for count in (1, len(cores)))
    print(f"{'Meters, command':34}{''.join(headings)}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as folder:
        table, one, every = (f"{folder}/{name}.csv" for name in ("in", "one", "all"))
        for case in args.cases:
            meters, *words = *case.split(), table, "-o"
            # In a process of its own, or its memory would count as each command's.
            subprocess.run([sys.executable, *sys.argv, "--write", meters, table], check=True)
            run([*words, one, "--meter", "0000000"], cores)  # compiles the kernels
            alone, shared = run([*words, one], {min(cores)}), run([*words, every], cores)
            assert filecmp.cmp(one, every, shallow=False)
            figures = ("{:14.1f}{:8.1f}{:6.0f}" * 2).format(*alone, *shared)
            print(f"{case:34}{figures}{alone[0] / shared[0]:7.2f}", flush=True)


if __name__ == "__main__":
    main()
