"""The service's settings. Flags override the environment, which overrides the file."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field

from wattsplit.settings.alerts import Alerting, AlertSettings, is_wanted
from wattsplit.settings.broker import BrokerSettings
from wattsplit.settings.cluster import ClusterSettings
from wattsplit.settings.fields import MeterId, Seconds, Section, ZoneName, listed, lowered
from wattsplit.settings.loading import read_settings
from wattsplit.settings.sources import InputSettings
from wattsplit.settings.web import HttpSettings, Tariff
from wattsplit_models.engine import DEFAULT_ENGINE, ENGINES
from wattsplit_models.minutes import FIELDS

EngineName = Annotated[Literal[*ENGINES], BeforeValidator(lowered)]  # type: ignore[valid-type]
ENVIRONMENT_PREFIX = "WATTSPLIT_"


class Limits(Section):
    payload_bytes: int = Field(default=65_536, gt=0)
    nesting: int = Field(default=16, gt=0, le=100)
    watts: float = Field(default=1e6, gt=0)
    max_meters: int = Field(default=250_000, ge=1)
    readings_per_minute: int = Field(default=3000, ge=1)  # a meter's, by the readings' own times
    ahead_s: Seconds = 300  # how far a reading's time may be ahead of our clock
    model_memory_mb: int = Field(default=1024, ge=1)
    stray_s: Seconds = 3600  # a meter with next to no data expires after this much silence
    day_months: int = Field(default=60, ge=2, le=1200)  # for which every meter's days are kept
    stall_s: Seconds = 120  # this long without progress is unhealthy

    def largest(self) -> dict[str, float]:
        """The greatest plausible size of each field."""
        return dict.fromkeys(FIELDS, self.watts) | {"current_a": self.watts / 50, "voltage_v": 5e4}


def _as_text(kinds: Any) -> Any:
    """A list, or a mapping to watts, in the words of `train --kinds`."""
    if isinstance(kinds, dict):
        kinds = [f"{name}={value}" if value else name for name, value in kinds.items()]
    return "; ".join(str(_as_text(item)) for item in kinds) if isinstance(kinds, list) else kinds


class MeterSettings(InputSettings):
    model: Path | None = None
    learn: bool | None = None  # by default it does, unless it has the shared model
    kinds: Annotated[str, BeforeValidator(_as_text)] = ""
    alerts: AlertSettings = Alerting()


class ResultSettings(Section):
    qos: int = Field(default=1, ge=0, le=1)
    retain: bool = False
    retain_counters: bool = True  # a copy that outlives the state folder


class MetricSettings(Section):
    max_meters: int = Field(default=100, ge=0)  # that have series of their own
    max_appliances: int = Field(default=1000, ge=0)  # over all of those meters


class HistorySettings(Section):
    enabled: bool = True
    retention_days: int = Field(default=400, ge=1, le=36_500)
    max_meters: int = Field(default=100, ge=0)  # the first to be heard keep history
    meters: tuple[str, ...] = ()  # these keep history too
    max_switched: int = Field(default=100, ge=0)  # and so many more that users switch on


class LearningSettings(Section):
    enabled: bool = True
    first_days: float = Field(default=3, ge=2, le=28)  # of history, before the first search
    review_hours: float = Field(default=24, ge=1, le=8760)
    catalogue: Path | None = None
    volts: int | None = None
    engine: EngineName = DEFAULT_ENGINE  # of a first model
    effort: float = Field(default=1, gt=0, le=10)


class HomeAssistantSettings(Section):
    meters: Annotated[list[MeterId], BeforeValidator(listed)] = []
    discovery_prefix: str = Field(default="homeassistant", pattern=r"^[^+#\x00]*[^+#/\x00]$")
    expire_after_s: int = Field(default=960, ge=60)  # at least: a slow meter's is longer


def _default_state_dir() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "wattsplit"


class Config(Section):
    broker: BrokerSettings = BrokerSettings()
    cluster: ClusterSettings = ClusterSettings()
    model: Path | None = None
    models_dir: Path | None = None
    state_dir: Path = Field(default_factory=_default_state_dir)
    fsync: bool = True
    workers: int = Field(default=1, ge=1, le=64)
    timezone: ZoneName = "UTC"
    period_s: Seconds | None = None
    hold_s: Seconds | None = None
    silence_s: Seconds | None = None
    meters: dict[MeterId, MeterSettings] = {}
    results: ResultSettings = ResultSettings()
    limits: Limits = Limits()
    metrics: MetricSettings = MetricSettings()
    http: HttpSettings = HttpSettings()
    history: HistorySettings = HistorySettings()
    learning: LearningSettings = LearningSettings()
    alerts: AlertSettings = Alerting()
    tariff: Tariff = Tariff()
    homeassistant: HomeAssistantSettings = HomeAssistantSettings()

    def wants_alert(self, meter: str, kind: str, names: list[str]) -> bool:
        own = [self.meters[meter].alerts] if meter in self.meters else []
        return is_wanted(kind, names, *own, self.alerts)

    def timezone_of(self, meter: str) -> ZoneInfo:
        own = self.meters.get(meter)
        return own.zone if own and "timezone" in own.model_fields_set else ZoneInfo(self.timezone)


def load_config(path: Path | None = None, overrides: dict[str, Any] | None = None) -> Config:
    """`overrides` are nested like the file; None among them means that a flag was not given."""
    return read_settings(Config, path, ENVIRONMENT_PREFIX, overrides or {})
