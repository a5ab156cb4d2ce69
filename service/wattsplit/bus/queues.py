"""What waits on either side of the connection. Both queues outlive a connection."""

import time
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

MAX_INBOX_BYTES = 32 << 20
_OVERHEAD_BYTES = 300

Publication = tuple[str, bytes, int, bool]  # topic, payload, QoS, retain


class Delivery(NamedTuple):
    topic: str
    payload: bytes
    arrival_s: float
    is_retained: bool
    is_repeat: bool  # the broker says that it has sent this before
    mid: int  # 0 at QoS 0, which is not acknowledged
    connection: int


class Inbox:
    """Messages that were received, and are not yet journalled."""

    def __init__(self) -> None:
        self.waiting: deque[Delivery] = deque()
        self._bytes = 0

    def offer(self, delivery: Delivery) -> bool:
        """False if there is no room."""
        if self._bytes >= MAX_INBOX_BYTES:
            return False
        self.waiting.append(delivery)
        self._bytes += len(delivery.topic) + len(delivery.payload) + _OVERHEAD_BYTES
        return True

    def pop(self) -> Delivery:
        delivery = self.waiting.popleft()
        self._bytes -= len(delivery.topic) + len(delivery.payload) + _OVERHEAD_BYTES
        return delivery


class Outbox:
    """Messages, in order and each with its number, until the broker confirms them."""

    def __init__(self) -> None:
        self.added = 0
        self.confirmed = 0  # how many of those added are, with none missing among them
        self.waiting: deque[tuple[int, Publication]] = deque()
        self.flying: dict[int, tuple[int, Publication]] = {}  # by packet id
        self._moved_s = 0.0

    def __len__(self) -> int:
        return len(self.waiting) + len(self.flying)

    @property
    def stuck_s(self) -> float:
        """How long the first has been the first. Past its rate, a hosted broker skips some."""
        return time.monotonic() - self._moved_s if len(self) else 0.0

    def add(self, *publications: Publication) -> None:
        if not (self.waiting or self.flying):
            self._moved_s = time.monotonic()
        self.waiting.extend(enumerate(publications, self.added))
        self.added += len(publications)

    def take_off(self, mids: list[int]) -> list[Publication]:
        """The next that wait, which are in flight under these packet ids from now on."""
        entries = [self.waiting.popleft() for _ in mids]
        self.flying.update(zip(mids, entries, strict=True))
        return [publication for _, publication in entries]

    def confirm(self, mids: Iterable[int]) -> None:
        for mid in mids:
            self.flying.pop(mid, None)
        if self.flying:
            first = next(iter(self.flying.values()))[0]
        else:
            first = self.waiting[0][0] if self.waiting else self.added
        if first > self.confirmed:
            self.confirmed, self._moved_s = first, time.monotonic()

    def rewind(self) -> None:
        """The connection is gone: all that was in flight goes out again."""
        self.waiting.extendleft(reversed(self.flying.values()))
        self.flying.clear()
