"""Takes a reading as far as its minutes: past the rate limit, the meter's clock and the checks."""

from wattsplit.core.jobs import JobOutput
from wattsplit.core.member import Member
from wattsplit.core.meter import Meter, Result
from wattsplit.core.timers import Timers
from wattsplit.settings.config import Limits
from wattsplit.sources.router import Router
from wattsplit.sources.sample import Sample
from wattsplit_models.arrays import Array
from wattsplit_models.minutes import FIELDS, WRONG_CLOCK


class Reception:
    def __init__(self, limits: Limits, router: Router, timers: Timers) -> None:
        self.checked: dict[str, tuple[Member, Meter, Array]] = {}  # minutes to decode, by meter
        self._rate_limit, self._ahead_s = limits.readings_per_minute, limits.ahead_s
        self._router, self._timers = router, timers

    def take(
        self, member: Member, sample: Sample, clock_s: float, output: JobOutput
    ) -> list[Result]:
        """The usual reading gives no result yet: its minutes are left in `checked`."""
        meter, ts = member.meter, sample.ts
        assert meter
        if member.count_reading(ts + meter.clock.stuck_s(ts, sample.arrival_s)) > self._rate_limit:
            output.dropped.append((member.name, "rate_limited"))
            return []
        values = self._router.join(meter.pieces, sample)
        if sample.is_offline:
            return member.silence()
        clock, arrival_s = meter.clock, sample.arrival_s
        if "power_w" not in values:
            has_field = not values.keys().isdisjoint(FIELDS)
            ts = ts + clock.offset_s if has_field else clock.now(arrival_s)
            output.counts["readings", "accepted"] += 1
            return (meter.read(ts, values) or []) if values else []
        is_device = sample.piece is not None
        placed = clock.place(ts, arrival_s, values, self._ahead_s, is_device, member.zone)
        if placed.refusal:
            output.dropped.append((member.name, placed.refusal))
        results = member.rewind(placed.readings[0][0]) if placed.restarts else []
        flags = WRONG_CLOCK & ~member.timing.trusted if clock.is_wrong or placed.restarts else 0
        can_wait = len(placed.readings) == 1 and not (results or meter.plugs)
        for placed_ts, each in placed.readings:
            if can_wait:
                more = self._put_off(member, meter, meter.check(placed_ts, each, flags))
            else:
                more = meter.read(placed_ts, each, flags)
            if more is None:
                output.dropped.append((member.name, "too_soon" if ts == arrival_s else "late"))
                continue
            results += more
            output.counts["readings", "accepted"] += 1
            if member.hear(placed_ts, clock_s):
                output.counts["gaps", None] += 1
            output.heard.append((member.name, arrival_s, self._timers.quiet_s(member)))
        return results

    def _put_off(self, member: Member, meter: Meter, minutes: Array | None) -> list[Result] | None:
        if minutes is not None and len(minutes):
            self.checked[member.name] = member, meter, minutes
        return None if minutes is None else []
