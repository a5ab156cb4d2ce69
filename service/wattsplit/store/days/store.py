"""Takes days and lines, and writes them from a thread of its own."""

import logging
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial, reduce
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

from wattsplit.store.days import mending
from wattsplit.store.days.figures import key_of
from wattsplit.store.days.folder import (
    ALL_DAYS,
    FAILURES,
    FOLDER,
    DayFolder,
    DaysUnavailable,
    is_damage,
)
from wattsplit.store.days.lines import Line, Lines
from wattsplit.store.days.month import Month
from wattsplit.store.days.part import DayPart, joined, underlaid
from wattsplit_models.minutes import DAY_S

WRITE_EVERY_S = 0.5
RETRY_EVERY_S = 2
PAUSE_S = 0.01  # between two writes of what is salvaged
OPEN_FILES = 4

T = TypeVar("T")

log = logging.getLogger("wattsplit")


class DayStore:
    """A failure of the disk is logged and tried again, and a damaged file is mended."""

    def __init__(self, state_dir: Path, *, months: int = 1200, fsync: bool = False) -> None:
        """It keeps the latest `months` that have days."""
        self.folder = DayFolder(state_dir / FOLDER)
        self.problem: str | None = None  # why the last write failed
        self._months, self._fsync = months, fsync
        self._files: dict[Path, Any] = {}  # the last one used comes last
        self._parts: deque[DayPart] = deque()
        self._lines: dict[str, Line] = {}
        self._dropped: set[str] = set()
        self._unread = deque(mending.unfinished_months(self.folder))
        self._taking, self._writing, self._mending = (threading.Lock() for _ in range(3))
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="days", daemon=True)
        self._thread.start()

    def add(self, part: DayPart) -> None:
        """Adding it again changes nothing."""
        self._parts.append(part)

    def put_line(self, meter: str, line: Line) -> None:
        with self._taking:
            self._lines[meter] = line.after(self._lines.get(meter))

    def drop_line(self, meter: str) -> None:
        with self._taking:
            self._lines.pop(meter, None)
            self._dropped.add(meter)

    def records(self) -> list[tuple[str, bytes]]:
        with self._writing:
            return self._use(self.folder.lines_path, lambda lines: list(lines.records()))

    def lines(self, meters: list[str]) -> dict[str, Line]:
        """With what is still to be written. Their records are not given."""
        waiting = {meter: line for meter in meters if (line := self._lines.get(meter))}
        stored = self.folder.lines(meter for meter in meters if meter not in self._dropped)
        return stored | {meter: line.after(stored.get(meter)) for meter, line in waiting.items()}

    def parts(self, meter: str, day: int) -> list[DayPart]:
        """Of one date, in time order, with what is still to be written."""
        own = key_of(meter), day
        waiting = [p for p in self._parts.copy() if (p.figures["key"], p.figures["day"]) == own]
        return reduce(joined, waiting, self.folder.parts(meter, range(day, day + 1)))

    def secure(self) -> None:
        """Returns when every day so far is on the disk, or raises DaysUnavailable."""
        if self._parts or self._dropped:
            self.flush()

    def flush(self) -> None:
        """Raises DaysUnavailable. What was not written goes on waiting."""
        with self._reporting():
            self._write()

    def finish_mending(self) -> None:
        """Salvage damaged months, while others' writes go on. Raises DaysUnavailable."""
        with self._mending:
            while self._unread:
                self._salvage(path := self._unread[0])
                with self._writing, suppress(OSError):  # the next start salvages it again
                    self._unread.popleft()
                    if path not in self._unread:  # it may have been damaged again
                        mending.end(path)

    def erase(self, meter: str) -> None:
        """Leave no byte of it, nor its share of the sums. After DaysUnavailable, call it again."""
        self.drop_line(meter)
        self.flush()
        self._in_each_month(partial(Month.erase, key=key_of(meter)))
        with self._writing:
            self._use(self.folder.lines_path, lambda lines: lines.erase(meter))
            mending.erase_set_aside(self.folder, meter)

    def drop_stand_ins(self, meter: str) -> None:
        self.flush()
        is_going = attrgetter("is_stand_in")
        self._in_each_month(partial(Month.remove, key=key_of(meter), is_going=is_going))

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        with suppress(DaysUnavailable):
            self.flush()
        self._close(list(self._files))

    def _run(self) -> None:
        while not self._closing.wait(RETRY_EVERY_S if self.problem else WRITE_EVERY_S):
            with suppress(DaysUnavailable):
                self.finish_mending()
                self.flush()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """Holds the files, and keeps `problem` true."""
        with self._writing:
            try:
                yield
            except DaysUnavailable as error:
                if self.problem is None:
                    log.warning("%s", error)
                self.problem = str(error)
                raise
            self.problem = None

    def _salvage(self, path: Path) -> None:
        with closing(mending.salvaged(self.folder, path)) as salvaged:
            for parts in salvaged:
                with self._reporting():
                    self._write()
                    self._use(path, partial(Month.put, parts=parts, join=underlaid))
                if self._closing.wait(PAUSE_S):
                    raise DaysUnavailable(f"{FOLDER}/{path.name} is mended after the next start")

    def _in_each_month(self, work: Callable[..., None]) -> None:
        """Mending comes first, or it would bring back what `work` takes out."""
        self.finish_mending()
        for path, days in self.folder.months():
            with self._writing:
                self._use(path, partial(work, days=days))
                is_damaged = bool(self._unread)
            if is_damaged:
                return self._in_each_month(work)

    def _write(self) -> None:
        """Things stop waiting only once they are written. Lines go first: they name the keys."""
        for path in list(self.folder.damage):
            self._use(path, lambda file: None)
        parts = list(self._parts.copy())
        with self._taking:
            lines, dropped = self._lines.copy(), self._dropped.copy()
        if lines or dropped:
            self._use(self.folder.lines_path, lambda file: file.put(lines, dropped))
            with self._taking:
                self._dropped -= dropped
                self._lines = {
                    m: line for m, line in self._lines.items() if lines.get(m) is not line
                }
        by_month: dict[Path, list[DayPart]] = defaultdict(list)
        for part in parts:
            by_month[self.folder.path_of(int(part.figures["day"]))].append(part)
        has_new_month = not all(map(Path.exists, by_month))
        for path, own in by_month.items():
            self._use(path, partial(Month.put, parts=own))
        if has_new_month:
            self._prune()
        for _ in parts:
            self._parts.popleft()

    def _prune(self) -> None:
        """Months to come are not counted, so that a wrong clock pushes none out."""
        so_far = self.folder.months(range(ALL_DAYS.start, int(time.time() // DAY_S) + 1))
        self._close(old := [path for path, _ in so_far[: -self._months]])
        for path in old:
            with suppress(OSError):  # the next new month tries again
                for each in path.parent.glob(f"{path.stem}.*"):
                    each.unlink()

    def _use(self, path: Path, work: Callable[[Any], T]) -> T:
        try:
            if not (damage := self.folder.damage.pop(path, None)):
                try:
                    return work(self._open(path))
                except FAILURES as error:
                    if not is_damage(damage := error):
                        raise
            self._close([path])
            mending.begin(path, damage)
            if path != self.folder.lines_path:
                self._unread.append(path)
            return work(self._open(path))
        except FAILURES as error:
            self._close([path])
            raise DaysUnavailable(f"{FOLDER}/{path.name} cannot be written: {error}") from error

    def _open(self, path: Path) -> Any:
        if not path.exists():  # or we would go on writing to one that was deleted
            self._close([path])
        sort = Lines if path == self.folder.lines_path else Month
        if sort is Lines and path not in self._files:
            mending.finish_lines(path)
        file = self._files[path] = self._files.pop(path, None) or sort(path, fsync=self._fsync)
        self._close(list(self._files)[:-OPEN_FILES])
        return file

    def _close(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if file := self._files.pop(path, None):
                file.close()
