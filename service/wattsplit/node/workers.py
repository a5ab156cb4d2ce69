"""Where jobs are done: in this process, or shared among several by the meter's id."""

import gc
import multiprocessing
import signal
import zlib
from dataclasses import replace
from multiprocessing.connection import Connection

from wattsplit.core.fleet import Fleet
from wattsplit.core.jobs import Job, JobOutput
from wattsplit.settings.config import Config
from wattsplit.sources.router import Router
from wattsplit.store.models import Archive
from wattsplit.store.shelf import DiskShelf
from wattsplit_models.errors import InputError


def collect_garbage_rarely() -> None:
    """A fleet is many long-lived objects and few cycles. Scanning them all stalls readings."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)


class InProcess:
    def __init__(self, config: Config, shared_key: str) -> None:
        archive = Archive(config.state_dir)
        archive.warm_up(shared_key)
        self._shelf = DiskShelf(config.state_dir)
        self.fleet = Fleet(config, Router.of(config), archive.load, self._shelf)
        self.pipes: list[Connection] = []
        self._output: JobOutput | None = None

    def submit(self, job: Job) -> None:
        self._output = self.fleet.work(job)

    def collect(self, *, wait: bool = False) -> JobOutput | None:
        output, self._output = self._output, None
        return output

    def close(self) -> None:
        self._shelf.close()


class Pool:
    """The workers only compute. One journal serves any number of them, so that may change."""

    def __init__(self, config: Config, shared_key: str) -> None:
        self.pipes: list[Connection] = []  # those that `collect` still waits for
        self._ends: list[Connection] = []
        self._processes = []
        self._output = JobOutput()
        spawner = multiprocessing.get_context("spawn")
        for _ in range(config.workers):
            ours, theirs = spawner.Pipe()
            process = spawner.Process(target=_work, args=(config, shared_key, theirs), daemon=True)
            process.start()
            theirs.close()
            self._ends.append(ours)
            self._processes.append(process)

    def submit(self, job: Job) -> None:
        count = len(self._ends)
        save_count = -(-job.save_count // count)
        shares = [replace(job, restore=[], entries=[], save_count=save_count) for _ in self._ends]
        for saved in job.restore:
            shares[zlib.crc32(saved.meter.encode()) % count].restore.append(saved)
        for entry in job.entries:
            shares[zlib.crc32(entry.sample.meter.encode()) % count].entries.append(entry)
        try:
            for end, share in zip(self._ends, shares, strict=True):
                end.send(share)
        except OSError as error:
            raise _worker_died() from error
        self.pipes, self._output = list(self._ends), JobOutput()

    def collect(self, *, wait: bool = False) -> JobOutput | None:
        """None while the job is not done."""
        for end in self.pipes[:] if wait else multiprocessing.connection.wait(self.pipes, 0):
            assert isinstance(end, Connection)
            try:
                self._output.merge(end.recv())
            except (EOFError, OSError) as error:
                raise _worker_died() from error
            self.pipes.remove(end)
        return None if self.pipes else self._output

    def close(self) -> None:
        for process in self._processes:
            process.kill()  # they hold nothing that the journal does not
            process.join()
        for end in self._ends:
            end.close()


Workers = InProcess | Pool  # either does one job at a time


def start_workers(config: Config, shared_key: str) -> Workers:
    return InProcess(config, shared_key) if config.workers == 1 else Pool(config, shared_key)


def _worker_died() -> InputError:
    return InputError("a worker process died (out of memory?): start again, and nothing is lost")


def _work(config: Config, shared_key: str, pipe: Connection) -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):  # the main process still needs us to save
        signal.signal(stop, signal.SIG_IGN)
    fleet = InProcess(config, shared_key).fleet
    collect_garbage_rarely()
    try:
        while True:
            pipe.send(fleet.work(pipe.recv()))
    except (EOFError, ConnectionError):  # the main process has gone
        return
