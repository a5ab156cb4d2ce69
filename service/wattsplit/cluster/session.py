"""The connection to NATS, and patience with it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

import orjson
from nats import errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js.api import RawStreamMsg
from nats.js.errors import APIError, NoStreamResponseError, NotFoundError

from wattsplit.bus.client import read_password, tls_context
from wattsplit.settings.cluster import nats_urls
from wattsplit.settings.config import Config
from wattsplit_models.errors import InputError

OLDEST_SERVER = 2, 14  # before it, a consumer cannot be reset
REQUEST_S = 2.0
RETRY_S = 0.25
WRONG_SEQUENCE = (10071, 10164)  # JetStream's codes for a write that expected another revision
EXPECTED_REVISION = "Nats-Expected-Last-Subject-Sequence"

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
Json = dict[str, Any]


class Outdated(Exception):
    """What this worker knows of a partition no longer holds. It must read it afresh."""


class _Client(Client):
    """A task that is cancelled ends, at the latest when it next sends something.

    nats-py can swallow a cancellation, and so does Python 3.11's `wait_for`, if the answer comes
    with it. Task groups, timeouts and `asyncio.run` cancel only once, and would wait for ever.
    """

    async def publish(self, *given: Any, **named: Any) -> None:
        await super().publish(*given, **named)
        _obey_cancellation()

    async def request(self, *given: Any, **named: Any) -> Msg:
        try:
            return await super().request(*given, **named)
        finally:
            _obey_cancellation()

    def _build_message(self, sid: int, subject: bytes, *rest: Any) -> Any:
        """A topic that is not UTF-8 would end nats-py's read loop, in one owner after another."""
        return super()._build_message(sid, subject.decode(errors="replace").encode(), *rest)


def _obey_cancellation() -> None:
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError


class Session:
    def __init__(self, client: Client, warn: Callable[[str], None]) -> None:
        self.client, self.js, self.warn = client, client.jetstream(timeout=REQUEST_S), warn

    async def ask(self, subject: str, request: Json | None = None) -> Json:
        """JetStream's own API, patiently. nats-py's classes drop the fields that they lack."""

        async def once() -> Json:
            data = orjson.dumps(request) if request else b""
            reply = await self.client.request(f"$JS.API.{subject}", data, REQUEST_S)
            answer: Json = orjson.loads(reply.data)
            if "error" in answer:
                APIError.from_error(answer["error"])  # raises it
            return answer

        return await self.patiently(once)

    async def stream(self, name: str) -> Json:
        return await self.ask(f"STREAM.INFO.{name}")

    async def last(self, stream: str, subject: str) -> RawStreamMsg | None:
        with suppress(NotFoundError):
            return await self.patiently(self.js.get_last_msg, stream, subject)
        return None

    async def purge(self, stream: str, subject: str, last: int) -> None:
        """Up to this message: a later one is news."""
        await self.patiently(self.js.purge_stream, stream, seq=last + 1, subject=subject)

    async def update(self, config: Json, **changes: Any) -> None:
        """Change a stream that has this configuration."""
        if config | changes != config:
            await self.ask(f"STREAM.UPDATE.{config['name']}", config | changes)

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


async def end(*tasks: asyncio.Task[None]) -> None:
    """More than once, since their tidying up may wait for a server that has gone."""
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=0.1)


def _may_pass(error: APIError) -> bool:
    """Too few servers may be up for the replicas. NATS says so under more than one code."""
    is_early = "no suitable peers" in explain(error)
    return is_early or (error.code == 503 and error.err_code not in _NO_ROOM)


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
        version = client.connected_server_version
        if (version.major, version.minor) < OLDEST_SERVER:
            raise InputError(
                f"{broker.url} is NATS {version.major}.{version.minor}, which loses acknowledged "
                "readings: upgrade every server to {}.{} or later".format(*OLDEST_SERVER)
            )
        yield Session(client, warn)
    finally:
        connecting.cancel()
        with suppress(OSError, errors.Error):
            await asyncio.wait_for(client.close(), 1)
