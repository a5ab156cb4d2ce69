"""Finding a table's header, and in it the columns of the time, the sensor and the values."""

import csv
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from wattsplit.importing import names
from wattsplit.importing.numbers import parse_numbers
from wattsplit.importing.options import FileOptions
from wattsplit_models.errors import InputError

MAX_TITLE_LINES = 100
MAX_CELL_CHARS = 200  # of a name
SEPARATORS = ",;\t|"

_TAG_NAMES = (
    *("entity_id", "entity", "measurement", "field", "name", "tags", "sensor", "device"),
    *("appliance", "meter", "channel", "unit", "unit_of_measurement"),
)
_INFLUX_OWN = ("", "result", "table", "start", "stop")
_NUMBER_OR_TIME = re.compile(r"[-+]?[\d.,]+|\d+[-/. ]\w+[-/. ]\d+\b.*|\w{3,9} \d+, \d{4}\b.*")
_TIME = re.compile(r"\+?\d{9,}(\.\d*)?|.*\d[-/. ].*\d\d?:\d\d.*")


class Header(NamedTuple):
    names: tuple[str, ...]
    units: tuple[str | None, ...]  # from a row of units below the names
    separator: str

    @classmethod
    def of(cls, names: Sequence[str]) -> "Header":
        return cls(tuple(map(clean, names)), (None,) * len(names), ",")


def clean(cell: str) -> str:
    text = unicodedata.normalize("NFC", " ".join(cell.split())[:MAX_CELL_CHARS])
    return "".join(c for c in text if unicodedata.category(c) != "Cc" and c != "\ufeff")


def split_cells(line: str, separator: str) -> list[str]:
    row = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [clean(cell) for cell in row]


def find_header(lines: list[str], options: FileOptions) -> tuple[Header, int]:
    """The header, and how many lines come before the data.

    It is the first row of words with a time column over a number, or else over a row with a time.
    """
    if not "".join(lines).strip():
        raise InputError("is empty")
    asked = options.columns.get("ts", "")
    asked_keys = {names.key(name) for name in (asked, *asked.split("+")) if name}
    filled = [i for i, line in enumerate(lines) if re.search(r"\w", line)]
    for needs_name in (True, False):
        for place, i in enumerate(filled):
            separator = max(SEPARATORS, key=lambda s: len(split_cells(lines[i], s)))
            cells = split_cells(lines[i], separator)
            below = [split_cells(lines[j], separator) for j in filled[place + 1 : place + 4]]
            if sum(map(bool, cells)) < 2 or not below or any(map(_TIME.fullmatch, cells)):
                continue
            has_units = any(map(names.unit_of, below[0])) and not any(
                map(_NUMBER_OR_TIME.fullmatch, below[0])
            )
            above_data = 2 if has_units else 1
            if needs_name:
                times = [
                    c
                    for c, n in enumerate(cells)
                    if names.is_time_name(n) or names.key(n) in asked_keys
                ]
                under = [row[c] for row in below for c in times if c < len(row)]
                is_header = any(re.search(r"\d", cell) for cell in under)
                is_header &= not all(map(_NUMBER_OR_TIME.fullmatch, cells[1:]))
            else:
                is_header = any(_TIME.fullmatch(c) for row in below[:above_data] for c in row)
            if is_header:
                stated = dict(enumerate(map(names.unit_of, below[0]))) if has_units else {}
                header = Header(tuple(cells), tuple(map(stated.get, range(len(cells)))), separator)
                return header, filled[place + above_data - 1] + 1
    raise InputError(
        f"has no header with a time column and rows below it in its first {MAX_TITLE_LINES} lines: "
        "start it with a line such as ts,power_w, or pass --column ts=COLUMN"
    )


def find_time_columns(header: Header, rows: pl.DataFrame, options: FileOptions) -> list[int]:
    asked, keys = options.columns.get("ts", ""), list(map(names.key, header.names))
    for parts in ([asked], asked.split("+")) if asked else ():
        if all(names.key(part) in keys for part in parts):
            return [keys.index(names.key(part)) for part in parts]
    keys = list(map(names.time_key, header.names))
    whole, date, clock = (
        [keys.index(name) for name in known if name in keys][:1]
        for known in (names.TIME_NAMES, names.DATE_NAMES, names.CLOCK_NAMES)
    )

    def holds(c: int, pattern: str) -> bool:
        cells = rows[str(c)].head(100)
        return not cells.dtype.is_nested() and cells.cast(pl.String).str.contains(pattern).any()

    if (
        date
        and (timed := whole or clock)
        and holds(timed[0], r"^\s*\d\d?[:.]\d\d([:. ]\d\d)?[^-/]*$")
    ):
        return date + timed
    if found := whole or clock or date:
        return found
    if asked:
        raise InputError(
            f"has no column {asked!r} for --column ts=: it has {', '.join(header.names)}"
        )
    for c in range(len(keys)):
        if holds(c, r"^\s*\+?\d{9,}|\d[-/. ].*\d:\d\d"):
            return [c]
    raise InputError("has no time column: name it ts, or pass --column ts=COLUMN")


def sort_columns(
    header: Header, rows: pl.DataFrame, time_columns: list[int]
) -> tuple[list[int], list[int]]:
    """The columns that say which sensor a row is of, and those that hold values."""
    keys = {
        c: names.key(name)
        for c, name in enumerate(header.names)
        if c not in time_columns and not names.is_time_name(name)
    }
    if "_time" in header.names:
        keys = {c: key for c, key in keys.items() if key not in _INFLUX_OWN}
    value = [c for c, key in keys.items() if key in names.VALUE_NAMES][-1:]
    if "_value" in header.names:
        return [c for c in keys if c not in value], value

    def is_text(c: int) -> bool:
        cells = rows[str(c)].head(100)
        return cells.dtype == pl.String and len(parse_numbers(cells, None)[1]) > 0

    tags = [c for c, key in keys.items() if key in _TAG_NAMES and is_text(c)]
    if tags and value and "power_w" not in keys.values():
        return tags, value
    return tags, [c for c in keys if c not in tags]
