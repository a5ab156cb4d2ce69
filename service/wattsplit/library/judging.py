"""Which homes have what, from a file: a row for each thing."""

import polars as pl

from wattsplit.importing.gather import Tables
from wattsplit.importing.homes import read_measured
from wattsplit.importing.long_table import LongTable
from wattsplit.importing.meter_ids import METER_ID
from wattsplit.importing.options import FileOptions
from wattsplit.importing.zones import zone_of
from wattsplit.library.meters import MeterData, Tally, each_meter
from wattsplit_models.builtin import builtin_model
from wattsplit_models.engine import Progress
from wattsplit_models.judging import judge_minutes


def judge_home(tables: Tables, options: FileOptions) -> pl.DataFrame:
    minutes = read_measured(tables, options, ()).minutes
    has = judge_minutes(builtin_model(), minutes, zone_of(options.timezone))
    return pl.DataFrame([{"has": thing, **judgement} for thing, judgement in has.items()])


def judge_each(
    table: LongTable, progress: Progress = lambda share: None
) -> tuple[pl.DataFrame, Tally]:
    found: dict[str, pl.DataFrame] = {}
    tally = each_meter(table, _judge_meter, found.__setitem__, progress)
    return pl.concat(found.values()) if found else pl.DataFrame(), tally


def _judge_meter(data: MeterData) -> pl.DataFrame:
    return judge_home(data.tables, data.options).select(pl.lit(data.id).alias(METER_ID), pl.all())
