"""A model that can be saved. The maths itself touches no file."""

from os import PathLike
from pathlib import Path

from wattsplit.store.model_files import save_model
from wattsplit_models.model import Model


class TrainedModel(Model):
    """What `train` and `load` return. It has an `id`, the appliances' `names`, and `info`."""

    @classmethod
    def of(cls, model: Model) -> "TrainedModel":
        return cls(model.engine_name, model.appliances, model.engine, model.generation, model.info)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the file that the commands and the service read."""
        save_model(self, Path(path))

    def __repr__(self) -> str:
        return f"<{self.engine_name} model {self.id} of {', '.join(self.names)}>"
