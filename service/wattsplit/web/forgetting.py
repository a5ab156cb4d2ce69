"""The route that deletes a meter."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from wattsplit.settings.fields import ID_RULE, is_meter_id
from wattsplit.web.backend import Backend, UnknownMeter
from wattsplit_models.errors import InputError


def forget(backend: Backend, meter: str) -> Response:
    if not is_meter_id(meter):
        raise InputError(ID_RULE)
    notes = backend.outlasting(meter)
    try:
        backend.forget(meter)
    except UnknownMeter:
        cause = f"nothing is stored about {meter!r}: it was never heard, or is forgotten already"
        raise HTTPException(404, cause) from None
    except OSError as error:
        raise HTTPException(503, str(error)) from error
    return JSONResponse({"forgotten": meter, "notes": notes})


async def _endpoint(request: Request) -> Response:
    """Not a `route`: a meter that no list shows may still have left something."""
    if request.query_params:
        raise InputError("forgetting takes no parameters")
    state, meter = request.app.state, request.path_params["meter"]
    return await state.slow_turns.take(request, lambda: forget(state.backend, meter))


ROUTES = [Route("/meters/{meter}", _endpoint, methods=["DELETE"])]
