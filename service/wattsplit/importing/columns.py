"""The data's columns while they are given roles: which are taken, and why one is no appliance."""

import difflib
import re

import numpy as np

from wattsplit.importing import inverters, names, units
from wattsplit.importing.options import FileOptions
from wattsplit.importing.registers import Terms
from wattsplit.importing.series import Series
from wattsplit_models.errors import InputError


class Columns:
    def __init__(self, series: list[Series], options: FileOptions) -> None:
        self.series, self.options = list(series), options
        self.used: set[Series] = set()
        self.reasons: dict[Series, str | None] = {}  # why each is no appliance

    @property
    def free(self) -> list[Series]:
        return [one for one in self.series if one not in self.used]

    def why_left(self, one: Series) -> str | None:
        if one not in self.reasons:
            self.reasons[one] = _why_left(one, self.options)
        return self.reasons[one]

    def find(self, name: str, flag: str) -> Series:
        found = [one for one in self.series if units.is_called(one, name)]
        if found:
            return min(found, key=lambda one: (one.header != name, one.name != name))
        known = [one.name for one in self.series if one.name]
        close = difflib.get_close_matches(name, known, 1)
        hint = f"did you mean {close[0]!r}?" if close else f"the data has {some(known)}"
        raise InputError(f"{flag}: no column {name!r}: {hint}")

    def terms(self, text: str) -> Terms:
        """`a+b-c`. A name may itself hold a sign, so the longest that fits is taken."""
        pieces = re.split(r"(?=[+-])", text if text[0] in "+-" else f"+{text}")[1:]
        terms = []
        while pieces:
            fits = (
                count
                for count in range(len(pieces), 1, -1)
                if any(units.is_called(one, "".join(pieces[:count])[1:]) for one in self.series)
            )
            count = next(fits, 1)
            term, pieces = "".join(pieces[:count]), pieces[count:]
            terms.append((1 if term[0] == "+" else -1, self.find(term[1:].strip(), "--column")))
        return terms


def _why_left(series: Series, options: FileOptions) -> str | None:
    if reason := why_never(series):
        return reason
    if units.asked_unit(series, options):
        return None
    if reason := series.left or names.why_no_appliance(series.name.replace(".", "_")):
        return reason
    if series.unit and series.unit not in names.TO_WATTS:
        return "not active power"
    if inverters.is_named(series.name):
        return names.GENERATION
    return "a counter" if units.is_counter(series, options) else _why_by_values(series)


def why_never(series: Series) -> str | None:
    """The reasons that --unit does not overrule."""
    if series.left == "text" or (series.is_empty and not series.left):
        return series.left or "no values"
    if not series.name:
        return "an index"
    return "a name that results use" if names.key(series.name) in names.OUTPUT_NAMES else None


def _why_by_values(series: Series) -> str | None:
    values = series.values[~np.isnan(series.values)].astype(float)
    low, high = values.min(), values.max()
    if units.only_rises(values) or units.only_rises(-values):  # row numbers may be newest first
        return "a counter"
    if len(values) > 10 and high - low == len(values) - 1 == len(np.unique(values)) - 1:
        return "an index"
    if low < high < low + 1.5 and any(abs(values.mean() - hz) < 0.1 for hz in (50, 60)):
        return "frequency"
    return names.NEGATIVE if is_negative(series) else None


def is_negative(series: Series) -> bool:
    return bool(np.nanmin(series.values) < -100 and np.nanmean(series.values) < -10)


def some(known: list[str]) -> str:
    return ", ".join(known[:30]) + (", ..." if len(known) > 30 else "")
