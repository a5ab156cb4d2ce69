"""What to look for, given a lesson: a kind, or the signature of the runs that were shown."""

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.catalogue import Catalogue, lookup, require
from wattsplit_models.catalogue.kind import MINUTES_LIMITS, WATTS_LIMITS, Kind
from wattsplit_models.discovery.bursts import Bursts
from wattsplit_models.discovery.fitting import fit_home, supply_volts
from wattsplit_models.discovery.lessons import Lesson
from wattsplit_models.discovery.matching import Scene
from wattsplit_models.discovery.signature import Run, Signature
from wattsplit_models.discovery.tracing import excess_w
from wattsplit_models.minutes import MINUTE_S

SAME_LEVEL = 0.2  # bursts this close in log watts come from one heater
LONGEST_PAUSE_MIN = 70
MARK_SLACK_MIN = 2


def targets(
    scene: Scene, lesson: Lesson, plug_w: Array, catalogue: Catalogue
) -> list[Kind | Signature]:
    """`plug_w` is (n,), NaN where no plug measured the appliance. May be empty."""
    kind = (
        require(catalogue, lesson.kind)
        if lesson.kind
        else lookup(catalogue, lesson.label) or lookup(catalogue, lesson.name)
    )
    found: list[Kind | Signature] = list(lesson.signatures)
    for bursts in (_plugged(scene, plug_w), _marked(scene, lesson)):
        shown = _signature(scene, bursts, kind, catalogue)
        if shown and not any(isinstance(old, Signature) and shown.is_like(old) for old in found):
            found.append(shown)
    if found:
        return found
    if watts := _switched_w(scene, lesson):  # the meter's own figure, so no level nearby will do
        return [Signature.of((kind or Kind(watts=(watts, watts))).rated(watts), watts)]
    if watts := lesson.watts:
        return [(kind or Kind(watts=(watts, watts))).rated(watts)]
    return [kind] if kind else []


def _switched_w(scene: Scene, lesson: Lesson) -> float | None:
    seen_w = [_level_w(scene, on, off) for on, off in lesson.switches]
    seen_w = [watts for watts in seen_w if WATTS_LIMITS[0] <= watts <= WATTS_LIMITS[1]]
    return float(np.median(seen_w)) if seen_w else None


def _level_w(scene: Scene, on: float, off: float) -> float:
    """Of the minutes that it fills. Where there is none, energy over time gives it."""
    rows = scene.rows((on, off))
    shown_w, ts = excess_w(scene, rows), scene.ts[rows]
    whole_w = shown_w[(ts >= on) & (ts + MINUTE_S <= off) & (shown_w >= WATTS_LIMITS[0])]
    return float(np.median(whole_w) if len(whole_w) else shown_w.sum() * MINUTE_S / (off - on))


def _plugged(scene: Scene, plug_w: Array) -> Array:
    """The bursts in the load that the plug saw too."""
    return np.flatnonzero(np.abs(scene.bursts.seen_in(plug_w) - 1) < 0.3)


def _marked(scene: Scene, lesson: Lesson) -> Array:
    bursts = scene.bursts
    is_marked = np.zeros(len(bursts), bool)
    for rows in map(scene.rows, lesson.marks):
        if rows.stop > rows.start:
            is_inside = bursts.start >= rows.start - MARK_SLACK_MIN
            is_marked |= is_inside & (bursts.stop <= rows.stop + MARK_SLACK_MIN)
    return np.flatnonzero(is_marked)


def _signature(
    scene: Scene, shown: Array, kind: Kind | None, catalogue: Catalogue
) -> Signature | None:
    """Of the level that holds most of the shown bursts' energy."""
    if not len(shown):
        return None
    bursts = scene.bursts
    shown_w = bursts.watts[shown]
    order = np.argsort(shown_w)
    energy = np.cumsum((shown_w * bursts.minutes[shown])[order])
    watts = float(np.clip(shown_w[order][np.searchsorted(energy, energy[-1] / 2)], *WATTS_LIMITS))
    members = shown[np.abs(np.log(shown_w / watts)) < SAME_LEVEL]
    if kind and watts < min(kind.at(120).watts + kind.watts) / 2:
        return None  # standby or the motor alone: the kind's main load was not shown
    if not len(members):
        return None
    if not kind:  # whatever its name, it may be one of the kinds that the load shows
        for fit in fit_home(scene, [], list(catalogue.values()), supply_volts(scene)):
            if fit.runs and np.isin(members, np.concatenate(fit.runs)).mean() > 0.5:
                return fit.signature
    pauses = bursts.start[members[1:]] - bursts.stop[members[:-1]]
    longest: float = LONGEST_PAUSE_MIN
    if kind:
        longest = 1.5 * kind.pause_minutes[1] if kind.bursts[1] > 1 else 0
    runs = np.split(members, np.flatnonzero((pauses < 0) | (pauses >= longest)) + 1)
    kind = kind or _kind_of(bursts, runs)
    fitted = Signature.of(kind.rated(watts), watts).refit(bursts, runs, scene.weeks)
    return fitted.model_copy(update={"runs_per_week": kind.runs_per_week})


def _kind_of(bursts: Bursts, runs: list[Run]) -> Kind:
    """A kind around these runs, with room for others a little unlike them."""

    def around(minutes: Array) -> tuple[float, float]:
        low, high = np.quantile(minutes, [0.1, 0.9]) * [0.6, 1.6]
        return float(np.clip(low, *MINUTES_LIMITS)), float(np.clip(high, *MINUTES_LIMITS))

    sizes = np.minimum([len(run) for run in runs], 100)
    kind = {"minutes": around(bursts.minutes[np.concatenate(runs)])}
    if sizes.max() > 1:
        pauses = [bursts.start[run[1:]] - bursts.stop[run[:-1]] + 1 for run in runs]
        kind["pause_minutes"] = around(np.concatenate(pauses))
        kind["bursts"] = (min(int(sizes.min()), 2), int(sizes.max()))
    return Kind.model_validate(kind | {"watts": WATTS_LIMITS, "variation": 0.04})
