"""Runs a round of learning in a child process, which gives way to everything else."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from wattsplit.settings.config import LearningSettings
from wattsplit_models.discovery.lessons import Discovery, Lesson

WINDOW_DAYS = 28  # of history that a round learns from
LONGEST_S = 2 * 3600
PROGRESS, RESULT = b"progress ", b"result "  # how the child's own lines start

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")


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


class RoundFailed(Exception):
    """The message is one line naming the cause."""


class RoundProcess:
    """One child at a time. It ends when its input closes, so it cannot outlive the service."""

    command = (sys.executable, "-P", "-m", "wattsplit.learning.child")

    def __init__(self) -> None:
        self.child: subprocess.Popen[bytes] | None = None
        self._is_closed = False

    def run(self, task: Task, progress: Callable[[float], object]) -> Result:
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
                        result = Result.model_validate_json(line.removeprefix(RESULT))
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
        if child := self.child:
            child.kill()


def _give_way(pid: int) -> None:
    """Last in line for the processor, and first for the out-of-memory killer."""
    with suppress(AttributeError, OSError):
        os.setpriority(os.PRIO_PROCESS, pid, 19)
    with suppress(OSError):
        Path(f"/proc/{pid}/oom_score_adj").write_text("1000")
