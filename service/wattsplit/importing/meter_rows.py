"""The rows of a few meters, from which each gets the tables that a file of its own would give."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import polars as pl

from wattsplit.importing import names
from wattsplit.importing.blocks import Chunk, Excerpt
from wattsplit.importing.header import Header
from wattsplit.importing.meter_ids import may_be_mains
from wattsplit.importing.numbers import is_blank
from wattsplit.importing.options import FileOptions
from wattsplit.importing.pages import METER


class FileTable(NamedTuple):
    """One table of one file."""

    path: Path
    row_word: str
    header: Header
    time_columns: tuple[int, ...]
    id_column: int | None


@dataclass
class MeterRows:
    numbers: dict[str, int]  # what each meter is in the rows' METER
    rows: list[tuple[FileTable, pl.DataFrame]]
    headers: set[Header]  # of all meters
    options: FileOptions

    def tables(self, meter: str) -> list[Excerpt]:
        return self.excerpts(meter, (self._own(*part) for part in self._parts[self.numbers[meter]]))

    def lacking(self, tables: list[Excerpt]) -> set[str]:
        """The keys of the columns that only other meters fill."""
        own = _called(chunk.header for one in tables for chunk in one.chunks)
        return _called(self.headers) - own

    @staticmethod
    def excerpts(
        meter: str, parts: Iterable[tuple[FileTable, Header, pl.DataFrame]]
    ) -> list[Excerpt]:
        chunks = defaultdict(list)
        for origin, header, rows in parts:
            chunks[origin.path, origin.row_word].append(Chunk(header, rows, False, 1))
        return [Excerpt(*source, own, meter) for source, own in chunks.items()]

    @cached_property
    def _parts(self) -> dict[int, list[tuple[FileTable, pl.DataFrame]]]:
        parts = defaultdict(list)
        for origin, rows in self.rows:
            by_meter = rows.partition_by(METER, include_key=False, as_dict=True)
            for (number,), own in by_meter.items():
                parts[number].append((origin, own))
        return parts

    def _own(self, origin: FileTable, rows: pl.DataFrame) -> tuple[FileTable, Header, pl.DataFrame]:
        """Without its id, and the columns that only other meters fill."""
        header = origin.header
        others = [c for c in range(len(header.names)) if c != origin.id_column]
        kept = [
            c
            for c in others
            if c in origin.time_columns
            or not is_blank(rows[str(c)])
            or self.options.mentions(header.names[c])
        ]
        mains = [c for c in others if may_be_mains(header.names[c])]
        if not {*mains} & {*kept}:  # an empty mains is told, and no other column taken for it
            kept = sorted({*kept, *mains})
        kept = kept if len(kept) > len(origin.time_columns) else others
        renamed = {str(c): str(place) for place, c in enumerate(kept)}
        columns = [
            column.alias(renamed.get(column.name, column.name))
            for column in rows.get_columns()
            if column.name in renamed or not column.name.isdigit()
        ]
        header = header._replace(
            names=tuple(header.names[c] for c in kept), units=tuple(header.units[c] for c in kept)
        )
        return origin, header, pl.DataFrame(columns)


def _called(headers: Iterable[Header]) -> set[str]:
    whole = {name for header in headers for name in header.names}
    return {names.key(text) for name in whole for text in (name, names.split_unit(name)[0])}
