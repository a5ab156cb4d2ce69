"""What sections are made of."""

import re
from functools import cache
from typing import Annotated, Any
from zoneinfo import available_timezones

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from wattsplit_models.errors import InputError

ID_RULE = "a meter id is 1 to 64 letters, digits and _ - . : and does not start with a dot"

is_meter_id = re.compile(r"(?!\.)[A-Za-z0-9_.:-]{1,64}").fullmatch
_DIGITS = re.compile(r"\d+")


def in_natural_order(meter: str) -> str:
    """A key that puts home-2 before home-10, whatever the case."""
    return f"{_DIGITS.sub(_by_length, meter.lower())}\0{meter}"


def _by_length(digits: re.Match[str]) -> str:
    number = digits[0].lstrip("0")
    return f"0{chr(len(number) + 1)}{number}"


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", hide_input_in_errors=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )


def listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


def lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


@cache
def zone_named(name: str) -> str:
    """The time zone database's own spelling of a name as typed."""
    if name == "UTC":  # listing the zones takes a while
        return name
    typed = name.strip().lower().replace(" ", "_")
    if fixed := re.fullmatch(r"(?:utc|gmt)([+-]\d\d?)(?::?00)?", typed):
        typed = f"etc/gmt{-int(fixed[1]):+}"  # those names count westwards
    if zone := {zone.lower(): zone for zone in available_timezones()}.get(typed):
        return zone
    raise InputError(f"unknown time zone {name!r}: give a name such as Europe/Berlin or UTC")


def _checked_id(text: str) -> str:
    if not is_meter_id(text):
        raise ValueError(ID_RULE)
    return text


MeterId = Annotated[str, AfterValidator(_checked_id)]
Seconds = Annotated[float, Field(gt=0, le=86_400)]
ZoneName = Annotated[str, AfterValidator(zone_named)]
