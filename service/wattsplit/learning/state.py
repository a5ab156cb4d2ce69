"""All that is known of one meter's appliances and its learned model. It is stored as JSON."""

import hashlib
from collections.abc import Sequence
from functools import reduce
from typing import Any

from pydantic import Field, PrivateAttr

from wattsplit.core.jobs import BLANK
from wattsplit.learning.taught import ApplianceRecord, Finding, Kept, Taught, appliances
from wattsplit_models.discovery.lessons import ID_PREFIX, Discovery, Lesson

FORMAT_VERSION = 2
MAX_PROPOSALS = 100


class Learned(Kept):
    """The model that a round made, and that the meter has."""

    model: str = ""  # its id
    file: str = Field(default="learned.model", pattern=r"^(learned|version-\d+)\.model$")
    lessons: set[int] = set()  # those that shaped it


class LastReview(Kept):
    """What the last round saw and said."""

    ts: int
    digest: str  # of the lessons
    has_searched: bool
    was_refused: bool = False
    reason: str
    problems: dict[str, str] = {}  # by appliance
    weights: int | None = None  # the digest of the shared hindsight network


class SwitchWatch(Kept):
    """An appliance that was switched on to show its watts, and is still on."""

    appliance: str  # as the user gave it
    on_ts: float
    before_w: float


class LearningState(Kept):
    version: int = FORMAT_VERSION
    taught: list[Taught] = []  # the oldest first
    found: dict[str, Finding] = {}
    last_lesson: int = 0  # no id is given out twice
    last_discovery: int = 0
    former_labels: dict[str, str] = {}  # of appliances that are gone, but may be in history
    since_ts: int = 0  # of the last fresh start; earlier history is another home's
    configured_kinds: str = ""  # those that were last taken from the configuration
    configured_plugs: list[str] = []  # and the appliances to which it lent one
    base: str = BLANK  # the key of the given model
    learned: Learned | None = None
    review: LastReview | None = None
    drift: float | None = None
    watch: SwitchWatch | None = None
    _entries: dict[str, ApplianceRecord] = PrivateAttr()

    def model_post_init(self, _: Any) -> None:
        self.refresh()

    def refresh(self) -> None:
        """After any change to `taught` or `found`."""
        self._entries = appliances(self.found, self.taught)

    @property
    def entries(self) -> dict[str, ApplianceRecord]:
        return self._entries

    @property
    def must_unlearn(self) -> bool:
        """Whether the learned model was shaped by a lesson that has been undone."""
        return bool(self.learned and self.lacks_any(self.learned.lessons))

    def lacks_any(self, lessons: set[int]) -> bool:
        return not lessons <= {line.id for line in self.taught}

    def shaping(self) -> set[int]:
        """The lessons that training sees: no mere label, and no dismissal of a mere proposal."""
        ids, known = set(), set()
        for line in self.taught:
            record = self.entries[line.appliance]
            if line.action == "name":
                shapes = bool(record.found) and line.appliance not in known  # which gets it counted
            else:
                shapes = record.is_wanted or line.action == "merge"
            if shapes:
                ids.add(line.id)
                known.add(line.appliance)
        return ids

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
        return hashlib.sha256("\n".join(sorted(parts)).encode()).hexdigest()[:12] if parts else ""

    def add(self, line: Taught) -> None:
        line.id = self.last_lesson = self.last_lesson + 1
        self.taught.append(line)
        self.refresh()

    def take_discoveries(self, discoveries: Sequence[Discovery], ts: int) -> None:
        """They are proposed, and join the model once they are named."""
        spoken_of = {name for line in self.taught for name in (line.appliance, line.into)}
        new = []
        for discovery in discoveries:
            if finding := self.found.get(discovery.id):
                finding.is_seen = discovery.runs > 0
                # Once it is in the model, the search sees only what the model missed of it.
                if finding.is_seen and discovery.id not in spoken_of:
                    finding.discovery = discovery
            else:
                new.append(discovery)
        for discovery in new:
            self.last_discovery += 1
            renamed = discovery.model_copy(update={"id": f"{ID_PREFIX}{self.last_discovery}"})
            self.found[renamed.id] = Finding(discovery=renamed, ts=ts, is_seen=True)
        idle = [n for n, each in self.found.items() if not (each.is_seen or n in spoken_of)]
        for name in idle[:-MAX_PROPOSALS]:
            del self.found[name]
        self.refresh()

    def rebase(self, given: str) -> None:
        """A new given model takes over. If the last was only removed, what was learned stays."""
        self.base = given
        if given != BLANK:
            self.unlearn()
            # The new model may well know what has no name.
            self.taught = [line for line in self.taught if line.action != "count"]
            for finding in self.found.values():
                finding.is_seen = False
            self.refresh()

    def unlearn(self) -> None:
        """The meter has its given model or the built-in one again, until the next round."""
        self.learned = self.review = self.drift = None
