"""Starlette and uvicorn, in a thread beside the service."""

import mimetypes
import os
import socket
import threading
from collections.abc import Callable
from pathlib import Path

import uvicorn
from prometheus_client.exposition import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from wattsplit.settings.web import HttpSettings
from wattsplit.web import api, connections, fleet, forgetting, importing, switching, teaching
from wattsplit.web.backend import Backend
from wattsplit.web.endpoint import ERROR_HANDLERS
from wattsplit.web.guard import Guard
from wattsplit.web.turns import Turns
from wattsplit_models.errors import InputError

__all__ = ["STATIC", "AppServer", "Backend", "HttpServer"]

STATIC = Path(__file__).parent / "static"
SHUTDOWN_S = 2


class AppServer:
    """Listens from the moment that it is made."""

    def __init__(self, settings: HttpSettings, app: ASGIApp) -> None:
        config = uvicorn.Config(
            Guard(app, settings.read_token(), settings.trusted_proxy),
            http=connections.HttpConnection,
            backlog=connections.ACCEPTED_AT_ONCE,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=4 * connections.MAX_CONNECTIONS,  # requests may outlive theirs
            timeout_graceful_shutdown=SHUTDOWN_S,
        )
        listener = _listen(settings.host, settings.port)
        self.port: int = listener.getsockname()[1]
        self.url = settings.url(self.port)
        self._server = connections.Server(config)
        self._thread = threading.Thread(
            target=self._server.run, args=([listener],), name="http", daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join(SHUTDOWN_S + 1)


class HttpServer(AppServer):
    def __init__(self, settings: HttpSettings, backend: Backend) -> None:
        super().__init__(settings, _app(backend))


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise InputError(
            f"cannot serve HTTP on {host}:{port} ({reason}): change --http-port or http.host"
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def _app(backend: Backend) -> ASGIApp:
    mimetypes.add_type("text/javascript", ".js")  # Windows may say otherwise, which stops modules

    scrapes = Turns()

    async def metrics(request: Request) -> Response:
        return await scrapes.take(
            request, lambda: Response(backend.metrics(), media_type=CONTENT_TYPE_LATEST)
        )

    def probe(path: str, check: Callable[[], str | None]) -> Route:
        async def answer(request: Request) -> Response:  # it waits for no thread
            problem = check()
            return PlainTextResponse(f"{problem or 'ok'}\n", 503 if problem else 200)

        return Route(path, answer)

    routes = [
        Route("/metrics", metrics),
        probe("/healthz", backend.health),
        probe("/readyz", backend.ready),
        Route("/", lambda request: FileResponse(STATIC / "index.html")),
        Mount("/static", StaticFiles(directory=STATIC)),
        Mount(
            "/api",
            routes=[
                *api.ROUTES,
                *fleet.ROUTES,
                *switching.ROUTES,
                *teaching.ROUTES,
                *importing.ROUTES,
                *forgetting.ROUTES,
            ],
        ),
    ]
    app = Starlette(routes=routes, exception_handlers=ERROR_HANDLERS)
    app.state.backend, app.state.turns = backend, Turns()
    app.state.slow_turns = Turns()  # so that the page does not wait behind these
    return GZipMiddleware(app, compresslevel=1)
