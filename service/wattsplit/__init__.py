"""Splits a home's power into appliances. These names are the library: see docs/research.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wattsplit_models.errors import InputError

__all__ = [
    "InputError",
    "TrainedModel",
    "TrainedModels",
    "disaggregate",
    "evaluate",
    "judge",
    "load",
    "train",
]

if TYPE_CHECKING:
    from wattsplit.library.api import (
        TrainedModel,
        TrainedModels,
        disaggregate,
        evaluate,
        judge,
        load,
        train,
    )
else:
    # Every command imports this package, so the numerics wait until they are asked for.
    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("wattsplit.library.api"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
