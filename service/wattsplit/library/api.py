"""The functions that `wattsplit` exports. Each does what the command of its name does."""

import logging
from collections.abc import Iterable, Mapping
from datetime import date, tzinfo
from functools import partial
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict, TypeVar, Unpack

import numpy as np
import polars as pl

from wattsplit.importing import homes
from wattsplit.importing.gather import Tables
from wattsplit.importing.long_table import LongTable, open_data
from wattsplit.importing.meter_ids import METER_ID, as_ids
from wattsplit.importing.names import split_names
from wattsplit.importing.options import FileOptions
from wattsplit.library.frames import UserFrame
from wattsplit.library.judging import judge_each, judge_home
from wattsplit.library.meters import Tally, each_meter
from wattsplit.library.model import TrainedModel, TrainedModels
from wattsplit.library.split_meters import LongParts, Models, Splitters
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
    meter: str | int | None  # only this one, of a frame with a meter_id column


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
) -> TrainedModel | TrainedModels:
    """Learn a home's appliances from its meter, and from their own columns or their `kinds`.

    A frame of several meters gives a dict of their models.
    """
    from wattsplit.library.training import Recipe  # disaggregating does without all of training

    with worded_for_python():
        path = None if catalogue is None else Path(catalogue)
        recipe = Recipe(engine, location, every, _listed(kinds), path, volts)
        given, options = UserFrame(frame), _options(reading, appliances)
        opened = open_data(given.table, options, _meter(reading))
        if not isinstance(opened, LongTable):
            return recipe.train(_home(opened, options))
        models: dict[str, TrainedModel] = {}
        _tell(each_meter(opened, recipe.train_meter, models.__setitem__))
    ids = given.ids_alike(opened, pl.Series(list(models)))
    return TrainedModels(zip(ids, models.values(), strict=True))


def disaggregate(
    frame: FrameT,
    model: Model | FilePath | Mapping[Any, Model | FilePath] | None = None,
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
    With a `meter_id` column, `model` may be a dict or a folder with each meter's own.
    """
    with worded_for_python():
        make = partial(
            Splitter,
            kinds=_listed(kinds),
            stage=stage,
            adapt=adapt,
            details=details,
            plugs=_listed(plugs),
        )
        splitters, given = Splitters(make, _models(model)), UserFrame(frame)
        options, meter = _options(reading), _meter(reading)
        opened = open_data(given.table, options, meter, keeps_one=True)
        if isinstance(opened, LongTable):
            long = LongParts(opened, splitters)
            _tell(long.tally)
            return given.long_alike(pl.concat(long.frames()), opened)
        splitter = splitters.of(meter)
        home = homes.read_measured(opened, options, splitter.plugs)
        parts = splitter.split(home, options.timezone)
    for line in parts.warnings:
        log.warning("%s", for_python(line))
    for line in parts.reviews:
        log.info("%s", line)
    return given.timed_alike(parts.columns, options)


def judge(frame: FrameT, **reading: Unpack[Reading]) -> FrameT:
    """Whether each home has a car, a heat pump, an electric water heater and panels: a row each."""
    with worded_for_python():
        given, options = UserFrame(frame), _options(reading)
        opened = open_data(given.table, options, _meter(reading), keeps_one=True)
        if not isinstance(opened, LongTable):
            return given.same_sort(judge_home(opened, options).to_dict(as_series=False))
        rows, tally = judge_each(opened)
        _tell(tally)
    ids = given.ids_alike(opened, rows[METER_ID])
    return given.same_sort(rows.to_dict(as_series=False) | {METER_ID: ids})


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

    Each stage has a row for each appliance, and one for "all". With several meters, so has each.
    """
    from wattsplit.library.evaluating import Experiment, summary
    from wattsplit.library.score_meters import score_each
    from wattsplit.library.training import Recipe
    from wattsplit.outputs.report.page import write_meters_report, write_report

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
            _meter(reading),
        )
        opened = open_data(given.table, options, experiment.meter)
        if isinstance(opened, LongTable):
            pooled, tally = score_each(opened, experiment)
            _tell(tally)
            if report is not None:
                write_meters_report(pooled, Path(report).stem, str(experiment), Path(report))
            rows = [
                (meter, row)
                for meter, one in pooled.meters.items()
                for row in _score_rows(one.summary)
            ]
            ids = given.ids_alike(opened, pl.Series([meter for meter, _ in rows]))
            return given.same_sort({METER_ID: ids} | _as_columns([row for _, row in rows]))
        evaluation = experiment.run(_home(opened, options))
    if report is not None:
        write_report(evaluation, Path(report).stem, str(experiment), Path(report))
    return given.same_sort(_as_columns(_score_rows(summary(evaluation))))


def _score_rows(summary: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {"stage": stage, "appliance": appliance, **measures}
        for stage, whole in summary["stages"].items()
        for appliance, measures in (*whole["appliances"].items(), ("all", whole))
    ]


def _as_columns(rows: list[dict[str, Any]]) -> dict[str, Any]:
    columns = {name: [row.get(name) for row in rows] for name in rows[0]}
    labels = "stage", "appliance"
    return {name: c if name in labels else np.array(c, float) for name, c in columns.items()}


def _tell(tally: Tally) -> None:
    tally.check()
    for line in tally.notes():
        log.warning("%s", for_python(line))
    for line in tally.failures():
        log.error("%s", for_python(line))


def _id(meter: object) -> str:
    return as_ids(pl.Series([meter if isinstance(meter, float) else str(meter)]))[0]


def _meter(reading: Reading) -> str | None:
    return None if (meter := reading.get("meter")) is None else _id(meter)


def _models(model: object) -> Models:
    if isinstance(model, Mapping):
        return {_id(meter): _model(own) for meter, own in model.items()}
    return None if model is None else _model(model)


def _model(model: object) -> Model | Path:
    if not isinstance(model, Model | str | PathLike):
        raise InputError(
            "model= takes what wattsplit.train or wattsplit.load returns, or a model's path, "
            f"not {type(model).__name__}"
        )
    return model if isinstance(model, Model) else Path(model)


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


def _home(data: Tables, options: FileOptions) -> Home:
    home, _, left = homes.load(data, options)
    for column, why in left.items():
        log.info("left out column %r: %s", column, for_python(why))
    return home
