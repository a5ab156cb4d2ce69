"""A column while its file is read, and the one unit that its cells end in."""

from dataclasses import dataclass, field

import numpy as np

from wattsplit.importing.names import SCALES, TO_WATTS, base_unit, why_no_appliance
from wattsplit_models.arrays import Array, Arrays


@dataclass
class Column:
    """Values in the file's order, a piece for each block."""

    header: str
    unit: str | None  # of the cells that state none
    pieces: list[Array] = field(default_factory=list)
    typed: dict[str, list[Array]] = field(default_factory=dict)  # unit -> the rows that state it
    is_text: bool = False
    bad_count: int = 0  # cells with text that is no number
    first_bad: str = ""

    def add(self, values: Array, typed: Arrays) -> None:
        for unit, rows in typed.items():
            self.typed.setdefault(unit, []).append(rows + sum(map(len, self.pieces)))
        with np.errstate(over="ignore"):
            small = values.astype(np.float32)  # half the memory, where it loses nothing
        self.pieces.append(small if np.array_equal(small, values, equal_nan=True) else values)

    def take(self, asked: str | None, default: str | None) -> Array:
        """All values, in what is then `unit`. The user's units come before and after the file's."""
        values, self.pieces = np.concatenate(self.pieces), []
        if not self.typed:
            return values
        values = values.astype(float)
        typed = {unit: np.concatenate(self.typed[unit]) for unit in sorted(self.typed)}
        is_stray = sum(map(len, typed.values())) < len(values) / 2 and not typed.keys() & TO_WATTS
        if is_stray and not why_no_appliance(self.header):  # such as one "230 V" among watts
            self.unit = self.unit or default or "w"
        self.unit = asked or self.unit or _likeliest(values, typed, default)
        for unit, rows in typed.items():
            if base_unit(unit) == base_unit(self.unit):
                values[rows] *= SCALES.get(unit, 1) / SCALES.get(self.unit, 1)
            else:
                self.first_bad = self.first_bad or f"{values[rows[0]]:g} {unit} among {self.unit}"
                values[rows], self.bad_count = np.nan, self.bad_count + len(rows)
        return values


def _likeliest(values: Array, typed: Arrays, default: str | None) -> str:
    """Beside 1.2 kW, a bare 430 is in W and a bare 0.43 in kW."""
    usual = max(typed, key=lambda unit: len(typed[unit]))
    base = base_unit(usual)
    bare, stated = (
        np.abs(np.delete(values, np.concatenate(list(typed.values())))),
        values[typed[usual]],
    )
    if default and base_unit(default) == base:
        return default
    if not (bare > 0).any():
        return usual
    # The peaks are compared, since standby is far below any run.
    peak = np.abs(stated).max() * SCALES.get(usual, 1) or 300
    scale = peak / np.quantile(bare[bare > 0], 0.9)
    fellows = {base, *(unit for unit in SCALES if base_unit(unit) == base)}
    return min(sorted(fellows), key=lambda unit: abs(np.log(SCALES.get(unit, 1) / scale)))
