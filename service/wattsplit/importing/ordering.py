"""From a table in the file's order and on its clock, to series in time order and in UTC."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from wattsplit.importing import names, zones
from wattsplit.importing.cells import Column
from wattsplit.importing.series import Series, is_many, log
from wattsplit.importing.times import YEAR_1990
from wattsplit_models.arrays import Array
from wattsplit_models.minutes import DAY_S


def in_order(
    path: Path,
    columns: Iterable[tuple[Column, Array]],
    ts: Array,
    is_local: Array,
    zone: str | None,
) -> Iterator[Series]:
    """`zone` is that of the rows that are `is_local`."""
    ts = _in_utc(path, ts, is_local, zone)
    is_tidy = bool((np.diff(ts, prepend=-1) > 0).all())
    order = slice(None) if is_tidy else np.argsort(ts, kind="stable")[: np.isfinite(ts).sum()]
    ts = ts[order]
    starts = np.flatnonzero(np.diff(ts, prepend=-1))
    times = ts[starts]
    for column, values in columns if len(ts) else ():
        values = values[order]
        known, clashes = int(np.count_nonzero(~np.isnan(values))), np.empty(0, int)
        if len(times) < len(ts):
            values, clashes = _first_of_each(values, starts)
        remarks = {}  # -> whether it is the column's habit
        where = f"{path}: column {column.header!r} has"
        if count := column.bad_count:
            remark = f"{where} {count} cell(s) with no number ({column.first_bad})"
            remarks[remark] = is_many(count, known + count)
        if count := len(clashes):
            remark = f"{where} differing values at {count} repeated time(s), from "
            remark += f"{zones.show(times[clashes[0]])}: were seconds cut off, or meters mixed? "
            remark += "If a column names them, pass --column meter_id=COLUMN"
            remarks[remark] = is_many(
                np.diff(starts, append=len(ts))[clashes].sum() - count, len(ts)
            )
        yield Series(
            names.split_unit(column.header)[0],
            column.header,
            path,
            times,
            values,
            column.unit,
            is_zoneless=bool(is_local.any()) and not zone,
            left="text" if column.bad_count > known else "",
            doubts=tuple(remarks),
            fault=next(filter(remarks.get, remarks), ""),
        )


def _in_utc(path: Path, ts: Array, is_local: Array, zone: str | None) -> Array:
    """NaN for the rows that are left out."""

    def tell(is_lost: Array, why: str) -> None:
        if is_lost.any():
            log.warning("%s: left out %d row(s) %s", path, is_lost.sum(), why)

    if is_local.any() and zone:
        ts[is_local] = zones.to_unix(ts[is_local], zone)
        tell(np.isnan(ts), "in an hour that the clock repeats, and in no clear order")
    elif is_local.any():
        zones.refuse_clock_change(ts[is_local])
    is_unset = (ts < 365 * DAY_S) & ((ts > YEAR_1990).mean() > 0.5)
    tell(is_unset, "dated 1970, by a clock that was not yet set")
    return np.where(is_unset, np.nan, ts)


def _first_of_each(values: Array, starts: Array) -> tuple[Array, Array]:
    """The first value at each time, as on the bus, and the times that have several."""
    rows = np.where(np.isnan(values), len(values), np.arange(len(values)))
    first = np.append(values, np.nan)[np.minimum.reduceat(rows, starts)]
    differs = np.fmax.reduceat(values, starts) > np.fmin.reduceat(values, starts)
    return first, np.flatnonzero(differs)
