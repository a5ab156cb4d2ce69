"""A message of QoS 1 or 2 reaches its partition twice. This takes it once.

The copy that is heard directly comes first, but may be missing. The one from the feed counts.
"""

import math
from collections import OrderedDict
from collections.abc import Callable

from wattsplit.cluster.reader import Stored
from wattsplit.cluster.subjects import KEPT, topic_of
from wattsplit.core.jobs import READING, Input

WAIT_S, MOST_WAITING = 180, 1000  # on one subject, by the stream's own times
RECALL_S = 15  # longer than an election


class Arrivals:
    """A direct copy stands in where the feed passes over it.

    That happens while the listener's own stream elects a leader: NATS may then drop a QoS 2
    message, or store a client's next message before the one that the client must repeat.
    """

    def __init__(self, parse: Callable[[str, bytes, float, bool], list[Input]]) -> None:
        self.unfed_until = 0  # messages up to this one have no second copy
        self._parse, self._fed_s = parse, 0.0
        self._direct: OrderedDict[str, list[Stored]] = OrderedDict()  # by subject, oldest first

    @property
    def first_needed(self) -> int:
        """From where a new owner must read again, to have the stand-ins that we have. Or 0."""
        waiting = (each for copies in self._direct.values() for each in copies)
        return min((x.seq for x in waiting if x.stored_s > self._fed_s - RECALL_S), default=0)

    def inputs(self, stored: Stored, *, is_recalled: bool = False) -> list[Input]:
        """One that `is_recalled` was taken by the last owner, and can only stand in."""
        message, direct = stored.message, self._direct
        while direct and next(iter(direct.values()))[0].stored_s < stored.stored_s - WAIT_S:
            direct.popitem(last=False)
        if message.subject.startswith(KEPT):
            self._fed_s = stored.stored_s
            return self._fed(stored)
        qos = (message.headers or {}).get("Nmqtt-Pub", "0")[:1]
        if qos == "0" or stored.seq <= self.unfed_until:
            return [] if is_recalled else self._inputs(stored)
        if len(waiting := direct.setdefault(message.subject, [])) < MOST_WAITING:
            waiting.append(stored)
        return []

    def drop(self, subjects: str) -> None:
        """The stand-ins on a subject, which may end in `>`."""
        tree = subjects.removesuffix(">") if subjects.endswith(">") else " "
        for subject in [each for each in self._direct if each == subjects or each.startswith(tree)]:
            del self._direct[subject]

    def _fed(self, stored: Stored) -> list[Input]:
        passed = [each for copy in self._passed_over(stored) for each in self._inputs(copy)]
        own = self._inputs(stored)
        if not passed:
            return own
        # A later one is about to be repeated, and would make those in between late.
        ts = min((each.sample.ts for each in own if each.kind == READING), default=-math.inf)
        kept = [each for each in passed if each.kind != READING or each.sample.ts < ts]
        return sorted(kept, key=lambda each: (each.kind == READING, each.sample.ts)) + own

    def _passed_over(self, stored: Stored) -> list[Stored]:
        subject = stored.message.subject.removeprefix(KEPT)
        waiting = self._direct.get(subject, [])
        for place, each in enumerate(waiting):
            if each.message.data == stored.message.data:
                del self._direct[subject]
                if later := waiting[place + 1 :]:
                    self._direct[subject] = later
                return [] if subject.endswith(".command") else waiting[:place]
        return []

    def _inputs(self, stored: Stored) -> list[Input]:
        message = stored.message
        return self._parse(topic_of(message.subject), message.data, stored.stored_s, False)
