"""The engines. Each is the class of its module's name, and is made from its arrays."""

from importlib import import_module

from wattsplit_models.arrays import Arrays
from wattsplit_models.engine import Engine, check_engine


def load_engine(name: str, arrays: Arrays) -> Engine:
    if name != "blank":
        check_engine(name)
    return getattr(import_module(f"{__name__}.{name}"), name.title())(arrays)
