"""Turns what the signal checks flag into `alert` messages."""

from dataclasses import dataclass, field

from wattsplit.core.payloads import Payload
from wattsplit_models import faults
from wattsplit_models import minutes as m

AGAIN_S = m.DAY_S  # a fault that was gone for this long is news again
LOST = "lost"  # the `fault` of an alert for a gap


@dataclass(slots=True)
class Alerts:
    """Plain values, so that it is saved as JSON."""

    last_ts: int = 0
    minutes: int = 0
    usual_w: float = 0.0
    missed: int = 0  # minutes of today's gaps that have not been told
    seen: dict[str, int] = field(default_factory=dict)  # when each fault last showed

    def after(self, ts: int, flags: int, load_w: float) -> list[Payload]:
        """Take a live minute."""
        alerts = []
        missed = (ts - self.last_ts) // m.MINUTE_S - 1
        if ts // m.DAY_S != self.last_ts // m.DAY_S:
            self.missed = 0
        if flags & m.AFTER_GAP and self.minutes and 0 < missed <= faults.LONGEST_GAP_MIN:
            self.missed += missed
        if self.missed >= faults.LOSS_MIN:
            missed, self.missed = self.missed, 0
            text = faults.describe_loss(missed, self.usual_w)
            lost_kwh = round(missed * self.usual_w / m.WATT_MINUTES_PER_KWH, 3)
            alerts.append(_alert(ts, LOST, text) | {"lost_kwh": lost_kwh})
        if flags & faults.ANY_FAULT:
            for name in m.flag_names(flags & faults.ANY_FAULT):
                if abs(ts - self.seen.get(name, -AGAIN_S)) >= AGAIN_S:
                    alerts.append(_alert(ts, name, faults.FAULTS[name]))
                self.seen[name] = ts
        self.last_ts, self.minutes = ts, min(self.minutes + 1, 7 * 1440)
        self.usual_w += (load_w - self.usual_w) / self.minutes
        return alerts


def alert(key: str, ts: int, kind: str, appliance: str | None, text: str) -> Payload:
    return {"id": key, "ts": ts, "kind": kind, "appliance": appliance, "text": text}


def _alert(ts: int, fault: str, text: str) -> Payload:
    return alert(f"signal-{fault}-{ts}", ts, "signal", None, text) | {"fault": fault}
