"""Finds the recurring loads that no appliance explains."""

from collections.abc import Sequence

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.catalogue import Catalogue
from wattsplit_models.catalogue.kind import Kind
from wattsplit_models.discovery.bursts import Bursts, cut_at_gaps, find_bursts
from wattsplit_models.discovery.fitting import LEAST_RUNS, Fit, fit_home, supply_volts
from wattsplit_models.discovery.lessons import ID_PREFIX, Discovery
from wattsplit_models.discovery.matching import Scene
from wattsplit_models.discovery.signature import Signature
from wattsplit_models.discovery.tracing import trace_w
from wattsplit_models.minutes import DAY_S, MINUTE_S, WATT_MINUTES_PER_KWH

EXAMPLES = 5
LEAST_KWH_PER_WEEK = 0.1
# Steady loads of any size and length, for what the catalogue lacks.
UNKNOWN_KINDS = tuple(
    Kind(watts=watts, minutes=minutes)
    for watts in ((60, 500), (400, 2500), (2000, 12_000))
    for minutes in ((2, 10), (8, 60), (40, 400))
)


def discover(
    ts: Array,
    load_w: Array,
    explained_w: Array,
    catalogue: Catalogue,
    known: Sequence[Discovery] = (),
) -> tuple[Discovery, ...]:
    """The loads that recur beside `explained_w`, (n, appliances), with most energy first.

    One that is like a `known` discovery keeps its id. The other known ones follow, with no runs.
    """
    scene = Scene(ts, load_w, np.nansum(explained_w, axis=1))
    volts = supply_volts(Scene(ts, load_w))
    fits = fit_home(scene, [], [*catalogue.values(), *UNKNOWN_KINDS], volts)
    explained = [find_bursts(cut_at_gaps(ts, column)) for column in explained_w.T]
    found = [_describe(scene, fit) for fit in fits if _recurs(scene, fit, explained)]
    found = [each for each in found if each.kwh_per_week >= LEAST_KWH_PER_WEEK]
    return _identify(sorted(found, key=lambda each: -each.kwh_per_week), known)


def _recurs(scene: Scene, fit: Fit, explained: list[Bursts]) -> bool:
    """On several days, and not as the few runs that a model missed of an appliance it has."""
    days = np.unique(scene.ts[scene.spans(fit.runs)[:, 0]] // DAY_S)
    if len(fit.runs) < LEAST_RUNS or len(days) < 2:
        return False
    (watts, variation), (minutes, sd) = fit.signature.watts, fit.signature.minutes
    if variation > 0.2:  # no one level: a mixture of loads, which would not be found again
        return False
    for bursts in explained:
        is_alike = np.abs(np.log(bursts.watts / watts)) < 0.08 + variation
        is_alike &= np.abs(np.log(bursts.minutes / minutes)) < 2.5 * sd
        # A washing machine's heater is often like the dishwasher's; its drum tells them apart.
        motor = fit.signature.kind.motor
        if is_alike.sum() > sum(map(len, fit.runs)) and not (motor and motor.tumbles):
            return False
    return True


def _describe(scene: Scene, fit: Fit) -> Discovery:
    rows = scene.spans(fit.runs)
    spans = np.column_stack([scene.ts[rows[:, 0]], scene.ts[rows[:, 1] - 1] + MINUTE_S])
    minutes = (spans[:, 1] - spans[:, 0]) / MINUTE_S
    # The most usual runs make the best examples, and of those the latest.
    usual = np.argsort(np.abs(minutes - np.median(minutes)), kind="stable")
    examples = np.sort(usual[: max(EXAMPLES, len(usual) // 2)])[-EXAMPLES:]
    hours = (spans[:, 0] % DAY_S // 3600).astype(int)
    return Discovery(
        id="",
        watts=round(fit.signature.watts[0]),
        minutes=float(np.median(minutes)),
        runs=len(fit.runs),
        runs_per_week=round(len(fit.runs) / scene.weeks, 1),
        kwh_per_week=round(trace_w(scene, fit).sum() / WATT_MINUTES_PER_KWH / scene.weeks, 2),
        hours=np.bincount(hours, minlength=24).tolist(),
        examples=spans[examples].tolist(),
        kind=fit.signature.kind.name,
        signature=fit.signature,
    )


def _identify(found: list[Discovery], known: Sequence[Discovery]) -> tuple[Discovery, ...]:
    pairs = sorted(
        (_distance(new.signature, old.signature), i, old.id)
        for i, new in enumerate(found)
        for old in known
        if new.signature.is_like(old.signature)
    )
    ids: dict[int, str] = {}
    for _, i, name in pairs:
        if i not in ids and name not in ids.values():
            ids[i] = name
    last = max((int(old.id.removeprefix(ID_PREFIX)) for old in known), default=0)
    for number, i in enumerate(sorted(set(range(len(found))) - set(ids)), last + 1):
        ids[i] = f"{ID_PREFIX}{number}"
    return (
        *(new.model_copy(update={"id": ids[i]}) for i, new in enumerate(found)),
        *(old.model_copy(update={"runs": 0}) for old in known if old.id not in ids.values()),
    )


def _distance(new: Signature, old: Signature) -> float:
    apart = 10 * abs(np.log(new.watts[0] / old.watts[0]))
    longer = abs(np.log(new.minutes[0] / old.minutes[0]))
    return float(apart + longer + 2 * (new.kind.name != old.kind.name))
