"""Serves one page and its API, in place of the dashboard."""

from starlette.applications import Starlette
from starlette.responses import FileResponse, PlainTextResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from wattsplit.settings.web import HttpSettings
from wattsplit.web.endpoint import ERROR_HANDLERS
from wattsplit.web.server import STATIC, AppServer
from wattsplit.web.turns import Turns


def serve_page(http: HttpSettings, page: str, api: list[Route]) -> AppServer:
    routes = [
        Route("/", lambda request: FileResponse(STATIC / page)),
        Route("/healthz", lambda request: PlainTextResponse("ok\n")),
        Mount("/static", StaticFiles(directory=STATIC)),
        Mount("/api", routes=api),
    ]
    app = Starlette(routes=routes, exception_handlers=ERROR_HANDLERS)
    app.state.backend, app.state.turns = None, Turns()
    return AppServer(http, app)
