"""Model files on disk."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wattsplit.store.atomic import replacing
from wattsplit_models.errors import InputError
from wattsplit_models.model import Model
from wattsplit_models.unpacking import MAX_MODEL_BYTES


@contextmanager
def model_bytes(path: Path) -> Iterator[bytes]:
    """An InputError, in reading them or in their use, names the file."""
    try:
        yield _read(path)
    except InputError as error:
        raise InputError(f"model {path}: {error}") from error


def _read(path: Path) -> bytes:
    try:
        about = path.stat()
        if not stat.S_ISREG(about.st_mode):  # a pipe or a device may never end
            raise InputError("not a file")
        if about.st_size > MAX_MODEL_BYTES:
            raise InputError(f"larger than {MAX_MODEL_BYTES >> 20} MB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(error.strerror) from error
    except MemoryError:
        raise InputError("too large for the memory that is free") from None


def load_model(path: Path) -> Model:
    with model_bytes(path) as data:
        return Model.from_bytes(data)


def save_model(model: Model, path: Path) -> None:
    with replacing(path) as file:
        file.write(model.to_bytes())
