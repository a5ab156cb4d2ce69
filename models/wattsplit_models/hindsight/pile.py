"""Bytes that only grow, and are read about once a day. So they need not wait in memory."""

from typing import Protocol


class Shelf(Protocol):
    def put(self, place: int | None, offset: int, data: bytes) -> int | None:
        """Write at a place, or a new one. Returns it, or None if there is no room."""

    def get(self, place: int, size: int) -> bytes: ...

    def clear(self, place: int, size: int) -> None: ...


class Pile:
    __slots__ = ("_place", "_shelf", "_size", "top")

    def __init__(self, data: bytes = b"") -> None:
        self.top = data  # what is not on the shelf; add to it
        self._shelf: Shelf | None = None
        self._place: int | None = None
        self._size = 0

    def __bytes__(self) -> bytes:
        if not self._shelf or self._place is None:
            return self.top
        return self._shelf.get(self._place, self._size) + self.top

    def shelve(self, shelf: Shelf) -> None:
        if len(self.top) < 128:  # not worth a write
            return
        if (place := shelf.put(self._place, self._size, self.top)) is not None:
            self._shelf, self._place, self._size = shelf, place, self._size + len(self.top)
            self.top = b""

    def __del__(self) -> None:
        if self._shelf and self._place is not None:
            self._shelf.clear(self._place, self._size)
