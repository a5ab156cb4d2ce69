"""What the add-on asks of the Supervisor, and through it of Home Assistant."""

import http.client
import math
import urllib.error
import urllib.request
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from wattsplit_models.errors import InputError

TIMEOUT_S = 10
_TO_WATTS = {"mW": 1e-3, "W": 1, "kW": 1e3, "MW": 1e6}


class Refused(InputError):
    """The Supervisor answered, and said no."""


class Sensor(NamedTuple):
    entity: str
    name: str
    power_w: float | None  # None while it is unavailable


class Supervisor:
    """Its methods raise InputError."""

    def __init__(self, url: str, token: str) -> None:
        self._url, self._token = url.rstrip("/"), token
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def broker(self) -> dict[str, str]:
        """As the `broker` section of the configuration."""
        try:
            mqtt = self._ask("services/mqtt")["data"]
        except Refused as error:
            raise InputError(f"{error}: install and start the Mosquitto broker add-on") from None
        url = f"{'mqtts' if mqtt.get('ssl') else 'mqtt'}://{mqtt['host']}:{mqtt['port']}"
        return {"url": url} | {key: mqtt[key] for key in ("username", "password") if mqtt.get(key)}

    def save_options(self, options: dict[str, Any]) -> None:
        self._ask("addons/self/options", {"options": options})

    def power_sensors(self) -> list[Sensor]:
        states = self._ask("core/api/states")
        return sorted(_sensor(state) for state in states if _is_power(state))

    def power_sensor(self, entity: str) -> Sensor:
        state = self._ask(f"core/api/states/{entity}")
        if not _is_power(state):
            raise InputError("it is in neither W nor kW: choose a sensor of power")
        return _sensor(state)

    def _ask(self, path: str, body: dict[str, Any] | None = None) -> Any:
        data = None if body is None else orjson.dumps(body)
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{self._url}/{path}", data, headers)
        request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        try:
            with self._opener.open(request, timeout=TIMEOUT_S) as response:
                return orjson.loads(response.read())
        except urllib.error.HTTPError as error:
            why = error.reason
            with suppress(OSError, ValueError, KeyError, TypeError):
                why = orjson.loads(error.read())["message"]
            raise Refused(f"Home Assistant said {why!r} to {path}") from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise InputError(f"Home Assistant does not answer at {self._url} ({cause})") from None


def _is_power(state: dict[str, Any]) -> bool:
    unit = state["attributes"].get("unit_of_measurement")
    return state["entity_id"].startswith("sensor.") and unit in _TO_WATTS


def _sensor(state: dict[str, Any]) -> Sensor:
    entity, attributes, power_w = state["entity_id"], state["attributes"], math.nan
    with suppress(ValueError):
        power_w = float(state["state"]) * _TO_WATTS[attributes["unit_of_measurement"]]
    name = attributes.get("friendly_name") or entity
    return Sensor(entity, name, round(power_w, 3) if math.isfinite(power_w) else None)
