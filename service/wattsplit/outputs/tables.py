"""Writing tables for users."""

import gzip
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wattsplit.store.atomic import replacing
from wattsplit_models.errors import InputError

if TYPE_CHECKING:
    import polars as pl

STDOUT = Path("-")
_FORMULA = r"^\s*[-=+@]"


def spreadsheet_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if re.match(_FORMULA, cell) else cell


def check_output(output: Path, inputs: Iterable[Path]) -> None:
    """Call this before the work, so that none is wasted."""
    if output.is_dir():
        raise InputError(f"{output} is a folder: give -o a file's name")
    if output.is_file() and any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output} is an input, and would be overwritten: give -o another name")


def write_table(columns: Mapping[str, Any], path: Path) -> None:
    import polars as pl

    table = pl.DataFrame(dict(columns), nan_to_null=True)
    write_frames([table], table.schema, path)


def write_frames(frames: "Iterable[pl.DataFrame]", schema: "pl.Schema", path: Path) -> None:
    """One table, as CSV or as a name that ends in .gz or .parquet asks. It is never held whole."""
    from polars.io.plugins import register_io_source

    suffix = path.suffix.lower()
    with nullcontext(sys.stdout.buffer) if path == STDOUT else replacing(path) as file:
        if suffix == ".parquet":
            register_io_source(lambda *_: iter(frames), schema=schema).sink_parquet(file)
            return
        packed = gzip.GzipFile("", "wb", 1, file, mtime=0) if suffix == ".gz" else nullcontext(file)
        with packed as stream:
            stream.write(schema.to_frame().rename(spreadsheet_text).write_csv().encode())
            for rows in (rows for frame in frames for rows in frame.iter_slices(100_000)):
                stream.write(_as_text(rows).write_csv(include_header=False).encode())


def _as_text(rows: "pl.DataFrame") -> "pl.DataFrame":
    """`spreadsheet_text`, for every cell of text."""
    import polars as pl

    return rows.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'$0"))
