"""A table's rows, a block at a time, so that memory holds its numbers and never all its text."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TextIO

import polars as pl

from wattsplit.importing import energy_dashboard
from wattsplit.importing.binary import refuse_other_formats
from wattsplit.importing.header import MAX_TITLE_LINES, Header, find_header, split_cells
from wattsplit.importing.memory import check_room
from wattsplit.importing.meter_ids import named_column
from wattsplit.importing.names import is_time_name
from wattsplit.importing.options import FileOptions
from wattsplit.importing.series import log
from wattsplit_models.errors import InputError

MAX_COLUMNS = 1000
MAX_CELLS = 250_000_000
MAX_LINE_CHARS = 100_000
BLOCK_CHARS = 4_000_000
BLOCK_CELLS = 50_000_000  # the most that a block of empty lines could unfold to
_ROW_BYTES, _CELL_BYTES = 50, 10  # at the peak of reading
_SAMPLE_CELLS = 2_000_000  # enough to tell a file's size from
LINE = "line"  # a block's column of line numbers; the others are "0", "1", ...
BEYOND = "beyond"  # of CSV: the first cell past the header's
IS_COMMENT = pl.col("0").cast(pl.String).str.starts_with("#").fill_null(False)
_PARQUET_NAME = re.compile(r"\.(parquet(\.(gz|gzip|snappy|zstd?))?|parq|pq)$", re.IGNORECASE)
_DAMAGE = EOFError, zlib.error, gzip.BadGzipFile, csv.Error, pl.exceptions.PolarsError


class Chunk(NamedTuple):
    header: Header
    rows: pl.DataFrame
    is_plain: bool  # no cell can hold a decimal comma
    share: float = 0  # of its file, that has been read


class Frame(NamedTuple):
    """A table that is already in memory, or in Parquet."""

    name: str
    header: Header
    rows: pl.LazyFrame
    first_line: int = 0


class Excerpt(NamedTuple):
    """The rows of a file or a frame, or one meter's among them."""

    path: Path
    row_word: str
    chunks: Iterable[Chunk]
    meter: str | None = None  # whose rows were picked; "" if all turned out to be one home's

    @property
    def name(self) -> str:
        return self.path.name


def excerpt_of(source: Path | Frame | Excerpt, options: FileOptions) -> Excerpt:
    """Nothing is read until its chunks are, which belongs within `naming`."""
    if isinstance(source, Frame):
        return Excerpt(Path(source.name), "row", _frame_blocks(source, options))
    if isinstance(source, Excerpt):
        return source
    return Excerpt(source, "line", _read_blocks(source, options))


@contextmanager
def naming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0][:120]
        raise InputError(f"{path}: is damaged, or has an unmatched quote: {cause}") from error


def _read_blocks(path: Path, options: FileOptions) -> Iterator[Chunk]:
    try:
        yield from _file_blocks(path, options)
    except UnicodeError as error:
        raise InputError(
            f"is not {options.encoding.removesuffix('-sig')} text: save it as CSV UTF-8, "
            "or pass --encoding (such as cp1252 or utf-16)"
        ) from error


def _file_blocks(path: Path, options: FileOptions) -> Iterator[Chunk]:
    size, suffix = path.stat().st_size, path.suffix.lower()
    if is_parquet(path):
        scan = pl.scan_parquet(path.resolve(), glob=False)
        header = Header.of(scan.collect_schema().names())
        yield from _frame_blocks(Frame(path.name, header, scan, first_line=1), options)
        return
    with path.open("rb") as raw:
        stream = gzip.GzipFile(fileobj=raw) if suffix in (".gz", ".gzip") else raw
        refuse_other_formats(stream.peek(512), suffix)
        with io.TextIOWrapper(stream, options.encoding) as file:
            rows = 0
            for block in _csv_blocks(file, options):
                share, width = raw.tell() / size if size else 0, len(block.header.names)
                before, rows = rows, rows + len(block.rows)
                if not _may_be_long(block.header, options):
                    _check_size(width, rows * width)
                    if before * width < _SAMPLE_CELLS <= rows * width and share:
                        _check_size(width, int(rows / share * width / 1.5))  # only an estimate
                        _check_room(rows / share, width)
                yield block._replace(share=share)


def is_parquet(path: Path) -> bool:
    return bool(_PARQUET_NAME.search(path.name))


def _may_be_long(header: Header, options: FileOptions) -> bool:
    """A long table is never in memory whole, so the limits are those of each meter."""
    return named_column(header, options) is not None


