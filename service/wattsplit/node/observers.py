"""Hands results and messages to the observers."""

import logging
from collections import deque
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import orjson

from wattsplit.bus.topics import covers
from wattsplit.core.jobs import Message
from wattsplit.outputs.observer import Context, Observer

log = logging.getLogger("wattsplit")


class Observers:
    """All observers. One that fails disturbs neither the others nor the service."""

    def __init__(
        self,
        observers: Sequence[Observer],
        context: Context,
        warn: Callable[[str], None],
        switched: deque[str],
    ) -> None:
        """Other threads add to `switched` the meters for which `follows` is to be asked again."""
        self._switched = switched
        self._observers, self._context, self._warn = observers, context, warn
        self._of_all = [each for each in observers if type(each).on_results != Observer.on_results]
        self._followers: dict[str, tuple[Observer, ...]] = {}
        self.tell("start", context)
        self._topics = [(topic, each) for each in observers for topic in each.topics]
        self._first_levels = tuple(topic.split("+")[0].rstrip("/#") for topic in self.topics)

    @property
    def topics(self) -> list[str]:
        return [topic for topic, _ in self._topics]

    def tell(self, event: str, *details: Any) -> None:
        for observer in self._observers:
            self._call(getattr(observer, event), *details)

    def takes(self, topic: str, payload: bytes, retained: bool) -> bool:
        """Deliver a message, if it is for any observer."""
        if not topic.startswith(self._first_levels):
            return False
        takers = [each for wanted, each in self._topics if covers(wanted, topic)]
        for observer in takers:
            self._call(observer.on_message, topic, payload, retained)
        return bool(takers)

    def show_model(self, meter: str) -> tuple[Observer, ...]:
        if meter not in self._followers:
            asked = (each for each in self._observers if self._call(each.follows, meter))
            self._followers[meter] = tuple(asked)
        followers = self._followers[meter]
        if followers and (model := self._context.model(meter)):
            for observer in followers:
                self._call(observer.on_model, meter, model)
        return followers

    def hold(self, meter: str) -> bool:
        return any(self._call(each.holds, meter) for each in self._observers)

    def forget(self, meter: str) -> None:
        """Here, as in `erase`, a failure is the caller's to hear of."""
        for observer in self._observers:
            observer.on_forget(meter)
        self._vacate([meter])

    def erase(self, meters: list[str]) -> None:
        for observer, meter in product(self._observers, meters):
            observer.erase(meter)

    def expire(self, meters: list[str]) -> None:
        self.tell("on_expire", meters)
        self._vacate(meters)

    def _vacate(self, meters: list[str]) -> None:
        followed = [meter for meter in meters if self._followers.pop(meter, None)]
        if followed:  # their places are free for others
            self._followers.clear()

    def show(self, messages: list[Message]) -> None:
        while self._switched:
            if self._followers.pop(meter := self._switched.popleft(), None) is not None:
                self.show_model(meter)
        for observer in self._of_all:
            self._call(observer.on_results, messages)
        for meter, kind, data in messages:
            if kind == "reply":
                continue
            followers = self._followers.get(meter)
            if followers is None:
                followers = self.show_model(meter)
            if followers:
                payload = orjson.loads(data)
                for observer in followers:
                    self._call(observer.on_result, meter, kind, payload)

    def _call(self, method: Callable[..., Any], *details: Any) -> Any:
        try:
            return method(*details)
        except Exception as error:
            log.debug("in an observer", exc_info=True)
            self._warn(f"{method.__qualname__} failed: {error!r}")
            return None
