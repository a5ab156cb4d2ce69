"""The route that deletes a meter."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from wattsplit.settings.config import Config
from wattsplit.settings.fields import ID_RULE, is_meter_id
from wattsplit.web.backend import Backend, UnknownMeter
from wattsplit_models.errors import InputError


def outlasting_anywhere(config: Config, meter: str) -> list[str]:
    """Of a node's notes and a cluster's."""
    notes = ["If it still publishes, it comes back as a new meter that counts from zero."]
    lists = {
        "meters": config.meters,
        "history.meters": config.history.meters,
        "homeassistant.meters": config.homeassistant.meters,
    }
    if names := [name for name, meters in lists.items() if meter in meters]:
        notes.append(
            f"The configuration still names it, under {' and '.join(names)}: take it out and "
            "restart, or it is listed and listened for as a new meter."
        )
    return notes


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
