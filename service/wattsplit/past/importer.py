"""One import at a time: its files are received, read and split, and on a further word stored.

    receiving -> reading -> ready -> storing -> done
                    ^   \\-> refused     (either may be read again, with other options)

Nothing passes through the fleet, so no counter moves and no result is published.
"""

import logging
import secrets
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from wattsplit.importing.options import FileOptions
from wattsplit.learning.imported import Imported
from wattsplit.learning.process import RoundFailed
from wattsplit.outputs.observer import Observer
from wattsplit.past import upload
from wattsplit.past.handover import Handover
from wattsplit.past.task import (
    LABELS,
    TIMES,
    VALUES,
    Contents,
    ImportResult,
    ImportTask,
    ReadingProcess,
)
from wattsplit.settings.config import Config
from wattsplit.store.history import imports
from wattsplit.store.history.reader import END_OF_TIME, HistoryUnavailable
from wattsplit.store.history.recorder import History
from wattsplit.store.model_files import save_model
from wattsplit_models.errors import InputError
from wattsplit_models.minutes import MINUTE_S

STALLED_S = 30  # an upload that has sent nothing for this long gives way to another
ABANDONED_S = 3600  # then files that wait for their user are deleted
PAUSE_S = 0.01  # between two transactions: the file and the interpreter are the readings' too
STEP_S = 6 * 3600  # of minutes, in one transaction

log = logging.getLogger("wattsplit")


class Busy(Exception):
    """The message is one line naming the cause."""


class _Stopped(Exception):
    pass


@dataclass
class ImportJob:
    id: str
    meter: str
    upload: upload.Upload
    state: str = "receiving"
    progress: float = 0
    result: ImportResult = field(default_factory=lambda: ImportResult(contents=Contents()))
    stored: dict[str, Any] | None = None
    touched_s: float = field(default_factory=time.monotonic)
    process: ReadingProcess = field(default_factory=ReadingProcess)

    @property
    def is_busy(self) -> bool:
        is_sending = self.state == "receiving" and time.monotonic() - self.touched_s < STALLED_S
        return is_sending or self.state in ("reading", "storing")


