"""The hook through which other parts of the service see results.

Observers run in the main process, on the service's one thread, so they must be quick.
"""

from typing import Any, Protocol

from wattsplit.core.jobs import Heard, Message
from wattsplit_models.model import Model


class Context(Protocol):
    def publish(self, topic: str, payload: bytes, retain: bool = False) -> None:
        """At QoS 1, in order with the results. It is not sent again after a crash."""

    def recall(self, name: str) -> Any:
        """What `remember` was last given, or None."""

    def remember(self, name: str, value: Any) -> None:
        """Keep a small JSON value, once all that was published before it is confirmed.

        One whose name ends in `/<meter>` is forgotten with that meter.
        """

    def model(self, meter: str) -> Model | None:
        """Safe on any thread."""

    def has_heard(self, meter: str) -> bool: ...

    def is_barred(self, meter: str) -> bool:
        """Whether it is being forgotten. Safe on any thread."""

    def lend(self, meter: str, key: str) -> Model | None:
        """Say which model a meter has until it is heard. Returns that model, if it is another."""


class Observer:
    """Override what you need."""

    topics: tuple[str, ...] = ()  # further subscriptions

    def start(self, context: Context) -> None:
        """Called once, before the others."""

    def follows(self, meter: str) -> bool:
        """Asked when this process first sees a meter, and again when history's places change."""
        return False

    def on_model(self, meter: str, model: Model) -> None:
        """For a followed meter: before its first result in this process, and at every swap."""

    def on_result(self, meter: str, kind: str, payload: dict[str, Any]) -> None:
        """For a followed meter. Results come again when the journal is replayed.

        The kind `counters` says that they were recovered: those of earlier windows are too low.
        """

    def on_expire(self, meters: list[str]) -> None:
        """They have been silent for too long. One that comes back is new, but for its counters."""

    def on_forget(self, meter: str) -> None:
        """Drop all of it, and clear what was retained of it. It need not be known.

        It is called again after `erase`, and after an error or a crash. No result of the meter
        comes after it, until the meter is heard as a new one.
        """
        self.on_expire([meter])

    def erase(self, meter: str) -> None:
        """After `on_forget`, on another thread, where it may take long: end the work that is
        being done for the meter, and leave no byte of it on the disk."""

    def holds(self, meter: str) -> bool:
        """Whether it has stored something of a meter that the fleet may never have had."""
        return False

    def on_heard(self, news: list[Heard]) -> None:
        """For all meters, ahead of their results."""

    def on_results(self, messages: list[Message]) -> None:
        """For all meters, undecoded."""

    def on_connect(self) -> None:
        """After every connection."""

    def on_caught_up(self) -> None:
        """Several times a second, while neither the journal nor a backlog is being worked off."""

    def on_message(self, topic: str, payload: bytes, retained: bool) -> None:
        """For a message on one of `topics`."""
