"""What users tell of an appliance, and what the search for unnamed ones tells them."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from wattsplit_models.catalogue import Catalogue, key, lookup, make_kind, require
from wattsplit_models.catalogue.kind import WATTS_LIMITS, Record
from wattsplit_models.discovery.signature import Signature
from wattsplit_models.errors import InputError

ID_PREFIX = "unnamed_"  # of a discovery
MAX_RANGES = 1000


def _in_order(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] >= span[1]:
        raise ValueError("a time range must end after it starts")
    return span


Range = Annotated[tuple[float, float], AfterValidator(_in_order)]  # Unix seconds
Ranges = Annotated[tuple[Range, ...], Field(max_length=MAX_RANGES)]


class Lesson(Record):
    name: str  # the appliance's key
    label: str = ""
    kind: str = ""
    watts: float | None = Field(default=None, ge=WATTS_LIMITS[0], le=WATTS_LIMITS[1])
    marks: Ranges = ()  # it ran once within each
    absences: Ranges = ()  # it did not run
    switches: Ranges = ()  # it was switched on and off to show its watts
    signatures: tuple[Signature, ...] = ()  # from discoveries

    @property
    def has_examples(self) -> bool:
        return bool(self.marks or self.switches or self.signatures)

    def merge(self, other: "Lesson") -> "Lesson":
        """One appliance under this name, with all that is known of both."""
        return Lesson(
            name=self.name,
            label=self.label or other.label,
            kind=self.kind or other.kind,
            watts=self.watts or other.watts,
            marks=self.marks + other.marks,
            absences=self.absences + other.absences,
            switches=self.switches + other.switches,
            signatures=self.signatures + other.signatures,
        )


class Discovery(Record):
    """A recurring load that no appliance explains."""

    id: str
    watts: float
    minutes: float  # a usual run, pauses included
    runs: int  # 0 if the last search did not see it; it is kept for its id
    runs_per_week: float
    kwh_per_week: float
    hours: tuple[int, ...]  # (24,) runs that start in each hour of the day, in UTC
    examples: Ranges
    kind: str  # the catalogue's best fit, if any
    signature: Signature

    def lesson(self, name: str = "", label: str = "") -> Lesson:
        return Lesson(name=name or self.id, label=label, signatures=(self.signature,))


def parse_kinds(text: str, catalogue: Catalogue) -> tuple[Lesson, ...]:
    """Reads `dishwasher,kettle=2800,garage=ev_charger,car=ev_charger=7kW,sauna=6000`."""
    if found := re.search(r"[^,=]*\d,\d[^,]*", text):
        raise InputError(f"{found[0]!r}: commas part the kinds, so write watts as 2800 or 2.8kW")
    lessons: dict[str, Lesson] = {}
    for item in filter(str.strip, re.split("[,;]", text)):
        name, *rest = (part.strip() for part in item.split("="))
        name, watts = key(name), None
        if rest and re.match(r"[-+.\d]", rest[-1]):
            low, high = make_kind(name, {"watts": rest.pop()}).watts
            watts = (low + high) / 2
        if len(rest) > 1 or not re.fullmatch(r"[^\W\d_]\w{0,63}", name):
            raise InputError(f"{item.strip()!r} is not KIND, KIND=WATTS or NAME=KIND[=WATTS]")
        if name in lessons:
            raise InputError(f"{name} is named twice: give a second one a name, as {name}_2={name}")
        kind = (lookup if watts and not rest else require)(catalogue, [name, *rest][-1])
        lessons[name] = Lesson(name=name, kind=kind.name if kind else "", watts=watts)
    if not lessons:
        raise InputError(f"no kinds were named: choose from {', '.join(catalogue)}")
    return tuple(lessons.values())
