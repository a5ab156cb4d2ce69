"""Labels for a home that has no sub-meters, from all of its minutes at once."""

from collections.abc import Iterable, Mapping
from datetime import UTC, tzinfo
from typing import NamedTuple

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.engine import Progress
from wattsplit_models.hindsight import summary
from wattsplit_models.hindsight.days import local_day
from wattsplit_models.hindsight.said import say
from wattsplit_models.hindsight.shared import guess
from wattsplit_models.hindsight.work import complete
from wattsplit_models.kinds import KINDS


class Labels(NamedTuple):
    power_w: Array  # (n, kinds) float32, in the order of KINDS; they add up to at most the load
    found: tuple[str, ...]  # the kinds that the home showed, or was said to have


def label(
    minutes: Array,
    has: Iterable[str] = (),
    lacks: Iterable[str] = (),
    stated_w: Mapping[str, float] | None = None,
    zone: tzinfo = UTC,
    progress: Progress = lambda share: None,
) -> Labels:
    """Split prepared minutes into the built-in kinds. `stated_w` is a kind's rated power."""
    said, known = say([*has, *(stated_w or {})], lacks), summary.new_summary()
    ts, power_w = minutes[:, m.TS], np.zeros((len(minutes), len(KINDS)), np.float32)
    start = 0
    while start < len(minutes):
        first, stop, last = ts.searchsorted(ts[start] + np.array([-1, 2, 3]) * m.DAY_S)
        wanted, offset_s = slice(start - first, stop - first), local_day(ts[start], zone)[3]
        part = complete(guess(minutes[first:last], wanted, offset_s, said))
        power_w[start:stop], known = part.watts * (part.log_odds > 0), summary.with_day(known, part)
        start = stop
        progress(start / len(minutes))
    is_found = summary.found(known, said)
    power_w *= is_found
    power_w *= np.minimum(minutes[:, m.LOAD_W] / power_w.sum(axis=1).clip(min=1e-9), 1)[:, None]
    return Labels(power_w, tuple(kind for k, kind in enumerate(KINDS) if is_found[k]))
