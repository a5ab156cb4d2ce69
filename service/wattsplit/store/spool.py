"""A small file for the journal's newest inputs, until they are worth a commit.

A commit costs an SD card tens of KB, however little it holds. A line here outlives the process as
soon as it is written, and lines share the one page that `sync` then writes.
"""

import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

_sync = getattr(os, "fdatasync", os.fsync)


class Spool:
    """Writing raises OSError."""

    def __init__(self, path: Path) -> None:
        path.touch(0o600)
        self._file = path.open("r+b", buffering=0)
        self._end = 0

    def lines(self) -> Iterator[Any]:
        """Up to the first that is torn. They may be left from before a `rewind`."""
        self._file.seek(0)
        for line in self._file.readall().split(b"\n"):
            if line + b"\n" != _framed(line[8:]):
                return
            yield orjson.loads(line[8:])

    def add(self, value: Any) -> None:
        line = _framed(orjson.dumps(value))
        self._file.seek(self._end)
        if self._file.write(line) != len(line):
            raise OSError(f"{self._file.name}: the disk is full")
        self._end += len(line)

    def sync(self) -> None:
        _sync(self._file.fileno())

    def rewind(self) -> None:
        """The file keeps its length, since a new one would cost a write of its own."""
        self._end = 0

    def clear(self) -> None:
        self._file.truncate(0)
        self._end = 0

    def close(self) -> None:
        self._file.close()


def _framed(data: bytes) -> bytes:
    return b"%08x%s\n" % (zlib.crc32(data), data)
