"""Bytes that `wattsplit serve` writes for one 1 Hz meter, at its real pace. It needs Linux.

python benchmarks/writes.py --minutes 60
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from serve_support import InProcess, ask
from support import Listener, Mosquitto
from wattsplit_models import minutes as m
from wattsplit_models.simulate import simulate_home

CONFIG = "period_s: 1\nhomeassistant: {meters: [home]}\n"


def written(process: subprocess.Popen[bytes]) -> tuple[int, int]:
    """What goes to the disk, in whole pages, and what was given to `write`."""
    lines = Path(f"/proc/{process.pid}/io").read_text().splitlines()
    counts = {name: int(count) for name, count in (line.split(": ") for line in lines)}
    return counts["write_bytes"], counts["wchar"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=60)
    seconds = parser.parse_args().minutes * 60
    power_w = simulate_home(1, 0, 0).minutes[600:, m.POWER_W]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "config.yaml").write_text(CONFIG)
        with (
            Mosquitto(folder) as broker,
            Listener(broker.url, "wattsplit/+/reply") as bus,
            InProcess(broker.url, folder / "state", "--config", folder / "config.yaml") as served,
        ):
            before, start_s = written(served.process), time.time()
            for second in range(seconds):
                time.sleep(max(start_s + second - time.time(), 0))
                watts = round(power_w[second // 60] + second % 7, 1)
                bus.publish("wattsplit/home/reading", {"ts": start_s + second, "power_w": watts})
            ask(bus, "home")
            assert served.metric("readings_total", outcome="accepted") == seconds
            after = written(served.process)
    for label, first, last in zip(("write_bytes", "wchar"), before, after, strict=True):
        print(f"{label}: {(last - first) / seconds * m.DAY_S / 1e6:,.0f} MB a day")


if __name__ == "__main__":
    main()
