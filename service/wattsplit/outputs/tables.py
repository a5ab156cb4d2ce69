"""Writing tables for users."""

import gzip
import sys
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from wattsplit.store.atomic import replacing
from wattsplit_models.errors import InputError

STDOUT = Path("-")


def spreadsheet_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def check_output(output: Path, inputs: Iterable[Path]) -> None:
    """Call this before the work, so that none is wasted."""
    if output.is_dir():
        raise InputError(f"{output} is a folder: give -o a file's name")
    if output.is_file() and any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output} is an input, and would be overwritten: give -o another name")


def write_table(columns: Mapping[str, Any], path: Path) -> None:
    """CSV, or what a name that ends in .gz or .parquet asks for."""
    import polars as pl

    table, suffix = pl.DataFrame(dict(columns), nan_to_null=True), path.suffix.lower()
    with nullcontext(sys.stdout.buffer) if path == STDOUT else replacing(path) as file:
        if suffix == ".parquet":
            table.write_parquet(file)
            return
        table = table.rename(spreadsheet_text)
        packed = gzip.GzipFile("", "wb", 1, file, mtime=0) if suffix == ".gz" else nullcontext(file)
        with packed as stream:
            for start in range(0, max(len(table), 1), 100_000):
                rows = table.slice(start, 100_000)
                stream.write(rows.write_csv(include_header=not start).encode())
