"""What every API route shares: checked parameters, the meter in the path, JSON and errors."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any, TypeVar

import orjson
from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from wattsplit.store.history.reader import HistoryReader, HistoryUnavailable
from wattsplit.web.backend import Backend
from wattsplit_models.errors import InputError, first_fault
from wattsplit_models.minutes import MINUTE_S


class Parameters(BaseModel):
    model_config = ConfigDict(extra="forbid")


P = TypeVar("P", bound=Parameters)


@dataclass(frozen=True)
class MeterView:
    """The meter that a request is about."""

    backend: Backend
    listing: dict[str, Any]  # as from `HistoryReader.meter`

    @property
    def id(self) -> str:
        return self.listing["id"]

    @property
    def reader(self) -> HistoryReader:
        return self.backend.history.reader

    @property
    def zone(self) -> tzinfo:
        return self.backend.time_zone(self.id)

    @property
    def now(self) -> int:
        """The end of its latest minute. That is the meter's present, in a replay too."""
        return self.listing["live"]["ts"] + MINUTE_S


def route(
    path: str, answer: Callable[[Any, P], Any], parameters: type[P], method: str = "GET"
) -> Route:
    """`answer` takes a MeterView if `path` has `{meter}`, else the Backend, and the parameters.

    Those come from the query for GET, else from the JSON body. It returns JSON or a Response.
    """

    def respond(request: Request, body: bytes) -> Response:
        subject = backend = request.app.state.backend
        if meter := request.path_params.get("meter"):
            listing = backend.history.reader.meter(meter)
            if listing is None:
                raise HTTPException(404, f"no meter {meter!r} has been heard")
            subject = MeterView(backend, listing)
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
        return await run_in_threadpool(respond, request, body)

    return Route(path, endpoint, methods=[method])


def _json(content: Any, status: int = 200) -> Response:
    body = orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, status, media_type="application/json")


ERROR_HANDLERS: dict[Any, Callable[[Request, Any], Response]] = {
    HTTPException: lambda request, error: _json({"error": error.detail}, error.status_code),
    InputError: lambda request, error: _json({"error": str(error)}, 400),
    HistoryUnavailable: lambda request, error: _json({"error": str(error)}, 503),
}
