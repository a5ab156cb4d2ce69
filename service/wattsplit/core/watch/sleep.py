"""Most watchers have work once a window. They sleep between, as compressed JSON."""

import zlib
from dataclasses import fields
from operator import attrgetter
from typing import Any

import orjson

from wattsplit.core.payloads import compact
from wattsplit.core.watch.floor import Floor
from wattsplit.core.watch.fridge import Fridge, Spell
from wattsplit.core.watch.heater import Heater
from wattsplit.core.watch.programme import Programme

_WINDOW = -10  # 1 KB, with no header
_SORTS = {sort.__name__: sort for sort in (Floor, Fridge, Heater, Programme, Spell)}
_VALUES = {sort: attrgetter(*(each.name for each in fields(sort))) for sort in _SORTS.values()}


def to_json(watchers: dict[str, Any]) -> bytes:
    """Each as a list, of its sort and its values."""
    return compact(watchers, default=_listed, option=orjson.OPT_PASSTHROUGH_DATACLASS)


def from_json(data: bytes) -> dict[str, Any]:
    return {name: _watcher(*each) for name, each in orjson.loads(data).items()}


def deflate(data: bytes) -> bytes:
    packer = zlib.compressobj(1, wbits=_WINDOW, memLevel=2)  # its usual tables take longer to clear
    return packer.compress(data) + packer.flush()


def inflate(data: bytes) -> bytes:
    return zlib.decompress(data, _WINDOW, 2048)


def _listed(watcher: Any) -> tuple[Any, ...]:
    return type(watcher).__name__, *_VALUES[type(watcher)](watcher)


def _watcher(sort: str, *values: Any) -> Any:
    if sort == "Fridge":
        return Fridge(_watcher(*values[0]), _watcher(*values[1]), *values[2:])
    return _SORTS[sort](*values)
