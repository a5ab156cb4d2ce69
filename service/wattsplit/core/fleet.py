"""Applies inputs to meters."""

import math
from collections import Counter, OrderedDict
from collections.abc import Callable
from time import perf_counter
from typing import Any

from wattsplit.core import jobs, lifetime
from wattsplit.core.cache import ModelCache
from wattsplit.core.jobs import Input, Job, JobOutput, Problem, Saved
from wattsplit.core.member import Member
from wattsplit.core.meter import Meter, Result
from wattsplit.core.outgoing import copy_counters, publish
from wattsplit.core.reception import Reception
from wattsplit.core.timers import Timers
from wattsplit.settings.config import Config
from wattsplit.sources.router import Router
from wattsplit.sources.sample import Sample
from wattsplit_models.errors import InputError
from wattsplit_models.hindsight.pile import Shelf
from wattsplit_models.model import Model

COMMANDS = ("status", "settle", "reset")
# Checked minutes wait for those of so many other meters. The engine's weights would otherwise push
# all else out of the processor's cache at every reading.
_TOGETHER = 32
_WAKE_FROM = 5  # meters with one model, among those restored together
# These are no inputs: doing them later changes no result.
_SETTLE, _REVISE = (Input(kind, Sample("", 0.0, {}, 0.0)) for kind in ("window", "day"))


