"""The model that ships: `hybrid`, for the built-in kinds, trained on simulated homes alone."""

from functools import cache
from pathlib import Path

from wattsplit_models.model import Model

PATH = Path(__file__).with_name("live.model")


@cache
def builtin_model() -> Model:
    return Model.from_bytes(PATH.read_bytes())
