"""Wakes the service's thread from its wait for the broker."""

import socket
import threading
from contextlib import suppress


class Bell:
    """Once it is rung, from any thread, it is readable until `clear`."""

    def __init__(self) -> None:
        self._ear, self._rope = socket.socketpair()
        self._ear.setblocking(False)
        self._rope.setblocking(False)
        self._is_rung = False  # which spares a busy service the system call

    def fileno(self) -> int:
        return self._ear.fileno()

    def ring(self) -> None:
        with suppress(OSError):  # it is closed, or rung enough
            self._rope.send(b"\0")
        self._is_rung = True

    def ring_at(self, event: threading.Event) -> None:
        def wait() -> None:
            event.wait()
            self.ring()

        threading.Thread(target=wait, name="bell", daemon=True).start()

    def clear(self) -> None:
        if self._is_rung:
            self._is_rung = False
            with suppress(BlockingIOError):
                self._ear.recv(1 << 16)

    def close(self) -> None:
        self._rope.close()
        self._ear.close()
