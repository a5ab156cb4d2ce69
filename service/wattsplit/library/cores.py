"""One job over many tasks, on all cores. This process works too, so a small job waits for none.

The others are new interpreters that run this module. `multiprocessing` would run the caller's
script again in each, or fork the threads of Polars.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from wattsplit_models.hindsight.work import one_thread

T = TypeVar("T")
R = TypeVar("R")

ALONE_S = 0.3  # a job that is over by then starts no process
AHEAD = 3  # tasks for each core, that wait or whose results do
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), "1"
)


def core_count() -> int:
    """Those that the affinity and a container's quota leave us."""
    from joblib import cpu_count

    return cpu_count()


def spread(
    job: Callable[[T], R], tasks: Iterable[T], cores: int, lost: Callable[[T], R]
) -> Generator[R, None, None]:
    """The results in the tasks' order. `lost` answers for a task whose process died. Close it."""
    tasks, helpers = iter(tasks), _Helpers(job, lost)
    window: deque[list[Any]] = deque()  # each task, and its future
    pool = ThreadPoolExecutor(max(cores - 1, 1), "cores", helpers.start)
    try:
        while True:
            for task in islice(tasks, AHEAD * cores - len(window)):
                window.append([task, pool.submit(helpers.ask, task) if cores > 1 else Future()])
            if not window:
                return
            free = (entry for entry in window if entry[1].cancel())
            if not window[0][1].done() and (ours := next(free, None)):
                ours[1] = Future()
                with one_thread():
                    ours[1].set_result(job(ours[0]))
            else:
                yield window.popleft()[1].result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        helpers.end()
        pool.shutdown()


class _Helpers(Generic[T, R]):
    """A process for each thread of a pool."""

    def __init__(self, job: Callable[[T], R], lost: Callable[[T], R]) -> None:
        self._job, self._lost = pickle.dumps(job, pickle.HIGHEST_PROTOCOL), lost
        self._children: dict[int, subprocess.Popen[bytes]] = {}
        self._lock, self._is_over = threading.Lock(), threading.Event()

    def start(self) -> None:
        """Returns when it is ready. If none can start, that thread never takes a task."""
        if not self._is_over.wait(ALONE_S) and not self._started():
            self._is_over.wait()

    def ask(self, task: T) -> R:
        try:
            return self._exchange(pickle.dumps(task, pickle.HIGHEST_PROTOCOL))
        except (OSError, EOFError, pickle.UnpicklingError):
            self._started()
            return self._lost(task)

    def end(self) -> None:
        with self._lock:
            self._is_over.set()
        for child in self._children.values():
            _end(child)

    def _started(self) -> bool:
        places = os.pathsep.join(map(os.path.abspath, sys.path))
        with suppress(OSError, EOFError):
            with self._lock:
                if self._is_over.is_set():
                    return False
                if earlier := self._children.get(threading.get_ident()):
                    _end(earlier)
                self._children[threading.get_ident()] = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=os.environ | _ONE_THREAD | {"PYTHONPATH": places},
                    process_group=0,  # Ctrl-C is for us, and we end them
                )
            return self._exchange(self._job)
        return False

    def _exchange(self, data: bytes) -> Any:
        child = self._children[threading.get_ident()]
        assert child.stdin and child.stdout
        try:
            child.stdin.write(pickle.dumps(data))
            child.stdin.flush()
            return pickle.load(child.stdout)
        except ValueError as error:  # `end` has closed the pipes
            raise EOFError from error


def _end(child: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), child:
        child.kill()
    child.wait()


def _serve() -> None:
    """A job comes in, and then its tasks. It ends when its input closes, whatever it is doing."""
    answers, inbox = os.fdopen(os.dup(1), "wb"), SimpleQueue[bytes]()
    os.dup2(2, 1)

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                inbox.put(pickle.load(sys.stdin.buffer))
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    job, answer = pickle.loads(inbox.get()), True
    while True:
        try:
            pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
            answers.flush()
        except BrokenPipeError:
            os._exit(0)
        answer = job(pickle.loads(inbox.get()))


if __name__ == "__main__":
    _serve()
