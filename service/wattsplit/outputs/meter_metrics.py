"""Prometheus series for single meters and appliances, capped in number."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric

from wattsplit.outputs.observer import Observer
from wattsplit.settings.config import MetricSettings
from wattsplit_models.faults import FAULTS
from wattsplit_models.minutes import FLAG_NAMES
from wattsplit_models.model import Model

_GAUGES = {
    "load_watts": ("The home's load.",),
    "other_watts": ("The load that no appliance explains.",),
    "always_on_watts": ("The part of `other` that never goes off.",),
    "grid_watts": ("Grid power; import is positive.",),
    "generation_watts": ("Power supplied to the home.", "source"),
    "last_result_timestamp_seconds": ("The start of the last minute that was answered.",),
    "meter_stale": ("Whether the meter has gone silent.",),
    "meter_flag": ("Whether the last minute carried a flag.", "flag"),
    "meter_fault": ("Whether a check finds this fault in the meter's signal.", "fault"),
    "model_drift": ("How far the home has moved from its model, 0 to 1.",),
    "appliance_watts": ("An appliance's power.", "appliance"),
    "appliance_on": ("Whether an appliance is on.", "appliance"),
}
_COUNTERS = {
    "energy_kwh": ("Lifetime energy, from settled minutes.", "part"),
    "appliance_energy_kwh": ("An appliance's lifetime energy, from settled minutes.", "appliance"),
}

_Series = tuple[str, tuple[str, ...], float]  # name, further labels, value


@dataclass(slots=True)
class _Latest:
    appliances: tuple[str, ...] = ()
    live: dict[str, Any] = field(default_factory=dict)
    window: dict[str, Any] = field(default_factory=dict)


class MeterMetrics(Observer):
    """Keeps each followed meter's last results, and makes series of them when it is scraped."""

    def __init__(
        self,
        settings: MetricSettings,
        configured: Iterable[str],
        is_silent: Callable[[str], bool],
        is_current: Callable[[], bool],
        drift: Callable[[str], float | None],
    ) -> None:
        self._settings, self._is_silent, self._is_current = settings, is_silent, is_current
        self.drift = drift
        self._meters: dict[str, _Latest] = {}
        self._reserved = set(islice(dict.fromkeys(configured), settings.max_meters))

    def follows(self, meter: str) -> bool:
        most = self._settings.max_meters
        if len(self._meters) < most and len({*self._reserved, *self._meters, meter}) <= most:
            self._meters.setdefault(meter, _Latest())
        return meter in self._meters

    def on_model(self, meter: str, model: Model) -> None:
        self._meters[meter].appliances = model.names

    def on_result(self, meter: str, kind: str, payload: dict[str, Any]) -> None:
        latest = self._meters[meter]
        if kind == "live":
            latest.live = payload
        elif kind == "window":
            latest.window = payload
        elif kind == "counters":
            latest.window = {}

    def on_expire(self, meters: list[str]) -> None:
        for meter in meters:
            self._meters.pop(meter, None)

    def collect(self) -> list[Metric]:
        families: dict[str, Any] = {
            name: family(f"wattsplit_{name}", text, labels=["meter", *labels])
            for family, table in ((GaugeMetricFamily, _GAUGES), (CounterMetricFamily, _COUNTERS))
            for name, (text, *labels) in table.items()
        }
        meters = sorted(self._meters.copy().items(), key=lambda each: each[0] not in self._reserved)
        room = self._settings.max_appliances
        # A replay passes through old counts, and Prometheus takes a fall for a restart from 0.
        for meter, latest in meters if self._is_current() else []:
            shown = replace(latest, appliances=latest.appliances[:room])
            room -= len(shown.appliances)
            for name, labels, value in _series(shown, self._is_silent(meter), self.drift(meter)):
                families[name].add_metric([meter, *labels], value)
        return list(families.values())


def _series(latest: _Latest, is_stale: bool, drift: float | None) -> Iterator[_Series]:
    live, window = latest.live, latest.window
    yield "meter_stale", (), is_stale
    if drift is not None:
        yield "model_drift", (), drift
    for key, value in window.items():
        if key.endswith("_kwh"):
            yield "energy_kwh", (key.removesuffix("_kwh"),), value
    for name in latest.appliances:
        if part := window.get("appliances", {}).get(name):
            yield "appliance_energy_kwh", (name,), part["energy_kwh"]
    if live:
        yield "last_result_timestamp_seconds", (), live["ts"]
    if not live or is_stale:  # an old power is no power
        return
    for part in ("load", "other", "always_on", "grid"):
        if f"{part}_w" in live:
            yield f"{part}_watts", (), live[f"{part}_w"]
    for source in ("pv", "wind", "battery"):
        if f"{source}_w" in live:
            yield "generation_watts", (source,), live[f"{source}_w"]
    for flag in FLAG_NAMES:
        yield "meter_flag", (flag,), flag in live["flags"]
    for fault in FAULTS:
        yield "meter_fault", (fault,), fault in live["flags"]
    for name in latest.appliances:
        if part := live["appliances"].get(name):
            yield "appliance_watts", (name,), part["power_w"]
            yield "appliance_on", (name,), part["on"]
