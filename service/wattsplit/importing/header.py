"""Finding a table's header, and in it the columns of the time, the sensor and the values."""

import csv
import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import takewhile
from typing import NamedTuple

import polars as pl

from wattsplit.importing import names, preamble, zones
from wattsplit.importing.numbers import parse_numbers
from wattsplit.importing.options import FileOptions
from wattsplit_models.errors import InputError

MAX_TITLE_LINES = 100
MAX_HEADER_ROWS = 6
MAX_CELL_CHARS = 200  # of a name
SEPARATORS = ",;\t|"

_TAG_NAMES = (
    *("entity_id", "entity", "measurement", "field", "name", "tags", "sensor", "device"),
    *("appliance", "meter", "channel", "read_type", "statistic_id", *names.UNIT_NAMES),
)
_INFLUX_OWN = ("", "result", "table", "start", "stop")
_NUMBER_OR_TIME = re.compile(r"[-+]?[\d.,]+|\d+[-/. ]\w+[-/. ]\d+\b.*|\w{3,9} \d+, \d{4}\b.*")
_TIME = re.compile(r"\+?\d{9,}(\.\d*)?|.*\d[-/. ].*\d\d?:\d\d.*")


class Header(NamedTuple):
    names: tuple[str, ...]
    units: tuple[str | None, ...]  # those that the lines around the names state
    separator: str
    zone: str | None = None  # likewise
    has_intervals: bool = False  # each row is one, though no column gives its end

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

    It is the first row of words with a time column over a number, or else over rows with a time.
    """
    if not "".join(lines).strip():
        raise InputError("is empty")
    asked = options.columns.get("ts", "")
    asked_keys = {names.key(name) for name in (asked, *asked.split("+")) if name}
    filled = [i for i, line in enumerate(lines) if re.search(r"\w", line)]

    def time_columns(row: list[str]) -> list[int]:
        return [c for c, n in enumerate(row) if names.is_time_name(n) or names.key(n) in asked_keys]

    def is_over_named_times(cells: list[str], below: preamble.Rows) -> bool:
        under = [row[c] for row in below for c in time_columns(cells) if c < len(row)]
        is_words = not all(map(_NUMBER_OR_TIME.fullmatch, cells[1:]))
        return is_words and any(re.search(r"\d", cell) for cell in under)

    def is_over_times(cells: list[str], below: preamble.Rows) -> bool:
        return bool(below) and any(map(_TIME.fullmatch, below[0]))

    own = cache(lambda i: split_cells(lines[i], _separator(lines[i])))
    for is_header in (is_over_named_times, is_over_times):
        for place, i in enumerate(filled):
            cells = own(i)
            if sum(map(bool, cells)) < 2 or any(map(_TIME.fullmatch, cells)):
                continue
            separator = _separator(lines[i])
            rest = [j for j in filled[place + 1 :] if not lines[j].startswith("#")]
            below = [split_cells(lines[j], separator) for j in rest[: MAX_HEADER_ROWS + 3]]
            more = list(takewhile(_is_words, below[: MAX_HEADER_ROWS - 1]))
            below = below[len(more) :][:3]
            # A title lies over the names, and a preamble may be a table of one row.
            is_weak = not _is_words(cells)
            rivals = [row for row in more if is_weak or time_columns(row) or len(row) > len(cells)]
            is_outdone = any(
                _is_words(row) and not _is_units(row) and sum(map(bool, row)) > 1 and row != cells
                for row in (*rivals, *(below[1:2] if below[2:] else ()))
            )
            if not is_outdone and is_header(cells, below):
                start = rest[len(more)]
                notes = [own(j) for j in filled if j < start and j != i]
                above = split_cells(lines[filled[place - 1]], separator) if place else []
                return _header(cells, above, more, notes, separator), start
    raise InputError(
        f"has no header with a time column and rows below it in its first {MAX_TITLE_LINES} lines: "
        "start it with a line such as ts,power_w, or pass --column ts=COLUMN"
    )


def _separator(line: str) -> str:
    return max(SEPARATORS, key=lambda separator: len(split_cells(line, separator)))


def _is_words(row: list[str]) -> bool:
    return not any(_NUMBER_OR_TIME.fullmatch(cell) or _TIME.fullmatch(cell) for cell in row)


def _is_units(row: list[str]) -> bool:
    return any(map(names.unit_of, row))


def _header(
    cells: list[str], above: list[str], below: preamble.Rows, notes: preamble.Rows, separator: str
) -> Header:
    """`above` and `below` may be further rows of the header. `notes` are all before the data."""
    if len(above) != len(cells) or not _is_words(above):
        above = [""] * len(cells)
    rows = [*below, above]
    columns = [[row[c] for row in rows if c < len(row)] for c in range(len(cells))]
    everywhere = preamble.stated_unit([row for row in notes if row not in below])
    units = [
        next(
            filter(None, (*map(names.unit_of, texts), names.split_unit(name)[1], everywhere)), None
        )
        for name, texts in zip(cells, columns, strict=True)
    ]
    bare = [names.split_unit(name)[0] for name in cells]
    if not _is_units(above):  # Power under Mains, and Power under Fridge
        cells = [
            over if over and bare.count(own) > 1 else name
            for name, own, over in zip(cells, bare, above, strict=True)
        ]
    zone = next(filter(None, (zones.zone_in(cell) for row in rows for cell in row)), None)
    return Header(tuple(cells), tuple(units), separator, zone or preamble.stated_zone(notes))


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
    edges = (names.START_NAME, names.END_NAME)
    clock = clock or [c for edge in edges for c, key in enumerate(keys) if edge.fullmatch(key)][:1]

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


def stamp_of(header: Header, time_columns: list[int]) -> str:
    """Which edge of its interval a row's time is. "" if rows are not said to be intervals."""
    keys = list(map(names.time_key, header.names))
    own = keys[time_columns[-1]]
    if names.END_NAME.fullmatch(own) or (own == "horodate" and "valeur" in keys):  # Enedis
        return "end"
    if own.endswith("_period"):  # its cells say "from ... to ..."
        return "start"
    has_end = header.has_intervals or "duration" in keys or any(map(names.END_NAME.fullmatch, keys))
    return "start" if has_end and names.START_NAME.fullmatch(own) else ""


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
