"""The model that ships: `hybrid`, for the built-in kinds, trained on simulated homes alone."""

from functools import cache
from importlib.resources import files

from wattsplit_models.model import Model


@cache
def builtin_model() -> Model:
    return Model.from_bytes(files(__name__).joinpath("live.model").read_bytes())