def _frame_blocks(frame: Frame, options: FileOptions) -> Iterator[Chunk]:
    width, height = len(frame.header.names), frame.rows.select(pl.len()).collect().item()
    check_rows(0 if _may_be_long(frame.header, options) else height, width)
    step = BLOCK_CHARS // max(width, 1)
    for start in range(0, height, step):
        rows = frame.rows.slice(start, step).collect()
        rows.columns = list(map(str, range(width)))
        rows = rows.with_columns(
            pl.selectors.by_dtype(pl.Categorical, pl.Enum).cast(pl.String),
            pl.selectors.duration().dt.to_string(),
        )
        rows = rows.with_row_index(LINE, start + frame.first_line)
        yield Chunk(frame.header, rows, False, start / height)


def _csv_blocks(file: TextIO, options: FileOptions) -> Iterator[Chunk]:
    top = [_line(file) for _ in range(MAX_TITLE_LINES)]
    if energy_dashboard.START.match(top[0]):
        lines = chain(top, (_line(file) for _ in range(MAX_COLUMNS)))
        header, rows = energy_dashboard.turned(lines)
        yield from _frame_blocks(Frame("", header, rows.lazy()), options)
        return
    header, line = find_header(top, options)
    _check_size(len(header.names), 0)
    text = "".join(top[line:])
    while text := _more(file, text, min(BLOCK_CHARS, BLOCK_CELLS // len(header.names))):
        # InfluxDB's tables, and files that were joined, bring further headers.
        for part, following in _sections(text, header):
            count = part.count("\n")
            _check_size(len(header.names), 0)
            is_plain = header.separator == "," and '"' not in part
            yield Chunk(header, _rows(part, header, line + 1), is_plain)
            line += count if following is header else count + 1
            header = following
        text = ""


def _line(file: TextIO) -> str:
    line = file.readline(MAX_LINE_CHARS)
    if len(line) == MAX_LINE_CHARS:
        raise InputError(f"has a line of more than {MAX_LINE_CHARS:,} characters")
    return line


def _more(file: TextIO, text: str, size: int) -> str:
    """`text` and about `size` more characters, up to a line's end that is outside quotes."""
    text += file.read(size) + _line(file)
    tail, is_open = "", text.count('"') % 2
    while is_open and len(tail) < MAX_LINE_CHARS and (line := _line(file)):
        tail, is_open = tail + line, (is_open + line.count('"')) % 2
    return text + tail


def _sections(text: str, header: Header) -> Iterator[tuple[str, Header]]:
    """Each stretch of rows, with the header that follows it."""
    name, start = next(filter(is_time_name, header.names), None), 0
    if name and name in text:
        edge = f'[{re.escape(header.separator)}"\ufeff]'
        pattern = rf"^(.*{edge})?{re.escape(name)}({edge}.*)?$\n?"
        for found in re.finditer(pattern, text, re.MULTILINE):
            names = tuple(split_cells(found[0], header.separator))
            units = dict(zip(header.names, header.units, strict=True))
            header = header._replace(names=names, units=tuple(map(units.get, names)))
            yield text[start : found.start()], header
            start = found.end()
    yield text[start:], header


def _rows(text: str, header: Header, first_line: int) -> pl.DataFrame:
    width, separator = len(header.names), header.separator
    end = text.rfind("\n") + 1
    before, last = text[text.rfind("\n", 0, end - 1) + 1 : end], text[end:]
    if last[:1].isalnum() and last.count(separator) < min(width - 1, before.count(separator)):
        log.warning("left out the last line, which is cut off: %r", last[:40])
        text = text[:end]
    # A quote within a cell, as in 32" TV, is only a character.
    is_quoted = '"' in text and any(f'{start}"' in f"\n{text}" for start in ("\n", separator))
    names = separator.join(map(str, range(width + 1)))
    rows = pl.read_csv(
        f"{names}\n{text}".encode(),
        separator=separator,
        quote_char='"' if is_quoted else None,
        infer_schema=False,
        truncate_ragged_lines=True,
    ).with_row_index(LINE, first_line)
    return rows.rename({str(width): BEYOND})


def check_rows(rows: int, columns: int) -> None:
    _check_size(columns, rows * columns)
    _check_room(rows, columns)


def _check_room(rows: float, columns: int) -> None:
    check_room(rows * (_ROW_BYTES + columns * _CELL_BYTES), f"its {rows / 1e6:,.1f} million rows")


def _check_size(columns: int, cells: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"has more than {MAX_COLUMNS} columns")
    if cells > MAX_CELLS:
        raise InputError(f"has more than {MAX_CELLS:,} cells: export fewer columns or days")
