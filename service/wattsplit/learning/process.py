"""Runs a round of learning, or other long work, in a child that gives way to everything else."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel

from wattsplit.settings.config import LearningSettings
from wattsplit.store.history.reader import HistoryReader, HistoryUnavailable
from wattsplit_models.discovery.lessons import Discovery, Lesson
from wattsplit_models.errors import InputError
from wattsplit_models.minutes import DAY_S

WINDOW_DAYS = 28  # of history that a round learns from
OLDEST_DAYS = 366
LONGEST_S = 2 * 3600
PROGRESS, RESULT = b"progress ", b"result "  # how the child's own lines start

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")

T = TypeVar("T", bound=BaseModel)
R = TypeVar("R", bound=BaseModel)


class Task(BaseModel):
    state_dir: Path
    meter: str
    settings: LearningSettings
    now_ts: int
    since_ts: int = 0  # earlier minutes are another home's
    model: Path | None  # the one that it has, unless that is the built-in one
    is_builtin: bool  # no model was given, so every kind is looked for
    zone: str
    only_drift: bool
    lessons: list[Lesson]
    plugs: list[str]  # the appliances that have had one
    forget: list[str]
    known: list[Discovery]


class Result(BaseModel):
    reason: str
    has_trained: bool = False
    model: str | None = None  # the id of the candidate, if it was accepted
    drift: float | None = None  # of the model to serve
    discoveries: tuple[Discovery, ...] = ()
    problems: dict[str, str] = {}  # by appliance
    twins: dict[str, str] = {}  # a discovery -> the appliance whose plug measures it


def window_start(reader: HistoryReader, meter: str, now_ts: int) -> int:
    """Days without minutes do not count, so an import from some months ago is learned from too."""
    usual = (now_ts // DAY_S - WINDOW_DAYS + 1) * DAY_S
    days = reader.days(meter, now_ts, WINDOW_DAYS)
    return min([usual, *(day for day in days if day > now_ts - OLDEST_DAYS * DAY_S)])


class RoundFailed(Exception):
    """The message is one line naming the cause."""


class ChildProcess(Generic[R]):
    """One child at a time. It ends when its input closes, so it cannot outlive the service."""

    command: tuple[str, ...]  # of a program that calls `work`
    result_type: type[R]

    def __init__(self) -> None:
        self.child: subprocess.Popen[bytes] | None = None
        self._is_closed = False

    def run(self, task: BaseModel, progress: Callable[[float], object]) -> R:
        pipe, result, last_words = subprocess.PIPE, None, b""
        with subprocess.Popen(
            self.command,
            stdin=pipe,
            stdout=pipe,
            stderr=subprocess.STDOUT,
            env=os.environ | _ONE_THREAD,
        ) as child:
            assert child.stdin and child.stdout
            self.child = child
            _give_way(child.pid)
            timer = threading.Timer(0 if self._is_closed else LONGEST_S, child.kill)
            timer.daemon = True
            timer.start()
            try:
                with suppress(BrokenPipeError):
                    child.stdin.write(task.model_dump_json().encode() + b"\n")
                    child.stdin.flush()
                for line in child.stdout:
                    if line.startswith(PROGRESS):
                        progress(float(line.removeprefix(PROGRESS)))
                    elif line.startswith(RESULT):
                        result = self.result_type.model_validate_json(line.removeprefix(RESULT))
                    else:
                        last_words = line.strip() or last_words
            finally:
                timer.cancel()
                with suppress(BrokenPipeError):
                    child.stdin.close()
        self.child = None
        if result:
            return result
        if child.returncode < 0:
            raise RoundFailed("its process was stopped (out of memory, or out of time?)")
        raise RoundFailed(last_words.decode(errors="replace")[:300])

    def close(self) -> None:
        self._is_closed = True
        self.kill()

    def kill(self) -> None:
        if child := self.child:
            child.kill()


class RoundProcess(ChildProcess[Result]):
    command, result_type = (sys.executable, "-P", "-m", "wattsplit.learning.child"), Result


def work(task_type: type[T], do: Callable[[T], BaseModel]) -> None:
    """The child's side: a task on its input, and then progress and a result out."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the service, which then ends us
    task = task_type.model_validate_json(sys.stdin.buffer.readline())
    threading.Thread(target=_end_with_the_service, daemon=True).start()
    try:
        _say(RESULT + do(task).model_dump_json().encode())
    except (InputError, HistoryUnavailable, OSError) as error:
        _say(str(error).encode())


def tell_progress(share: float) -> None:
    _say(PROGRESS + b"%.3f" % share)


def _say(line: bytes) -> None:
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


def _end_with_the_service() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _give_way(pid: int) -> None:
    """Last in line for the processor, and first for the out-of-memory killer."""
    with suppress(AttributeError, OSError):
        os.setpriority(os.PRIO_PROCESS, pid, 19)
    with suppress(OSError):
        Path(f"/proc/{pid}/oom_score_adj").write_text("1000")
