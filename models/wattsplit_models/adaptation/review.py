"""A review: from a home's recent minutes to a candidate model, and a verdict on it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, tzinfo
from typing import Any, NamedTuple

import numpy as np

from wattsplit_models.adaptation.relabel import RETRAIN_DRIFT
from wattsplit_models.adaptation.retraining import (
    FOLLOW_EFFORT,
    corrected,
    drift,
    retrain,
    retune,
    with_columns,
)
from wattsplit_models.adaptation.validation import FOLLOWS_LESSONS, Verdict, validate
from wattsplit_models.catalogue import Catalogue
from wattsplit_models.catalogue import builtin as builtin_catalogue
from wattsplit_models.decoder import Live, decode
from wattsplit_models.discovery.guessing import guess
from wattsplit_models.discovery.labelling import Labelled, label
from wattsplit_models.discovery.lessons import Discovery, Lesson
from wattsplit_models.discovery.search import discover
from wattsplit_models.engine import DEFAULT_ENGINE, Progress
from wattsplit_models.engines.hybrid import Hybrid
from wattsplit_models.generation import Generation
from wattsplit_models.hindsight.tuned import is_outdated
from wattsplit_models.home import Home
from wattsplit_models.hybrid.intervals import is_interval
from wattsplit_models.kinds import KINDS
from wattsplit_models.minutes import DAY_S, LOAD_W, TS
from wattsplit_models.model import Model

GROWTH = 1.5  # lessons are learned again once there is this much more history
REFIT_S = 7 * DAY_S  # and the built-in kinds at least this often
FIT_EFFORT = 0.3  # of a full training, to fit the built-in model to a home
MOSTLY = 0.9
TOO_SELDOM = "the meter reports too seldom to learn from, so only large loads are split"


class Outcome(NamedTuple):
    model: Model | None  # the candidate; None if there was no cause to train one
    verdict: Verdict
    drift: float | None  # of the current model
    discoveries: tuple[Discovery, ...]


def review(
    home: Home,
    lessons: Sequence[Lesson] = (),
    current: Model | None = None,
    *,
    builtin: Model | None = None,
    forget: Collection[str] = (),
    known: Sequence[Discovery] | None = None,
    catalogue: Catalogue | None = None,
    engine: str = DEFAULT_ENGINE,
    zone: tzinfo = UTC,
    effort: float = 1.0,
    progress: Progress = lambda share: None,
) -> Outcome:
    """`home` holds raw minutes, and any plugs as columns. Raises EmptyLesson.

    The current model's appliances and engine are kept, but for the appliances in `forget`.
    With the `builtin` model, every kind is looked for, and training starts from that model.
    With `known`, the earlier discoveries, it also searches for loads that have no name.
    """
    home, catalogue = home.usable(), catalogue or builtin_catalogue()
    if current is None or not current.names:
        current = replace(Model.blank(), engine_name=engine, generation=Generation.fit(home))
    if is_interval(home.minutes):  # its loads have no shape to be found or fitted by
        if not (lessons or forget or home.names or current.info.get("labels")):
            return Outcome(None, Verdict(accepted=False, reason=TOO_SELDOM), None, ())
        known = None
    settled = decode(current, home.minutes).settled
    ts, drifted = home.minutes[:, TS], drift(current, settled)
    labelled = _label_all(home, settled, lessons, current, forget, catalogue, bool(builtin), zone)
    load_w = settled.minutes[:, LOAD_W]
    discoveries = () if known is None else discover(ts, load_w, labelled.real_w, catalogue, known)

    def outcome(model: Model | None, verdict: Verdict) -> Outcome:
        return Outcome(model, verdict, drifted if current.names else None, discoveries)

    if not labelled.home.names:
        return outcome(None, Verdict(accepted=False, reason="no appliance is known yet"))
    before, last_ts = current.info.get("labels", {}), current.info.get("last_ts", 0)
    taught = set(labelled.home.names) ^ set(current.names)
    taught |= set(labelled.guesses.lacks) ^ set(current.info.get("lacks", ()))
    taught |= {
        name
        for name, origin in labelled.origins.items()
        if origin.lesson and origin.lesson != before.get(name, {}).get("lesson")
    }
    found = {name for name, origin in labelled.origins.items() if origin.runs is not None}
    has_grown = bool(found) and len(ts) > GROWTH * current.info.get("minutes", 0)
    has_news = np.isfinite(home.power_w[ts > last_ts]).any()
    if builtin:  # drift means little while the labels come from elsewhere
        is_new = (labelled.origins[n].runs and not before.get(n, {}).get("runs") for n in found)
        has_news = has_news or not before or ts[-1] - last_ts >= REFIT_S or any(is_new)
    else:
        has_news = has_news or drifted > RETRAIN_DRIFT
    if is_outdated(current.hindsight) and not taught and labelled.home.names == current.names:
        verdict = Verdict(accepted=True, reason="its hindsight was tuned again for this release")
        return outcome(retune(labelled, current, effort, progress), verdict)
    if not (taught or has_grown or has_news):
        return outcome(None, Verdict(accepted=False, reason="the model still fits"))

    options: dict[str, Any] = {"engine": current.engine_name, "effort": effort}
    if builtin:
        options["engine"] = current.engine_name if before else engine
        if len(labelled.home.names) == len(builtin.names):
            pairs = zip(builtin.appliances, labelled.home.names, strict=True)
            named = tuple(
                a if a.name == name else replace(a, name=name, label="") for a, name in pairs
            )
            options |= {"effort": effort * FIT_EFFORT, "start": replace(builtin, appliances=named)}
    elif labelled.home.names == current.names and not (has_grown or taught & found):
        options |= {"effort": effort * FOLLOW_EFFORT, "start": current}
    candidate = retrain(labelled, current, taught, progress=progress, **options)
    if builtin:
        if isinstance(candidate.engine, Hybrid):  # it may remember what this home lacks
            absent = np.flatnonzero(np.nansum(labelled.home.power_w, axis=0) == 0)
            candidate = replace(candidate, engine=candidate.engine.without(absent))
        candidate.info.update(builtin=True, lacks=list(labelled.guesses.lacks))
        home = replace(home, names=labelled.home.names, power_w=labelled.real_w)
    if not current.names:
        return outcome(candidate, Verdict(accepted=True, reason="this is the first model"))
    if taught & set(forget):  # to refuse it would go on counting what the user has dismissed
        return outcome(candidate, Verdict(accepted=True, reason=FOLLOWS_LESSONS))
    return outcome(candidate, validate(home, current, settled, candidate, taught))


def _label_all(
    home: Home,
    settled: Live,
    lessons: Sequence[Lesson],
    current: Model,
    forget: Collection[str],
    catalogue: Catalogue,
    every_kind: bool,
    zone: tzinfo,
) -> Labelled:
    """Plugs come first. Where the model rests on a lesson, that lesson's runs are found afresh."""
    plugs = {
        name: plug_w
        for name, plug_w in zip(home.names, home.power_w.T, strict=True)
        if np.isfinite(plug_w).any()
    }
    before, kinds = current.info.get("labels", {}), KINDS if every_kind else ()
    by_name = {name: Lesson(name=name) for name in plugs}
    by_name |= {lesson.name: lesson for lesson in lessons if lesson.name not in forget}
    adapted = {
        name: power_w
        for name, power_w in zip(current.names, corrected(current, settled).T, strict=True)
        if name not in kinds
        and (
            before.get(name, {}).get("source", "measured") in ("measured", "adapted")
            or name not in by_name
        )
    }
    told = [lesson for name, lesson in by_name.items() if name not in adapted]
    guesses = guess(
        settled.minutes, told, catalogue, every_kind=every_kind, forget=forget, zone=zone
    )
    # A kind keeps its place, also when it is dismissed or goes by the user's name.
    first = [*guesses.kinds] if every_kind else []
    rest = [name for name in (*current.names, *by_name) if name not in (*forget, *kinds)]
    columns = {}
    for name in dict.fromkeys([*first, *rest]):
        columns[name] = plugs.get(name, np.full(len(home.minutes), np.nan))
        by_name.setdefault(name, Lesson(name=name))
    wanted = [
        lesson
        for name, lesson in by_name.items()
        if name in columns and (lesson in lessons or np.isfinite(columns[name]).mean() < MOSTLY)
    ]
    load_w = settled.minutes[:, LOAD_W]
    return label(with_columns(home, columns), load_w, wanted, catalogue, guesses, adapted)
