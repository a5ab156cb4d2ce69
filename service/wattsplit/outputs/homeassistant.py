"""Keeps Home Assistant's devices and states in step with the present.

It records each message as of now, and takes a counter that falls for a new one. So its entities
read two topics of their own, on which nothing is sent while the service replays or catches up.
"""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import orjson

from wattsplit.core.evidence import hidden_kinds
from wattsplit.core.kinds import kinds_of
from wattsplit.core.timers import silence_after_s
from wattsplit.core.watch.programme import RULES as PROGRAMMES
from wattsplit.outputs import homeassistant_messages as messages
from wattsplit.outputs.homeassistant_messages import Json, state_topic
from wattsplit.outputs.observer import Context, Observer
from wattsplit.settings.config import HomeAssistantSettings
from wattsplit_models.model import Model

HOLD_S = 1.0  # of a burst of minutes, only the last is sent
OLD_S = 900.0  # a minute that began longer ago is not the present
PACE_S = 20.0  # unless it came this long after the one before: then the meter's clock is wrong
MAX_REMOVED = 200

_KEY = "homeassistant"  # remembered: the meters announced, and under `_KEY/<meter>` their records
_REMOVED = "homeassistant-removed"
_BIRTH = "homeassistant/status"  # a new discovery prefix does not move it


@dataclass
class _Meter:
    # Remembered: "labels" by name, which are "timed", config "topics", the last "energy" state and
    # its "place", and whether it "keeps_time", as a replayed file does not.
    record: Json = field(default_factory=lambda: {"labels": {}, "topics": []})
    model: Model | None = None
    found: set[str] = field(default_factory=set)
    live: Json | None = None
    heard_s: float = 0.0  # when `live` came
    is_current: bool = False  # what piled up before this connection is through
    due: set[str] = field(default_factory=set)  # of "labels", "devices", "power" and "energy"


