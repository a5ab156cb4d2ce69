"""The socket to the broker, shared with paho, which sees only the packets that are left to it."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, repeat
from typing import Any

import paho.mqtt.client as mqtt

CHUNK_BYTES = 1 << 16

_NOT_NOW = BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError


class Wire:
    """To paho it is a socket: `send`, `recv`, and all that the real one has."""

    def __init__(self, real: Any) -> None:
        self.socket: socket.socket = real
        self.unsent, self.unread, self.for_paho = bytearray(), bytearray(), bytearray()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.socket, name)

    def send(self, data: bytes) -> int:
        self.unsent += data
        return len(data)

    def recv(self, size: int) -> bytes:
        if not self.for_paho:
            raise BlockingIOError
        data = bytes(self.for_paho[:size])
        del self.for_paho[:size]
        return data

    def close(self) -> None:
        with suppress(OSError):
            self.drain()
        self.socket.close()

    def fill(self) -> bool:
        """Add to `unread`, and say whether there was anything. Raises OSError."""
        try:
            data = self.socket.recv(CHUNK_BYTES)
        except _NOT_NOW:
            return False
        if not data:
            raise ConnectionResetError
        self.unread += data
        return True

    def drain(self) -> None:
        """Send as much of `unsent` as the socket takes. Raises OSError."""
        with suppress(*_NOT_NOW):
            while self.unsent:
                del self.unsent[: self.socket.send(self.unsent)]


class WiredClient(mqtt.Client):
    """paho has no public way to share a socket or packet ids, so two of its own are overridden."""

    wire: Wire
    mids: Iterator[int]

    def _create_socket(self) -> Any:
        self.wire = Wire(super()._create_socket())
        self.mids = chain.from_iterable(repeat(range(1, 1 << 16)))
        return self.wire

    def _mid_generate(self) -> int:
        return next(self.mids)
