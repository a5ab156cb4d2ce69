"""All that is known of one meter's appliances and models. It is stored as JSON."""

import hashlib
from collections.abc import Sequence
from functools import reduce

from pydantic import BaseModel, ConfigDict

from wattsplit.core.jobs import BLANK
from wattsplit.settings.sources import SourceSettings
from wattsplit_models.discovery.lessons import Discovery, Lesson
from wattsplit_models.minutes import DAY_S

FORMAT_VERSION = 1
MAX_UNNAMED = 8  # that join the model without being asked for
MAX_PROPOSALS = 100
PROBATION_S = 3 * DAY_S  # a later discovery joins the model once it has lasted this long
KEPT_VERSIONS = 10


class _Page(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Entry(_Page):
    """One appliance. Dismissing and merging only set a field, so both can be undone."""

    lesson: Lesson
    is_wanted: bool = True  # false for a discovery that is only proposed
    is_dismissed: bool = False
    merged_into: str = ""
    found: Discovery | None = None
    found_ts: int = 0  # when it was first found
    is_seen: bool = False  # by the last search
    plug: SourceSettings | None = None  # while it is lent
    has_had_plug: bool = False

    @property
    def is_active(self) -> bool:
        return not (self.is_dismissed or self.merged_into)

    @property
    def is_taught(self) -> bool:
        """A label alone is no lesson."""
        lesson = self.lesson
        return any((lesson.kind, lesson.watts, lesson.marks, lesson.switches, lesson.signatures))

    @property
    def is_unnamed(self) -> bool:
        return self.found is not None and not self.lesson.label

    def note(self, **changes: object) -> None:
        self.lesson = Lesson.model_validate(dict(self.lesson) | changes)
        self.is_wanted = True


class Version(_Page):
    number: int
    ts: int  # by the meter's clock, as all times here are
    names: tuple[str, ...]
    reason: str


class Review(_Page):
    """What the last round saw and said."""

    ts: int
    digest: str  # of the lessons
    has_searched: bool
    was_refused: bool = False
    reason: str
    problems: dict[str, str] = {}  # by appliance


class Watch(_Page):
    """An appliance that was switched on to show its watts, and is still on."""

    appliance: str  # as the user gave it
    on_ts: float
    before_w: float


class Notebook(_Page):
    version: int = FORMAT_VERSION
    entries: dict[str, Entry] = {}
    configured_kinds: str = ""  # those that were last taken from the configuration
    configured_plugs: list[str] = []  # and the appliances to which it lent one
    base: str = BLANK  # the key of the user's own model, which is version 0
    versions: list[Version] = []
    serving: int = 0
    held_ts: int | None = None  # of a rollback that still stands
    review: Review | None = None
    drift: float | None = None
    watch: Watch | None = None

    def root(self, name: str) -> str:
        """The appliance that this one has been merged into, or itself."""
        while into := self.entries[name].merged_into:
            name = into
        return name

    def lessons(self) -> list[Lesson]:
        groups: dict[str, list[Entry]] = {
            name: [entry]
            for name, entry in self.entries.items()
            if entry.is_active and entry.is_wanted
        }
        for name, entry in self.entries.items():
            if entry.merged_into and self.root(name) in groups:
                groups[self.root(name)].append(entry)
        return [
            reduce(Lesson.merge, (entry.lesson for entry in group))
            for group in groups.values()
            if any(entry.is_taught for entry in group)
        ]

    def forgotten(self) -> list[str]:
        return [name for name, entry in self.entries.items() if not entry.is_active]

    def labels(self) -> dict[str, str]:
        return {name: e.lesson.label for name, e in self.entries.items() if e.lesson.label}

    def digest(self) -> str:
        """Changes when training would learn something else. Labels do not count."""
        parts = [lesson.model_dump_json(exclude={"label"}) for lesson in self.lessons()]
        for name, entry in self.entries.items():
            if entry.is_wanted and not entry.is_active:
                parts.append(f"forget {name}")
            elif entry.has_had_plug and not entry.plug:
                parts.append(f"measured {name}")
        return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:12] if parts else ""

    def take_discoveries(self, discoveries: Sequence[Discovery], ts: int) -> None:
        """A model that the user made gains no appliance unasked."""
        is_first = not any(entry.found and entry.is_wanted for entry in self.entries.values())
        for found in discoveries:
            if found.id not in self.entries:
                self.entries[found.id] = Entry(lesson=found.lesson(), is_wanted=False, found_ts=ts)
            entry = self.entries[found.id]
            entry.is_seen = found.runs > 0
            # Once it is in the model, the search sees only what the model missed of it.
            if entry.is_wanted or not entry.is_active or not entry.is_seen:
                continue
            entry.found, entry.lesson = found, found.lesson()
            unnamed = sum(
                e.is_unnamed and e.is_wanted and e.is_active for e in self.entries.values()
            )
            if self.base == BLANK and self.held_ts is None and unnamed < MAX_UNNAMED:
                entry.is_wanted = is_first or abs(ts - entry.found_ts) >= PROBATION_S
        # The oldest go first, so the highest number stays and no id is given out twice.
        idle = [
            n for n, e in self.entries.items() if e.is_active and not (e.is_wanted or e.is_seen)
        ]
        for name in idle[:-MAX_PROPOSALS]:
            del self.entries[name]

    def add_version(self, ts: int, names: tuple[str, ...], reason: str) -> None:
        number = self.versions[-1].number + 1 if self.versions else 1
        version = Version(number=number, ts=ts, names=names, reason=reason)
        self.versions, self.serving = [*self.versions, version][-KEPT_VERSIONS:], number
