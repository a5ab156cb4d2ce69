"""Where the minutes that wait to be revised are kept meanwhile: up to half of a meter's state.

It is a file with no name, which ends with the process. The saved states hold the same bytes.
"""

import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO

PLACE_BYTES = 1 << 15  # two days of a meter with every field; the file has holes for the rest


class DiskShelf:
    """What it has no room for stays in memory, so a full disk loses nothing."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file: IO[bytes] | None = None
        self._count = 0
        self._free: list[int] = []

    def put(self, place: int | None, offset: int, data: bytes) -> int | None:
        own = self._take() if place is None else place
        if offset + len(data) <= PLACE_BYTES and self._write(own, offset, data):
            return own
        if place is None:
            self._free.append(own)
        return None

    def get(self, place: int, size: int) -> bytes:
        assert self._file
        return os.pread(self._file.fileno(), size, place * PLACE_BYTES)

    def clear(self, place: int, size: int) -> None:
        self._write(place, 0, bytes(size))  # a forgotten meter leaves no readings
        self._free.append(place)

    def _take(self) -> int:
        if self._free:
            return self._free.pop()
        self._count += 1
        return self._count - 1

    def _write(self, place: int, offset: int, data: bytes) -> bool:
        with suppress(OSError, ValueError):  # the second once the file is closed
            self._file = self._file or tempfile.TemporaryFile(buffering=0, dir=self._folder)  # noqa: SIM115
            return os.pwrite(self._file.fileno(), data, place * PLACE_BYTES + offset) == len(data)
        return False

    def close(self) -> None:
        if self._file:
            self._file.close()

    __del__ = close
