"""What users can say about their files, where the files do not say it themselves."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from wattsplit.importing import names
from wattsplit_models.errors import InputError

_DECIMAL_MARKS = {None: None, "point": ".", ".": ".", "comma": ",", ",": ","}
_MAX_HOLD_S = 7 * 86_400


class Unit(NamedTuple):
    name: str | None = None  # a key of TO_WATTS
    is_counter: bool | None = None  # None leaves that to the values

    @classmethod
    def of(cls, text: str) -> "Unit":
        unit, *kind = re.split(r"[-/](?=row$|total$)", text.strip().casefold())
        name = names.unit_of(unit)
        if name not in (names.ENERGY_UNITS if kind else names.TO_WATTS):
            raise InputError(
                f"unknown unit {text!r}: choose W, kW, Wh, kWh, MWh, or kWh/row or kWh-total"
            )
        return cls(name, kind == ["total"] if kind else None)


@dataclass(frozen=True)
class FileOptions:
    columns: dict[str, str] = field(default_factory=dict)  # our name -> the file's: "a+b-c"
    appliances: tuple[str, ...] | None = None  # None takes all that can be; () takes none
    units: dict[str, str] = field(default_factory=dict)  # column, or "*" for all -> unit
    timezone: str | None = None  # of times that carry none
    home_zone: str | None = None  # in its place, if the file states none either
    date_order: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    period_s: float | None = None
    hold_s: float | None = None
    trust: tuple[str, ...] = ()  # signal checks that are not to be made

    def __post_init__(self) -> None:
        if self.date_order not in (None, "dmy", "mdy"):
            raise InputError(f"--date-order takes dmy or mdy, not {self.date_order!r}")
        if self.decimal not in _DECIMAL_MARKS:
            raise InputError(f"--decimal takes point or comma, not {self.decimal!r}")
        if self.period_s is not None and not 0.01 <= self.period_s <= 3600:
            raise InputError(f"--period takes 0.01 to 3600 seconds, not {self.period_s:g}")
        if self.hold_s is not None and not 1 <= self.hold_s <= _MAX_HOLD_S:
            raise InputError(f"--hold takes 1 to {_MAX_HOLD_S} seconds, not {self.hold_s:g}")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise InputError(f"unknown encoding {self.encoding!r}: try cp1252 or utf-16") from None

    def unit_for(self, *called: str) -> Unit:
        """What was asked for a column that has any of these names."""
        keys = set(map(names.key, called))
        asked = (
            text for name, text in self.units.items() if name != "*" and names.key(name) in keys
        )
        return next(map(Unit.of, asked), Unit())

    def mentions(self, header: str) -> bool:
        """Whether a column is asked for by name, alone or in a sum."""
        if not (self.columns or self.units):
            return False
        texts = [text for name, text in self.columns.items() if name != "meter_id"]
        texts += [term for text in texts for term in re.split("[-+]", text)]
        called = {names.key(header), names.key(names.split_unit(header)[0])}
        return not called.isdisjoint(map(names.key, [*texts, *self.units]))

    @property
    def any_unit(self) -> Unit:
        """Of the columns that state none."""
        return Unit.of(self.units["*"]) if "*" in self.units else Unit()

    @property
    def decimal_mark(self) -> str | None:
        return _DECIMAL_MARKS[self.decimal]
