"""Limits on connections. uvicorn alone waits for ever on a client that neither sends nor reads."""

import asyncio
import socket
import time
from typing import Any

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

MAX_CONNECTIONS = 256  # with a file each, that leaves room under the usual limit of 1,024
ACCEPTED_AT_ONCE = 16
REQUEST_S = 10.0  # to send a whole request
UNREAD_S = 30.0  # to take any of an answer
WATCH_S = 1.0


class HttpConnection(H11Protocol):
    """Closed when its client is too slow, or to make room, so that a probe always gets in."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._progress_s, self._unsent = time.monotonic(), 0
        self._watch()
        others: set[Any] = self.connections
        if len(others) > MAX_CONNECTIONS:
            min(others, key=lambda each: (each._is_in_our_hands, each._progress_s))._drop()

    def on_response_complete(self) -> None:
        self._progress_s = time.monotonic()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    @property
    def _is_in_our_hands(self) -> bool:
        is_asked = self.cycle and not (self.cycle.more_body or self.cycle.response_complete)
        return bool(is_asked) and not self.transport.get_write_buffer_size()

    def _watch(self) -> None:
        self._timer: asyncio.TimerHandle = self.loop.call_later(WATCH_S, self._watch)
        now_s, unsent = time.monotonic(), self.transport.get_write_buffer_size()
        if self._is_in_our_hands or unsent != self._unsent:
            self._progress_s, self._unsent = now_s, unsent
        elif now_s - self._progress_s > (UNREAD_S if unsent else REQUEST_S):
            self._drop()

    def _drop(self) -> None:
        self.connections.discard(self)
        self.transport.abort()  # `close` would wait for the client to read


class Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """asyncio has one `backlog` for the kernel's queue and for how many it accepts in one go.

        Only the second takes files, so only that stays short.
        """
        await super().startup(sockets)
        for listener in sockets or ():
            listener.listen(socket.SOMAXCONN)
