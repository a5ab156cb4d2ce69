"""A meter whose engine answers from a script, so that a test says just what was estimated."""

import time

import numpy as np

from support import wattsplit
from wattsplit.core.meter import Meter
from wattsplit_models import minutes as m
from wattsplit_models.appliance import Appliance
from wattsplit_models.engine import Settled
from wattsplit_models.generation import Generation
from wattsplit_models.grid import Timing
from wattsplit_models.model import Model

START = 1_767_225_600
DAY = 1440
WASH = [80] * 5 + [2000] * 15 + [120, 200] * 25 + [450] * 5  # 75 minutes
DISHES = [70] * 10 + [2100] * 12 + [70] * 30 + [2100] * 12 + [30] * 2  # 66


def oven(minutes):
    return ([2300] * 10 + [50, 50, 50, 2300, 2300] * minutes)[:minutes]


def fridge(minutes):
    return (([90] * 20 + [0] * 35) * minutes)[:minutes]


class Script:
    def __init__(self, minutes, *names, **info):
        self.arrays, self.names, self.info = {}, names, info
        self.table = np.zeros((minutes, len(names), 3))
        self.table[:, :, 2] = 0.99
        self.other_w = 100 + np.random.default_rng(0).random(minutes)

    def run(self, name, minute, watts, confidence=0.95):
        rows = self.table[minute : minute + len(watts), self.names.index(name)]
        rows[:, 0], rows[:, 1], rows[:, 2] = watts, np.greater(watts, 0), confidence
        return self

    def model(self, pause_min=10):
        appliances = tuple(Appliance(name, 20, pause_min) for name in self.names)
        return Model("script", appliances, self, Generation({}), self.info)

    def start(self):
        return np.zeros(1)

    def step(self, state, minutes):
        return self.table[(minutes[:, m.TS].astype(int) - START) // 60]

    def settle(self, state, minutes, count, match=True):
        return Settled(self.step(state, minutes[:count]))

    def readings(self, minutes=None):
        load_w = (self.other_w + self.table[:, :, 0].sum(axis=1)).tolist()
        return [(START + 60 * i, load_w[i]) for i in minutes or range(len(load_w))]

    def play(self, minutes=None, meter=None):
        meter = meter or Meter(self.model(), Timing())
        return [
            result
            for ts, watts in self.readings(minutes)
            for result in meter.read(ts, {"power_w": watts})
        ]


def told(results):
    """The kind, appliance and minute of each alert about the home."""
    alerts = [each for topic, each in results if topic == "alert" and each["kind"] != "signal"]
    return [(each["kind"], each["appliance"], (each["ts"] - START) // 60) for each in alerts]


def two_washes(folder):
    """Readings up to the present, and a real model of them. One wash has only just ended."""
    watts = [0] * 30 + WASH + [0] * 150 + WASH + [0] * 22
    start = int(time.time()) // 60 * 60 - 60 * len(watts)
    rows = [{"ts": start + 60 * i, "power_w": 100 + i % 7 + w} for i, w in enumerate(watts)]
    model = folder / "home.model"
    columns = "".join(f"{r['ts']},{r['power_w']},{w}\n" for r, w in zip(rows, watts, strict=True))
    (folder / "home.csv").write_text("ts,power_w,washer\n" + columns)
    wattsplit("train", folder / "home.csv", "-o", model, "--engine", "bphmm")
    return rows, model
