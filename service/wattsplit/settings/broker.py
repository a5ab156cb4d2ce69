"""Where the broker is, and how to log in."""

from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import Field, SecretStr, model_validator

from wattsplit.settings.fields import Section

DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883, "nats": 4222, "tls": 4222}  # tls is NATS over TLS


class BrokerSettings(Section):
    url: str = "mqtt://127.0.0.1:1883"  # once checked it holds no login, so it can be shown
    username: str | None = None
    password: SecretStr | None = None
    password_file: Path | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    client_id: str | None = None
    exact_client_id: bool = False
    protocol: Literal["auto", "5", "3.1.1"] = "auto"
    keepalive_s: int = Field(default=30, ge=5, le=65_535)
    session_expiry_s: int = Field(default=30 * 86_400, ge=1, le=0xFFFF_FFFF)

    @model_validator(mode="before")
    @classmethod
    def _from_url(cls, data: Any) -> Any:
        return {"url": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _check(self) -> Self:
        try:
            parts = urlsplit(self.url.strip())
            port = parts.port or DEFAULT_PORTS[parts.scheme]
            rest = parts.path.strip("/") + parts.query + parts.fragment
            if parts.scheme not in DEFAULT_PORTS or not parts.hostname or rest:
                raise ValueError
            parts.hostname.encode("idna")
        except (KeyError, ValueError):
            raise ValueError(
                "the URL must be mqtt://host:port or mqtts://host:port, or for NATS nats:// or "
                "tls:// (a password in it needs / ? # percent-encoded)"
            ) from None
        if parts.username:
            self.username = unquote(parts.username)
        if parts.password:
            self.password = SecretStr(unquote(parts.password))
        host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
        self.url = f"{parts.scheme}://{host}:{port}"
        if self.password and self.password_file:
            raise ValueError("give password or password_file, not both")
        if (self.password or self.password_file) and not self.username:
            raise ValueError("a password needs a username")
        if (self.ca_file or self.cert_file) and not self.uses_tls:
            raise ValueError("certificates need an mqtts:// URL, or tls:// for NATS")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def port(self) -> int:
        return urlsplit(self.url).port or 0

    @property
    def uses_tls(self) -> bool:
        return self.url.startswith(("mqtts:", "tls:"))

    @property
    def is_nats(self) -> bool:
        return not self.url.startswith("mqtt")
