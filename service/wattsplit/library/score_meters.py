"""An experiment on each meter of a long table."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import numpy as np

from wattsplit.importing.estimates import open_estimates
from wattsplit.importing.gather import Tables
from wattsplit.importing.homes import load
from wattsplit.importing.long_table import LongTable
from wattsplit.importing.meter_ids import shown
from wattsplit.library.evaluating import Experiment, measures, summary
from wattsplit.library.meters import MeterData, Tally, each_meter
from wattsplit.outputs.report.pooled import MeterScores, Pooled
from wattsplit_models.engine import Progress
from wattsplit_models.errors import InputError
from wattsplit_models.home import Home

Change = Callable[[Home], Home]


def score_each(
    table: LongTable,
    experiment: Experiment,
    change: Change | None = None,
    progress: Progress = lambda share: None,
) -> tuple[Pooled, Tally]:
    """Another method's estimates must be a long table too."""
    pooled, given = Pooled(), None
    if experiment.estimates:
        given = open_estimates(experiment.estimates, experiment.options, None)
        if not isinstance(given, LongTable):
            raise InputError(
                f"{experiment}: is of one meter, and the data of {len(table.ids):,}: "
                "give it a meter_id column, or pick one with --meter"
            )

    def estimates_of(ids: list[str]) -> dict[str, Tables]:
        batch = given.take(ids) if isinstance(given, LongTable) else None
        return {meter: batch.tables(meter) for meter in batch.numbers} if batch else {}

    experiment = copy(experiment)
    experiment.estimates = None  # each meter's go with it
    work = partial(_score, experiment, change, bool(given))
    return pooled, each_meter(table, work, pooled.meters.__setitem__, progress, estimates_of)


def _score(
    experiment: Experiment, change: Change | None, is_given: bool, data: MeterData
) -> MeterScores:
    if is_given and not data.extra:
        raise InputError("the estimates have no row of it")
    home, own = load(data.tables, data.options).home, copy(experiment)
    own.estimates = data.extra
    own.on_watts = {name: w for name, w in own.on_watts.items() if not data.lacks(name)}
    evaluation = own.run(change(home) if change else home)
    scores = {stage: evaluation.scores(stage) for stage in evaluation.estimate_w}
    return MeterScores(shown(data.id), evaluation.home.names, scores, summary(evaluation))


def pooled_summary(pooled: Pooled, tally: Tally) -> dict[str, Any]:
    """As one home's `summary`, with each meter's own beside it."""
    meters = {meter: one.summary for meter, one in pooled.meters.items()}
    no_on_w = np.full(len(pooled.names), np.nan)
    return {
        "first_ts": min(one["first_ts"] for one in meters.values()),
        "last_ts": max(one["last_ts"] for one in meters.values()),
        "minutes": sum(one["minutes"] for one in meters.values()),
        "stages": {
            stage: measures(pooled.names, pooled.by_appliance(stage), no_on_w)
            for stage in pooled.stages
        },
        "meters": meters,
        "failed": tally.failed,
    }
