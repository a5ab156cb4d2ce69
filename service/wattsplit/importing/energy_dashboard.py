"""Home Assistant's energy.csv, which has a row for each sensor and a column for each period."""

import csv
import re
from collections.abc import Iterable

import polars as pl

from wattsplit.importing import names
from wattsplit.importing.header import Header, clean
from wattsplit_models.errors import InputError

START = re.compile(r"entity_id,type,unit,\d")
_SUMS = {
    "grid_consumption": ("power_w", 1),
    "grid_return": ("power_w", -1),
    "solar_production": ("pv_w", 1),
    "battery_out": ("battery_w", 1),
    "battery_in": ("battery_w", -1),
}


def turned(lines: Iterable[str]) -> tuple[Header, pl.DataFrame]:
    """A row for each period, of kWh. Costs, gas, water and computed rows are dropped."""
    rows = csv.reader(lines)
    times = next(rows)[3:]
    columns: dict[str, pl.Series] = {}
    for entity, kind, unit, *cells in (row for row in rows if len(row) > 3):
        scale = names.TO_WATTS.get(names.unit_of(unit) or "")
        if scale and (kind in _SUMS or kind == "device_consumption"):
            name, sign = _SUMS.get(kind, (names.without_energy(entity.rpartition(".")[2]), 1))
            cells = [*cells, *[""] * len(times)][: len(times)]
            kwh = pl.Series(cells).cast(pl.Float64, strict=False) * (sign * scale / 1000)
            if (before := columns.get(name)) is not None:  # a sensor may be younger than the rest
                kwh = pl.select(pl.coalesce(before + kwh, before, kwh)).to_series()
            columns[name] = kwh
    if "power_w" not in columns:
        raise InputError("has no grid_consumption row: add the grid to the Energy dashboard")
    headers = ("start", *(f"{clean(name)} (kWh)" for name in columns))
    header = Header.of(headers)._replace(has_intervals=True)
    return header, pl.DataFrame({"": times} | columns)
