"""Notices meters that have gone quiet."""

import heapq

from wattsplit.core.jobs import SILENCE, TICK, Input, make_input
from wattsplit.core.member import Member
from wattsplit_models.grid import GRACE_S
from wattsplit_models.minutes import MINUTE_S

SILENCE_MARGIN_S = 120  # by default a meter is silent this long after its hold runs out
MAX_AT_ONCE = 200


def silence_after_s(stated_s: float | None, hold_s: float) -> float:
    return stated_s or hold_s + SILENCE_MARGIN_S


class Timers:
    """One heap entry for each active meter. Readings do not move it: it is checked when up."""

    def __init__(self, silence_s: float | None) -> None:
        self._silence_s = silence_s
        self._heap: list[tuple[float, str, Member]] = []

    def arm(self, member: Member) -> None:
        if member.is_active and not member.has_timer:
            member.has_timer = True
            heapq.heappush(self._heap, (self._next(member)[0], member.name, member))

    def due(self, clock_s: float) -> list[Input]:
        """Applying a tick arms its meter again."""
        inputs: list[Input] = []
        for _ in range(10 * MAX_AT_ONCE):
            if not self._heap or self._heap[0][0] > clock_s or len(inputs) == MAX_AT_ONCE:
                break
            member = heapq.heappop(self._heap)[2]
            member.has_timer = False
            if member.is_active:
                at_s, kind, ts = self._next(member)
                if at_s <= clock_s:
                    inputs.append(make_input(kind, member.name, ts))
                else:
                    self.arm(member)
        return inputs

    def quiet_s(self, member: Member) -> float:
        """How long after a reading it counts as silent."""
        return silence_after_s(self._silence_s, member.pace[1] + member.pace[3])

    def _next(self, member: Member) -> tuple[float, str, float]:
        """When by our clock, which input, and when by the source's clock."""
        assert member.last_ts is not None
        period_s, _, step_s, batch_s = member.pace
        quiet_s = self.quiet_s(member)
        if period_s < MINUTE_S:
            tick_ts = (max(member.last_ts, member.ticked_ts) // MINUTE_S + 1) * MINUTE_S + GRACE_S
            wait_s = tick_ts - member.last_ts
            if (
                batch_s and wait_s > step_s + GRACE_S
            ):  # the rest of that minute is in the next batch
                wait_s += 1.25 * batch_s + step_s
            if wait_s < quiet_s:
                return member.heard_s + wait_s, TICK, tick_ts
        return member.heard_s + quiet_s, SILENCE, member.last_ts + quiet_s
