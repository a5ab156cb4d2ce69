"""The routes that switch a meter's minute history on and off."""

from typing import Any

from pydantic import StrictBool
from starlette.exceptions import HTTPException

from wattsplit.web.endpoint import MeterView, Parameters, route
from wattsplit_models.errors import InputError

PATH = "/meters/{meter}/history"


class Switch(Parameters):
    enabled: StrictBool
    erase: StrictBool = False  # the minutes that it has


def describe(meter: MeterView, _: Parameters) -> dict[str, Any]:
    """`refusal` is what a switch to the other state would meet."""
    if why := _unavailable(meter):
        return {"enabled": False, "first_ts": None, "refusal": why}
    history = meter.backend.history
    enabled = history.is_on(meter.id)
    return {
        "enabled": enabled,
        "first_ts": history.reader.first_ts(meter.id),
        "refusal": history.refusal(meter.id, not enabled),
    }


def switch(meter: MeterView, asked: Switch) -> dict[str, Any]:
    if asked.enabled and asked.erase:
        raise InputError('erase goes with "enabled": false')
    if why := _unavailable(meter):
        raise HTTPException(409, why)
    try:
        meter.backend.history.switch(meter.id, asked.enabled, erase=asked.erase)
    except InputError as error:
        raise HTTPException(409, str(error)) from error
    return describe(meter, asked)


def _unavailable(meter: MeterView) -> str | None:
    if meter.backend.history.settings.enabled:
        return None
    if meter.backend.state_dir:
        return "minute history is off for all meters: set history.enabled"
    return "a cluster keeps no minute history"


ROUTES = [route(PATH, describe, Parameters), route(PATH, switch, Switch, "PUT")]
