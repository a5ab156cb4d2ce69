"""The page that stands in for the dashboard until the user has picked the meter's sensors."""

import threading
from contextlib import closing
from typing import Any

from wattsplit.addon.options import Options, Sensors
from wattsplit.addon.supervisor import Supervisor
from wattsplit.settings.web import HttpSettings
from wattsplit.web.endpoint import Parameters, route
from wattsplit.web.single import serve_page
from wattsplit_models.errors import InputError

POLL_S = 0.1


class Picked(Sensors, Parameters):
    pass


def pick(
    supervisor: Supervisor, options: Options, http: HttpSettings, stop: threading.Event
) -> Options | None:
    """The options with the user's choice, once the Supervisor has stored them."""
    chosen: list[Options] = []

    def sensors(*_: object) -> dict[str, Any]:
        found = [sensor._asdict() for sensor in supervisor.power_sensors()]
        return {"sensors": found, "roles": options.model_dump(include=set(Sensors.model_fields))}

    def choose(_: object, picked: Picked) -> dict[str, Any]:
        if not picked.grid:
            raise InputError("say which sensor is the grid meter")
        new = options.model_copy(update=dict(picked))
        supervisor.save_options(new.model_dump(exclude_none=True))
        chosen.append(new)
        return {}

    api = [route("/sensors", sensors, Parameters), route("/choose", choose, Picked, "POST")]
    with closing(serve_page(http, "picker.html", api)):
        while not (chosen or stop.wait(POLL_S)):
            pass
    return chosen[-1] if chosen else None
