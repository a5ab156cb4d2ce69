"""A partition's meters that are not in its fleet: those still in the bucket, and the lost.

A meter whose state is missing or damaged would count from less than it has published. So it gets
no inputs until it is sent `reset`.
"""

from collections.abc import Callable

from wattsplit.cluster.states import StateBucket
from wattsplit.core.jobs import BLANK, COMMAND, READING, Entry, Saved
from wattsplit.core.member import is_whole
from wattsplit.outputs.metrics import Metrics

WAKE_AT_ONCE = 100


def advice(meter: str) -> str:
    return (
        f"meter {meter} is stopped, since its saved state is missing or damaged: "
        f"`wattsplit reset --meter {meter}` starts it with what is left of its counters"
    )


class Roster:
    """`on_reset` hears of each lost meter that starts again, with no model."""

    def __init__(
        self, states: StateBucket, metrics: Metrics, on_reset: Callable[[str], None]
    ) -> None:
        self.lost: dict[str, bytes] = {}  # what is left of each one's state
        self.sleepers: list[str] = []  # in the bucket, but their silence has yet to be timed
        self._states, self._metrics, self._on_reset = states, metrics, on_reset
        self._unloaded: set[str] = set()

    async def open(self) -> dict[str, str]:
        """Each known meter's model."""
        listed = await self._states.open()
        self._unloaded = set(listed)
        self.sleepers = [meter for meter, each in listed.items() if each.is_active]
        for meter in self._states.known - self._unloaded:
            self._lose(meter, b"")
        return {meter: each.model for meter, each in listed.items()}

    async def admit(self, entries: list[Entry], *, wake: bool) -> tuple[list[Saved], list[Entry]]:
        """The states to restore, and then the entries to apply."""
        if orders := self._states.orders:  # a replay may meet their entries
            entries = [each for each in entries if each.sample.meter not in orders]
        if not (self._unloaded or self.lost or self.sleepers):
            return [], entries
        meters = {each.sample.meter for each in entries}
        if wake:
            meters.update(self.sleepers.pop() for _ in self.sleepers[-WAKE_AT_ONCE:])
        meters &= self._unloaded
        self._unloaded -= meters
        states, admitted = [], []
        for saved in await self._states.load(meters):
            if is_whole(saved):
                states.append(saved)
            else:
                self._lose(saved.meter, saved.state)
        for entry in entries:
            meter = entry.sample.meter
            if meter not in self.lost:
                admitted.append(entry)
            elif entry.kind == COMMAND and entry.sample.values["command"] == "reset":
                states.append(Saved(meter, 0, BLANK, self.lost.pop(meter)))
                admitted.append(entry)
                self._on_reset(meter)
            elif entry.kind == READING:
                self._metrics.reject("error", advice(meter))
        return states, admitted

    def unload(self, meter: str) -> None:
        """The fleet has dropped it, and the bucket has its state."""
        self._unloaded.add(meter)

    def remove(self, meter: str) -> None:
        self._unloaded.discard(meter)
        self.lost.pop(meter, None)
        self._states.disown(meter)

    def _lose(self, meter: str, rest: bytes) -> None:
        self.lost[meter] = rest
        self._metrics.error("state", advice(meter))
