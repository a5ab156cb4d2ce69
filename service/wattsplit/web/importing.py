"""The routes under /api/import. Each answers with the state of the one import."""

from collections.abc import Callable
from typing import Any

from pydantic import Field
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from wattsplit.importing.options import FileOptions
from wattsplit.past import upload
from wattsplit.past.importer import Busy, Importer
from wattsplit.settings.fields import MeterId
from wattsplit.web.backend import Backend
from wattsplit.web.endpoint import P, Parameters, route
from wattsplit_models.errors import InputError


class Begin(Parameters):
    meter: MeterId
    files: list[upload.File]


class OfUpload(Parameters):
    id: str = Field(max_length=64)


class Read(OfUpload):
    options: FileOptions = FileOptions()
    ignored: list[str] = []  # columns


class Store(OfUpload):
    replace: bool = False  # first drop what earlier imports put in


def describe(backend: Backend, _: Parameters | None = None) -> dict[str, Any]:
    importer = _importer(backend)
    limits = {"part_bytes": upload.PART_BYTES, "usual_meter": importer.usual_meter}
    if not (job := importer.job):
        return {"state": "idle", **limits}
    return {
        "id": job.id,
        "state": job.state,  # before the rest, which is complete by the time that it changes
        "meter": job.meter,
        "time_zone": str(backend.time_zone(job.meter)),
        "files": [file.name for file in job.upload.files],
        "progress": round(job.progress, 3),
        "contents": job.result.contents.model_dump(),
        "stored": job.stored,
        **limits,
    }


async def receive(request: Request) -> Response:
    """The body is a part of a file, as it is."""
    data, place = await request.body(), request.path_params

    def respond() -> Response:
        details = place["id"], place["number"], place["offset"], data
        return JSONResponse(_do(request.app.state.backend, lambda it: it.receive(*details)))

    return await request.app.state.turns.take(request, respond)


def _importer(backend: Backend) -> Importer:
    if not backend.importer:
        raise InputError("a cluster keeps no history to import into")
    return backend.importer


def _do(backend: Backend, deed: Callable[[Importer], None]) -> dict[str, Any]:
    try:
        deed(_importer(backend))
    except Busy as error:
        raise HTTPException(409, str(error)) from error
    except OSError as error:
        raise HTTPException(503, f"the files could not be stored: {error.strerror}") from error
    return describe(backend)


def _step(name: str, parameters: type[P], deed: Callable[[Importer, P], None]) -> Route:
    def answer(backend: Backend, asked: P) -> dict[str, Any]:
        return _do(backend, lambda importer: deed(importer, asked))

    return route(f"/import/{name}", answer, parameters, "POST")


ROUTES = [
    route("/import", describe, Parameters),
    _step("begin", Begin, lambda it, asked: it.begin(asked.meter, asked.files)),
    Route("/import/part/{id}/{number:int}/{offset:int}", receive, methods=["POST"]),
    _step("read", Read, lambda it, asked: it.read(asked.id, asked.options, asked.ignored)),
    _step("store", Store, lambda it, asked: it.store(asked.id, asked.replace)),
    _step("cancel", OfUpload, lambda it, asked: it.cancel(asked.id)),
]
