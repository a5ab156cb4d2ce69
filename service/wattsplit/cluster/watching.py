"""Watches a partition's sources as a node does, with the bucket for a memory."""

import math
import time
from collections.abc import Callable
from typing import Any, cast

from wattsplit.bus import keepalive
from wattsplit.bus.queues import Publication
from wattsplit.cluster import news
from wattsplit.cluster.shared import Shared
from wattsplit.cluster.states import StateBucket
from wattsplit.core.jobs import JobOutput
from wattsplit.core.outgoing import publish
from wattsplit.outputs.observer import Context
from wattsplit.outputs.sources import SourceWatch
from wattsplit.sources.router import Router

RETELL_S = 5  # for a fleet process that has just started


class Watching:
    """It is the watch's `Hearing` and its `Context`."""

    def __init__(
        self, number: int, shared: Shared, states: StateBucket, clock: Callable[[], float]
    ) -> None:
        config, self._number, self._shared, self._states = shared.config, number, shared, states
        own = {n: each for n, each in config.meters.items() if shared.places.get(n) == number}
        router = Router.of(config.model_copy(update={"meters": own}))
        self.sources = SourceWatch(router, self, config.silence_s, clock, self._alert)
        self._alerts = JobOutput()
        self._notes: dict[str, list[str]] = {}
        self._told: news.Faults = {}
        self._told_s = self._asked_s = -math.inf
        self._keepalives, self._requests = router.keepalives, keepalive.requests()

    def open(self) -> None:
        self.sources.start(cast(Context, self))

    async def look(self, *, is_caught_up: bool) -> JobOutput:
        """Gives the alerts that are due."""
        if is_caught_up:
            self.sources.on_caught_up()
        while self._notes:
            await self._states.store_topics(*self._notes.popitem())
        if self.sources.faults != self._told or time.monotonic() > self._told_s + RETELL_S:
            await self._tell()
        alerts, self._alerts = self._alerts, JobOutput()
        return alerts

    def requests(self) -> list[Publication]:
        """Those that are due, to devices that publish only while they are asked to."""
        if time.monotonic() < self._asked_s + keepalive.EVERY_S:
            return []
        self._asked_s, payload = time.monotonic(), next(self._requests)
        return [(topic, payload, 0, False) for topic in self._keepalives]

    async def forget(self, meter: str) -> None:
        self.sources.on_forget(meter)
        self._notes.pop(meter, None)
        await self._tell()

    def heard_s(self, meter: str) -> float | None:
        return self._states.heard.get(meter, (None, 0))[0]

    def has_heard(self, meter: str) -> bool:
        return meter in self._states.heard

    def is_silent(self, meter: str) -> bool:
        return self.has_heard(meter) and not self._states.heard[meter][1]

    def expect(self, meter: str) -> None:
        """The fleet process lists every meter that has a fault."""

    give_up = expect

    def recall(self, name: str) -> list[str] | None:
        return self._states.topics.get(name.partition("/")[2])

    def remember(self, name: str, value: list[str]) -> None:
        if (meter := name.partition("/")[2]) not in self._states.orders:
            self._notes[meter] = value

    async def _tell(self) -> None:
        self._told, self._told_s = self.sources.faults, time.monotonic()
        await news.tell_faults(self._shared.session, self._number, self._told)

    def _alert(self, meter: str, payload: dict[str, Any]) -> None:
        wants = self._shared.config.wants_alert
        if wants(meter, payload["kind"], []) and meter not in self._states.orders:
            publish(self._alerts, meter, [("alert", payload)])
