"""Notices sources that give no readings, and keeps the last message of each with the reason.

A fault is listed at once, so that whoever sets up a meter sees it. It is logged, counted and sent
as an alert once it is sure. Only the list has the message: some hold a supply number.
"""

import time
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

from prometheus_client.metrics_core import GaugeMetricFamily

from wattsplit.core.timers import silence_after_s
from wattsplit.outputs.observer import Context, Observer
from wattsplit.outputs.roll.health import USUAL_QUIET_S
from wattsplit.sources.limits import Rejected
from wattsplit.sources.router import Router
from wattsplit.sources.sample import Sample
from wattsplit.sources.source import POWERS, Source
from wattsplit_models.minutes import DAY_S

SHOWN_BYTES = 300  # of a message
IN_A_ROW = 3  # refusals that are no accident
MAX_NATIVE = 1000  # meters whose own readings are refused; each is forgotten after a quiet day
MAX_SERIES = 100

WORDS = {
    "never_heard": "Nothing has come on {topic}. Check that the device publishes there, and that "
    "the broker's ACL lets wattsplit read it. `wattsplit init` lists what is on the broker.",
    "refused": "The messages on {topic} are refused: {reason}.",
    "no_reading": "Messages come on {topic}, but none holds the reading that is looked for. Check "
    "the preset and the channel, and try one with `wattsplit parse`.",
    "incomplete": "The messages on {topic} hold a part of a reading, and the rest never comes. "
    "Check that every phase, and both import and export, are published.",
}

Json = dict[str, Any]


class Hearing(Protocol):
    """What it needs of a `Roll`."""

    def heard_s(self, meter: str) -> float | None: ...
    def has_heard(self, meter: str) -> bool: ...
    def is_silent(self, meter: str) -> bool: ...
    def expect(self, meter: str) -> None: ...
    def give_up(self, meter: str) -> None: ...


@dataclass(slots=True)
class _Watched:
    """What has come on one of a meter's topics since it last gave a reading."""

    meter: str
    topic: str
    quiet_s: float  # a fault that has lasted this long is sure
    since_s: float  # by the listening clock
    is_grid: bool = True
    awaited: set[str] = field(default_factory=set)  # its channels that never gave a reading
    refusals: int = 0
    refused_ts: float = 0.0  # the first of them
    reason: str = ""
    message: tuple[str, bytes, float] | None = None  # topic, payload and arrival
    is_told: bool = False


