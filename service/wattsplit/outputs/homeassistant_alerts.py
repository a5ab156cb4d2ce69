"""Passes alerts on to Home Assistant's event entity: only those of the present, and each once.

The `alert` topic itself has them again after a crash, and has old ones after a backlog.
"""

import time
from dataclasses import dataclass, field

import orjson

from wattsplit.outputs.homeassistant import HOLD_S, PACE_S
from wattsplit.outputs.homeassistant_messages import Json, state_topic
from wattsplit.outputs.observer import Context, Observer
from wattsplit.settings.config import HomeAssistantSettings

FRESH_S = 1800
KEPT_IDS = 20

_KEY = "homeassistant-alerts"


@dataclass
class _Told:
    sent: list[str]  # ids, remembered
    waiting: list[Json] = field(default_factory=list)
    last: tuple[float, float] = (0.0, 0.0)  # the last minute, and our clock when it came
    behind_s: float = 0.0  # its clock, if it sends in real time by one that is wrong


class HomeAssistantAlerts(Observer):
    def __init__(self, settings: HomeAssistantSettings) -> None:
        self._settings = settings
        self._meters: dict[str, _Told] = {}

    def start(self, context: Context) -> None:
        self._context = context

    def follows(self, meter: str) -> bool:
        return meter in self._settings.meters

    def on_result(self, meter: str, kind: str, payload: Json) -> None:
        if meter not in self._meters:
            self._meters[meter] = _Told(self._context.recall(f"{_KEY}/{meter}") or [])
        own = self._meters[meter]
        if kind == "alert":
            own.waiting = [*own.waiting, payload][-KEPT_IDS:]
        elif kind == "live":
            now = time.time()
            step_s, waited_s = payload["ts"] - own.last[0], now - own.last[1]
            if own.last[1] and waited_s >= PACE_S and abs(waited_s - step_s) < PACE_S:
                own.behind_s = now - payload["ts"]
            own.last = payload["ts"], now

    def on_forget(self, meter: str) -> None:
        self._meters.pop(meter, None)

    def on_caught_up(self) -> None:
        for name, own in self._meters.items():
            # A new meter's entity has just been announced, and needs a moment to subscribe.
            if own.waiting and time.time() - own.last[1] >= HOLD_S:
                self._send(name, own)

    def _send(self, name: str, own: _Told) -> None:
        alerts, own.waiting = own.waiting, []
        for alert in alerts:
            if time.time() - own.behind_s - alert["ts"] > FRESH_S or alert["id"] in own.sent:
                continue
            event = {key: alert[key] for key in ("id", "appliance", "text")}
            payload = orjson.dumps({"event_type": alert["kind"], **event})
            self._context.publish(state_topic(name, "alert"), payload)
            own.sent = [*own.sent, alert["id"]][-KEPT_IDS:]
            self._context.remember(f"{_KEY}/{name}", own.sent)
