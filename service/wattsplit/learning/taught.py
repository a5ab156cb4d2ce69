"""The list of what a meter was taught, and the appliances that it makes.

Nothing else of a lesson is stored, so to take one off the list is to undo it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict

from wattsplit.settings.sources import SourceSettings
from wattsplit_models.discovery.lessons import Discovery, Lesson, Range

Action = Literal["kind", "mark", "absence", "switch", "lend", "name", "merge", "dismiss", "count"]
ADDING = ("kind", "mark", "switch", "lend")  # under a new name, these add an appliance
RANGES: dict[Action, str] = {"mark": "marks", "absence": "absences", "switch": "switches"}


class Kept(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Taught(Kept):
    """One line of the list. Only format 1 has `count`: a discovery in the model with no name."""

    id: int = 0
    ts: int | None = None  # by the meter's clock, as all times here are; format 1 kept none
    action: Action
    appliance: str
    label: str = ""  # its new name, or the one under which it was added
    kind: str = ""
    watts: float | None = None
    span: Range | None = None
    into: str = ""
    plug: SourceSettings | None = None
    is_taken_back: bool = False


class Finding(Kept):
    discovery: Discovery
    ts: int = 0  # when it was first found
    is_seen: bool = False  # by the last search


@dataclass
class ApplianceRecord:
    """What the search and the list say of one appliance."""

    lesson: Lesson
    is_wanted: bool = True  # false for a discovery that is only proposed
    is_dismissed: bool = False
    merged_into: str = ""
    found: Finding | None = None
    plug: SourceSettings | None = None  # while it is lent
    has_had_plug: bool = False

    @property
    def is_active(self) -> bool:
        return not (self.is_dismissed or self.merged_into)

    @property
    def is_taught(self) -> bool:
        """A label alone is no lesson."""
        lesson = self.lesson
        return bool(lesson.kind or lesson.watts or lesson.absences or lesson.has_examples)

    @property
    def is_unnamed(self) -> bool:
        return self.found is not None and not self.lesson.label


def appliances(found: dict[str, Finding], taught: Iterable[Taught]) -> dict[str, ApplianceRecord]:
    """Raises ValueError for a line that makes no lesson."""
    records = {
        name: ApplianceRecord(each.discovery.lesson(), is_wanted=False, found=each)
        for name, each in found.items()
    }

    def record_of(name: str) -> ApplianceRecord:
        return records.setdefault(name, ApplianceRecord(Lesson(name=name)))

    for line in taught:
        record = record_of(line.appliance)
        if line.action == "dismiss":
            record.is_dismissed, record.plug = True, None
        elif line.action == "merge":
            record.merged_into, record_of(line.into).is_wanted = line.into, True
        else:
            record.lesson, record.is_wanted = _with(record.lesson, line), True
        if line.action == "lend":
            record.plug, record.has_had_plug = None if line.is_taken_back else line.plug, True
    return records


def _with(lesson: Lesson, line: Taught) -> Lesson:
    fields = dict(lesson)
    if line.action == "name" or not lesson.label:
        fields["label"] = line.label
    if line.action == "kind":
        fields |= {"kind": line.kind, "watts": line.watts}
    if field := RANGES.get(line.action):
        fields[field] = (*fields[field], line.span)
    return Lesson.model_validate(fields)
