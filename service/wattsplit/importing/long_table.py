"""Tables whose rows name their meter, sorted on disk and handed out a few meters at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl

from wattsplit.importing import meter_ids
from wattsplit.importing.blocks import (
    IS_COMMENT,
    LINE,
    Chunk,
    Excerpt,
    check_rows,
    naming,
)
from wattsplit.importing.gather import Tables, excerpts_of
from wattsplit.importing.header import Header, find_time_columns
from wattsplit.importing.layouts import stem
from wattsplit.importing.meter_ids import shown, some_of
from wattsplit.importing.meter_rows import FileTable, MeterRows
from wattsplit.importing.options import FileOptions
from wattsplit.importing.pages import METER, Pages, SortedRun
from wattsplit.importing.series import log
from wattsplit.settings.fields import in_natural_order
from wattsplit_models.engine import Progress
from wattsplit_models.errors import InputError

MAX_METERS = 1_000_000
RUN_CELLS = 4_000_000  # that are sorted in memory at a time
NO_ID = ""


class LongTable:
    """Meters must be taken in the order of `ids`, and each only once."""

    def __init__(self, sources: Sequence[Excerpt], options: FileOptions, progress: Progress):
        self.options, self.column = options, ""
        self.name = sources[0].name + (f" and {len(sources) - 1} more" if sources[1:] else "")
        self.first_rows: dict[str, tuple[FileTable, int]] = {}
        self.counts: dict[str, int] = defaultdict(int)  # of rows
        self._headers: set[Header] = set()
        self._timed: set[str] = set()
        self._numbers: dict[str, int] = {}
        self._pages, self._cells = Pages(), 0
        self._unsorted: dict[FileTable, list[pl.DataFrame]] = defaultdict(list)
        self._runs: list[tuple[FileTable, SortedRun]] = []
        for done, source in enumerate(sources):
            with naming(source.path):
                for share in self._read(source):
                    progress((done + share) / len(sources))
        self._sort()
        ordered = sorted(self._numbers, key=in_natural_order)
        self._rank = {meter: rank for rank, meter in enumerate(ordered)}
        self._ranks = np.array([self._rank[meter] for meter in self._numbers], int)
        # One line with no time is a total or a note.
        self.ids = [m for m in ordered if m and (m in self._timed or self.counts[m] > 1)]
        self.notes = [m for m in ordered if m and m not in self._timed and self.counts[m] == 1]
        self.has_unnamed = NO_ID in self._timed

    def take(self, ids: list[str]) -> MeterRows:
        """Those of these meters that it has."""
        numbers = {meter: self._numbers[meter] for meter in ids if meter in self._numbers}
        ranks = [self._rank[meter] for meter in numbers] or [-1]
        return MeterRows(numbers, self._rows(ranks[0], ranks[-1] + 1), self._headers, self.options)

    def as_read(self) -> list[Excerpt]:
        """All of it, where it turns out to be one home's."""
        check_rows(sum(self.counts.values()), max(len(one.names) for one in self._headers))
        rows = self._rows(0, len(self._rank))
        return MeterRows.excerpts(
            NO_ID, ((o, o.header, part.drop(METER).sort(LINE)) for o, part in rows)
        )

    def _rows(self, start: int, stop: int) -> list[tuple[FileTable, pl.DataFrame]]:
        parts: dict[FileTable, list[pl.DataFrame]] = defaultdict(list)
        for origin, run in self._runs:
            parts[origin] += run.take(self._ranks, start, stop)
        return [(origin, pl.concat(own)) for origin, own in parts.items() if own]

    def _read(self, source: Excerpt) -> Iterator[float]:
        origins: dict[Header, FileTable] = {}
        for chunk in source.chunks:
            if chunk.rows.is_empty():
                continue
            if chunk.header not in origins:
                origin = origins[chunk.header] = _origin(source, chunk, self.options)
                self._headers.add(chunk.header)
                if origin.id_column is not None:
                    self.column = self.column or chunk.header.names[origin.id_column]
            self._add(origins[chunk.header], chunk.rows)
            yield chunk.share
        if not origins:
            raise InputError("has no rows")

    def _add(self, origin: FileTable, rows: pl.DataFrame) -> None:
        time = str(origin.time_columns[0])
        is_timed = pl.col(time).is_not_null()
        if rows[time].dtype == pl.String:
            is_timed = pl.col(time).str.contains(r"^[^#]*\d\d\D?\d").fill_null(False)
            rows = rows.filter(is_timed | ~IS_COMMENT)
        ids = pl.lit(NO_ID)
        if origin.id_column is not None:
            ids = pl.lit(meter_ids.as_ids(rows[str(origin.id_column)]))
        rows = rows.with_columns(ids.alias(METER))
        found = rows.group_by(METER).agg(pl.len(), pl.col(LINE).min(), is_timed.any())
        for meter, count, line, has_time in found.iter_rows():
            if meter not in self._numbers:
                self._numbers[meter], self.first_rows[meter] = len(self._numbers), (origin, line)
            self.counts[meter] += count
            if has_time:
                self._timed.add(meter)
        if len(self._numbers) > MAX_METERS:
            raise InputError(f"column {self.column!r} names more than {MAX_METERS:,} meters")
        self._unsorted[origin].append(rows)
        self._cells += rows.height * rows.width
        if self._cells >= RUN_CELLS:
            check_rows(max(self.counts.values()), len(origin.header.names))
            self._sort()

    def _sort(self) -> None:
        for origin, parts in self._unsorted.items():
            rows = pl.concat(parts)
            ids = sorted(rows[METER].unique(), key=in_natural_order)
            places = rows[METER].cast(pl.Enum(ids)).to_physical().to_numpy()
            numbers = np.array([self._numbers[meter] for meter in ids], np.uint32)
            rows = rows.with_columns(pl.Series(METER, numbers[places]))
            order = np.argsort(places, kind="stable")
            self._runs.append((origin, SortedRun(self._pages, rows[order])))
        self._unsorted.clear()
        self._cells = 0


