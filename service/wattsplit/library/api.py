"""The functions that `wattsplit` exports. Each does what the command of its name does."""

import logging
from collections.abc import Iterable, Mapping
from datetime import date, tzinfo
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TypedDict, TypeVar, Unpack

import numpy as np

from wattsplit.importing import homes
from wattsplit.importing.names import split_names
from wattsplit.importing.options import FileOptions
from wattsplit.library.frames import UserFrame
from wattsplit.library.model import TrainedModel
from wattsplit.library.splitting import Splitter
from wattsplit.library.wording import for_python, worded_for_python
from wattsplit.store.model_files import load_model
from wattsplit_models.engine import DEFAULT_ENGINE
from wattsplit_models.errors import InputError
from wattsplit_models.home import Home
from wattsplit_models.model import Model

log = logging.getLogger("wattsplit.library")

FrameT = TypeVar("FrameT")  # a pandas or Polars DataFrame
FilePath = str | PathLike[str]
Names = str | Iterable[str]  # "a,b" or ["a", "b"]


class Reading(TypedDict, total=False):
    """How to read a frame, where it does not say so itself."""

    columns: Mapping[str, str]  # our name -> the frame's column, or a sum such as "l1+l2"
    units: str | Mapping[str, str]  # W, kW, Wh or kWh: for all that state none, or by column
    timezone: str | tzinfo | None  # of times that carry none
    date_order: str | None  # "dmy" or "mdy"
    decimal: str | None  # "point" or "comma"
    period: float | None  # seconds between readings
    hold: float | None  # seconds for which a value stands
    trust: Names | None  # signal checks to skip


def load(path: FilePath) -> TrainedModel:
    """Read a model that `save` or `wattsplit train` wrote."""
    return TrainedModel.of(load_model(Path(path)))


def train(
    frame: object,
    *,
    engine: str = DEFAULT_ENGINE,
    appliances: Names | None = None,
    kinds: Names | None = None,
    catalogue: FilePath | None = None,
    volts: int | None = None,
    location: tuple[float, float] | None = None,
    every: int | None = None,
    **reading: Unpack[Reading],
) -> TrainedModel:
    """Learn a home's appliances from its meter, and from their own columns or their `kinds`."""
    from wattsplit.library.training import Recipe  # disaggregating does without all of training

    with worded_for_python():
        path = None if catalogue is None else Path(catalogue)
        recipe = Recipe(engine, location, every, _listed(kinds), path, volts)
        return recipe.train(_home(UserFrame(frame), _options(reading, appliances)))


def disaggregate(
    frame: FrameT,
    model: Model | FilePath | None = None,
    *,
    kinds: Names | None = None,
    plugs: Names | None = None,
    stage: str = "settled",
    adapt: bool = False,
    details: bool = False,
    **reading: Unpack[Reading],
) -> FrameT:
    """A row for each minute: the watts of each appliance, and of `other`.

    With no model, the appliances are the built-in kinds, or those of them in `kinds`.
    The columns in `plugs` are taken as measured, and only the rest is estimated.
    """
    with worded_for_python():
        splitter = Splitter(_model(model), _listed(kinds), stage, adapt, details, _listed(plugs))
        given, options = UserFrame(frame), _options(reading)
        home = homes.read_measured(given.table, options, splitter.plugs)
        parts = splitter.split(home, options.timezone)
    for line in parts.warnings:
        log.warning("%s minutes: %s", f"{len(home.minutes):,}", line)
    for line in parts.reviews:
        log.info("%s", line)
    return given.timed_alike(parts.columns, options)


def evaluate(
    frame: FrameT,
    *,
    engine: str = DEFAULT_ENGINE,
    folds: int | None = None,
    test_from: str | date | float | None = None,
    no_model: bool = False,
    estimates: object = None,
    on_watts: Mapping[str, float] | None = None,
    report: FilePath | None = None,
    appliances: Names | None = None,
    location: tuple[float, float] | None = None,
    every: int | None = None,
    **reading: Unpack[Reading],
) -> FrameT:
    """Score an engine on minutes that it was not trained on, or else a frame of `estimates`.

    Each stage has a row for each appliance, and one for "all".
    """
    from wattsplit.library.evaluating import Experiment, summary
    from wattsplit.library.training import Recipe
    from wattsplit.outputs.report.page import write_report

    with worded_for_python():
        given, options = UserFrame(frame), _options(reading, appliances)
        experiment = Experiment(
            Recipe(engine, location, every),
            options,
            folds,
            None if test_from is None else str(test_from),
            on_watts or {},
            None if estimates is None else UserFrame(estimates, "estimates").table,
            no_model,
        )
        evaluation = experiment.run(_home(given, options))
    if report is not None:
        write_report(evaluation, Path(report).stem, str(experiment), Path(report))
    labels, rows = [], []
    for stage, whole in summary(evaluation)["stages"].items():
        for appliance, measures in (*whole["appliances"].items(), ("all", whole)):
            labels.append((stage, appliance))
            rows.append(measures)
    stages, names = map(list, zip(*labels, strict=True))
    columns = {name: np.array([row.get(name) for row in rows], float) for name in rows[0]}
    return given.same_sort({"stage": stages, "appliance": names, **columns})


def _model(model: Model | FilePath | None) -> Model | None:
    if isinstance(model, str | PathLike):
        return load(model)
    if not isinstance(model, Model | None):
        raise InputError(
            "model= takes what wattsplit.train or wattsplit.load returns, or a model's path, "
            f"not {type(model).__name__}"
        )
    return model


def _listed(names: Names | None) -> str | None:
    return names if names is None or isinstance(names, str) else ",".join(names)


def _options(reading: Reading, appliances: Names | None = None) -> FileOptions:
    if unknown := reading.keys() - Reading.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    columns, units = reading.get("columns") or {}, reading.get("units") or {}
    units = {"*": units} if isinstance(units, str) else units
    for keyword, pairs in (("columns", columns), ("units", units)):
        if not isinstance(pairs, Mapping) or not all(
            isinstance(text, str) and text for pair in pairs.items() for text in pair
        ):
            raise InputError(f"{keyword}= takes a dict of names, not {pairs!r}")
    for keyword in ("period", "hold"):
        if not isinstance(seconds := reading.get(keyword), Real | None):
            raise InputError(f"{keyword}= takes a number of seconds, not {seconds!r}")
    zone = reading.get("timezone")
    if appliances is not None:
        appliances = split_names(appliances) if isinstance(appliances, str) else tuple(appliances)
    return FileOptions(
        columns=dict(columns),
        appliances=appliances,
        units=dict(units),
        timezone=None if zone is None else str(zone),
        date_order=reading.get("date_order"),
        decimal=reading.get("decimal"),
        period_s=reading.get("period"),
        hold_s=reading.get("hold"),
        trust=split_names(_listed(reading.get("trust")) or ""),
    )


def _home(given: UserFrame, options: FileOptions) -> Home:
    home, _, left = homes.load(given.table, options)
    for column, why in left.items():
        log.info("left out column %r: %s", column, for_python(why))
    return home
