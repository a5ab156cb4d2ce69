"""Rows that wait on disk, in a file with no name, so that no way of ending leaves them behind."""

import io
import tempfile
import weakref
from collections import deque
from collections.abc import Iterator

import numpy as np
import polars as pl

from wattsplit_models.arrays import Array

METER = "meter"  # a run's column of meters' numbers
PAGE_ROWS = 4096
_IN_MEMORY_BYTES = 32 << 20

Page = tuple[int, int]  # its place in the file, and its size


def packed(rows: pl.DataFrame) -> bytes:
    return rows.write_ipc(None, compression="lz4").getvalue()


class Pages:
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, data: bytes) -> Page:
        """`data` is `packed` rows."""
        try:
            return self._file.seek(0, io.SEEK_END), self._file.write(data)
        except OSError as error:
            error.filename = f"{tempfile.gettempdir()} (set TMPDIR to use another folder)"
            raise

    def read(self, page: Page) -> pl.DataFrame:
        self._file.seek(page[0])
        return pl.read_ipc(self._file.read(page[1]))


class SortedRun:
    """Rows in the order of their meters. They are read once, from the first to the last."""

    def __init__(self, pages: Pages, rows: pl.DataFrame) -> None:
        self._pages, self._rest = pages, rows.clear()
        self._waiting = deque(
            (part[METER][0], pages.add(packed(part))) for part in rows.iter_slices(PAGE_ROWS)
        )

    def take(self, ranks: Array, start: int, stop: int) -> Iterator[pl.DataFrame]:
        """The rows of the meters from rank `start` to `stop`. `ranks` has that of each number."""
        while True:
            if len(self._rest):
                first, last = np.searchsorted(ranks[self._rest[METER].to_numpy()], (start, stop))
                if first < last:
                    yield self._rest[first:last]
                self._rest = self._rest[last:]
            if len(self._rest) or not self._waiting or ranks[self._waiting[0][0]] >= stop:
                return
            self._rest = self._pages.read(self._waiting.popleft()[1])
