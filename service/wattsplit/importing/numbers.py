"""Numbers as people and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Callable

import numpy as np
import polars as pl

from wattsplit.importing.names import unit_of
from wattsplit_models.arrays import Array, Arrays
from wattsplit_models.errors import InputError

_MISSING = re.compile(r"|[-?–—]+|n/?a|nan|null|none|unavailable|offline|unknown|no ct|#[\w/]+[!?]?")  # noqa: RUF001
_NUMBER = re.compile(r"([-+(]?) ?([\d.,][\d.,' ]*?)(e[-+]?\d+)?([-)]?) ?([a-z%°]*)")
_GROUPED = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([,' ]\d{3})+)(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d*)?"),
}
_UNICODE = str.maketrans("\u2212\u2013\u2019", "--'")


def _cell(digits: str) -> str:
    return rf"^[\s(+\-\u2212]*({digits})[\s)\-]*[a-zA-Z]*\s*$"


def _shows(mark: str, other: str) -> str:
    """Matches the cells that can be read only with `mark` as the decimal mark."""
    whole = rf"0?|\d{{4,}}|\d+([{other}'\s]\d{{3}})+"
    return _cell(rf"({whole})[{mark}]\d+|\d+[{mark}](\d\d?|\d{{4,}})|\d+([{other}]\d{{3}}){{2,}}")


def find_decimal(
    cells: list[pl.Series], separator: str, quote: Callable[[pl.Series, int], str]
) -> str | None:
    """The decimal mark that these cells show, or None if none of them depends on it."""
    texts = [column for column in cells if column.dtype == pl.String]
    marks = [
        mark
        for mark, other in (".,", ",.")
        if any(column.str.contains(_shows(mark, other)).any() for column in texts)
    ]
    if len(marks) == 1:
        return marks[0]
    doubtful = _cell(rf"[1-9]\d{{0,2}}[{',' if separator == ',' else '.,'}]\d{{3}}")
    for column in texts:
        rows = column.str.contains(doubtful).arg_true()
        # Beside 430 and 975, and with no shorter fraction anywhere, 1,234 is thousands.
        if len(rows) and not marks and column.str.contains(_cell(r"[1-9]\d\d")).sum() >= 3:
            return "." if "," in column[rows[0]] else ","
        if len(rows):
            raise InputError(
                f"{quote(column, rows[0])} may be a fraction or thousands: "
                "pass --decimal point or --decimal comma"
            )
    return None


def is_blank(cells: pl.Series) -> bool:
    """Whether every cell is empty, or says that it has no value."""
    if cells.null_count() == len(cells):
        return True
    if cells.dtype != pl.String:
        return cells.dtype.is_float() and cells.is_nan().all()

    def is_missing(text: str | None) -> bool:
        return bool(_MISSING.fullmatch((text or "").strip().casefold()))

    return is_missing(cells[0]) and all(map(is_missing, cells.unique()))


def parse_numbers(cells: pl.Series, decimal: str | None) -> tuple[Array, Array, Arrays]:
    """Values with NaN for none, the rows that hold no number, and those that state each unit."""
    no_rows = np.empty(0, int)
    if cells.dtype.is_numeric():
        return cells.cast(pl.Float64).to_numpy(), no_rows, {}
    if cells.dtype != pl.String:
        return np.full(len(cells), np.nan), cells.is_not_null().arg_true().to_numpy(), {}
    plain = cells
    if decimal == ",":
        plain = cells.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    values = plain.cast(pl.Float64, strict=False)
    if values.null_count() > cells.null_count():
        values = plain.str.strip_chars().cast(pl.Float64, strict=False)
    if values.null_count() == cells.null_count():
        return values.to_numpy(), no_rows, {}
    rows = (values.is_null() & cells.is_not_null()).arg_true()
    odd = cells.gather(rows)
    parsed = {text: _parse(text, decimal) for text in odd.unique(maintain_order=True)}
    numbers = {text: value for text, (value, _) in parsed.items()}
    found = odd.replace_strict(numbers, return_dtype=pl.Float64)
    units = {text: unit for text, (_, unit) in parsed.items()}
    stated = odd.replace_strict(units, return_dtype=pl.String)
    typed = {unit: rows.filter(stated == unit).to_numpy() for unit in stated.drop_nulls().unique()}
    return values.scatter(rows, found).to_numpy(), rows.filter(found.is_null()).to_numpy(), typed


def _parse(text: str, decimal: str | None) -> tuple[float | None, str | None]:
    text = unicodedata.normalize("NFKC", text).translate(_UNICODE).strip(' \t"').casefold()
    if _MISSING.fullmatch(text):
        return np.nan, None
    found = _NUMBER.fullmatch(text) if len(text) < 50 else None
    if not found or not re.search(r"\d", found[2]):
        return None, None
    before, digits, exponent, after, suffix = found.groups("")
    unit = unit_of(suffix)
    marks = [mark for mark in (decimal or ".", *".,") if _GROUPED[mark].fullmatch(digits)]
    if not marks or (suffix and not unit) or (before == "(") != (after == ")"):
        return None, None
    value = float(re.sub(rf"[^\d{marks[0]}]", "", digits).replace(",", ".") + exponent)
    if before in ("-", "(") or after == "-":
        value = -value
    return value, unit