class HomeAssistant(Observer):
    def __init__(
        self, settings: HomeAssistantSettings, found: Mapping[str, Collection[str]]
    ) -> None:
        """`found` has the appliances that each meter's revised history shows."""
        self._settings, self._found = settings, found
        self._meters: dict[str, _Meter] = {}
        self._is_born = self._is_away = False
        self._unsaid: dict[str, Json] = {}  # as `_removed`, of forgotten meters: in memory alone
        self._connected_s = 0.0

    def start(self, context: Context) -> None:
        self._context = context
        for name in context.recall(_KEY) or []:
            record = context.recall(f"{_KEY}/{name}")
            self._meters[name] = _Meter(record) if record else _Meter()
        # Configs by topic. Home Assistant may have been away, and it confirms nothing.
        self._removed: dict[str, Json] = context.recall(_REMOVED) or {}
        if self._settings.meters or self._meters or self._removed:
            self.topics = tuple({_BIRTH: 0, f"{self._settings.discovery_prefix}/status": 0})

    def follows(self, meter: str) -> bool:
        return meter in self._settings.meters

    def on_connect(self) -> None:
        self._connected_s = time.monotonic()
        for meter in self._meters.values():
            meter.is_current = False
        self._repeat()

    def on_message(self, topic: str, payload: bytes, retained: bool) -> None:
        self._is_away = payload == b"offline"
        if not retained:
            self._is_born = payload == b"online"
            if self._is_born:
                self._repeat()

    def on_model(self, meter: str, model: Model) -> None:
        if meter not in self._meters:
            self._meters[meter] = _Meter(is_current=self._connected_s > 0, due={"devices"})
            self._context.remember(_KEY, list(self._meters))
        self._meters[meter].model = model
        self._meters[meter].due.add("labels")

    def on_result(self, meter: str, kind: str, payload: Json) -> None:
        own = self._meters[meter]
        if kind == "live":
            self._take_power(own, payload)
            self._follow_hold(meter, payload.get("hold_s", 0))
        elif kind == "day":
            own.found.update(payload["appliances"])
            own.due.add("labels")
        elif kind == "counters":  # what it has is out of date, and the broker retains better
            own.record.pop("energy", None)
            self._remember(meter)
        elif kind == "window":
            own.due.add("labels")
            energy = messages.energy_state(payload)
            place = [payload["ts"][-1], energy["other"] + sum(energy["appliances"].values())]
            last_ts, last_kwh = own.record.get("place", (0, 0))
            if place[0] > last_ts or place[1] >= last_kwh:  # else it is an old window again
                own.record.update(energy=energy, place=place)
                own.due.add("energy")
                if own.is_current:
                    self._send_energy(meter)
                self._remember(meter)

    def holds(self, meter: str) -> bool:
        return meter in self._meters

    def on_forget(self, meter: str) -> None:
        if meter in self._meters:
            self._withdraw(meter)
        if its := {t: c for t, c in self._removed.items() if messages.is_of(c, meter)}:
            self._removed = {t: c for t, c in self._removed.items() if t not in its}
            self._context.remember(_REMOVED, dict(self._removed))
            if self._is_away:
                self._unsaid |= its

    def on_caught_up(self) -> None:
        for name, meter in list(self._meters.items()):
            if not self.follows(name):
                self._withdraw(name)
            elif meter.due:
                self._send_due(name, meter)
        if self._is_born and (self._removed or self._unsaid):
            self._remove_again()
        self._is_born = False

    def _repeat(self) -> None:
        for meter in self._meters.values():
            meter.due |= {"devices", "power", "energy"}

    def _take_power(self, meter: _Meter, live: Json) -> None:
        now_s, is_old = time.monotonic(), time.time() - live["ts"] > OLD_S
        is_paced = meter.heard_s and now_s - meter.heard_s >= PACE_S
        if not is_old:
            meter.record["keeps_time"] = True
        is_past = is_old and meter.record.get("keeps_time") and not is_paced
        meter.live, meter.heard_s = None if is_past else live, now_s
        meter.due.add("power")

    def _follow_hold(self, name: str, hold_s: float) -> None:
        """A slow meter's entities outlive its pauses. A small change is not worth new configs."""
        meter = self._meters[name]
        needed_s, given_s = hold_s and silence_after_s(None, hold_s), meter.record.get("quiet_s", 0)
        if not given_s / 2 <= needed_s <= given_s:
            before_s = self._settings_of(name).expire_after_s
            meter.record["quiet_s"] = round(1.1 * needed_s)
            if self._settings_of(name).expire_after_s != before_s:
                meter.due.add("devices")

    def _settings_of(self, name: str) -> HomeAssistantSettings:
        settings = self._settings
        expire_after_s = max(settings.expire_after_s, self._meters[name].record.get("quiet_s", 0))
        return settings.model_copy(update={"expire_after_s": expire_after_s})

    def _send_due(self, name: str, meter: _Meter) -> None:
        record, due = meter.record, meter.due
        labels = self._labels(name, meter) if "labels" in due else record["labels"]
        timed = self._timed(meter, labels) if "labels" in due else record.get("timed", [])
        if "devices" in due or (labels, timed) != (record["labels"], record.get("timed", [])):
            self._announce(name, labels, timed)
        due -= {"labels", "devices"}
        if time.monotonic() - max(meter.heard_s, self._connected_s) < HOLD_S:
            return
        meter.is_current = True
        if "energy" in due:
            self._send_energy(name)
        is_fresh = time.monotonic() - meter.heard_s < self._settings_of(name).expire_after_s
        if "power" in due and meter.live and is_fresh:
            self._publish(state_topic(name, "power"), messages.power_state(meter.live, labels))
        due.clear()

    def _send_energy(self, name: str) -> None:
        """Retained, since Home Assistant subscribes a moment after it has read a config."""
        self._meters[name].due.discard("energy")
        if energy := self._meters[name].record.get("energy"):
            self._publish(state_topic(name, "energy"), energy, retain=True)

    def _labels(self, name: str, meter: _Meter) -> dict[str, str]:
        """A device stays until it is dismissed, so that it keeps its place on dashboards."""
        model = meter.model
        assert model
        hidden = set(model.info.get("lacks", ()))
        if model.info.get("builtin"):
            found = {
                *meter.found,
                *self._found.get(name, ()),
                *meter.record["labels"],
                *model.plugs,
            }
            hidden |= hidden_kinds(model.names, found)
        meter.found.clear()
        return {each.name: each.label for each in model.appliances if each.name not in hidden}

    def _timed(self, meter: _Meter, labels: dict[str, str]) -> list[str]:
        """Those with a time left. One keeps it under a new label, so that none is orphaned."""
        assert meter.model
        kinds, before = kinds_of(meter.model), meter.record.get("timed", ())
        return [name for name in labels if kinds[name] in PROGRAMMES or name in before]

    def _announce(self, name: str, labels: dict[str, str], timed: list[str]) -> None:
        """Retained, so that Home Assistant finds them whatever its birth message is."""
        devices = messages.configs(name, labels, timed, self._settings_of(name))
        self._retire(name, keep=devices)
        for topic, config in devices.items():
            self._publish(topic, config, retain=True)
        self._meters[name].record.update(labels=labels, timed=timed, topics=list(devices))
        self._remember(name)

    def _withdraw(self, name: str) -> None:
        self._retire(name, keep=())
        self._context.publish(state_topic(name, "energy"), b"", retain=True)
        del self._meters[name]
        self._context.remember(_KEY, list(self._meters))
        self._context.remember(f"{_KEY}/{name}", None)

    def _retire(self, name: str, keep: Collection[str]) -> None:
        record = self._meters[name].record
        timed = record.get("timed", ())
        configs = messages.configs(name, record["labels"], timed, self._settings).values()
        gone = {t: c for t, c in zip(record["topics"], configs, strict=False) if t not in keep}
        for topic in reversed(gone):
            self._context.publish(topic, b"", retain=True)
        removed = [each for each in (self._removed | gone).items() if each[0] not in keep]
        if gone or len(removed) != len(self._removed):
            self._removed = dict(removed[-MAX_REMOVED:])
            self._context.remember(_REMOVED, dict(self._removed))

    def _remove_again(self) -> None:
        """Home Assistant removes only what it has been told of since it started."""
        configs, self._removed, self._unsaid = self._removed | self._unsaid, {}, {}
        for topic, config in configs.items():
            self._publish(topic, config)
        for topic, config in reversed(configs.items()):
            self._publish(topic, messages.emptied(config))  # this waits its turn; the next does not
            self._context.publish(topic, b"", retain=True)
        self._context.remember(_REMOVED, {})

    def _publish(self, topic: str, payload: Json, retain: bool = False) -> None:
        self._context.publish(topic, orjson.dumps(payload), retain)

    def _remember(self, name: str) -> None:
        self._context.remember(f"{_KEY}/{name}", dict(self._meters[name].record))
