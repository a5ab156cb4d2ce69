"""What users can tell a meter. Each changes a draft of its learning state, or raises InputError."""

from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any

from wattsplit.learning.names import Names, checked
from wattsplit.learning.state import SwitchWatch
from wattsplit.learning.taught import ADDING, RANGES, Action, ApplianceRecord, Taught
from wattsplit.settings.config import MeterSettings
from wattsplit.settings.sources import SourceSettings
from wattsplit.sources.plug import is_same_device
from wattsplit_models.appliance import title
from wattsplit_models.catalogue import lookup
from wattsplit_models.discovery.lessons import Lesson, parse_kinds
from wattsplit_models.errors import InputError

MAX_LESSONS = 1000
LONGEST_RUN_S = 12 * 3600
LEAST_SWITCH_S = 120  # it has to fill one whole minute
MAX_RANGES = 20  # of each sort, for one appliance


class Editor(Names):
    """Users give an appliance's id or label. `now_ts` is the meter's time."""

    now_ts: int | None = None

    def configure(self, settings: MeterSettings) -> None:
        """Take in what is new in the configuration."""
        state = self.state
        if settings.kinds:
            known: tuple[Lesson, ...] = ()
            with suppress(InputError):  # there were none, or the catalogue has changed
                known = parse_kinds(state.configured_kinds, self.catalogue)
            for lesson in parse_kinds(settings.kinds, self.catalogue):
                if lesson not in known:
                    self._list(lesson)
        for name in state.configured_plugs:
            if name not in settings.plugs or not self._has_plug(name, _lent(settings, name)):
                with suppress(InputError):  # the user has already
                    self.take_back(name)
        for name in settings.plugs:
            self.lend(name, _lent(settings, name))
        state.configured_kinds, state.configured_plugs = settings.kinds, [*settings.plugs]

    def name(self, appliance: str, label: str) -> None:
        record, label = self.active(appliance), checked(label)
        if record.found and self.find(label) in self.kinds_built_in:  # a part that was missed
            self.merge(appliance, label)
        elif self.find(label) not in (None, record.lesson.name):
            raise InputError(
                f"another appliance is called {label!r}: merge the two, or choose another name"
            )
        elif label != record.lesson.label:
            self._add("name", record.lesson.name, label=label)

    def merge(self, appliance: str, into: str) -> None:
        record, target = self._removable(appliance), self.active(into).lesson.name
        name = record.lesson.name
        if name == target:
            raise InputError("an appliance cannot be merged into itself")
        if name in self.kinds_built_in:
            raise InputError(
                f"{self.title(name)} is a built-in kind: dismiss it, or merge the other into it"
            )
        if record.has_had_plug:
            raise InputError(f"{self.title(name)} has had a plug: merge the other one into it")
        self._add("merge", name, into=target)

    def dismiss(self, appliance: str) -> None:
        self._add("dismiss", self._removable(appliance).lesson.name)

    def kinds(self, text: str) -> None:
        """A kind that is listed again is one more of that kind."""
        for lesson in parse_kinds(text, self.catalogue):
            name = self.find(lesson.name)
            is_listed = any(t.appliance == name and t.action == "kind" for t in self.state.taught)
            if is_listed and lookup(self.catalogue, lesson.name):
                names = (f"{lesson.name}_{n}" for n in count(2))
                free = next(each for each in names if not self.find(each))
                self._list(lesson.model_copy(update={"name": free}))
            else:
                self._list(lesson)

    def mark(self, appliance: str, start: int, stop: int, *, is_absence: bool = False) -> None:
        if start < self.state.since_ts:
            raise InputError("that time is before the fresh start, so it was in the old home")
        if not is_absence:
            self._add_range("mark", *self.new_or_known(appliance), (start, stop))
            return
        record = self.active(appliance)
        name = record.lesson.name
        if not (record.is_taught or name in self.kinds_built_in):
            raise InputError(f"mark a run of {self.title(name)} before a time when it was off")
        self._add_range("absence", name, "", (start, stop))

    def switch_on(self, appliance: str, ts: float, load_w: float, *, replace: bool = False) -> None:
        self.new_or_known(appliance)  # a name that will not do is refused now
        watch = self.state.watch
        if watch and not replace and ts - watch.on_ts < LONGEST_RUN_S:
            raise InputError(f"{watch.appliance} is still being watched: finish that, or cancel it")
        self.state.watch = SwitchWatch(appliance=appliance.strip(), on_ts=ts, before_w=load_w)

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
        self._add_range("switch", *self.new_or_known(watch.appliance), (watch.on_ts, ts))

    def lend(self, appliance: str, plug: SourceSettings) -> None:
        twin = self.found_like(appliance)
        name, label = (twin, checked(appliance)) if twin else self.new_or_known(appliance)
        if self._has_plug(name, plug):
            return
        for other, record in self.state.entries.items():
            if other != name and record.plug and is_same_device(record.plug, plug):
                raise InputError(f"that plug is lent to {self.title(other)}: take it back first")
        for line in self.state.taught:  # a dismissed appliance's too, which may be restored
            if line.plug and (line.appliance == name or is_same_device(line.plug, plug)):
                line.is_taken_back = True
        self._add("lend", name, label=label, plug=plug)

    def measure(self, appliance: str) -> str:
        """A file holds its watts, as if it had had a plug. Gives its id."""
        name, label = self.new_or_known(appliance)
        if not (name in self.state.entries and self.state.entries[name].has_had_plug):
            self._add("lend", name, label=label, is_taken_back=True)
        return name

    def take_back(self, appliance: str) -> None:
        record = self.record(appliance)
        if not record.plug:
            raise InputError(f"no plug is lent to {self.title(record.lesson.name)}")
        for line in self.state.taught:
            if line.plug and line.appliance == record.lesson.name:
                line.is_taken_back = True
        self.state.refresh()

    def undo(self, lesson: int | None) -> None:
        """The latest, if none is given."""
        ids = [line.id for line in self.state.taught]
        if lesson is None and not ids:
            raise InputError("nothing has been taught, so there is nothing to undo")
        if lesson is not None and lesson not in ids:
            raise InputError(f"lesson {lesson} is not in the list: it may be undone already")
        chosen = ids[-1] if lesson is None else lesson
        if self._is_configured(self.state.taught[ids.index(chosen)]):
            raise InputError("the configuration lends that plug: remove it there, and restart")
        self._remove(lambda line: line.id == chosen)

    def restore(self, appliance: str) -> None:
        self._undo_all(appliance, ("dismiss", "merge"), "is neither dismissed nor merged")

    def unmark(self, appliance: str) -> None:
        self._undo_all(appliance, tuple(RANGES), "has no marks")

    def start_afresh(self, ts: int) -> None:
        """For a new home. Only the plugs that the configuration lends stay."""
        state = self.state
        kept = {line.id for line in state.taught if self._is_configured(line)}
        state.found, state.watch, state.since_ts = {}, None, ts
        self._remove(lambda line: line.id not in kept)
        state.unlearn()

    def _list(self, lesson: Lesson) -> None:
        twin = self.unnamed_like(lesson)
        name, label = (twin, title(lesson.name)) if twin else self.new_or_known(lesson.name)
        earlier = {t.id for t in self.state.taught if t.appliance == name and t.action == "kind"}
        self._add("kind", name, label=label, kind=lesson.kind, watts=lesson.watts)
        self._remove(lambda line: line.id in earlier)

    def _add(self, action: Action, name: str, **fields: Any) -> None:
        if len(self.state.taught) >= MAX_LESSONS:
            raise InputError(f"a meter keeps at most {MAX_LESSONS:,} lessons: undo some")
        self.state.add(Taught(ts=self.now_ts, action=action, appliance=name, **fields))

    def _add_range(self, action: Action, name: str, label: str, span: tuple[float, float]) -> None:
        spans = [t.span for t in self.state.taught if t.appliance == name and t.action == action]
        if span in spans:
            return
        if len(spans) >= MAX_RANGES:
            raise InputError(f"an appliance takes {MAX_RANGES} {RANGES[action]}: undo one first")
        self._add(action, name, label=label, span=span)

    def _undo_all(self, appliance: str, actions: tuple[str, ...], refusal: str) -> None:
        name = self.record(appliance).lesson.name
        ids = {t.id for t in self.state.taught if t.appliance == name and t.action in actions}
        if not ids:
            raise InputError(f"{self.title(name)} {refusal}")
        self._remove(lambda line: line.id in ids)

    def _remove(self, is_undone: Callable[[Taught], bool]) -> None:
        """An appliance goes with the last lesson that adds it, and so do its other lessons."""
        state, labels, before = self.state, self.state.labels(), {*self.state.entries}
        rest = [line for line in state.taught if not is_undone(line)]
        lasting = {*self.own, *self.kinds_built_in, *state.found}
        gone = _added(state.taught) - _added(rest) - lasting
        state.taught = [line for line in rest if not gone & {line.appliance, line.into}]
        state.refresh()
        state.former_labels |= {n: labels.get(n, "") for n in before - lasting - {*state.entries}}

    def _removable(self, appliance: str) -> ApplianceRecord:
        record = self.active(appliance)
        if (name := record.lesson.name) in self.own:  # no lesson could bring it back
            raise InputError(f"{self.title(name)} is in your own model file: train that without it")
        return record

    def _has_plug(self, appliance: str, plug: SourceSettings) -> bool:
        record = self.state.entries.get(self.find(appliance) or "")
        return bool(record and record.plug and record.plug.model_dump() == plug.model_dump())

    def _is_configured(self, line: Taught) -> bool:
        is_lent = bool(line.plug) and not line.is_taken_back
        return is_lent and line.appliance in map(self.find, self.state.configured_plugs)


def _added(taught: list[Taught]) -> set[str]:
    return {line.appliance for line in taught if line.action in ADDING}


def _lent(settings: MeterSettings, appliance: str) -> SourceSettings:
    return settings.plugs[appliance].model_copy(update={"appliance": None})
