"""PUBLISH and PUBACK as bytes, many at a time. paho makes and reads every other packet.

A reading is four of these packets, and paho's objects for them cost as much as the engine does.
The libraries that are quicker lack MQTT 3.1.1, or promise no interface without asyncio.
The layouts are those of MQTT 5.0, sections 2.1, 3.3 and 3.4; 3.1.1 has no properties or reasons.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from struct import Struct

from wattsplit.bus.queues import Delivery, Publication

KEPT_BYTES = 1 << 20  # of one payload; more than any parser takes

_PUBLISH, _PUBACK = 0x30, 0x40
_REPEAT, _QOS_2, _QOS_1, _RETAIN = 8, 4, 2, 1  # the flags of a PUBLISH
_FAILURE = 0x80  # and every reason above it
_pack_ack, _pack_head = Struct("!BBH").pack, Struct("!BBBH").pack


@dataclass(slots=True)
class Packets:
    """The whole ones at the start of some bytes."""

    deliveries: list[Delivery] = field(default_factory=list)
    confirmed: list[int] = field(default_factory=list)  # packet ids
    refused: list[tuple[int, int]] = field(default_factory=list)  # packet id, reason
    others: list[bytes] = field(default_factory=list)
    size: int = 0  # in bytes
    next_size: int = 0  # of the one that is cut off, as far as that is known


def unpack(data: bytes, is_v5: bool, arrival_s: float, connection: int) -> Packets:
    """Raises ValueError for a malformed packet."""
    found, start, size = Packets(), 0, len(data)
    while start + 1 < size:
        first, length, at = data[start], data[start + 1], start + 2
        if length > 127:
            length, at = _read_length(data, start + 1)
        if (end := at + length) > size:
            found.next_size = end - start
            break
        if first == _PUBACK and length >= 2:
            mid = data[at] << 8 | data[at + 1]
            if length > 2 and data[at + 2] >= _FAILURE:
                found.refused.append((mid, data[at + 2]))
            else:
                found.confirmed.append(mid)
        elif first & (0xF0 | _QOS_2) == _PUBLISH:
            try:
                topic_at, mid = at + 2, 0
                at = topic_at + (data[at] << 8 | data[at + 1])
                topic = data[topic_at:at].decode("utf-8", "replace")
                if first & _QOS_1:
                    mid = data[at] << 8 | data[at + 1]
                    at += 2
                if is_v5:  # no property is of use to us
                    at = sum(_read_length(data, at)) if data[at] else at + 1
            except IndexError:
                at = end + 1
            if at > end:
                raise ValueError("a message is shorter than its header")
            payload = data[at : end if length < KEPT_BYTES else min(end, at + KEPT_BYTES)]
            is_retained, is_repeat = first & _RETAIN > 0, first & _REPEAT > 0
            found.deliveries.append(
                Delivery(topic, payload, arrival_s, is_retained, is_repeat, mid, connection)
            )
        else:
            found.others.append(data[start:end])
        start = end
    found.size = start
    return found


def pack_acks(mids: Iterable[int]) -> bytes:
    return b"".join([_pack_ack(_PUBACK, 2, mid) for mid in mids])


def pack(publication: Publication, mid: int, is_v5: bool) -> bytes:
    topic, payload, qos, retain = publication
    name = topic.encode()
    between = (mid.to_bytes(2) if qos else b"") + (b"\0" if is_v5 else b"")
    first, length = _PUBLISH | qos << 1 | retain, 2 + len(name) + len(between) + len(payload)
    if 127 < length < 1 << 14:  # as most results are
        head = _pack_head(first, length & 127 | 128, length >> 7, len(name))
    else:
        head = bytes([first, *_length_bytes(length)]) + len(name).to_bytes(2)
    return b"".join((head, name, between, payload))


def _read_length(data: bytes, start: int) -> tuple[int, int]:
    """A length, and where it ends. One that is cut off ends past the data."""
    length = 0
    for count, byte in enumerate(data[start : start + 4]):
        length |= (byte & 127) << 7 * count
        if byte < 128:
            return length, start + count + 1
    if start + 4 <= len(data):
        raise ValueError("a length has over four bytes")
    return 0, len(data) + 1


def _length_bytes(length: int) -> list[int]:
    return [length] if length < 128 else [length & 127 | 128, *_length_bytes(length >> 7)]
