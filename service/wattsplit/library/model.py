"""A model that can be saved. The maths itself touches no file."""

from dataclasses import fields
from os import PathLike
from pathlib import Path

from wattsplit.store.model_files import save_model
from wattsplit_models.model import Model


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
