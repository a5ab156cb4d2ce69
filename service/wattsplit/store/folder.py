"""The state folder: one service at a time, and for its owner's eyes alone."""

import logging
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

from filelock import FileLock, Timeout

from wattsplit_models.errors import InputError

PRIVATE_UMASK = 0o077
# A user may name a folder that holds other things too, and those are not ours to change.
_FILES = ("*.sqlite*", "*.damaged*", "lock", "spool", "forgetting")
_OURS = (*_FILES, "archive", "days", "learning", "models")

log = logging.getLogger("wattsplit")


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """The kernel lets go of the lock however the process ends."""
    lock = FileLock(folder / "lock", timeout=0, mode=0o600, thread_local=False)
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"another wattsplit is using {folder}: stop it first") from None
    except OSError as error:
        raise InputError(f"state directory {folder}: {error.strerror}") from error
    try:
        make_private(folder)
        yield
    finally:
        lock.release()


def identity(folder: Path) -> str | None:
    """Tells a folder that has been claimed from another of its name, on another machine."""
    with suppress(OSError):
        about = (folder / "lock").stat()
        return f"{about.st_ino}-{about.st_mtime_ns}"
    return None


def ours(folder: Path) -> list[Path]:
    return [path for pattern in _OURS for path in folder.glob(pattern)]


def make_private(folder: Path) -> None:
    tops = [path for path in ours(folder) if not path.is_symlink()]
    failure = None
    for path in chain([folder.resolve()], tops, *(top.rglob("*") for top in tops)):
        try:
            mode = path.lstat().st_mode
            # A sticky folder, such as /tmp, is everyone's.
            if mode & PRIVATE_UMASK and not (stat.S_ISLNK(mode) or mode & stat.S_ISVTX):
                path.chmod(stat.S_IMODE(mode) & ~PRIVATE_UMASK)
        except OSError as error:
            failure = failure or f"{path} cannot be made private: {error.strerror}"
    if failure:
        log.warning("%s", failure)
