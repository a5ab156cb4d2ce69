"""A state folder in one file: a zip that is not compressed, so that it cannot unpack to more."""

import os
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PureWindowsPath

from wattsplit.store.atomic import replacing
from wattsplit.store.folder import claimed, make_private, ours
from wattsplit.store.snapshot import (
    JOURNAL,
    REPLACED,
    check_databases,
    is_state,
    snapshot,
    state_files,
)
from wattsplit_models.errors import InputError

FORMAT_VERSION = 1

_MARK = b"wattsplit backup, format "  # the zip's comment, which ends in the number of its files
_COUNTERS = "counters.sqlite"


def back_up(folder: Path, path: Path) -> int:
    """Returns the number of files. `path` is replaced only by a backup that has been read back."""
    if folder.resolve() in path.resolve().parents:
        raise InputError(f"{path} is inside the state folder, and would be lost with it")
    if path.exists() and not (path.is_file() and _may_replace(path)):
        raise InputError(f"{path} is there already, and is not a backup: choose another name")
    path.parent.mkdir(parents=True, exist_ok=True)
    with _staging(path.parent) as copy:
        snapshot(folder, copy)
        check_databases(copy, folder)
        names = state_files(copy)
        with replacing(path, mode=0o600) as file:
            with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
                archive.comment = b"%s%d: %d" % (_MARK, FORMAT_VERSION, len(names))
                for name in names:
                    (copy / name).chmod(0o600)
                    archive.write(copy / name, name)
            file.flush()
            _checked(Path(file.name)).close()
    return len(names)


def restore(source: Path, folder: Path) -> Path | None:
    """From a backup, or a copy of a state folder. Returns where what was there has gone."""
    with ExitStack() as stack:
        archive = None if source.is_dir() else stack.enter_context(_checked(source))
        stack.enter_context(claimed(folder))
        copy = stack.enter_context(_staging(folder))
        if archive:
            archive.extractall(copy)
        else:
            snapshot(source, copy)
        check_databases(copy, source)
        make_private(copy)
        for name in state_files(copy):
            with (copy / name).open("r+b") as file:
                os.fsync(file.fileno())
        _hand_over([folder / "lock", *copy.rglob("*")], folder.stat())
        return _swap(copy, folder)


def _hand_over(paths: list[Path], owner: os.stat_result) -> None:
    """After `sudo wattsplit restore`, the service must still be able to read them."""
    for path in paths:
        if path.stat().st_uid != owner.st_uid:
            with suppress(PermissionError):
                os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def _swap(copy: Path, folder: Path) -> Path | None:
    """The folder itself stays, since it may be a mount, and so does what it knows of counters."""
    kept = (_COUNTERS,) if (folder / _COUNTERS).is_file() else ()
    new = [path for path in copy.iterdir() if path.name not in kept]
    names = {path.name for path in new}
    old = {*ours(folder), *(path for path in folder.iterdir() if path.name in names)}
    old = {path for path in old if path.name != "lock" and not path.name.startswith(kept)}
    moves, done, aside = [(path, folder / path.name) for path in new], [], None
    if old:
        aside = Path(tempfile.mkdtemp(None, time.strftime(f"{REPLACED}%Y-%m-%d-"), folder))
        moves = [(path, aside / path.name) for path in sorted(old)] + moves
    try:
        for here, there in moves:
            done.append((here.rename(there), here))
    except BaseException:
        for there, here in reversed(done):
            there.rename(here)
        raise
    return aside


@contextmanager
def _staging(parent: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(".tmp", ".wattsplit-", parent) as name:
        yield Path(name)


def _may_replace(path: Path) -> bool:
    """An empty file may have been made to hold it, and a damaged backup still ends in the mark."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 100, 0))
        return not (end := file.read()) or _MARK in end


def _checked(path: Path) -> zipfile.ZipFile:
    """It has been read to its end."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    with ExitStack() as stack:
        try:
            if not _may_replace(path):
                raise ValueError("it does not end as one")
            archive = stack.enter_context(zipfile.ZipFile(path))
            _check_listing(archive, path)
            if damaged := archive.testzip():
                raise ValueError(f"{damaged!r} fails its checksum")
        except (InputError, PermissionError):
            raise
        except Exception as error:  # a zip has many ways to be wrong
            cause = str(error)[:200]
            raise InputError(f"{path} is not a wattsplit backup, or is damaged ({cause})") from None
        stack.pop_all()
    return archive


def _check_listing(archive: zipfile.ZipFile, path: Path) -> None:
    version, count = map(int, archive.comment.removeprefix(_MARK).split(b":"))
    if version != FORMAT_VERSION:
        raise InputError(f"{path} has format {version}: upgrade wattsplit")
    entries, names = archive.infolist(), set(archive.namelist())
    if not count == len(entries) == len(names) or JOURNAL not in names:
        raise ValueError("files are missing or repeated")
    is_packed = any(each.compress_type != zipfile.ZIP_STORED for each in entries)
    if is_packed or sum(each.file_size for each in entries) > path.stat().st_size:
        raise ValueError("it unpacks to more than its size")
    for name in names:
        is_within = not {"", ".", ".."} & {*name.replace("\\", "/").split("/")}
        if not (is_within and is_state(name) and not PureWindowsPath(name).drive):
            raise ValueError(f"{name!r} is no path in a state folder")
