"""Model files on disk."""

from pathlib import Path

from wattsplit.store.atomic import replacing
from wattsplit_models.errors import InputError
from wattsplit_models.model import MAX_MODEL_BYTES, Model


def load_model(path: Path) -> Model:
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise InputError(f"larger than {MAX_MODEL_BYTES >> 20} MB")
        return Model.from_bytes(path.read_bytes())
    except OSError as error:
        raise InputError(f"model {path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"model {path}: {error}") from error


def save_model(model: Model, path: Path) -> None:
    with replacing(path) as file:
        file.write(model.to_bytes())
