"""The declarative mapping: what users write under `sources`, and what presets are made of."""

from functools import cache, cached_property
from importlib.resources import files
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from wattsplit.settings.fields import Seconds, Section, ZoneName, listed, lowered
from wattsplit_models.faults import FAULTS
from wattsplit_models.minutes import FIELDS, REGISTERS

PAIR = ("import_w", "export_w")
GRID_POWER = frozenset(("power_w", *PAIR))
BESIDE = ("current_a", "voltage_v", "reactive_var")
GENERATION = ("pv_w", "wind_w", "battery_w")


def _topic(text: str) -> str:
    text = text.removesuffix("/#").rstrip("/")
    if not text or set(text) & set("+#\0"):
        raise ValueError("give the device's own topic, with no + or #")
    return text


Texts = Annotated[tuple[str, ...], BeforeValidator(listed)]
Topic = Annotated[str, AfterValidator(_topic)]
FieldName = Literal[*FIELDS, *PAIR, *REGISTERS]  # type: ignore[valid-type]


class Paths(Section):
    """Where a payload holds each quantity. Several paths are phases, which are summed."""

    power_w: Texts = ()
    import_w: Texts = ()
    export_w: Texts = ()
    current_a: Texts = ()
    voltage_v: Texts = ()
    reactive_var: Texts = ()
    pv_w: Texts = ()
    wind_w: Texts = ()
    battery_w: Texts = ()
    import_kwh: Texts = ()
    export_kwh: Texts = ()
    ts: str | None = None
    direction: str | None = None  # a text beside an unsigned power
    export_when: Texts = ("producing", "export")
    unit: Annotated[Literal["w", "kw"] | None, BeforeValidator(lowered)] = None
    energy_unit: Annotated[Literal["wh", "kwh"] | None, BeforeValidator(lowered)] = None
    missing: Annotated[tuple[float, ...], BeforeValidator(listed)] = ()  # error codes

    @cached_property
    def paths(self) -> dict[str, tuple[str, ...]]:
        return {name: paths for name in (*FIELDS, *PAIR) if (paths := getattr(self, name))}

    @cached_property
    def registers(self) -> dict[str, tuple[str, ...]]:
        return {name: paths for name in REGISTERS if (paths := getattr(self, name))}


class Rule(Paths):
    """One kind of message. The first rule that fits a message reads it."""

    topic: str = ""  # a regular expression, searched for; a group `phase` counts from 1
    parts: int = 0  # how far `phase` counts, where a sum needs them all
    parts_before: int = 0  # those of the same sum that other rules read
    is_sparse: bool = False  # a part counts once it comes, and null at a path with `?` is 0
    is_emon_frame: bool = False
    ignore: bool = False
    when: str | None = None  # a path that has to be there
    also: Texts = ()  # further paths that have to be there, or after `!` must not
    within: Texts = ("",)  # the objects in which the paths may lie
    total: dict[str, str] = {}  # a field's own sum, which is preferred to its phases
    unit_at: str | None = None  # the path of a text, W or kW
    counter: str | None = None  # lifetime energy: at 0 it shows that 0 W is no measurement
    plug: bool = False  # a relay's own load, which is read only when asked for

    @cached_property
    def telltales(self) -> list[str]:
        """The paths of which a message needs one to be of this kind."""
        totals = {name: (path,) for name, path in self.total.items()}
        every = [*totals.items(), *self.paths.items(), *self.registers.items()]
        telling = [item for item in every if item[0] not in REGISTERS] or every
        paths = [path.removeprefix("-") for _, each in telling for path in each]
        return [self.when] if self.when else paths


class Preset(Section):
    rules: tuple[Rule, ...]
    own_paths: Rule = Rule()  # what still applies when the user gives the path of the power
    by_name: bool = False  # whether a topic's name is the only guide to what its number is
    recognise: str = ""  # a regular expression for `init`; group 1 is the topic to configure
    below: bool = True  # whether it publishes below its topic too, and not only on it
    availability: tuple[str, str] | None = None  # a substitution on the configured topic
    keepalive: tuple[str, str] | None = None  # likewise: where it has to be asked to publish
    trees: dict[str, Texts] = {}  # topics, as regular expressions, below which only these are read
    power_topic: str = "^{topic}$"  # a regular expression: where every message should hold power
    hint: str = "give the right path with power_w"  # for a message there that does not
    channel: str = "0"
    further_channels: Texts = ()  # for `init` to try
    channel_in_topic: str | None = None  # a regular expression; group 1 is the channel
    phases: dict[str, Texts] = {}  # topics, as regular expressions, whose channels are phases
    on_change: bool = False
    cached: bool = False  # whether its messages repeat old registers beside a new power
    standing_parts: bool = False  # whether a register's tariff or phase is sent only as it moves
    hold_s: Seconds = 180


@cache
def presets() -> dict[str, Preset]:
    text = files(__package__).joinpath("presets.yaml").read_text("utf-8")
    return {name: Preset(**preset) for name, preset in yaml.safe_load(text).items()}


class SourceSettings(Paths):
    """One device or sensor. What is set here overrides its preset."""

    topic: Topic
    preset: str | None = None
    field: Annotated[FieldName | None, BeforeValidator(lowered)] = None  # what its power is
    appliance: str | None = Field(default=None, min_length=1)  # or whose: it is a smart plug
    channel: Texts = ()  # several are summed
    scale: float = 1  # for a wrong clamp ratio: multiplies all but voltage
    invert: bool = False
    timezone: ZoneName | None = None
    period_s: Seconds | None = None
    hold_s: Seconds | None = None
    on_change: bool | None = None
    availability: Topic | None = None

    @model_validator(mode="before")
    @classmethod
    def _unit_of_a_register(cls, given: Any) -> Any:
        if isinstance(given, dict) and str(given.get("unit")).lower() in ("wh", "kwh"):
            return {"energy_unit" if key == "unit" else key: given[key] for key in given}
        return given

    @field_validator("preset")
    @classmethod
    def _is_known(cls, name: str | None) -> str | None:
        if name is not None and (name := lowered(name).replace("_", "-")) not in presets():
            raise ValueError(f"unknown preset {name!r}: choose from {', '.join(presets())}")
        return name

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.field and self.appliance:
            raise ValueError("a source is a field or an appliance, not both")
        if self.power_w and (self.import_w or self.export_w):
            raise ValueError("give power_w, or import_w and export_w, not both")
        if self.field in REGISTERS and (self.paths or self.invert or self.scale < 0):
            raise ValueError(f"with field {self.field}, give no path of a power, and no invert")
        if not self.scale:
            raise ValueError("scale cannot be 0")
        return self


class InputSettings(Section):
    """How one meter's readings arrive."""

    timezone: ZoneName = "UTC"
    period_s: Seconds | None = None
    hold_s: Seconds | None = None
    trust: Annotated[tuple[Literal[*FAULTS], ...], BeforeValidator(listed)] = ()  # type: ignore[valid-type]
    sources: Annotated[list[SourceSettings], BeforeValidator(listed)] = []

    @property
    def mains(self) -> list[SourceSettings]:
        """The sources of the meter's own fields."""
        return [source for source in self.sources if not source.appliance]

    @property
    def plugs(self) -> dict[str, SourceSettings]:
        return {source.appliance: source for source in self.sources if source.appliance}

    @cached_property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)
