"""Recognises a message that was journalled, and that the broker sends again.

Its acknowledgement was lost, or the broker was killed and has gone back to a queue that it saved.
Timestamps alone cannot tell: a reading may have none, and a command has none.
"""

import zlib
from collections import Counter, deque
from collections.abc import Iterable

from wattsplit.bus.queues import Delivery

_CHECKSUM = 0xFFFF_FFFF


class Receipts:
    """A receipt is the packet id, which a broker keeps when it sends again, and a checksum."""

    def __init__(self, earlier: Iterable[int], count: int) -> None:
        self._recent = deque(earlier, count)
        self._known: set[int] = set()  # emptied by the first news, since repeats come first
        self._checksums: Counter[int] = Counter()
        self._connection = 0

    def is_repeat(self, delivery: Delivery, has_session: bool) -> bool:
        if not delivery.mid:
            return False
        if delivery.connection != self._connection:
            self._connection, self._known = delivery.connection, set(self._recent)
            self._checksums = Counter(each & _CHECKSUM for each in self._known)
        if not (self._known or delivery.is_repeat):
            return False
        if delivery.is_repeat and not self._known:
            self._known = set(self._recent)
        receipt = _receipt(delivery)
        # A broker that has gone back gives the same ids to new messages, and an untimed meter may
        # say the same for hours.
        is_distinct = self._checksums[receipt & _CHECKSUM] == 1 or delivery.topic.endswith(
            "/command"
        )
        return receipt in self._known and (delivery.is_repeat or (has_session and is_distinct))

    def add(self, delivery: Delivery) -> int:
        self._recent.append(receipt := _receipt(delivery))
        if delivery.is_repeat:
            self._known.add(receipt)
        elif self._known and receipt not in self._known:
            self._known = set()
        return receipt


def _receipt(delivery: Delivery) -> int:
    return delivery.mid << 32 | zlib.crc32(delivery.payload, zlib.crc32(delivery.topic.encode()))
