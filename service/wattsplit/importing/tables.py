"""One file as series: a column each or, where rows name their sensor, a sensor each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from wattsplit.importing import meter_ids, names, zones
from wattsplit.importing.blocks import (
    BEYOND,
    IS_COMMENT,
    LINE,
    MAX_COLUMNS,
    Chunk,
    Excerpt,
    Frame,
    excerpt_of,
    naming,
)
from wattsplit.importing.cells import Column
from wattsplit.importing.header import Header, clean, find_time_columns, sort_columns, stamp_of
from wattsplit.importing.numbers import find_decimal, parse_numbers
from wattsplit.importing.options import FileOptions
from wattsplit.importing.ordering import in_order
from wattsplit.importing.series import Series, is_many, log
from wattsplit.importing.times import Times, as_dates, choose_date_order, parse_times
from wattsplit.settings.fields import zone_named
from wattsplit_models.arrays import Array
from wattsplit_models.engine import Progress
from wattsplit_models.errors import InputError

Tags = tuple[tuple[str, str], ...]  # what a row says of its sensor: (column's key, text)
Words = dict[str, Callable[[str], float]]  # column's key -> the number that its text stands for

_USUAL_DATE_ORDER = {"time_bucket": "mdy", "global_active_power": "dmy"}


@dataclass
class _Table:
    header: Header
    time_columns: list[int]
    tags: Tags
    columns: dict[int, Column]
    times: list[Times] = field(default_factory=list)


def read_series(
    source: Path | Frame | Excerpt,
    options: FileOptions,
    progress: Progress = lambda share: None,
    words: Words | None = None,
) -> list[tuple[Tags, Series]]:
    excerpt = excerpt_of(source, options)
    with naming(excerpt.path):
        reader = _TableReader(excerpt.path, excerpt.row_word, options, words or {})
        for block in excerpt.chunks:
            if excerpt.meter is None:
                reader.refuse_other_meters(block)
            reader.take(block)
            progress(block.share)
        return list(reader.finish())


class _TableReader:
    def __init__(self, path: Path, row_word: str, options: FileOptions, words: Words) -> None:
        self.path, self.row_word, self.options, self.words = path, row_word, options, words
        self.decimal = options.decimal_mark
        self.tables: dict[tuple[Header, Tags], _Table] = {}
        self.plans: dict[Header, tuple[list[int], list[int], list[int]]] = {}
        self.meters: set[str] = set()
        self.rows = self.untimed = 0
        self.first_time = self.first_untimed = ""

    def refuse_other_meters(self, block: Chunk) -> None:
        column = meter_ids.named_column(block.header, self.options)
        if column is None or meter_ids.is_bare(name := block.header.names[column], self.options):
            return
        self.meters |= set(meter_ids.as_ids(block.rows.filter(~IS_COMMENT)[str(column)]).unique())
        if len(self.meters - {""}) > 1:
            raise InputError(f"column {name!r} names several meters, where one home is wanted")

    def take(self, block: Chunk) -> None:
        header, rows = block.header, block.rows
        _refuse_long_lines(rows)
        if header.names[0] == "" and "_time" in header.names:  # InfluxDB's annotations
            rows = rows.filter(~IS_COMMENT)
        if rows.is_empty():
            return
        if header not in self.plans:
            time_columns = find_time_columns(header, rows, self.options)
            self.plans[header] = time_columns, *sort_columns(header, rows, time_columns)
        time_columns, tag_columns, value_columns = self.plans[header]
        if self.decimal is None and not block.is_plain:
            cells = [rows[str(c)] for c in value_columns]
            self.decimal = find_decimal(cells, header.separator, partial(self._quote, rows[LINE]))
        rows, times = self._timed(rows, time_columns, value_columns)
        parts: dict[tuple[Any, ...], pl.DataFrame] = {(): rows}
        if tag_columns:
            parts = rows.with_row_index("row").partition_by(*map(str, tag_columns), as_dict=True)
        for texts, part in parts.items():
            keys = (names.key(header.names[c]) for c in tag_columns)
            tags = tuple((k, clean(text or "")) for k, text in zip(keys, texts, strict=True))
            if (header, tags) not in self.tables:
                if len(self.tables) == MAX_COLUMNS:
                    raise InputError(f"has more than {MAX_COLUMNS} sensors")
                columns = {
                    c: Column(header.names[c], _unit(header, c, tags)) for c in value_columns
                }
                self.tables[header, tags] = _Table(header, time_columns, tags, columns)
            table = self.tables[header, tags]
            table.times.append(times.rows(part["row"].to_numpy()) if tags else times)
            for c, column in table.columns.items():
                self._add(column, part[str(c)], part[LINE])

    def _timed(
        self, rows: pl.DataFrame, time_columns: list[int], value_columns: list[int]
    ) -> tuple[pl.DataFrame, Times]:
        cells = rows[str(time_columns[0])]
        if len(time_columns) > 1:
            cells = as_dates(cells)
        for c in time_columns[1:]:
            cells = cells.cast(pl.String) + " " + rows[str(c)].cast(pl.String)
        times = parse_times(cells, self.decimal)
        is_timed = ~np.isnan(np.fmax(times.day_first, times.month_first))
        self.rows += int(is_timed.sum())
        if is_timed.any() and not self.first_time:
            self.first_time = self._quote(rows[LINE], cells, int(is_timed.argmax()))
        if is_timed.all():
            return rows, times
        plain = (str(c) for c in value_columns if not rows[str(c)].dtype.is_nested())
        has_digit = (pl.col(name).cast(pl.String).str.contains(r"\d") for name in plain)
        lost = rows.with_columns(time=cells).filter(~is_timed)
        lost = lost.filter(pl.any_horizontal(False, *has_digit) & ~IS_COMMENT)
        self.untimed += len(lost)
        if len(lost) and not self.first_untimed:
            self.first_untimed = self._quote(lost[LINE], lost["time"], 0)
        return rows.filter(is_timed), times.rows(is_timed)

    def _add(self, column: Column, cells: pl.Series, lines: pl.Series) -> None:
        if column.is_text:  # spare the work
            column.bad_count += len(cells)
            column.pieces.append(np.broadcast_to(np.nan, len(cells)))
            return
        if meaning := self.words.get(names.key(column.header)):
            cells = pl.Series([meaning(str(text or "")) for text in cells], dtype=pl.Float64)
        values, bad_rows, typed = parse_numbers(cells, self.decimal)
        column.is_text = not column.pieces and len(bad_rows) == len(cells) > 1000
        column.add(values, typed)
        column.bad_count += len(bad_rows)
        if len(bad_rows) and not column.first_bad:
            column.first_bad = self._quote(lines, cells, int(bad_rows[0]))

    def _quote(self, lines: pl.Series, cells: pl.Series, row: int) -> str:
        return f"{self.row_word} {lines[row]}: {str(cells[row] or '').strip()[:40]!r}"

    def finish(self) -> Iterator[tuple[Tags, Series]]:
        if is_many(self.untimed, self.rows + self.untimed):
            raise InputError(
                f"{self.first_untimed} is not a time: write Unix seconds or a date and time "
                "such as 2024-01-31 18:00, or pass --column ts=COLUMN"
            )
        if self.untimed:
            message = "%s: left out %d row(s) with no time (%s)"
            log.warning(message, self.path, self.untimed, self.first_untimed)
        tables = [
            table for table in self.tables.values() if any(len(t.is_local) for t in table.times)
        ]
        if not tables:
            raise InputError("has no rows")
        every = Times(
            *map(np.concatenate, zip(*(t for table in tables for t in table.times), strict=True))
        )
        keys = map(names.time_key, tables[0].header.names)
        usual = next((_USUAL_DATE_ORDER[k] for k in keys if k in _USUAL_DATE_ORDER), None)
        ts = choose_date_order(every, self.options.date_order, usual, self.first_time)
        if np.isnan(ts).any():
            raise InputError("its dates mix the order of day and month, or do not fit --date-order")
        edges = np.cumsum([sum(len(t.is_local) for t in table.times) for table in tables])[:-1]
        parts = zip(tables, np.split(ts, edges), np.split(every.is_local, edges), strict=True)
        for table, own_ts, is_local in parts:
            columns = (self._taken(column, table.tags) for column in table.columns.values())
            zone = self._zone(table) if is_local.any() else None
            stamp = stamp_of(table.header, table.time_columns)
            for series in in_order(self.path, columns, own_ts, is_local, zone):
                yield table.tags, replace(series, stamp=stamp)

    def _taken(self, column: Column, tags: Tags) -> tuple[Column, Array]:
        called = column.header, names.split_unit(column.header)[0], *(text for _, text in tags)
        return column, column.take(self.options.unit_for(*called).name, self.options.any_unit.name)

    def _zone(self, table: _Table) -> str | None:
        stated = zones.stated_zone(table.header.names[table.time_columns[0]])
        if stated or not table.header.zone:
            return stated or self.options.timezone or self.options.home_zone
        try:
            return self.options.timezone or zone_named(table.header.zone)
        except InputError as error:
            raise InputError(f"states an {error}, with --timezone") from error


def _refuse_long_lines(rows: pl.DataFrame) -> None:
    if BEYOND in rows and rows[BEYOND].null_count() < len(rows):
        for line in rows.filter(pl.col(BEYOND).str.contains(r"\d") & ~IS_COMMENT)[LINE][:1]:
            raise InputError(
                f"line {line} has more cells than the header: "
                "name every column, and quote numbers that have a comma"
            )


def _unit(header: Header, column: int, tags: Tags) -> str | None:
    """A unit that is not ours is kept as written, so that nothing takes gas for power."""
    in_rows = next((text for key, text in tags if key in names.UNIT_NAMES), "")
    in_rows = in_rows or names.split_unit(dict(tags).get("read_type", ""))[1] or ""
    if not names.unit_of(in_rows) and "power_w" in map(names.key, header.names):
        in_rows = ""
    own = names.split_unit(header.names[column])[1]
    return (None if own else names.unit_of(in_rows) or in_rows) or header.units[column] or own
