"""A model that can be saved. The maths itself touches no file."""

from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import quote

from wattsplit.settings.fields import is_meter_id
from wattsplit.store.model_files import save_model
from wattsplit_models.errors import InputError
from wattsplit_models.model import Model

_MAX_NAME_CHARS = 200


class TrainedModel(Model):
    """What `train` and `load` return. It has an `id`, the appliances' `names`, and `info`."""

    @classmethod
    def of(cls, model: Model) -> "TrainedModel":
        return cls(*(getattr(model, field.name) for field in fields(Model)))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the file that the commands and the service read."""
        save_model(self, Path(path))

    def __repr__(self) -> str:
        return f"<{self.engine_name} model {self.id} of {', '.join(self.names)}>"


class TrainedModels(dict[Any, TrainedModel]):
    """What `train` returns for a long table: each meter's model, by its id."""

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the folder that `models_dir` and `--model` read."""
        for meter, model in self.items():
            model.save(model_path(Path(folder), str(meter)))


def model_path(folder: Path, meter: str) -> Path:
    """An id that no served meter could have is escaped, so that it stays one file's name."""
    name = meter if is_meter_id(meter) else quote(meter, safe="").replace(".", "%2E")
    if len(name) > _MAX_NAME_CHARS:
        raise InputError("its id is too long to name a model's file")
    return folder / f"{name}.model"
