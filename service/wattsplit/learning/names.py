"""Which appliance a user means, and what a new one may be called."""

import re
from itertools import count

from wattsplit.importing.names import OUTPUT_NAMES
from wattsplit.learning.state import LearningState
from wattsplit.learning.taught import ADDING, ApplianceRecord
from wattsplit_models.appliance import Appliance, title
from wattsplit_models.catalogue import Catalogue, key, lookup
from wattsplit_models.discovery.lessons import ID_PREFIX, Lesson
from wattsplit_models.errors import InputError
from wattsplit_models.kinds import KINDS

MAX_LABEL = 60
MAX_APPLIANCES = 40  # that users add or name
SAME_WATTS = 0.15
TAKEN = {"other", "always_on", "unidentified", *OUTPUT_NAMES}  # by the page and the results


class Names:
    """`own` are the given model's appliances; with none, a meter has the built-in kinds."""

    def __init__(
        self, state: LearningState, own: tuple[Appliance, ...] | None, catalogue: Catalogue
    ) -> None:
        self.state, self.catalogue = state, catalogue
        self.own = {appliance.name: appliance.label for appliance in own or ()}
        self.kinds_built_in = KINDS if own is None else ()

    def title(self, name: str) -> str:
        return title(name, (self.own | self.state.labels()).get(name, ""))

    def find(self, appliance: str) -> str | None:
        """The id of the appliance with this id or label."""
        labels = self.own | self.state.labels()
        names = [*self.own, *self.state.entries, *self.kinds_built_in]
        found = [name for name in names if name == appliance]
        found += [name for name in names if key(labels.get(name) or name) == key(appliance)]
        found += [name for name in names if key(name) == key(appliance)]
        return found[0] if found else None

    def record(self, appliance: str) -> ApplianceRecord:
        name = self.find(appliance)
        if name is None:
            names = dict.fromkeys([*self.own, *self.state.entries, *self.kinds_built_in])
            known = ", ".join(map(self.title, names)) or "none yet"
            raise InputError(f"no appliance is called {appliance!r}: there are {known}")
        return self.state.entries.get(name) or ApplianceRecord(Lesson(name=name))

    def active(self, appliance: str) -> ApplianceRecord:
        record = self.record(appliance)
        if not record.is_active:
            fate = "dismissed" if record.is_dismissed else "merged"
            raise InputError(f"{self.title(record.lesson.name)} is {fate}: undo that first")
        return record

    def new_or_known(self, appliance: str) -> tuple[str, str]:
        """Its id and first label. Each lesson that adds it has both, so any may be undone."""
        state = self.state
        if self.find(appliance):
            name = self.active(appliance).lesson.name
            labels = (t.label for t in state.taught if t.appliance == name and t.action in ADDING)
            return name, next(labels, "")
        label = checked(appliance)
        if sum(e.is_wanted and e.is_active for e in state.entries.values()) >= MAX_APPLIANCES:
            raise InputError(f"a meter learns at most {MAX_APPLIANCES} appliances: dismiss one")
        name = "_".join(re.findall("[a-z0-9]+", label.lower()))
        is_plain = name[:1].isalpha() and label.isascii() and not name.startswith(ID_PREFIX)
        if not is_plain or name in TAKEN or self.find(name):
            names = (f"appliance_{n}" for n in count(1))
            name = next(n for n in names if not (self.find(n) or n in state.former_labels))
        return name, "" if label == name else label

    def found_like(self, appliance: str) -> str | None:
        """What a new name means, if that is known already: "Washer", or a discovery of its kind."""
        kind = lookup(self.catalogue, appliance)
        if self.find(appliance) or not kind:
            return None
        if not (name := self.find(kind.name)):
            return self.unnamed_like(Lesson(name=kind.name, kind=kind.name))
        record = self.record(name)
        return name if record.is_active and not (record.plug or record.lesson.label) else None

    def unnamed_like(self, lesson: Lesson) -> str | None:
        """Under a given model, a kind that was already found keeps its id and its counter."""
        if self.kinds_built_in or self.find(lesson.name) or not lesson.kind:
            return None
        for name, finding in self.state.found.items():
            record, found = self.state.entries[name], finding.discovery
            is_free = record.is_unnamed and record.is_active
            is_near = abs(found.watts / (lesson.watts or found.watts) - 1) < SAME_WATTS
            is_alike = is_near and found.kind == lesson.kind
            if is_free and is_alike and (record.is_wanted or finding.is_seen):
                return name
        return None


def checked(label: str) -> str:
    label = " ".join(label.split())
    if not 0 < len(label) <= MAX_LABEL or not label.replace("\u200d", "").isprintable():
        raise InputError(f"a name is 1 to {MAX_LABEL} printable characters")
    if key(label) in TAKEN:
        raise InputError(f"{label!r} already means a part of the load: choose another name")
    return label
