"""One meter's rows as files of their own, so that a service is sent no other meter's."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl

from wattsplit.importing.blocks import BEYOND, LINE, Chunk, Excerpt, is_parquet
from wattsplit.importing.layouts import stem
from wattsplit.importing.meter_ids import METER_ID, NO_COLUMN
from wattsplit.importing.options import FileOptions


@contextmanager
def own_files(
    tables: list[Excerpt], options: FileOptions
) -> Iterator[tuple[list[Path], FileOptions]]:
    """The files, and the options with which they read as the tables do."""
    with tempfile.TemporaryDirectory() as folder:
        paths: list[Path] = []
        for table in tables:
            for chunk in table.chunks:
                name = table.name if is_parquet(table.path) else f"{stem(table.path)}.csv"
                paths.append(path := Path(folder, str(len(paths)), name))
                path.parent.mkdir()
                _write(chunk, path)
        columns = options.columns | {METER_ID: NO_COLUMN}
        yield paths, replace(options, columns=columns, encoding=FileOptions.encoding)


def _write(chunk: Chunk, path: Path) -> None:
    header, rows = chunk.header, chunk.rows.drop(LINE)
    if is_parquet(path):
        rows.rename(dict(zip(rows.columns, header.names, strict=True))).write_parquet(path)
        return
    if BEYOND in rows and rows[BEYOND].null_count() == len(rows):
        rows = rows.drop(BEYOND)
    top = pl.DataFrame([header.names, header.units][: 1 + any(header.units)], orient="row")
    with path.open("wb") as file:
        file.write(f"Time zone: {header.zone}\n".encode() if header.zone else b"")
        for part in (top, rows):
            part.write_csv(file, include_header=False, separator=header.separator)