class SourceWatch(Observer):
    def __init__(
        self,
        router: Router,
        roll: Hearing,
        silence_s: float | None,
        clock: Callable[[], float],
        alert: Callable[[str, Json], None],
    ) -> None:
        """`clock` runs only while a message would have reached us."""
        self.faults: dict[str, list[Json]] = {}  # by meter; replaced whole, for other threads
        self._router, self._roll, self._clock, self._alert = router, roll, clock, alert
        self._native_quiet_s = silence_s or USUAL_QUIET_S
        self._native: dict[str, _Watched] = {}
        self._configured: dict[str, dict[str, _Watched]] = {}  # by meter and topic
        self._checked_s = -1.0
        self._silence_s = silence_s
        self._await(router.sources, 0.0)

    def start(self, context: Context) -> None:
        self._context = context
        for meter, topics in self._configured.items():
            for topic in topics.keys() & (context.recall(f"sources/{meter}") or ()):
                topics[topic].awaited.clear()

    def take(
        self, topic: str, payload: bytes, arrival_s: float, outcome: list[Sample] | Rejected
    ) -> None:
        """Any message but a native reading that was accepted."""
        message = topic[:SHOWN_BYTES], payload[: SHOWN_BYTES + 1], arrival_s
        for source in self._router.readers(topic):
            if watched := self._configured.get(source.meter, {}).get(source.settings.topic):
                if not (watched.refusals and isinstance(outcome, list)):  # keep the refused one
                    watched.message = message
                if isinstance(outcome, list) and any(_gives(source, each) for each in outcome):
                    self._gave(watched, source)
        if isinstance(outcome, Rejected) and (watched := self._blamed(outcome, topic)):
            watched.message = message
            if outcome.reason != "retained" or not outcome.topic:  # a device's comes at every start
                watched.refused_ts = watched.refused_ts if watched.refusals else arrival_s
                watched.refusals, watched.reason = watched.refusals + 1, str(outcome)[:500]

    def on_caught_up(self) -> None:
        now_s = self._clock()
        if now_s - self._checked_s < 0.5:
            return
        self._checked_s = now_s
        for meter, each in list(self._native.items()):
            is_mended = (self._roll.heard_s(meter) or 0) >= each.refused_ts
            if is_mended or (each.message and time.time() - each.message[2] > DAY_S):
                del self._native[meter]
                self._roll.give_up(meter)
        configured = (each for topics in self._configured.values() for each in topics.values())
        faults: dict[str, list[Json]] = {}
        for each in (*configured, *self._native.values()):
            if fault := self._check(each, now_s):
                faults.setdefault(each.meter, []).append(fault)
        self.faults = faults

    def holds(self, meter: str) -> bool:
        return meter in self._native

    def on_forget(self, meter: str) -> None:
        """Its configured sources are awaited anew."""
        self._native.pop(meter, None)
        self._configured.pop(meter, None)
        self._await([each for each in self._router.sources if each.meter == meter], self._clock())
        self.faults = {name: its for name, its in self.faults.items() if name != meter}

    def _await(self, sources: list[Source], since_s: float) -> None:
        for source in sources:
            meter, topic = source.meter, source.settings.topic
            # An inverter may sleep all night.
            quiet_s = silence_after_s(self._silence_s, source.hold_s if source.is_grid else DAY_S)
            new = _Watched(meter, topic, quiet_s, since_s, source.is_grid)
            self._configured.setdefault(meter, {}).setdefault(topic, new).awaited.add(source.key)

    def _blamed(self, error: Rejected, topic: str) -> _Watched | None:
        if not (meter := error.meter):
            return None
        if error.topic:
            return self._configured.get(meter, {}).get(error.topic)
        if meter not in self._native and len(self._native) < MAX_NATIVE:
            self._native[meter] = _Watched(meter, topic, self._native_quiet_s, self._clock())
            self._roll.expect(meter)
        return self._native.get(meter)

    def _gave(self, watched: _Watched, source: Source) -> None:
        if source.key in watched.awaited:
            watched.awaited.remove(source.key)
            given = [t for t, each in self._configured[source.meter].items() if not each.awaited]
            self._context.remember(f"sources/{source.meter}", given)
        if not watched.awaited:
            watched.refusals = 0
            if self._roll.has_heard(source.meter):
                watched.since_s, watched.is_told = self._clock(), False

    def _fault(self, watched: _Watched, is_overdue: bool) -> tuple[str, bool] | None:
        """Its name, and whether it is sure."""
        meter, is_repeated = watched.meter, watched.refusals >= IN_A_ROW
        is_unheard = not self._roll.has_heard(meter)
        if watched is self._native.get(meter):
            if is_unheard:
                return "refused", is_repeated or is_overdue
            is_silent = self._roll.is_silent(meter)
            return ("refused", is_silent) if is_repeated or is_silent else None
        if watched.awaited and watched.refusals:
            return "refused", is_repeated or is_overdue
        if watched.awaited:
            return "no_reading" if watched.message else "never_heard", is_overdue
        if is_repeated or (watched.refusals and is_overdue):
            return "refused", is_overdue
        if is_unheard and is_overdue and watched.is_grid and watched.message:
            grid = [each for each in self._configured[meter].values() if each.is_grid]
            return None if any(each.awaited for each in grid) else ("incomplete", True)
        return None

    def _check(self, watched: _Watched, now_s: float) -> Json | None:
        if not (found := self._fault(watched, now_s - watched.since_s > watched.quiet_s)):
            return None
        fault, is_sure = found
        text = WORDS[fault].format(topic=watched.topic, reason=watched.reason.rstrip("."))
        about = {"fault": fault, "topic": watched.topic, "text": text}
        if is_sure and not watched.is_told:
            watched.is_told, ts = True, int(time.time())
            name = f"signal-{fault}-{zlib.crc32(watched.topic.encode()):08x}-{ts // DAY_S * DAY_S}"
            alert = {"id": name, "ts": ts, "kind": "signal", "appliance": None}
            self._alert(watched.meter, alert | about)
        message = watched.message and _shown(*watched.message)
        return {"meter": watched.meter, **about, "is_sure": is_sure, "last_message": message}


class SourceMetrics:
    def __init__(self, faults: Callable[[], dict[str, list[Json]]]) -> None:
        self._faults = faults

    def collect(self) -> Iterator[GaugeMetricFamily]:
        text = "A source that gives no readings."
        family = GaugeMetricFamily(
            "wattsplit_source_fault", text, labels=["meter", "topic", "fault"]
        )
        sure = [each for faults in self._faults().values() for each in faults if each["is_sure"]]
        for each in sure[:MAX_SERIES]:
            family.add_metric([each["meter"], each["topic"], each["fault"]], 1)
        yield family


def _gives(source: Source, sample: Sample) -> bool:
    piece = sample.piece or {}
    if (sample.meter, piece.get("source")) != (source.meter, source.key):
        return False
    # What is retained of a source that speaks on change completes a sum.
    given = {*(piece["fields"] if piece.get("is_retained") else sample.values)}
    return bool(given & POWERS if source.gives & POWERS else given or piece.get("registers"))


def _shown(topic: str, payload: bytes, arrival_s: float) -> Json:
    text = payload[:SHOWN_BYTES].decode(errors="replace") + "…" * (len(payload) > SHOWN_BYTES)
    return {"topic": topic, "ts": arrival_s, "text": text}