class Importer(Observer):
    """For any thread. Its methods raise InputError, Busy and OSError."""

    def __init__(self, config: Config, history: History, handover: Handover) -> None:
        self.job: ImportJob | None = None
        self._config, self._history, self._handover = config, history, handover
        self._folder = config.state_dir.resolve() / "importing"
        self._lock, self._closing = threading.RLock(), threading.Event()
        self._thread = ThreadPoolExecutor(1, "import")
        self._removal: Future[None] | None = None  # of the files of the last import that ended
        shutil.rmtree(self._folder, ignore_errors=True)  # what a crash left
        threading.Thread(target=self._keep_tidy, daemon=True).start()

    @property
    def usual_meter(self) -> str:
        return next(iter(self._config.meters), "home")

    def begin(self, meter: str, files: list[upload.File]) -> None:
        with self._lock:
            self._check_room(meter)
            if self.job and self.job.is_busy:
                raise Busy(f"an import into {self.job.meter} is under way: wait for it to end")
            upload.check(files, self._config.state_dir)
            self._end()
            name = secrets.token_hex(8)
            self.job = ImportJob(name, meter, upload.Upload(self._folder / name, files))

    def receive(self, job_id: str, number: int, offset: int, data: bytes) -> None:
        with self._lock:
            job = self._job(job_id, "receiving")
            job.upload.add(number, offset, data)
            job.progress = job.upload.share

    def read(self, job_id: str, options: FileOptions, ignored: list[str]) -> None:
        with self._lock:
            job = self._job(job_id, "receiving", "ready", "refused")
            if job.upload.share < 1:
                raise InputError("the files have not all arrived")
            self._start(job, "reading", lambda: self._read(job, options, ignored))

    def store(self, job_id: str, is_replacing: bool) -> None:
        with self._lock:
            job = self._job(job_id, "ready")
            self._check_room(job.meter)
            self._start(job, "storing", lambda: self._store(job, is_replacing))

    def cancel(self, job_id: str) -> None:
        with self._lock:
            self._job(job_id, "receiving", "reading", "ready", "refused", "done")
            self._end()

    def holds(self, meter: str) -> bool:
        return bool((job := self.job) and job.meter == meter)

    def erase(self, meter: str) -> None:
        with self._lock:
            if self.holds(meter):
                self._end()
            removal = self._removal
        if removal:  # it comes after the last step of its import
            removal.result()

    def close(self) -> None:
        self._closing.set()
        self._handover.close()
        with self._lock:
            self._end()
        self._thread.shutdown()

    def _check_room(self, meter: str) -> None:
        if self._handover.is_barred(meter):
            raise Busy(f"meter {meter} is being forgotten: wait for that to end")
        if not self._config.history.enabled:
            raise InputError("history is off: set history.enabled to import")
        if not self._history.has_room_for(meter):
            raise InputError(f"meter {meter} keeps no history: switch that on, on its page")

    def _job(self, job_id: str, *states: str) -> ImportJob:
        if not self.job or self.job.id != job_id:
            raise InputError("that import was cancelled, or another took its place: start again")
        if self.job.state not in states:
            raise Busy(f"that import is {self.job.state}")
        self.job.touched_s = time.monotonic()
        return self.job

    def _end(self) -> None:
        job, self.job = self.job, None
        if job:
            job.process.close()
            self._removal = self._thread.submit(job.upload.remove)

    def _keep_tidy(self) -> None:
        while not self._closing.wait(ABANDONED_S / 10):
            with self._lock:
                job = self.job
                if job and not job.is_busy and time.monotonic() - job.touched_s > ABANDONED_S:
                    self._end()

    def _start(self, job: ImportJob, state: str, step: Callable[[], str]) -> None:
        def run() -> None:
            try:
                outcome = step()
            except _Stopped:
                return
            except Exception as error:
                outcome, job.result.contents.refusal = "refused", str(error)
                if not isinstance(error, RoundFailed | InputError | HistoryUnavailable | OSError):
                    log.exception("meter %s: an import failed", job.meter)
            job.touched_s, job.state = time.monotonic(), outcome

        job.state, job.progress = state, 0
        self._thread.submit(run)

    # All below runs on the import's thread, and gives the job's next state.

    def _read(self, job: ImportJob, options: FileOptions, ignored: list[str]) -> str:
        config, meter, folder = self._config, job.meter, job.upload.folder
        job.result = ImportResult(contents=Contents())
        own = config.meters.get(meter)
        path = (own and own.model) or config.model
        if model := self._handover.model(meter):
            save_model(model.unplugged or model, path := folder / "meter.model")
        days = config.history.retention_days
        task = ImportTask(
            meter=meter,
            folder=folder,
            files=job.upload.paths,
            options=replace(options, home_zone=str(config.timezone_of(meter))),
            ignored=ignored,
            model=path,
            now_ts=time.time(),
            retention_days=days,
            kept_days=self._history.reader.days(meter, int(time.time()), days + 1),
        )
        job.result = job.process.run(task, lambda share: setattr(job, "progress", share))
        return "refused" if job.result.contents.refusal else "ready"

    def _store(self, job: ImportJob, is_replacing: bool) -> str:
        meter, folder, result = job.meter, job.upload.folder, job.result
        ts, values = (np.load(folder / name, "r") for name in (TIMES, VALUES))
        counts = Counter(added=0, filled=0, kept=0, dropped=0)
        self._history.flush()
        self._write(job, imports.put_listing, result.last, is_replacing)
        self._history.count_places()
        for day in self._history.reader.days(meter, END_OF_TIME, -1) if is_replacing else ():
            counts["dropped"] += self._write(job, imports.drop_day, day)
        firsts = np.unique(ts // STEP_S, return_index=True)[1]
        for rows in map(slice, firsts, [*firsts[1:], None]):
            part = np.array(ts[rows]), result.names, np.array(values[rows])
            counts.update(self._write(job, imports.put_minutes, *part))
            job.progress = rows.start / len(ts)
        with np.load(folder / LABELS) as saved:
            pairs = zip(result.plugs, saved.values(), strict=True)
            labels = {name: rows for name, rows in pairs if len(rows)}
        is_news = any(counts[name] for name in ("added", "filled", "dropped"))
        listing = self._history.reader.meter(meter) or {"live": result.last}
        imported = Imported(listing["live"]["ts"] + MINUTE_S, labels, is_news, is_replacing)
        learning = self._handover.give(meter, imported)
        job.stored = {**counts, "learning": learning}
        job.upload.remove()
        log.info("meter %s: imported %d minutes", meter, counts["added"] + counts["filled"])
        return "done"

    def _write(self, job: ImportJob, write: Callable[..., Any], *details: Any) -> Any:
        if self._closing.wait(PAUSE_S) or job is not self.job:
            raise _Stopped
        with self._history.editing(job.meter) as db:
            return write(db, job.meter, *details)
