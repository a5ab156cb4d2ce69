"""A served meter that is told nothing: its error at each stage over a real home's first weeks.

python benchmarks/first_weeks.py HOME.csv [DAYS]

The real service gets the mains a day at a time, and has the time to learn that it would have had.
"""

import csv
import io
import json
import sys
import tempfile
import threading
import time
import urllib.request
from pathlib import Path

import numpy as np

from wattsplit.bus.embedded import embedded_broker, free_port
from wattsplit.bus.remote import Remote
from wattsplit.bus.replay import Replay, as_readings
from wattsplit.importing.homes import read_home
from wattsplit.learning import learner, runner
from wattsplit.node.assembly import run
from wattsplit.outputs.observer import Observer
from wattsplit.outputs.stages import STAGES
from wattsplit.settings.config import Config
from wattsplit_models.appliance import describe
from wattsplit_models.minutes import DAY_S, POWER_W, TS


class Keeper(Observer):
    """Each stage's watts, by minute and appliance, as they were first given."""

    def __init__(self):
        self.watts = {stage: {} for stage in STAGES}
        self.sure = {}  # the confidence of each live answer of "on"

    def follows(self, meter):
        return True

    def on_result(self, meter, kind, payload):
        parts = {name: each.get("power_w") for name, each in payload.get("appliances", {}).items()}
        if kind == "live":
            self.watts["live"][payload["ts"]] = parts
            on = {name: each for name, each in payload["appliances"].items() if each["on"]}
            self.sure[payload["ts"]] = {name: each["confidence"] for name, each in on.items()}
        elif kind == "window":
            for i, ts in enumerate(payload["ts"]):
                self.watts["settled"][ts] = {name: w[i] for name, w in parts.items()}

    def take_revised(self, url, start, stop):
        address = f"{url}/api/meters/home/minutes.csv?start={start}&stop={stop}"
        with urllib.request.urlopen(address) as answer:
            rows = list(csv.DictReader(io.TextIOWrapper(answer)))
        names = self.watts["live"][max(self.watts["live"])]
        for row in rows:
            ts = int(np.datetime64(row["ts"][:19], "s").astype(int))
            self.watts["revised"][ts] = {name: float(row.get(name) or 0) for name in names}


def play(home, config, running, keeper):
    rows, first = as_readings(home.minutes), int(home.minutes[0, TS])
    with Remote(config.broker) as remote:
        replay = Replay(remote, ["home"])
        for end in range(first + DAY_S, int(rows[-1, 0]) + 2 * DAY_S, DAY_S):
            is_due = rows[:, 0] < end + DAY_S / 4  # until the day is revised
            part, rows = rows[is_due], rows[~is_due]
            if len(part):
                list(replay.play(part, np.inf))
            remote.order(["home"], "status")
            time.sleep(0.3)
            while running.reviser.waiting:
                time.sleep(0.1)
            keeper.take_revised(running.http_url, end - DAY_S, end)
            while running.learner.meters["home"].phase.phase == "training":
                time.sleep(0.1)


def report(home, keeper):
    ts = home.minutes[:, TS].astype(int)
    day = (ts - ts[0]) // DAY_S
    miss_w, named_w = {}, {}
    for stage, watts in keeper.watts.items():
        parts = [watts.get(each, {}) for each in ts]
        estimate_w = np.array([[each.get(name, 0) for name in home.names] for each in parts])
        miss_w[stage] = np.abs(estimate_w - home.power_w).sum(axis=1)
        named_w[stage] = np.array([sum(each.values()) for each in parts])
    sure = np.array([[keeper.sure[t].get(name, np.nan) for name in home.names] for t in ts])
    is_on = home.power_w > [describe("", column).on_w for column in home.power_w.T]
    print("days     " + "".join(f"{each:>9}" for each in (*STAGES, "named", "sure", "right")))
    weeks = [(first, first + 6) for first in range(0, day[-1], 7)]
    for first, last in [*((each, each) for each in np.unique(day)), *weeks]:
        rows = (first <= day) & (day <= last)
        errors = [100 * miss_w[s][rows].sum() / max(home.power_w[rows].sum(), 1) for s in STAGES]
        named = named_w["revised"][rows].sum() / home.minutes[rows, POWER_W].sum()
        label = "-".join(dict.fromkeys(map(str, (first + 1, last + 1))))
        is_said = rows[:, None] & ~np.isnan(sure)
        shares = [named, *(each[is_said].sum() / max(is_said.sum(), 1) for each in (sure, is_on))]
        print(
            f"{label:9}" + "".join(f"{each:9.0f}" for each in (*errors, *np.multiply(shares, 100)))
        )


def main(path, days="28"):
    home = read_home([Path(path)])
    home = home.rows(home.minutes[:, TS] < home.minutes[0, TS] + int(days) * DAY_S)
    learner.TICK_S, runner.REST_S = 0.1, 0
    keeper, stop, ready = Keeper(), threading.Event(), []
    with tempfile.TemporaryDirectory() as folder, embedded_broker(free_port()) as url:
        broker = {"url": url, "protocol": "3.1.1"}
        config = Config(broker=broker, state_dir=folder, http={"port": 0}, fsync=False)
        service = threading.Thread(target=run, args=(config, stop, [keeper], ready.append))
        service.start()
        try:
            while not ready:
                time.sleep(0.1)
            play(home, config, ready[0], keeper)
            print(json.dumps(ready[0].learner.rounds))
        finally:
            stop.set()
            service.join()
    report(home, keeper)


if __name__ == "__main__":
    main(*sys.argv[1:])
