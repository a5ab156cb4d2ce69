"""A review: from a home's recent minutes to a candidate model, and a verdict on it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from wattsplit_models.adaptation.relabel import RETRAIN_DRIFT
from wattsplit_models.adaptation.retraining import (
    FOLLOW_EFFORT,
    corrected,
    drift,
    retrain,
    with_columns,
)
from wattsplit_models.adaptation.validation import Verdict, validate
from wattsplit_models.arrays import Array, Arrays
from wattsplit_models.catalogue import Catalogue, builtin
from wattsplit_models.decoder import decode
from wattsplit_models.discovery.labelling import Labelled, label
from wattsplit_models.discovery.lessons import Discovery, Lesson
from wattsplit_models.discovery.search import discover
from wattsplit_models.engine import DEFAULT_ENGINE, Progress
from wattsplit_models.generation import Generation
from wattsplit_models.home import Home
from wattsplit_models.minutes import LOAD_W, TS
from wattsplit_models.model import Model

GROWTH = 1.5  # lessons are learned again once there is this much more history
MOSTLY = 0.9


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
    forget: Collection[str] = (),
    known: Sequence[Discovery] | None = None,
    catalogue: Catalogue | None = None,
    engine: str = DEFAULT_ENGINE,
    effort: float = 1.0,
    progress: Progress = lambda share: None,
) -> Outcome:
    """`home` holds raw minutes, and any plugs as columns. Raises EmptyLesson.

    The current model's appliances and engine are kept, but for the appliances in `forget`.
    With `known`, the earlier discoveries, it also searches for loads that have no name.
    """
    catalogue = catalogue or builtin()
    if current is None or not current.names:
        current = replace(Model.blank(), engine_name=engine, generation=Generation.fit(home))
    settled = decode(current, home.minutes).settled
    ts, load_w = home.minutes[:, TS], settled.minutes[:, LOAD_W]
    columns = dict(zip(current.names, corrected(current, settled).T, strict=True))
    labelled = _label_all(home, load_w, columns, lessons, current, forget, catalogue)
    discoveries = () if known is None else discover(ts, load_w, labelled.real_w, catalogue, known)
    drifted = drift(current, settled)

    def outcome(model: Model | None, verdict: Verdict) -> Outcome:
        return Outcome(model, verdict, drifted if current.names else None, discoveries)

    if not labelled.home.names:
        return outcome(None, Verdict(accepted=False, reason="no appliance is known yet"))
    before = current.info.get("labels", {})
    taught = set(labelled.home.names) ^ set(current.names)
    taught |= {
        name
        for name, origin in labelled.origins.items()
        if origin.lesson and origin.lesson != before.get(name, {}).get("lesson")
    }
    found = {name for name, origin in labelled.origins.items() if origin.runs is not None}
    has_grown = bool(found) and len(ts) > GROWTH * current.info.get("minutes", 0)
    has_plug_news = np.isfinite(home.power_w[ts > current.info.get("last_ts", 0)]).any()
    if not (taught or has_grown or has_plug_news or drifted > RETRAIN_DRIFT):
        return outcome(None, Verdict(accepted=False, reason="the model still fits"))
    options: dict[str, Any] = {"effort": effort}
    if labelled.home.names == current.names and not (has_grown or taught & found):
        options = {"effort": effort * FOLLOW_EFFORT, "start": current}
    candidate = retrain(labelled, current, taught, progress=progress, **options)
    if not current.names:
        return outcome(candidate, Verdict(accepted=True, reason="this is the first model"))
    return outcome(candidate, validate(home, current, settled, candidate, taught))


def _label_all(
    home: Home,
    load_w: Array,
    adapted: Arrays,
    lessons: Sequence[Lesson],
    current: Model,
    forget: Collection[str],
    catalogue: Catalogue,
) -> Labelled:
    """Plugs come first. Where the model rests on a lesson, that lesson's runs are found afresh."""
    plugs = {
        name: plug_w
        for name, plug_w in zip(home.names, home.power_w.T, strict=True)
        if np.isfinite(plug_w).any()
    }
    before = current.info.get("labels", {})
    by_name = {lesson.name: lesson for lesson in lessons}
    trusted = {
        name: power_w
        for name, power_w in adapted.items()
        if before.get(name, {}).get("source", "measured") in ("measured", "adapted")
        or name not in (*by_name, *plugs)
    }
    columns = {}
    for name in dict.fromkeys([*adapted, *plugs, *by_name]):
        if name not in forget:
            columns[name] = plugs.get(name, np.full(len(load_w), np.nan))
            if np.isfinite(columns[name]).mean() < MOSTLY:
                by_name.setdefault(name, Lesson(name=name))
    wanted = [lesson for name, lesson in by_name.items() if name in columns]
    return label(with_columns(home, columns), load_w, wanted, catalogue, trusted)
