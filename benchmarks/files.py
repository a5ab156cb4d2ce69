"""Time and peak memory of reading two years of AMPds2-shaped CSV. The data is simulated.

python benchmarks/files.py [--train ENGINE]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from wattsplit.importing.homes import read_home
from wattsplit.importing.layouts import AMPDS_CIRCUITS
from wattsplit_models.simulate import simulate_home

ROWS = 1_051_200


def write_files(folder: Path) -> None:
    home = simulate_home(28)
    circuits = {
        code: np.resize(np.roll(home.power_w[:, i % len(home.names)], 977 * i), ROWS).astype(int)
        for i, code in enumerate(AMPDS_CIRCUITS)
    }
    total = sum(circuits.values()) + 150
    others = {"WHE": total, "RSE": total // 9, "MHE": total, "UNE": total // 9}
    table = pl.DataFrame({"UNIX_TS": 1_333_263_600 + 60 * np.arange(ROWS), **others, **circuits})
    meters = pl.exclude("UNIX_TS")
    table.write_csv(folder / "Electricity_P.csv")
    table.with_columns(meters / 120).write_csv(folder / "Electricity_I.csv", float_precision=1)
    table.with_columns(meters // 4).write_csv(folder / "Electricity_Q.csv")
    table.head(1440).write_csv(folder / "day.csv")
    typed = table.with_columns(pl.from_epoch("UNIX_TS").dt.strftime("%d.%m.%Y %H:%M"), meters / 1)
    typed.rename({"UNIX_TS": "Zeit"}).write_csv(
        folder / "typed.csv", separator=";", decimal_comma=True
    )


def run_case(case: str, folder: Path) -> None:
    """Each case has a process of its own, so that its peak memory is its own."""
    read_home([folder / "day.csv"])  # loads the compiled kernels
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    if case == "polars alone":
        pl.read_csv(folder / "Electricity_P.csv")
    elif case.startswith("train "):
        from wattsplit_models.training import train

        train(read_home([folder]), case.split()[1])
    else:
        assert len(read_home([folder / ("" if case == "P, I and Q" else case)]).minutes) == ROWS
    wall_s, cpu_s = time.perf_counter() - wall_s, time.process_time() - cpu_s
    print(wall_s, cpu_s, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", metavar="ENGINE", help="also train on P, I and Q")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        case, folder = args.child
        return write_files(Path(folder)) if case == "write" else run_case(case, Path(folder))
    cases = ["polars alone", "Electricity_P.csv", "P, I and Q", "typed.csv"]
    with tempfile.TemporaryDirectory() as folder:

        def child(case: str) -> list[float]:
            command = [sys.executable, __file__, "--child", case, folder]
            return list(map(float, subprocess.check_output(command).split()))

        child("write")
        print(f"{ROWS:,} rows of 23 meters    wall s   CPU s   CPU / polars   peak MB")
        base_s = None
        for case in cases + [f"train {args.train}"] * bool(args.train):
            wall_s, cpu_s, peak_mb = child(case)
            base_s = base_s or cpu_s
            print(f"{case:28}{wall_s:9.1f}{cpu_s:8.1f}{cpu_s / base_s:15.1f}{peak_mb:10.0f}")


if __name__ == "__main__":
    main()
