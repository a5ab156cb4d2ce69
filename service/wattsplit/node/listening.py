"""What the service listens to, and what it makes of the broker's answers."""

import logging
from collections.abc import Callable
from typing import Any

from wattsplit.bus.link import Link
from wattsplit.outputs.metrics import Metrics
from wattsplit.settings.broker import BrokerSettings
from wattsplit.store.checkpoints import Checkpoints

log = logging.getLogger("wattsplit")


class Listening:
    """It makes the link, and is its `Events`. `session` is the note of the last run's."""

    def __init__(
        self,
        settings: BrokerSettings,
        session: dict[str, Any],
        checkpoints: Checkpoints,
        metrics: Metrics,
        on_counters: Callable[[dict[str, bytes]], bool],
        on_connect: Callable[[], None],
    ) -> None:
        self._session, self._checkpoints, self._metrics = session, checkpoints, metrics
        self._on_counters, self._on_connect = on_counters, on_connect
        self.link = Link(settings, session["id"], session.get("topics", []), self)

    def listen(self, topics: list[str]) -> None:
        self.link.listen(topics)
        if self.link.is_subscribed:
            self._remember_topics()

    def on_counters(self, retained: dict[str, bytes]) -> bool:
        return self._on_counters(retained)

    def on_connect(self, has_session: bool) -> None:
        self._metrics.count("connections")
        if "topics" in self._session and not has_session:
            self._metrics.count("sessions_lost")
            log.warning("the broker had lost our session: readings sent meanwhile are gone")
        self._remember_topics()
        self._on_connect()

    def on_refused(self, topic: str, reason: str) -> None:
        self._metrics.count("results_refused")
        self._metrics.warn("refused", f"the broker refused {topic!r} ({reason})")

    def on_overload(self, topic: str) -> None:
        self._metrics.reject("overload", f"{topic!r}: at QoS 0 it cannot wait with the broker")

    def _remember_topics(self) -> None:
        if self._session.get("topics") != self.link.topics:
            self._session = self._session | {"topics": self.link.topics}
            self._checkpoints.remember(0, "session", self._session)
