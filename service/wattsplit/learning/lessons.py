"""What users can tell a meter. Each changes a draft of its learning state, or raises InputError."""

import re
from contextlib import suppress

from wattsplit.importing.names import OUTPUT_NAMES
from wattsplit.learning.state import ApplianceRecord, LearningState, Watch
from wattsplit.settings.config import MeterSettings
from wattsplit.settings.sources import SourceSettings
from wattsplit_models.appliance import Appliance, title
from wattsplit_models.catalogue import Catalogue, key
from wattsplit_models.discovery.lessons import Lesson, parse_kinds
from wattsplit_models.errors import InputError
from wattsplit_models.kinds import KINDS

MAX_LABEL = 60
MAX_APPLIANCES = 40  # that users add or name
MAX_RANGES = 20  # for one appliance
LONGEST_RUN_S = 12 * 3600
LEAST_SWITCH_S = 120  # it has to fill one whole minute
SAME_WATTS = 0.15


class Editor:
    """`own` are the given model's appliances; with none, a meter has the built-in kinds.

    Users give an appliance's id or label."""

    def __init__(
        self, state: LearningState, own: tuple[Appliance, ...] | None, catalogue: Catalogue
    ) -> None:
        self.state, self._catalogue = state, catalogue
        self._own = {appliance.name: appliance.label for appliance in own or ()}
        self._kinds = KINDS if own is None else ()

    def configure(self, settings: MeterSettings) -> None:
        """Take in what the configuration teaches."""
        if settings.kinds and settings.kinds != self.state.configured_kinds:
            self.kinds(settings.kinds)
        for name in self.state.configured_plugs:
            with suppress(InputError):  # the user has already
                self.take_back(name)
        for name, source in settings.plugs.items():
            self.lend(name, source.model_copy(update={"appliance": None}))
        self.state.configured_kinds, self.state.configured_plugs = settings.kinds, [*settings.plugs]

    def name(self, appliance: str, label: str) -> None:
        record, label = self._active(appliance), _checked(label)
        if record.found and self.find(label) in self._kinds:  # a part of it that was missed
            self.merge(appliance, label)
            return
        if self.find(label) not in (None, record.lesson.name):
            raise InputError(
                f"another appliance is called {label!r}: merge the two, or choose another name"
            )
        record.note(label=label)

    def merge(self, appliance: str, into: str) -> None:
        record, target = self._removable(appliance), self._active(into)
        if record is target:
            raise InputError("an appliance cannot be merged into itself")
        if record.lesson.name in self._kinds:
            raise InputError(
                f"{appliance!r} is a built-in kind: dismiss it, or merge the other into it"
            )
        if record.has_had_plug:
            raise InputError(f"{appliance!r} was measured by a plug: merge the other one into it")
        record.merged_into, target.is_wanted = target.lesson.name, True

    def dismiss(self, appliance: str) -> None:
        record = self._removable(appliance)
        record.is_dismissed, record.plug = True, None

    def restore(self, appliance: str) -> None:
        record = self._entry(appliance)
        if record.is_active:
            raise InputError(f"{appliance!r} is neither dismissed nor merged")
        record.is_dismissed, record.merged_into = False, ""

    def kinds(self, text: str) -> None:
        for lesson in parse_kinds(text, self._catalogue):
            if (
                not self._kinds
                and not self.find(lesson.name)
                and (twin := self._unnamed_like(lesson))
            ):
                twin.note(label=title(lesson.name))
            self._taught(lesson.name).note(kind=lesson.kind, watts=lesson.watts)

    def mark(self, appliance: str, start: int, stop: int, *, is_absence: bool = False) -> None:
        if is_absence:
            record = self._active(appliance)
            if not (record.is_taught or record.lesson.name in self._kinds):
                raise InputError(f"mark a run of {appliance!r} before a time when it was off")
            self._add_range(record, "absences", start, stop)
        else:
            self._add_range(self._taught(appliance), "marks", start, stop)

    def unmark(self, appliance: str) -> None:
        record = self._active(appliance)
        if not (record.lesson.marks or record.lesson.absences or record.lesson.switches):
            raise InputError(f"{appliance!r} has no marks")
        record.note(marks=(), absences=(), switches=())

    def switch_on(self, appliance: str, ts: float, load_w: float) -> None:
        # On a copy: a name that will not do is refused now, and nothing is added until it is off.
        Editor(self.state.model_copy(deep=True), (), self._catalogue)._taught(appliance)
        self.state.watch = Watch(appliance=appliance.strip(), on_ts=ts, before_w=load_w)

    def switch_off(self, ts: float, *, is_cancelled: bool = False) -> None:
        watch, self.state.watch = self.state.watch, None
        if watch is None:
            raise InputError("no appliance is being watched: switch one on first")
        if is_cancelled:
            return
        if (short_s := watch.on_ts + LEAST_SWITCH_S - ts) > 0:
            raise InputError(f"leave it on for {short_s:.0f} s more, so that it fills a minute")
        if ts - watch.on_ts > LONGEST_RUN_S:
            raise InputError("it was switched on too long ago: cancel, and start again")
        self._add_range(self._taught(watch.appliance), "switches", watch.on_ts, ts)

    def lend(self, appliance: str, plug: SourceSettings) -> None:
        record = self._taught(appliance)
        for name, other in self.state.entries.items():
            if other is not record and other.plug and is_same_device(other.plug, plug):
                raise InputError(f"that plug is lent to {name}: take it back first")
        record.plug, record.has_had_plug, record.is_wanted = plug, True, True

    def take_back(self, appliance: str) -> None:
        record = self._entry(appliance)
        if not record.plug:
            raise InputError(f"no plug is lent to {appliance!r}")
        record.plug = None

    def roll_back(self, number: int | None, ts: int) -> None:
        state = self.state
        kept = [version.number for version in state.all_versions()]
        if number is None:
            number = max((each for each in kept if each < state.serving), default=None)
            if number is None:
                raise InputError("there is no earlier version to go back to")
        if number not in kept:
            raise InputError(f"there is no version {number}: {_listed('choose from', kept)}")
        state.serving, state.held_ts, state.drift = number, ts, None

    def find(self, appliance: str) -> str | None:
        labels = self._own | self.state.labels()
        names = [*self._own, *self.state.entries, *self._kinds]
        found = [name for name in names if name == appliance]
        found += [name for name in names if key(labels.get(name) or name) == key(appliance)]
        found += [name for name in names if key(name) == key(appliance)]
        return found[0] if found else None

    def _entry(self, appliance: str) -> ApplianceRecord:
        name = self.find(appliance)
        if name is None:
            known = list(dict.fromkeys([*self._own, *self.state.entries, *self._kinds]))
            raise InputError(f"no appliance is called {appliance!r}: {_listed('there are', known)}")
        return self.state.entries.setdefault(name, ApplianceRecord(lesson=Lesson(name=name)))

    def _active(self, appliance: str) -> ApplianceRecord:
        record = self._entry(appliance)
        if not record.is_active:
            raise InputError(f"{appliance!r} is dismissed or merged: restore it first")
        return record

    def _removable(self, appliance: str) -> ApplianceRecord:
        record = self._active(appliance)
        if record.lesson.name in self._own:  # no lesson could bring it back
            raise InputError(f"{appliance!r} is in your own model file: train that without it")
        return record

    def _taught(self, appliance: str) -> ApplianceRecord:
        """The appliance of this name, which is added if it is new."""
        if self.find(appliance):
            return self._active(appliance)
        label, entries = _checked(appliance), self.state.entries
        if sum(e.is_wanted and e.is_active for e in entries.values()) >= MAX_APPLIANCES:
            raise InputError(f"a meter learns at most {MAX_APPLIANCES} appliances: dismiss one")
        name = "_".join(re.findall("[a-z0-9]+", label.lower()))
        is_plain = name[:1].isalpha() and label.isascii() and not name.startswith("unnamed")
        if not is_plain or name in OUTPUT_NAMES or self.find(name):
            name = next(
                f"appliance_{n}" for n in range(1, 10**6) if not self.find(f"appliance_{n}")
            )
        entries[name] = ApplianceRecord(
            lesson=Lesson(name=name, label="" if label == name else label)
        )
        return entries[name]

    def _unnamed_like(self, lesson: Lesson) -> ApplianceRecord | None:
        """A kind that was already found keeps the id and the counter that it has."""
        for record in self.state.entries.values():
            found = record.found
            if (
                found
                and record.is_unnamed
                and record.is_active
                and (record.is_wanted or record.is_seen)
            ):
                is_near = abs(found.watts / (lesson.watts or found.watts) - 1) < SAME_WATTS
                if is_near and lesson.kind and found.kind == lesson.kind:
                    return record
        return None

    def _add_range(self, record: ApplianceRecord, field: str, start: float, stop: float) -> None:
        ranges = tuple(dict.fromkeys((*getattr(record.lesson, field), (start, stop))))
        if len(ranges) > MAX_RANGES:
            raise InputError(f"an appliance takes {MAX_RANGES} {field}: clear its marks first")
        record.note(**{field: ranges})


def is_same_device(one: SourceSettings, other: SourceSettings) -> bool:
    return (one.topic, one.channel, one.paths) == (other.topic, other.channel, other.paths)


def _checked(label: str) -> str:
    label = " ".join(label.split())
    if not 0 < len(label) <= MAX_LABEL or not label.replace("\u200d", "").isprintable():
        raise InputError(f"a name is 1 to {MAX_LABEL} printable characters")
    return label


def _listed(lead: str, items: list[str] | list[int]) -> str:
    return f"{lead} {', '.join(map(str, items))}" if items else "there are none yet"
