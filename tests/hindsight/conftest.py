"""A made-up home whose truth is plain: a kettle, a dishwasher, a fridge and a floor."""

from dataclasses import replace

import numpy as np
import pytest

from wattsplit_models import minutes as m
from wattsplit_models.appliance import Appliance
from wattsplit_models.home import Home
from wattsplit_models.kinds import KINDS
from wattsplit_models.model import Model

START_TS = 1_774_569_600  # 27 March 2026, two days before Europe's clocks go forward
DAYS = 4


@pytest.fixture(scope="session")
def plain_home():
    rng, count = np.random.default_rng(0), DAYS * 1440
    kettle_w, dishwasher_w = np.zeros((2, count))
    for day in range(0, count, 1440):
        for start in day + np.array([440, 650, 960, 1100]) + rng.integers(40, size=4):
            kettle_w[start : start + 4] = 2800 * np.array([rng.random(), 1, 1, rng.random()])
        start = day + 1220 + rng.integers(60)
        dishwasher_w[start : start + 95] = rng.normal(70, 5, 95)
        dishwasher_w[start + 10 : start + 26] += 2000
        dishwasher_w[start + 75 : start + 92] += 2000
    fridge_w = 90.0 * (np.arange(count) % 70 < 25)
    load_w = kettle_w + dishwasher_w + fridge_w + rng.normal(120, 2, count)
    minutes = m.make_minutes(START_TS + 60 * np.arange(count), power_w=load_w)
    generation = Model.blank().generation
    generation.prepare(generation.start(), minutes)
    power_w = np.column_stack([kettle_w, dishwasher_w, fridge_w]).astype(np.float32)
    return Home(minutes, ("kettle", "dishwasher", "fridge"), power_w)


@pytest.fixture(scope="session")
def kinds_model():
    """As the built-in model is to this stage, which asks nothing of its engine."""
    appliances = tuple(Appliance(kind, 15, 3) for kind in KINDS)
    return replace(Model.blank(), appliances=appliances, info={"builtin": True})