def _origin(source: Excerpt, chunk: Chunk, options: FileOptions) -> FileTable:
    times = find_time_columns(chunk.header, chunk.rows, options)
    column = meter_ids.id_column(chunk.header, chunk.rows, times[0], options)
    return FileTable(source.path, source.row_word, chunk.header, tuple(times), column)


def _peeked(source: Excerpt, options: FileOptions) -> tuple[Excerpt, bool]:
    """The same rows, and whether they have a column of ids."""
    chunks = iter(source.chunks)
    with naming(source.path):
        top = list(islice((chunk for chunk in chunks if len(chunk.rows)), 1))
        has_ids = bool(top) and _origin(source, top[0], options).id_column is not None
    return source._replace(chunks=chain(top, chunks)), has_ids


def is_long(paths: Sequence[Path], options: FileOptions) -> bool:
    """What is wrong with a file is left for its reader to tell."""
    try:
        return _peeked(excerpts_of(paths, options)[0], options)[1]
    except InputError:
        return False


def open_data(
    data: Tables,
    options: FileOptions,
    meter: str | None = None,
    progress: Progress = lambda share: None,
    *,
    keeps_one: bool = False,
    may_rename: bool = False,
) -> LongTable | list[Excerpt]:
    """A long table, or else one home's tables. Nothing is read twice, so a pipe will do.

    `meter` picks one. With `may_rename`, data of one home is taken whatever it calls that.
    With `keeps_one`, a `meter_id` column makes a long table even if it has only one id.
    """
    sources = excerpts_of(data, options)
    if sources[0].meter is not None:
        return sources
    sources[0], has_ids = _peeked(sources[0], options)
    if not has_ids:
        if meter is not None and not may_rename:
            raise InputError(f"--meter: {sources[0].path} has no meter_id column to pick by")
        return sources
    table = LongTable(sources, options, progress)
    called = {*table.ids, *(stem(source.path) for source in sources if sources[1:])}
    is_home = len(table.ids) < 2 or meter_ids.are_sensors(called, table.column, options)
    if meter is not None and meter not in table.ids and not (is_home and may_rename):
        raise InputError(f"{table.name}: has no meter {shown(meter)}: it has {some_of(table.ids)}")
    is_kept = keeps_one and len(table.ids) == 1 and meter_ids.is_ours(table.column, options)
    if is_home and (table.has_unnamed or meter is not None or not is_kept):
        return table.as_read()
    if table.notes:
        log.warning("%s: left out the line(s) with no time: %s", table.name, some_of(table.notes))
    if meter is None:
        return table
    return table.take([meter]).tables(meter)
