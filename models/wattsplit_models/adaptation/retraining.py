"""Trains a model's successor, on labels that the model and the meter make together."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from wattsplit_models.adaptation.exemplars import KEPT_RUNS, recall, usual_shares, variants
from wattsplit_models.adaptation.relabel import drift_share, relabel
from wattsplit_models.adaptation.teaching import annotate
from wattsplit_models.adaptation.validation import held_out
from wattsplit_models.arrays import Array, Arrays
from wattsplit_models.decoder import Live
from wattsplit_models.discovery.labelling import Labelled, Origin
from wattsplit_models.discovery.synthetic import scatter
from wattsplit_models.engine import WATTS, Progress
from wattsplit_models.generation.remix import with_load
from wattsplit_models.home import Home
from wattsplit_models.minutes import LOAD_W, TS
from wattsplit_models.model import Model
from wattsplit_models.training import TUNING_EFFORT, train

DRIFT_MIN = 7 * 1440
FOLLOW_EFFORT = 0.2  # of a full training, when the current model only has to follow drift


def corrected(model: Model, settled: Live) -> Array:
    """(n, appliances) the watts in the model's output, corrected by the meter."""
    ts, load_w = settled.minutes[:, TS], settled.minutes[:, LOAD_W]
    usual = usual_shares(model.info, model.names)
    return relabel(ts, load_w, settled.estimate[:, :, WATTS], usual)


def drift(model: Model, settled: Live) -> float:
    """Over the last week of the model's output."""
    week = Live(*(part[-DRIFT_MIN:] for part in settled))
    return drift_share(week.estimate[:, :, WATTS], corrected(model, week))


def retrain(labelled: Labelled, current: Model, taught: Collection[str], **options: Any) -> Model:
    """Exemplars are rehearsed, and labels are hidden in the held-out hours, but for `taught` ones.

    `options` go to `train`.
    """
    home, rng = labelled.home, np.random.default_rng(0)
    afresh = {name for name in taught if labelled.origins.get(name, Origin()).source != "adapted"}
    kept = [a for a in current.appliances if a.name in home.names and a.name not in afresh]
    power_w, added_w = home.power_w.copy(), np.zeros(len(home.minutes))
    is_held = held_out(home.minutes[:, TS])
    for appliance in kept:
        column = power_w[:, home.names.index(appliance.name)]
        if appliance.name not in taught:
            column[is_held] = np.nan
        runs = variants(current.info, appliance.name, rng)
        rehearsed_w = scatter(runs, column <= appliance.on_w, rng)
        column += rehearsed_w
        added_w += rehearsed_w
    rehearsed = replace(home, minutes=with_load(home.minutes, added_w), power_w=power_w)
    # Round after round, the hindsight network would be tuned on nothing but its own answers.
    options |= {"generation": current.generation, "hindsight": labelled.has_own_labels}
    model = train(rehearsed, **options)
    if model.names == current.names and not model.hindsight:
        model = replace(model, hindsight=current.hindsight)
    model = annotate(model, labelled)
    for name in (appliance.name for appliance in kept):
        origin = model.info["labels"][name]
        # Only runs that owe nothing to a model may replace the exemplars.
        is_trusted = (
            origin["source"] != "adapted" and len(recall(model.info, name)) >= KEPT_RUNS / 2
        )
        if not is_trusted and name in current.info.get("memory", {}):
            model.info["memory"][name] = current.info["memory"][name]
    labels = {appliance.name: appliance.label for appliance in current.appliances}
    appliances = (replace(a, label=a.label or labels.get(a.name, "")) for a in model.appliances)
    return replace(model, appliances=tuple(appliances))


def retune(labelled: Labelled, current: Model, effort: float, progress: Progress) -> Model:
    """The same engine, with the hindsight network tuned afresh on these labels."""
    options: dict[str, Any] = {"start": current, "generation": current.generation}
    tuned = train(labelled.home, effort=max(effort, TUNING_EFFORT), progress=progress, **options)
    return replace(current, hindsight=current.hindsight | tuned.hindsight)


def with_columns(home: Home, columns: Arrays) -> Home:
    """The same meter with these appliances. Their own current is not known."""
    power_w = np.array(list(columns.values()), np.float32).reshape(-1, len(home.minutes)).T
    return Home(home.minutes, tuple(columns), power_w, period_s=home.period_s)
