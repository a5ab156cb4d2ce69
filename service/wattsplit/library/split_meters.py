"""A long table of readings, as one long table of appliances."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import polars as pl

from wattsplit.importing.homes import read_measured
from wattsplit.importing.long_table import LongTable
from wattsplit.importing.meter_ids import METER_ID
from wattsplit.importing.pages import Page, Pages, packed
from wattsplit.importing.series import log
from wattsplit.library.meters import MeterData, each_meter
from wattsplit.library.model import model_path
from wattsplit.library.splitting import Splitter
from wattsplit.store.model_files import load_model
from wattsplit_models.builtin import builtin_model
from wattsplit_models.engine import Progress
from wattsplit_models.errors import InputError
from wattsplit_models.model import Model

Models = Model | Path | Mapping[str, Model | Path] | None  # for all meters, or for each its own

_FRAME_ROWS = 100_000


class Splitters:
    """A meter with no model of its own gets the built-in one, as it does when served."""

    def __init__(self, make: Callable[[Model | None], Splitter], models: Models) -> None:
        self._make, self._shared = make, None
        self.own: Path | Mapping[str, Model | Path] = {}
        if isinstance(models, Mapping) or (isinstance(models, Path) and models.is_dir()):
            if isinstance(models, Path) and not any(models.glob("*.model")):
                raise InputError(f"model {models}: the folder has no <meter>.model file")
            make(builtin_model())  # checks the other options
            self.own = models
        else:
            self._shared = make(_loaded(models))

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"own": {}}  # each goes with its meter, not all to every core

    def of(self, meter: str | None) -> Splitter:
        if meter is None and not self._shared:
            raise InputError("--model has a model for each meter, and the data names none")
        return self._with(self.models_of([meter or ""]).get(meter or ""))

    def models_of(self, ids: list[str]) -> dict[str, Model | Path]:
        if isinstance(self.own, Mapping):
            return {meter: self.own[meter] for meter in ids if meter in self.own}
        found: dict[str, Model | Path] = {}
        for meter in ids:
            with suppress(InputError):
                if (path := model_path(self.own, meter)).exists():
                    found[meter] = path
        return found

    def split(self, data: MeterData) -> tuple[pl.Schema, int, bytes]:
        splitter = self._with(data.extra)
        plugs = data.options.appliances or ()
        parts = splitter.split(
            read_measured(data.tables, data.options, plugs), data.options.timezone
        )
        rows = pl.DataFrame(parts.columns, nan_to_null=True)
        for line in (*parts.warnings, *parts.reviews):
            log.warning("%s", line)
        if METER_ID in rows:
            raise InputError(f"its model has an appliance that is called {METER_ID}")
        rows = rows.select(pl.lit(data.id).alias(METER_ID), pl.all())
        return rows.schema, len(rows), packed(rows)

    @property
    def plugs(self) -> tuple[str, ...]:
        return (self._shared or self._make(builtin_model())).plugs

    def _with(self, model: Model | Path | None) -> Splitter:
        if not self._shared and model is None:
            log.warning("has no model of its own, so the built-in one splits it")
        return self._shared or self._make(_loaded(model))


def _loaded(model: Model | Path | None) -> Model | None:
    return load_model(model) if isinstance(model, Path) else model


class LongParts:
    """The results wait on disk, since the columns are known only once every meter is done."""

    def __init__(
        self, table: LongTable, splitters: Splitters, progress: Progress = lambda share: None
    ) -> None:
        self.minutes = 0
        self._pages, self._kept = Pages(), list[Page]()
        self._before_other: dict[str, pl.DataType] = {}
        self._from_other: dict[str, pl.DataType] = {}
        table.options = replace(table.options, appliances=splitters.plugs)
        self.tally = each_meter(table, splitters.split, self._keep, progress, splitters.models_of)

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema(self._before_other | self._from_other)

    def frames(self) -> Iterator[pl.DataFrame]:
        """A column that a meter's model lacks is empty for it."""
        empty, rows = self.schema.to_frame(), 0
        parts = [empty]
        for page in self._kept:
            parts.append(self._pages.read(page))
            if (rows := rows + len(parts[-1])) >= _FRAME_ROWS or page == self._kept[-1]:
                yield pl.concat(parts, how="diagonal", rechunk=True)
                parts, rows = [empty], 0

    def _keep(self, meter: str, result: tuple[pl.Schema, int, bytes]) -> None:
        schema, count, data = result
        columns, other = list(schema.items()), schema.names().index("other")
        self._before_other.update(columns[:other])
        self._from_other.update(columns[other:])
        self._kept.append(self._pages.add(data))
        self.minutes += count
