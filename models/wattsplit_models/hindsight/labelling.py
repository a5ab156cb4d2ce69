"""Labels for a home that has no sub-meters, from all of its minutes at once."""

from collections.abc import Iterable, Mapping
from datetime import UTC, tzinfo
from typing import NamedTuple

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.hindsight import habits, presence, shared
from wattsplit_models.hindsight.days import views
from wattsplit_models.hindsight.guess import Guess
from wattsplit_models.hindsight.said import kind_index, say
from wattsplit_models.hindsight.work import complete
from wattsplit_models.kinds import KINDS

_FIRST_SHARE = 0.3


class Labels(NamedTuple):
    power_w: Array  # (n, kinds) float32, in the order of KINDS; they add up to at most the load
    found: tuple[str, ...]  # the kinds that the home showed, or was said to have


def label(
    minutes: Array,
    has: Iterable[str] = (),
    lacks: Iterable[str] = (),
    stated_w: Mapping[str, float] | None = None,
    zone: tzinfo = UTC,
) -> Labels:
    """Split prepared minutes into the built-in kinds. `stated_w` is a kind's rated power."""
    said, summary = say([*has, *(stated_w or {})], lacks), shared.new_summary()
    for kind, watts in (stated_w or {}).items():
        habits.state_power(summary["habits"], kind_index(kind), watts)
    days = list(views(minutes, zone))
    # A day is split after those that follow it, and again after all, the last being those before.
    backwards = []
    for view in reversed(days):
        guess = complete(shared.split(view, said, summary))
        backwards.append(Guess(*(part.astype(np.float32) for part in guess)))
    parts = [np.zeros((0, len(KINDS)), np.float32)]
    for view in days:
        guess = complete(shared.split(view, said, summary)).towards(backwards.pop(), _FIRST_SHARE)
        parts.append(np.where(guess.log_odds > 0, guess.watts, 0).astype(np.float32))
    is_found = presence.found(summary["presence"], said)
    power_w = np.concatenate(parts) * is_found
    power_w *= np.minimum(minutes[:, m.LOAD_W] / power_w.sum(axis=1).clip(min=1e-9), 1)[:, None]
    return Labels(power_w, tuple(kind for k, kind in enumerate(KINDS) if is_found[k]))
