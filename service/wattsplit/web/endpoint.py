"""What every API route shares: checked parameters, the meter in the path, JSON and errors."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property
from typing import Any, TypeVar

import orjson
from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from wattsplit.core.evidence import hidden_kinds
from wattsplit.outputs.roll.health import Symptoms
from wattsplit.outputs.roll.roll import Roll
from wattsplit.outputs.roll.search import Selection
from wattsplit.store.days.folder import DaysUnavailable
from wattsplit.store.history.reader import HistoryReader, HistoryUnavailable, Rows
from wattsplit.web.backend import Backend
from wattsplit.web.listing import listings
from wattsplit_models.errors import InputError, first_fault
from wattsplit_models.faults import FAULTS
from wattsplit_models.minutes import MINUTE_S
from wattsplit_models.model import Model


class Parameters(BaseModel):
    model_config = ConfigDict(extra="forbid")


P = TypeVar("P", bound=Parameters)


def roll_of(backend: Backend) -> Roll:
    if (problem := backend.roll_problem()) or not backend.roll:
        raise HTTPException(503, problem)
    return backend.roll


@dataclass(frozen=True)
class MeterView:
    """The meter that a request is about."""

    backend: Backend
    listing: dict[str, Any]  # as from `listings`

    @classmethod
    def of(cls, backend: Backend, page: Selection, symptoms: Symptoms) -> list["MeterView"]:
        found = listings(roll_of(backend), backend.history.reader, page, symptoms)
        return [cls(backend, listing) for listing in found]

    @property
    def id(self) -> str:
        return self.listing["id"]

    @property
    def reader(self) -> HistoryReader:
        return self.backend.history.reader

    @cached_property
    def model(self) -> Model | None:
        return self.backend.model(self.id)

    @cached_property
    def hidden(self) -> set[str]:
        """The built-in kinds that the home has given no sign of. They count as `other`."""
        live, known = self.listing["live"], self.backend.is_builtin
        if not live:
            return set()
        measured = [name for name, each in live["appliances"].items() if "measured" in each]
        earlier = [] if self.since_ts else self.listing["found_in_days"]
        hidden = hidden_kinds(live["appliances"], [*self.listing["found"], *earlier, *measured])
        if hidden and live.get("model") not in known and self.model:
            known[self.model.id] = bool(self.model.info.get("builtin"))
            return hidden if known[self.model.id] else set()
        return hidden if known.get(live.get("model")) else set()

    @property
    def since_ts(self) -> int:
        """Of its fresh start. What this home lacks is not hidden from the old one's history."""
        return self.backend.learner.since_ts(self.id) if self.backend.learner else 0

    @property
    def labels(self) -> dict[str, str]:
        """Users' names, also of appliances that are now only in its history."""
        learning = self.backend.learner and self.backend.learner.meters.get(self.id)
        if not learning:
            return {}
        former = learning.state.former_labels.items()
        names = self.model.names if former and self.model else ()
        return {
            n: label for n, label in former if label and n not in names
        } | learning.state.labels()

    @property
    def shown(self) -> dict[str, Any]:
        """Its listing, as people see it."""
        shown, live, hidden = self.listing.copy(), self.listing["live"], self.hidden
        del shown["found"], shown["found_in_days"]
        if live:
            parts = {name: each for name, each in live["appliances"].items() if name not in hidden}
            hidden_w = sum(each["power_w"] for n, each in live["appliances"].items() if n in hidden)
            live = live | {"appliances": parts, "other_w": round(live["other_w"] + hidden_w, 2)}
        flags = shown.pop("flags")
        faults = [{"fault": name, "text": FAULTS[name]} for name in FAULTS if name in flags]
        labels = self.backend.model_labels(self.id) | self.labels
        return shown | {"faults": faults, "live": live, "labels": labels}

    @property
    def sources(self) -> list[dict[str, Any]]:
        """Those that give no readings."""
        return self.backend.symptoms().source_faults.get(self.id, [])

    @property
    def heard_ts(self) -> float:
        """0 if it never was."""
        return self.listing["heard_ts"] or 0

    @property
    def is_silent(self) -> bool:
        return self.listing["health"] == "silent"

    def rows(
        self, step_s: int, start: int, stop: int, names: tuple[str, ...] | None = None
    ) -> Rows:
        return self.reader.rows(self.id, step_s, start, stop, names).without(
            self.hidden, self.since_ts
        )

    @property
    def zone(self) -> tzinfo:
        return self.backend.time_zone(self.id)

    @property
    def now(self) -> int:
        """The end of its latest minute. That is the meter's present, in a replay too."""
        live = self.listing["live"]
        return live["ts"] + MINUTE_S if live else int(self.heard_ts or time.time())

    @property
    def present(self) -> int:
        """As `now`, but it goes on while the meter is silent."""
        quiet_s = (
            max(int(time.time() - self.heard_ts), 0) if self.is_silent and self.heard_ts else 0
        )
        return self.now + quiet_s // MINUTE_S * MINUTE_S


def route(
    path: str, answer: Callable[[Any, P], Any], parameters: type[P], method: str = "GET"
) -> Route:
    """`answer` takes a MeterView if `path` has `{meter}`, else the Backend, and the parameters.

    Those come from the query for GET, else from the JSON body. It returns JSON or a Response.
    """

    def respond(request: Request, body: bytes) -> Response:
        subject = backend = request.app.state.backend
        if meter := request.path_params.get("meter"):
            symptoms = backend.symptoms()
            page = Selection.one(roll_of(backend).table, meter, symptoms)
            if not (views := MeterView.of(backend, page, symptoms)):
                raise HTTPException(404, f"no meter {meter!r} has been heard")
            subject = views[0]
        try:
            if method == "GET":
                checked = parameters.model_validate(dict(request.query_params))
            else:
                checked = parameters.model_validate_json(body)
        except ValidationError as error:
            raise InputError(str(first_fault(error))) from error
        result = answer(subject, checked)
        return result if isinstance(result, Response) else _json(result)

    async def endpoint(request: Request) -> Response:
        body = b"" if method == "GET" else await request.body()
        return await request.app.state.turns.take(request, lambda: respond(request, body))

    return Route(path, endpoint, methods=[method])


def _json(content: Any, status: int = 200) -> Response:
    body = orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, status, media_type="application/json")


ERROR_HANDLERS: dict[Any, Callable[[Request, Any], Response]] = {
    HTTPException: lambda request, error: _json({"error": error.detail}, error.status_code),
    ClientDisconnect: lambda request, error: Response(status_code=400),
    InputError: lambda request, error: _json({"error": str(error)}, 400),
    DaysUnavailable: lambda request, error: _json({"error": str(error)}, 503),
    HistoryUnavailable: lambda request, error: _json({"error": str(error)}, 503),
}
