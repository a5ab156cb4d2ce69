"""Kills the service and its broker with SIGKILL, and compares the outcome with an unbroken run.

python benchmarks/kills.py --kills 100
"""

import argparse
import sys
import tempfile
from pathlib import Path

import orjson

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from kill_support import Ordeal


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--meters", type=int, default=2)
    parser.add_argument("--days", type=float, default=4.5)
    options = parser.parse_args()
    size = options.meters, round(options.days * 1440)
    ordeal = Ordeal(*size, options.kills, options.kills // 5)
    with tempfile.TemporaryDirectory() as folder:
        whole = Ordeal(*size).run(Path(folder, "whole"))
        broken = ordeal.run(Path(folder, "broken"))
    models = {orjson.loads(live)["model"] for each in whole.values() for live in each["live"]}
    print(f"{ordeal.kills} kills, {ordeal.broker_kills} of the broker too, {len(models)} models")
    for part in whole["m0"]:
        count = sum(len(each[part]) for each in whole.values())
        is_equal = all(whole[meter][part] == broken[meter][part] for meter in whole)
        print(f"{part}: {count:,}, {'equal' if is_equal else 'DIFFERENT'}")
    print(f"{ordeal.repeats:,} results were repeated")
    sys.exit(whole != broken)


if __name__ == "__main__":
    main()