class Fleet:
    """`load` gives the model that a key names, the same one every time, or raises InputError."""

    def __init__(
        self,
        config: Config,
        router: Router,
        load: Callable[[str], Model],
        shelf: Shelf | None = None,
    ) -> None:
        self._shelf = shelf
        self._router, self._zone, self._wants = router, config.timezone_of, config.wants_alert
        self._models = ModelCache(load, (config.limits.model_memory_mb << 20) // config.workers)
        self._timers = Timers(config.silence_s)
        self._members: dict[str, Member] = {}
        self._due: OrderedDict[Member, None] = OrderedDict()  # windows put off, oldest first
        self._unsaved: OrderedDict[Member, int] = OrderedDict()  # -> first unsaved entry
        self._days: OrderedDict[Member, None] = OrderedDict()  # put off too, for longer
        self._reception = Reception(config.limits, router, self._timers)
        self._checked = self._reception.checked  # empty between jobs
        self._active = self._seq = 0
        self._clock_s = 0.0
        self._output = JobOutput()

    def work(self, job: Job) -> JobOutput:
        output = self._output = JobOutput()
        self._clock_s = job.clock_s
        if job.restore:
            self._restore(job.restore)
        for entry in job.entries:
            self._enter(*entry)
        self._answer()
        stop_s = perf_counter() + job.settle_s
        while self._due and perf_counter() < stop_s:
            self._guarded(next(iter(self._due)), *_SETTLE)
        stop_s = perf_counter() + job.revise_s
        while self._days and perf_counter() < stop_s:
            self._guarded(next(iter(self._days)), *_REVISE)
        self._save_oldest(job.save_before, job.save_count)
        for name in job.save_also:
            if (member := self._members.get(name)) and member in self._unsaved:
                self._save(member)
        output.timers = self._timers.due(job.clock_s)
        output.first_unsaved = next(iter(self._unsaved.values()), math.inf)
        output.windows_due, output.active_meters = len(self._due), self._active
        output.days_due, output.model_bytes = len(self._days), self._models.size_bytes
        return output

    def _restore(self, states: list[Saved]) -> None:
        users = Counter(saved.model for saved in states)
        for saved in states:
            member = self._members[saved.meter] = Member.restore(
                saved, self._router.timing(saved.meter), self._zone(saved.meter)
            )
            member.heard_s = self._clock_s
            self._active += member.is_active
            self._timers.arm(member)
            if member.last_ts is not None:
                quiet_s = self._timers.quiet_s(member) * member.is_active
                self._output.heard.append((member.name, None, quiet_s))
            self._seq = max(self._seq, saved.seq)
            if member.owes_day:
                self._days[member] = None
            # A model of its own waits for a reading. To wake a whole fleet then would delay
            # its first minute, and leave holes in the heap where the parked states were.
            if users[saved.model] >= _WAKE_FROM:
                self._wake(member)
                self._models.shrink()

    def _enter(self, seq: int, kind: str, sample: Sample) -> None:
        name, checked = sample.meter, self._checked
        if name in checked or kind != jobs.READING or len(checked) == _TOGETHER:
            self._answer()
        self._seq = seq
        member = self._members.get(name)
        if kind in (jobs.EXPIRE, jobs.FORGET):
            self._drop(name, member, is_forgotten=kind == jobs.FORGET)
            return
        if member is None:
            if kind == jobs.COMMAND:  # asking after a meter does not make one
                publish(self._output, name, [_reply(sample.values, None)])
                return
            if kind in (jobs.TICK, jobs.SILENCE, jobs.UNPLUG):  # on its way when the meter went
                return
            member = self._members[name] = Member(name, self._router.timing(name), self._zone(name))
        if seq > member.restored_seq:
            member.seq = seq
            self._unsaved.setdefault(member, seq)
            self._guarded(member, kind, sample)

    def _drop(self, name: str, member: Member | None, *, is_forgotten: bool) -> None:
        """One that has just been heard again does not expire."""
        if member:
            if (member.is_active and not is_forgotten) or self._seq <= member.restored_seq:
                return
            del self._members[name]
            for queue in (self._due, self._days, self._unsaved):
                queue.pop(member, None)
            if member.meter:
                self._models.release(member.model, member)
            self._active -= member.is_active
            member.is_active, member.meter, member.parked = False, None, b""  # a timer may hold it
        self._output.saved.append(Saved(name, self._seq, jobs.BLANK, b""))
        (self._output.forgotten if is_forgotten else self._output.expired).append(name)

    def _guarded(self, member: Member, kind: str, sample: Sample) -> None:
        """Whatever goes wrong in one meter, the others carry on."""
        was_active, start_s = member.is_active, perf_counter()
        try:
            results = self._apply(member, self._wake(member), kind, sample)
            if member.name not in self._checked:
                self._publish(member, kind, results, start_s)
        except Exception as error:
            self._fail(member, kind, error)
        self._active += member.is_active - was_active
        if was_active and not member.is_active:
            self._output.heard.append((member.name, None, 0))
        self._timers.arm(member)
        if self._models.is_full:
            self._answer()  # before their meters are parked
            self._models.shrink()

    def _answer(self) -> None:
        """Decode all checked minutes, and then publish all results."""
        decoded = []
        for member, meter, minutes in self._checked.values():
            try:
                start_s, parts = perf_counter(), meter.decoder.step(minutes)
                decoded.append((member, meter, minutes, parts, perf_counter() - start_s))
            except Exception as error:
                self._fail(member, jobs.READING, error)
        self._checked.clear()
        for member, meter, minutes, parts, took_s in decoded:
            try:
                start_s = perf_counter() - took_s
                self._publish(member, jobs.READING, meter.answer(minutes, parts), start_s)
            except Exception as error:
                self._fail(member, jobs.READING, error)

    def _publish(self, member: Member, kind: str, results: list[Result], start_s: float) -> None:
        results = [r for r in results if r[0] != "alert" or self._is_wanted(member, r[1])]
        has_window = publish(self._output, member.name, results)
        if results:
            timings_s = self._output.window_s if has_window else self._output.step_s
            if kind == _REVISE.kind:  # to be saved, or every start would send the day again
                self._unsaved.setdefault(member, self._seq)
            else:
                timings_s.append(perf_counter() - start_s)
        assert member.meter
        if has_window:
            copy_counters(self._output, member.name, member.meter.counters)
            member.meter.rest()
        _queue(self._due, member, member.meter.window_is_due)
        _queue(self._days, member, member.meter.past.is_due)

    def _fail(self, member: Member, kind: str, error: Exception) -> None:
        self._due.pop(member, None)
        self._days.pop(member, None)
        self._output.problems.append(Problem("meter", member.name, f"{kind} failed: {error!r}"))

    def _is_wanted(self, member: Member, alert: dict[str, Any]) -> bool:
        assert member.meter
        own = (each for each in member.meter.model.appliances if each.name == alert["appliance"])
        names = [text for each in own for text in (each.name, each.label)]
        return self._wants(member.name, alert["kind"], names)

    def _apply(self, member: Member, meter: Meter, kind: str, sample: Sample) -> list[Result]:
        values: dict[str, Any] = sample.values
        match kind:
            case jobs.READING:
                return self._reception.take(member, sample, self._clock_s, self._output)
            case jobs.TICK:
                member.ticked_ts = sample.ts
                return meter.tick(sample.ts)
            case jobs.SILENCE:
                return member.silence()
            case jobs.SWAP:
                return self._swap(member, meter, values["model"])
            case jobs.PLUG:
                return meter.measure(values["appliance"], sample)
            case jobs.UNPLUG:
                return meter.unplug(values["appliance"])
            case jobs.COUNTERS:
                return self._raise(member.name, meter, values["counters"].encode())
            case jobs.COMMAND:
                return self._command(member, meter, values)
        if kind == _REVISE.kind:
            return meter.revise() if meter.past.is_due else []
        return meter.settle()

    def _swap(self, member: Member, meter: Meter, key: str) -> list[Result]:
        if key == member.model:
            return []
        model = self._acquire(member, key)
        if model is None:
            return []
        self._models.release(member.model, member)
        member.model = key
        if member.last_ts is not None:
            self._output.counts["model_swaps", None] += 1
        return meter.swap(model)

    def _raise(self, name: str, meter: Meter, copy: bytes) -> list[Result]:
        if lifetime.raise_to(meter.counters, copy):
            data = copy_counters(self._output, name, meter.counters)
            self._output.messages.append((name, "counters", data))
        return []

    def _command(self, member: Member, meter: Meter, values: dict[str, Any]) -> list[Result]:
        results = meter.settle()
        if values["command"] in ("settle", "reset"):
            results += member.silence()
        results += meter.revise_all()
        if values["command"] == "reset":
            member.reset()
            return [*results, _reply(values, None)]
        until = meter.signal.answered_until
        return [*results, _reply(values, int(until) if math.isfinite(until) else None)]

    def _wake(self, member: Member) -> Meter:
        if member.meter:
            self._models.touch(member.model)
            return member.meter
        model = self._acquire(member, member.model)
        if model is None:
            member.model = jobs.BLANK
            model = self._models.acquire(jobs.BLANK, member)
        if damage := member.wake(model):
            self._output.problems.append(Problem("state", member.name, damage))
        assert member.meter
        member.meter.rest(self._shelf)
        return member.meter

    def _acquire(self, member: Member, key: str) -> Model | None:
        try:
            return self._models.acquire(key, member)
        except InputError as error:
            self._output.problems.append(Problem("model", member.name, str(error)))
            return None

    def _save_oldest(self, before: int, count: int) -> None:
        for _ in range(min(count, len(self._unsaved))):
            member, first = next(iter(self._unsaved.items()))
            if first >= before:
                return
            self._save(member)

    def _save(self, member: Member) -> None:
        if member in self._due:  # a restored meter is not woken to look for a due window
            self._guarded(member, *_SETTLE)
        del self._unsaved[member]
        self._output.saved.append(member.save())
        if member.meter:
            member.meter.rest(self._shelf)


def _queue(queue: OrderedDict[Member, None], member: Member, is_due: bool) -> None:
    if is_due:
        queue[member] = None
    else:
        queue.pop(member, None)


def _reply(command: dict[str, Any], answered_until: int | None) -> Result:
    reply = {"id": command["id"], "command": command["command"], "answered_until": answered_until}
    if command["command"] not in COMMANDS:
        reply["error"] = f"the command must be one of {', '.join(COMMANDS)}"
    return "reply", reply
