"""Long work as a generator, which yields wherever it may pause and returns its result."""

import threading
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")
Work = Generator[None, None, Result]

SLICE_S = 0.004  # a slice ends at the first pause after this

_lock = threading.Lock()
_limit = ExitStack()
_users = 0


def complete(work: Work[Result]) -> Result:
    """Do all of it now."""
    with one_thread():
        try:
            while True:
                next(work)
        except StopIteration as end:
            return end.value


def sliced(work: Work[Result]) -> Work[Result]:
    """The same work, in slices of a few milliseconds. Nothing is held between them."""
    while True:
        with one_thread():
            until = time.perf_counter() + SLICE_S
            try:
                next(work)
                while time.perf_counter() < until:
                    next(work)
            except StopIteration as end:
                return end.value
        yield


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep BLAS to one thread, since its sums depend on how many share them.

    The setting is the process's, so the last thread to leave is the one to put it back.
    """
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()  # finding the libraries takes milliseconds
