"""Each command by the clock, start-up included, on a simulated home of 8 appliances.

python benchmarks/commands.py
"""

import subprocess
import sys
import tempfile
import time

WATTSPLIT = [sys.executable, "-m", "wattsplit"]
COMMANDS = """\
--help
parse --preset esphome --topic home/sensor/power/state --payload 120
simulate --days 1 -o day.csv
simulate --days 365 -o year.csv
train year.csv --engine bphmm -o bphmm.model
train year.csv -o hybrid.model
disaggregate day.csv --model hybrid.model -o out.csv
disaggregate year.csv --model hybrid.model -o out.csv
disaggregate year.csv --model bphmm.model -o out.csv
disaggregate day.csv --stage revised -o out.csv
disaggregate year.csv --stage revised -o out.csv
judge day.csv
judge year.csv
evaluate year.csv --no-model"""


def seconds(command: list[str], folder: str) -> float:
    began_s = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - began_s


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        unit_s = min(seconds([sys.executable, "-c", "import numba"], folder) for _ in range(3))
        print(f"importing numba: {unit_s:.2f} s")
        for line in COMMANDS.splitlines():
            taken_s = seconds([*WATTSPLIT, *line.split()], folder)
            print(f"{line}: {taken_s:.2f} s, {taken_s / unit_s:.1f} times that", flush=True)
