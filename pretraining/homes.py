"""Simulated homes as the networks meet them, with generation added back or estimated."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.generation import Generation
from wattsplit_models.home import Home
from wattsplit_models.kinds import KINDS
from wattsplit_models.simulate.population import random_home

_HOMES_PER_SEED = 10**7
_FINDING_PANELS_MIN = 3 * 1440


def prepared_homes(minutes: int, seed: int, zone_hours: float | None = None) -> Iterator[Home]:
    """An endless series. Two seeds share no home."""
    generation = Generation({})
    for number in count(seed * _HOMES_PER_SEED):
        home = random_home(minutes, number, zone_hours=zone_hours)
        is_unmetered = np.isnan(home.minutes[0, m.PV_W]) and home.minutes[:, m.POWER_W].min() < 0
        if is_unmetered:  # most of a meter's life comes after its panels were found
            home = random_home(minutes + _FINDING_PANELS_MIN, number, zone_hours=zone_hours)
        generation.prepare(generation.start(), home.minutes)
        yield home.rows(slice(-minutes, None))


def by_kind(home: Home) -> Array:
    """(n, KINDS) watts, with zeros for what the home lacks."""
    power_w = np.zeros((len(home.minutes), len(KINDS)), np.float32)
    power_w[:, [KINDS.index(name) for name in home.names]] = home.power_w
    return power_w
