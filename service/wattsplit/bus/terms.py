"""What a broker takes. One that is sent more closes the connection, and would do so for ever."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

WINDOW = 1000  # messages in flight each way, at most
WINDOW_V3 = 20  # MQTT 3.1.1 cannot agree on one; this is Mosquitto's
MOST_FILTERS = 8  # in a request. No broker tells its own: AWS IoT's is 8, and Azure Event Grid's 10

_PROPERTIES = (
    "ReceiveMaximum", "MaximumQoS", "RetainAvailable", "MaximumPacketSize", "SessionExpiryInterval"
)  # fmt: skip
_Filter = TypeVar("_Filter")


class Terms(NamedTuple):
    """As an MQTT 5 broker states them when it accepts us. What it leaves out has no limit."""

    window: int = WINDOW
    qos: int = 1
    retains: int = 1
    packet_bytes: int = 1 << 28
    session_s: int = 1 << 32

    @classmethod
    def of(cls, offer: Any) -> "Terms":
        return cls(*(getattr(offer, *each) for each in zip(_PROPERTIES, cls(), strict=True)))

    def shortfalls(self, session_s: int) -> Iterator[str]:
        """What the operator has to know, who asked for a session of `session_s`."""
        if not self.qos:
            yield "takes only QoS 0, so a lost connection loses readings and results"
        if not self.retains:
            yield "retains no messages, so it holds no copy of the counters"
        if self.session_s < session_s:
            yield f"keeps readings for only {self.session_s} s while the service is away"


def in_requests(filters: list[_Filter]) -> list[list[_Filter]]:
    return [filters[at : at + MOST_FILTERS] for at in range(0, len(filters), MOST_FILTERS)]
