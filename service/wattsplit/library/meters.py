"""The same work for each meter of a long table. One that fails stops no other."""

import logging
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import filterfalse
from typing import Any, Generic, NamedTuple, TypeVar

from wattsplit.importing import names
from wattsplit.importing.blocks import Excerpt
from wattsplit.importing.long_table import NO_ID, LongTable
from wattsplit.importing.meter_ids import shown
from wattsplit.importing.meter_rows import MeterRows
from wattsplit.importing.options import FileOptions
from wattsplit.importing.series import log
from wattsplit.library import cores
from wattsplit_models.engine import Progress
from wattsplit_models.errors import InputError

R = TypeVar("R")

BATCH_ROWS, BATCH_METERS = 5000, 32
_TOLD_IN_FULL = 3  # failures of one sort; the others are only named
_DIED = "its process was stopped (out of memory?)"

Task = tuple[MeterRows, Mapping[str, Any]]


class MeterData(NamedTuple):
    id: str
    tables: list[Excerpt]
    options: FileOptions
    extra: Any  # what else is its own, such as a model
    lacking: set[str]

    def lacks(self, column: str) -> bool:
        """Whether only other meters have it. Then it is not asked of this one."""
        return names.key(column) in self.lacking


def meter_data(batch: MeterRows, meter: str, extra: Any = None) -> MeterData:
    tables, options = batch.tables(meter), batch.options
    data = MeterData(meter, tables, options, extra, batch.lacking(tables))
    if not options.appliances:
        return data
    own = tuple(filterfalse(data.lacks, options.appliances))
    return data._replace(options=replace(options, appliances=own))


class _Answer(NamedTuple):
    meter: str
    value: Any = None
    cause: str = ""  # of its failure
    notes: tuple[str, ...] = ()


class Tally:
    """What went wrong. Meters with the same to tell are told together."""

    def __init__(self, table: LongTable) -> None:
        self.total, self.failed = len(table.ids), dict[str, str]()
        self._notes: dict[str, tuple[str, str, int]] = {}  # sort -> the first meter, its text, all
        if table.has_unnamed:
            origin, line = table.first_rows[NO_ID]
            self.failed[NO_ID] = (
                f"{origin.path}: left out {table.counts[NO_ID]:,} row(s) with no "
                f"{table.column}, from {origin.row_word} {line}"
            )

    @property
    def done(self) -> int:
        return self.total - len(self.failed.keys() - {NO_ID})

    def note(self, meter: str, texts: tuple[str, ...]) -> None:
        for sort, text in {_sort_of(text): text for text in reversed(texts)}.items():
            first, text, count = self._notes.get(sort, (meter, text, 0))
            self._notes[sort] = first, text, count + 1

    @contextmanager
    def trying(self, meter: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.failed[meter] = str(error)

    def notes(self) -> Iterator[str]:
        for meter, text, count in self._notes.values():
            others = f", and likewise {count - 1:,} more" if count > 1 else ""
            yield f"meter {shown(meter)}{others}: {text}"

    def failures(self) -> Iterator[str]:
        sorts = defaultdict(list)
        for meter, cause in self.failed.items():
            sorts[_sort_of(cause)].append(meter)
        for meters in sorts.values():
            for meter in meters[:_TOLD_IN_FULL]:
                yield (f"meter {shown(meter)} failed: " if meter else "") + self.failed[meter]
            if others := meters[_TOLD_IN_FULL:]:
                yield f"and likewise {len(others):,} more: {', '.join(map(shown, others))}"

    def check(self) -> None:
        """Raises InputError if there is nothing to show."""
        if not self.done:
            meter, cause = next((meter, cause) for meter, cause in self.failed.items() if meter)
            start = f"all {self.total:,} meters failed, such as" if self.total > 1 else "meter"
            raise InputError(f"{start} {shown(meter)}: {cause}")


def _sort_of(text: str) -> str:
    return re.sub(r"[-+]?\d[\d,.]*|(?<=\d: )'[^']*'", "0", text)


def each_meter(
    table: LongTable,
    work: Callable[[MeterData], R],
    take: Callable[[str, R], object],
    progress: Progress = lambda share: None,
    extras: Callable[[list[str]], Mapping[str, Any]] = lambda ids: {},
) -> Tally:
    """`work` runs on any core, so it must pickle. `take` gets its results here, in order."""
    tally, count = Tally(table), min(cores.core_count(), len(table.ids))
    tasks = ((table.take(ids), extras(ids)) for ids in _groups(table, count))
    rows, total = 0, sum(table.counts.values())
    with closing(cores.spread(_Batches(work), tasks, count, _lost)) as results:
        for meter, value, cause, notes in (answer for batch in results for answer in batch):
            if cause:
                tally.failed[meter] = cause
            else:
                tally.note(meter, notes)
                with tally.trying(meter):
                    take(meter, value)
            progress((rows := rows + table.counts[meter]) / total)
    return tally


def _groups(table: LongTable, core_count: int) -> Iterator[list[str]]:
    """Small enough to keep every core busy to the end."""
    most = min(BATCH_METERS, len(table.ids) // (8 * core_count))
    group: list[str] = []
    rows = 0
    for meter in table.ids:
        group.append(meter)
        if (rows := rows + table.counts[meter]) >= BATCH_ROWS or len(group) >= most:
            yield group
            group, rows = [], 0
    if group:
        yield group


def _lost(task: Task) -> list[_Answer]:
    return [_Answer(meter, cause=_DIED) for meter in task[0].numbers]


@dataclass
class _Batches(Generic[R]):
    work: Callable[[MeterData], R]

    def __call__(self, task: Task) -> list[_Answer]:
        return [self._answer(meter, *task) for meter in task[0].numbers]

    def _answer(self, meter: str, batch: MeterRows, extras: Mapping[str, Any]) -> _Answer:
        try:
            with _kept_back() as notes:
                value = self.work(meter_data(batch, meter, extras.get(meter)))
        except InputError as error:
            return _Answer(meter, cause=str(error))
        except MemoryError:
            return _Answer(meter, cause="out of memory")
        except Exception as error:  # our own fault, which must not cost the others their results
            return _Answer(meter, cause=f"{error!r}: --meter shows where")
        return _Answer(meter, value, notes=tuple(notes))


@contextmanager
def _kept_back() -> Iterator[list[str]]:
    """The warnings of this thread."""
    notes: list[str] = []
    thread = threading.get_ident()

    def keep(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            notes.append(record.getMessage())
        return record.thread != thread

    log.addFilter(keep)
    try:
        yield notes
    finally:
        log.removeFilter(keep)
