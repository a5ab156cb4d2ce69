"""The fleet's days as a table, with a row for each meter and date. One date is held at a time."""

import os
import threading
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.responses import StreamingResponse

from wattsplit.outputs.roll.roll import Roll
from wattsplit.outputs.tables import spreadsheet_text
from wattsplit.store.days import figures as f
from wattsplit_models.arrays import Array
from wattsplit_models.faults import ANY_FAULT
from wattsplit_models.minutes import DAY_S, MINUTE_S, flag_names

if TYPE_CHECKING:  # it takes a while to load, and most services never export
    import polars as pl

ROWS = 20_000  # in a piece
CHUNK_BYTES = 1 << 20
AT_ONCE = 2

Chunks = Generator[bytes, None, None]

_free = threading.Semaphore(AT_ONCE)


class Download(StreamingResponse):
    """It makes its first chunk at once, so that an early failure is answered with its cause."""

    def __init__(self, chunks: Chunks, headers: dict[str, str], media_type: str) -> None:
        if not _free.acquire(blocking=False):
            raise HTTPException(503, f"{AT_ONCE} exports are under way: ask again after them")
        with ExitStack() as stack:
            stack.callback(_free.release)
            first = next(stack.enter_context(closing(chunks)))
            self._finish = stack.pop_all().close
        super().__init__(chain([first], chunks), 200, headers, media_type)

    async def __call__(self, *call: Any) -> None:
        try:
            await super().__call__(*call)
        finally:
            await run_in_threadpool(self._finish)


def csv(roll: Roll, days: list[int]) -> Chunks:
    for number, piece in enumerate(_pieces(roll, days, spreadsheet_text)):
        text = piece.write_csv(include_header=not number, datetime_format="%Y-%m-%dT%H:%M:%SZ")
        yield text.encode()


def parquet(roll: Roll, days: list[int]) -> Chunks:
    """Polars writes into a pipe, which holds it back, and stops it when the client goes."""
    from polars.io.plugins import register_io_source

    pieces, failures = _pieces(roll, days, str), []

    def source(*_: Any) -> Iterator["pl.DataFrame"]:
        try:
            yield from pieces
        except Exception as error:  # Polars would hide it, and may then keep the pipe open
            failures.append(error)

    table = register_io_source(source, schema=next(pieces).schema)
    reading, writing = os.pipe()

    def write() -> None:
        with open(writing, "wb") as pipe:  # noqa: PTH123
            table.sink_parquet(pipe, row_group_size=5 * ROWS)

    with ThreadPoolExecutor(1) as pool, open(reading, "rb") as pipe:  # noqa: PTH123
        written = pool.submit(write)
        for chunk in iter(lambda: pipe.read(CHUNK_BYTES), b""):
            if failures:  # before the footer, with which a part would pass for the whole
                raise failures[0]
            yield chunk
        written.result()


def _pieces(roll: Roll, days: list[int], as_text: Any) -> Iterator["pl.DataFrame"]:
    """The first has no rows. In each date the meters are in natural order."""
    import polars as pl

    rows = roll.table.ordered()
    ids = pl.Series([as_text(roll.table.ids[row]) for row in rows.tolist()], dtype=pl.String)
    keys = roll.table.records["key"][rows]
    yield _table(ids[:0], np.zeros(0, f.FIGURES))
    for day in days:
        found = roll.days.folder.figures(day)  # in the order of their keys
        if not len(found):
            continue
        at = found["key"].searchsorted(keys).clip(max=len(found) - 1)
        having = np.flatnonzero(found["key"][at] == keys)
        for start in range(0, len(having), ROWS):
            some = having[start : start + ROWS]
            yield _table(ids.gather(some), found[at[some]])


def _table(ids: "pl.Series", days: Array) -> "pl.DataFrame":
    import polars as pl

    def words(choices: Any, picks: Array) -> pl.Series:
        return pl.Series(list(choices), dtype=pl.String).gather(picks.astype(np.int64))

    peak_ts = days["day"].astype(np.int64) * DAY_S + days["peak_at"].astype(np.int64) * MINUTE_S
    faults, which = np.unique(days["flags"] & ANY_FAULT, return_inverse=True)
    kwh = days["kwh"].astype(float).round(4)
    columns = {
        "meter_id": ids,
        "date": pl.Series(days["day"].copy()).cast(pl.Date),
        "minutes": days["minutes"].astype(np.int32),
        **{f"{name}_kwh": kwh[:, column] for column, name in enumerate(f.ENERGIES)},
        "peak_w": days["peak_w"].astype(float).round(1),
        "peak_ts": pl.Series(1000 * peak_ts).cast(pl.Datetime("ms", "UTC")),
        "health": words(
            ("ok", "poor_fit", "bad_signal"), f.is_misfit(days) + 2 * f.is_faulty(days)
        ),
        "faults": words((" ".join(flag_names(bits)) or None for bits in faults.tolist()), which),
    }
    for column, name in enumerate(f.JUDGED):
        answers = days["answers"][:, column]
        columns[f"has_{name}"] = words(f.ANSWERS, answers)
        confidence = np.where(answers > 0, days["confidence"][:, column] / 100, np.nan)
        columns[f"has_{name}_confidence"] = confidence
    return pl.DataFrame(columns, nan_to_null=True)
