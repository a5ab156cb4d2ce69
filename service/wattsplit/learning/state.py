"""All that is known of one meter's appliances and models. It is stored as JSON."""

import hashlib
from collections.abc import Sequence
from functools import reduce

from pydantic import BaseModel, ConfigDict

from wattsplit.core.jobs import BLANK
from wattsplit.settings.sources import SourceSettings
from wattsplit_models.discovery.lessons import Discovery, Lesson

FORMAT_VERSION = 1
MAX_PROPOSALS = 100
KEPT_VERSIONS = 10


class _Stored(BaseModel):
    model_config = ConfigDict(extra="forbid")


class ApplianceRecord(_Stored):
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
        return bool(lesson.kind or lesson.watts or lesson.absences or lesson.has_examples)

    @property
    def is_unnamed(self) -> bool:
        return self.found is not None and not self.lesson.label

    def note(self, **changes: object) -> None:
        self.lesson = Lesson.model_validate(dict(self.lesson) | changes)
        self.is_wanted = True


class Version(_Stored):
    number: int
    ts: int | None  # by the meter's clock, as all times here are
    names: tuple[str, ...] | None
    reason: str


class LastReview(_Stored):
    """What the last round saw and said."""

    ts: int
    digest: str  # of the lessons
    has_searched: bool
    was_refused: bool = False
    reason: str
    problems: dict[str, str] = {}  # by appliance


class Watch(_Stored):
    """An appliance that was switched on to show its watts, and is still on."""

    appliance: str  # as the user gave it
    on_ts: float
    before_w: float


class LearningState(_Stored):
    version: int = FORMAT_VERSION
    entries: dict[str, ApplianceRecord] = {}
    configured_kinds: str = ""  # those that were last taken from the configuration
    configured_plugs: list[str] = []  # and the appliances to which it lent one
    base: str = BLANK  # the key of the given model, which is version 0
    versions: list[Version] = []
    serving: int = 0
    held_ts: int | None = None  # of a rollback that still stands
    review: LastReview | None = None
    drift: float | None = None
    watch: Watch | None = None

    def root(self, name: str) -> str:
        """The appliance that this one has been merged into, or itself."""
        while into := self.entries[name].merged_into:
            name = into
        return name

    def lessons(self) -> list[Lesson]:
        groups: dict[str, list[ApplianceRecord]] = {
            name: [record]
            for name, record in self.entries.items()
            if record.is_active and record.is_wanted
        }
        for name, record in self.entries.items():
            if record.merged_into and self.root(name) in groups:
                groups[self.root(name)].append(record)
        return [
            reduce(Lesson.merge, (record.lesson for record in group))
            for group in groups.values()
            if any(record.is_taught for record in group)
        ]

    def forgotten(self) -> list[str]:
        return [name for name, record in self.entries.items() if not record.is_active]

    def labels(self) -> dict[str, str]:
        return {name: e.lesson.label for name, e in self.entries.items() if e.lesson.label}

    def digest(self) -> str:
        """Changes when training would learn something else. Labels do not count."""
        parts = [lesson.model_dump_json(exclude={"label"}) for lesson in self.lessons()]
        for name, record in self.entries.items():
            if record.is_wanted and not record.is_active:
                parts.append(f"forget {name}")
            elif record.has_had_plug and not record.plug:
                parts.append(f"measured {name}")
        return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:12] if parts else ""

    def take_discoveries(self, discoveries: Sequence[Discovery], ts: int) -> None:
        """They are proposed, and join the model once they are named."""
        for found in discoveries:
            if found.id not in self.entries:
                self.entries[found.id] = ApplianceRecord(
                    lesson=found.lesson(), is_wanted=False, found_ts=ts
                )
            record = self.entries[found.id]
            record.is_seen = found.runs > 0
            # Once it is in the model, the search sees only what the model missed of it.
            if record.is_wanted or not record.is_active or not record.is_seen:
                continue
            record.found, record.lesson = found, found.lesson()
        # The oldest go first, so the highest number stays and no id is given out twice.
        idle = [
            n for n, e in self.entries.items() if e.is_active and not (e.is_wanted or e.is_seen)
        ]
        for name in idle[:-MAX_PROPOSALS]:
            del self.entries[name]

    def rebase(self, given: str) -> None:
        """A new given model takes over. If the last was only removed, what was learned stays."""
        self.base = given
        if given != BLANK:
            self.serving, self.held_ts, self.review, self.drift = 0, None, None, None
            for record in self.entries.values():
                if record.is_unnamed:  # the new model may well know it
                    record.is_wanted = record.is_seen = False

    def all_versions(self) -> list[Version]:
        reason = "the built-in model" if self.base == BLANK else "your own model file"
        return [Version(number=0, ts=None, names=None, reason=reason), *self.versions]

    def add_version(self, ts: int, names: tuple[str, ...], reason: str) -> None:
        number = self.versions[-1].number + 1 if self.versions else 1
        version = Version(number=number, ts=ts, names=names, reason=reason)
        self.versions, self.serving = [*self.versions, version][-KEPT_VERSIONS:], number
