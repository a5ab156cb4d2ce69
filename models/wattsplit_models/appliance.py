"""What every engine knows of an appliance: when it is on, and how long it may pause."""

import re
from dataclasses import dataclass

import numpy as np

from wattsplit_models.arrays import Array

STANDBY_LIMIT_W = 60  # anything that never falls below this is always on
MARGIN_W = 10
PAUSE_LIMITS_MIN = (3, 20)


@dataclass(frozen=True)
class Appliance:
    name: str  # the key in results and counters; it never changes
    on_w: float
    pause_min: int  # a quiet stretch up to this long does not end a run
    label: str = ""  # what people call it, if not `name`


def stretches(is_set: Array) -> tuple[Array, Array]:
    """Where each stretch of true values starts and stops."""
    edges = np.flatnonzero(np.diff(is_set, prepend=False, append=False))
    return edges[::2], edges[1::2]


def describe(name: str, power_w: Array) -> Appliance:
    """Learn an appliance's threshold and pause from its watts, (n,) with NaN for holes."""
    known_w = power_w[~np.isnan(power_w)]
    on_w = _on_threshold_w(known_w) if len(known_w) else MARGIN_W
    return Appliance(name, round(on_w, 1), _pause_min(known_w > on_w))


def _on_threshold_w(power_w: Array) -> float:
    low_w = power_w[power_w < STANDBY_LIMIT_W]
    if len(low_w) < 0.02 * len(power_w):
        return float(np.quantile(power_w, 0.02)) / 2
    standby_w = float(np.quantile(low_w, 0.75))
    if standby_w > np.quantile(power_w, 0.999) / 1.5:  # a small load: that level is its work
        standby_w = float(np.quantile(low_w, 0.02))
    peak_w = float(np.quantile(power_w, 0.999))
    return standby_w + max(MARGIN_W, standby_w / 2, peak_w / 100)


def _pause_min(is_on: Array) -> int:
    """Short beside the idle time between runs, and beside the work itself."""
    starts, stops = stretches(is_on)
    if not len(starts):
        return PAUSE_LIMITS_MIN[0]
    idle = np.diff(np.concatenate([[0], np.column_stack([starts, stops]).ravel(), [len(is_on)]]))
    idle = idle[::2]
    typical_idle = (idle**2).sum() / max(idle.sum(), 1)  # as seen from a random idle minute
    longest = min(typical_idle / 8, np.quantile(stops - starts, 0.9) / 2)
    return int(np.clip(longest, *PAUSE_LIMITS_MIN))


def title(name: str, label: str = "") -> str:
    """What people see."""
    words = re.sub(r"^ev\b", "EV", name.replace("_", " "))
    return label or words[:1].upper() + words[1:]
