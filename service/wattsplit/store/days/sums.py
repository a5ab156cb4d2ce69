"""A date's sums over the fleet. They are whole numbers, so that a meter's share leaves exactly."""

import numpy as np

from wattsplit.core.day import STEP_S
from wattsplit.store.days.figures import ENERGIES
from wattsplit.store.days.part import CURVE_SHAPE, STEPS, DayPart, steps_of
from wattsplit_models.arrays import Array
from wattsplit_models.minutes import DAY_S

UNITS_PER_KWH = 1e6
LEADERS = 20  # twice as many as are shown, since one that is erased leaves its place empty

TOTALS = np.dtype([("day", "<i8"), ("meters", "<i8"), ("energy", "<i8", len(ENERGIES))])
LEADER = np.dtype([("key", "<i8"), ("load_w", "<u4"), ("row", "u1")])  # of its largest kind, or 0
SUMS = np.dtype(
    [
        ("totals", TOTALS),
        ("present", "<i4", STEPS),  # how many parts lie in each step
        ("curve_w", "<i8", CURVE_SHAPE),
        ("leaders", LEADER, (STEPS, LEADERS)),  # the meters with the most load, in no order
    ]
)


def new_sums(day: int) -> Array:
    sums = np.zeros((), SUMS)
    sums["totals"]["day"] = day
    return sums


def count(sums: Array, parts: list[DayPart], sign: int) -> None:
    """Add all that one meter has of the date, or with -1 take it out."""
    if not parts:
        return
    totals, leaders, key = sums["totals"], sums["leaders"], parts[0].figures["key"]
    totals["meters"] += sign
    curve_w = np.zeros(CURVE_SHAPE, np.int64)
    for part in parts:
        totals["energy"] += sign * (part.figures["kwh"].astype(float) * UNITS_PER_KWH).astype(int)
        sums["present"][steps_of(part.figures)] += sign
        curve_w += part.curve_w
    sums["curve_w"] += sign * curve_w
    if sign < 0:
        leaders[leaders["key"] == key] = 0
        return
    steps = np.flatnonzero(curve_w[0] > leaders["load_w"].min(axis=1))
    places, own_w = (steps, leaders["load_w"][steps].argmin(axis=1)), curve_w[:, steps]
    leaders["key"][places], leaders["load_w"][places] = key, own_w[0]
    own_w[0] -= own_w[1:].sum(axis=0)
    leaders["row"][places] = own_w.argmax(axis=0)


def around(before: Array, own: Array, after: Array) -> tuple[Array, Array, Array]:
    """The steps that a date's meters span, with the curve and leaders of all that lie in them."""
    present = np.flatnonzero(own["present"])
    steps, a_day = np.arange(present[0], present[-1] + 1), DAY_S // STEP_S
    curve_w, leaders = own["curve_w"].copy(), np.zeros((STEPS, 3, LEADERS), LEADER)
    curve_w[:, :-a_day] += before["curve_w"][:, a_day:]
    curve_w[:, a_day:] += after["curve_w"][:, :-a_day]
    leaders[:, 0], leaders[:-a_day, 1] = own["leaders"], before["leaders"][a_day:]
    leaders[a_day:, 2] = after["leaders"][:-a_day]
    return steps, curve_w[:, steps], leaders[steps].reshape(len(steps), -1)
