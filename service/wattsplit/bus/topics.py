"""The service's topics."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from wattsplit.bus.queues import Publication
from wattsplit.core.jobs import Message

STATUS = "wattsplit/status"
SERVICE = "wattsplit/service"  # where copies of the service find each other
COUNTERS = "wattsplit/+/counters"
LIVE = "wattsplit/+/live"
COMMANDS = "wattsplit/+/command"
RETAINED = ("live", "window")  # the kinds of result that `results.retain` is for


def of_results(messages: Iterable[Message], qos: int, retain: bool) -> Iterator[Publication]:
    for meter, kind, payload in messages:
        yield f"wattsplit/{meter}/{kind}", payload, qos, retain and kind in RETAINED


def of_counters(meter: str, counters: bytes) -> Publication:
    return COUNTERS.replace("+", meter), counters, 1, True


def without_overlaps(filters: Iterable[str]) -> list[str]:
    """Leave out each filter that another covers: a broker sends one copy for each match."""
    unique = dict.fromkeys(filters)
    wide = [f for f in unique if "+" in f or "#" in f]
    return [f for f in unique if not any(covers(other, f) for other in wide if other != f)]


def covers(wide: str, narrow: str) -> bool:
    """Whether the filter `wide` matches all that `narrow`, a filter or a topic, does."""
    for ours, theirs in zip_longest(wide.split("/"), narrow.split("/")):
        if ours == "#":
            return True
        if ours != theirs and (ours != "+" or theirs in ("#", None)):
            return False
    return True
