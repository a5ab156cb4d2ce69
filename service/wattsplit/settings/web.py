"""The `http` and `tariff` sections of the configuration."""

import ipaddress
from datetime import time
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    IPvAnyAddress,
    SecretStr,
    model_validator,
)

from wattsplit.settings.fields import Section
from wattsplit_models.errors import InputError

MIN_TOKEN_LENGTH = 16


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class HttpSettings(Section):
    enabled: bool = True
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65_535)  # 0 takes any free port
    token: SecretStr | None = None
    token_file: Path | None = None
    trusted_proxy: IPvAnyAddress | None = None  # it has checked its users, who need no token

    def url(self, port: int) -> str:
        """From the machine that serves it."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    def read_token(self) -> str | None:
        """The token that requests must carry. Only a server on loopback may do without."""
        advice = "make one with `openssl rand -hex 16`"
        if self.token is not None and self.token_file:
            raise InputError("set http.token or http.token_file, not both")
        if self.token_file:
            token = self.token_file.read_text("utf-8-sig", "replace").strip()
        elif self.token is not None:
            token = self.token.get_secret_value().strip()
        elif is_loopback(self.host):
            return None
        else:
            raise InputError(
                f"http.host {self.host!r} is open to other machines, so it needs http.token "
                f"or http.token_file: {advice}"
            )
        if len(token) < MIN_TOKEN_LENGTH or not (token.isascii() and token.isprintable()):
            raise InputError(
                f"the HTTP token must be one line of {MIN_TOKEN_LENGTH} or more ASCII "
                f"characters: {advice}"
            )
        return token


def _typed_time(value: Any) -> Any:
    """7, 7:00 and 24:00 are times too."""
    if not isinstance(value, str):
        return value
    hour, _, rest = value.partition(":")
    return f"{'00' if hour == '24' else hour.zfill(2)}:{rest or '00'}"


def _on_a_quarter(value: time) -> time:
    if value.minute % 15 or value.second:
        raise ValueError("prices change on the quarter hour, such as 23:00 or 07:30")
    return value


Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WEEKDAYS = get_args(Weekday)
TypedWeekday = Annotated[Weekday, BeforeValidator(lambda day: str(day).lower()[:3])]
TimeOfDay = Annotated[time, BeforeValidator(_typed_time), AfterValidator(_on_a_quarter)]


class Period(Section):
    """Another price from `start` to `end` in the meter's time zone; all day if they are equal."""

    price: float
    start: TimeOfDay = time(0)
    end: TimeOfDay = time(0)
    days: tuple[TypedWeekday, ...] = WEEKDAYS  # the days on which it starts


class Tariff(Section):
    """Prices are per kWh. Where periods overlap, the later one counts."""

    currency: str = Field(default="", max_length=8)
    price: float | None = None
    export_price: float = 0
    periods: tuple[Period, ...] = Field(default=(), max_length=672)

    @model_validator(mode="after")
    def _has_a_base_price(self) -> "Tariff":
        if self.periods and self.price is None:
            raise ValueError("periods need a `price` for the times that they leave")
        return self
