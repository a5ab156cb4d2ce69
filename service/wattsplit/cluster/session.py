"""The connection to NATS, and patience with it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from nats import errors
from nats.aio.client import Client
from nats.js.errors import APIError, NoStreamResponseError

from wattsplit.bus.client import read_password, tls_context
from wattsplit.cluster.subjects import Subjects
from wattsplit.settings.cluster import nats_urls
from wattsplit.settings.config import Config
from wattsplit_models.errors import InputError

REQUEST_S = 2.0
RETRY_S = 0.25
WRONG_SEQUENCE = (10071, 10164)  # JetStream's codes for a write that expected another revision

_NO_ROOM = (10002, 10023, 10028, 10047)
_PASSING = (
    TimeoutError,
    ConnectionError,
    NoStreamResponseError,
    errors.NoRespondersError,
    errors.ConnectionReconnectingError,
    errors.OutboundBufferLimitError,
    errors.StaleConnectionError,
)

T = TypeVar("T")

log = logging.getLogger("wattsplit")


class Outdated(Exception):
    """What this worker knows of a partition no longer holds. It must read it afresh."""


class _Client(Client):
    def _build_message(self, sid: int, subject: bytes, *rest: Any) -> Any:
        """A topic that is not UTF-8 would end nats-py's read loop, in one owner after another."""
        return super()._build_message(sid, subject.decode(errors="replace").encode(), *rest)


class Session:
    def __init__(self, client: Client, warn: Callable[[str], None]) -> None:
        self.client, self.js, self.warn = client, client.jetstream(timeout=REQUEST_S), warn
        version = client.connected_server_version
        self.subjects = Subjects(takes_dots=(version.major, version.minor) >= (2, 10))

    async def patiently(self, call: Callable[..., Awaitable[T]], *given: Any, **named: Any) -> T:
        """Try until JetStream answers, as it does not while it elects a leader.

        A try that timed out may still have taken effect.
        """
        while True:
            try:
                return await call(*given, **named)
            except (APIError, *_PASSING) as error:
                if isinstance(error, APIError) and not _may_pass(error):
                    raise
                self.warn(f"waiting for JetStream ({explain(error)})")
            await asyncio.sleep(RETRY_S)


def explain(error: BaseException) -> str:
    return getattr(error, "description", None) or str(error) or type(error).__name__


def _may_pass(error: APIError) -> bool:
    """10005: too few servers are up for the replicas."""
    return error.err_code == 10005 or (error.code == 503 and error.err_code not in _NO_ROOM)


@asynccontextmanager
async def connected(config: Config, warn: Callable[[str], None]) -> AsyncIterator[Session]:
    """Waits for a server to be there, and moves to another when it goes."""
    broker, client = config.broker, _Client()
    refusal: asyncio.Future[InputError] = asyncio.Future()

    async def on_error(error: Exception) -> None:
        cause = explain(error)
        if "authorization violation" in cause.lower() and not refusal.done():
            advice = "check broker.username and broker.password"
            refusal.set_result(InputError(f"{broker.url} refused the login: {advice}"))
        else:
            warn(f"no connection to NATS at {broker.url} ({cause}); trying again")

    connecting = asyncio.ensure_future(
        client.connect(
            nats_urls(broker, config.cluster),
            name="wattsplit",
            user=broker.username,
            password=read_password(broker),
            tls=tls_context(broker) if broker.uses_tls else None,
            error_cb=on_error,
            dont_randomize=True,
            max_reconnect_attempts=-1,
            reconnect_time_wait=1,
            ping_interval=2,
            max_outstanding_pings=3,
        )
    )
    try:
        either: list[asyncio.Future[Any]] = [connecting, refusal]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if refusal.done():
            raise refusal.result()
        await connecting
        yield Session(client, warn)
    finally:
        connecting.cancel()
        with suppress(OSError, errors.Error):
            await asyncio.wait_for(client.close(), 1)
