"""Bounds the memory and the threads that requests take."""

import asyncio
from collections.abc import Callable

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

AT_ONCE = 4
MAX_IN_HAND = 128


class Turns:
    """A few requests are worked on, more wait, and the rest are refused."""

    def __init__(self) -> None:
        self._free, self._in_hand = asyncio.Semaphore(AT_ONCE), 0

    async def take(self, request: Request, respond: Callable[[], Response]) -> Response:
        if self._in_hand >= MAX_IN_HAND:
            raise HTTPException(503, "too many requests are waiting: ask again shortly")
        self._in_hand += 1
        try:
            async with self._free:
                if await request.is_disconnected():
                    raise ClientDisconnect
                return await run_in_threadpool(respond)
        finally:
            self._in_hand -= 1
