"""A meter's lifetime counters as JSON, the form in which they are copied and compared.

A copy may come from the broker, so anything that is not well formed counts as empty.
"""

from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import Any

import orjson

from wattsplit.core.counters import Counters

MAX_BYTES = 1 << 16
MAX_KWH = 1e12
STRAY_KWH = 1.0  # a meter that has counted less may be a slip of the keyboard
LOOKS = 12  # for meters that can expire, in a stray's time

_KWH = tuple(part.name for part in fields(Counters) if part.name.endswith("_kwh"))
_BY_APPLIANCE = tuple(name for name in _KWH if isinstance(getattr(Counters(), name), dict))
_MARK = "counted_until"
_ROUNDING_KWH = 1e-6  # of a window's counters

Lifetime = dict[str, Any]
_Flat = dict[tuple[str, str | None], float]  # by counter and appliance


def of(counters: Counters) -> Lifetime:
    return {name: getattr(counters, name) for name in (*_KWH, _MARK)}


def raise_to(counters: Counters, copy: bytes) -> bool:
    """Says whether any was lower."""
    own = orjson.dumps(of(counters))
    if not is_behind(own, copy):
        return False
    for name, value in _merged({each: _flat(each) for each in (own, copy)}).items():
        setattr(counters, name, value)
    counters.has_plant |= bool(counters.export_kwh or counters.generation_kwh)
    return True


def highest(*copies: bytes) -> bytes:
    """Each counter's highest value: the first copy that has them all, if there is one."""
    if len(set(copies)) == 1:
        return copies[0]
    flats = {copy: _flat(copy) for copy in copies}
    best = _best(flats.values())
    if not best:
        return b""
    whole = (copy for copy, flat in flats.items() if not _is_below(flat, best))
    return next(whole, None) or orjson.dumps(_merged(flats))


def is_behind(own: bytes, copy: bytes) -> bool:
    return own != copy and _is_below(_flat(own), _flat(copy))


def falls_short(kind: str, result: bytes, copy: bytes) -> bool:
    """Whether a result shows any counter lower than the copy does."""
    if kind != "window":
        return kind == "counters" and is_behind(result, copy)
    window = orjson.loads(result)
    shown: _Flat = {(name, None): window[name] for name in _KWH if name in window}
    shown |= {("appliance_kwh", n): each["energy_kwh"] for n, each in window["appliances"].items()}
    floor = _flat(copy)
    return any(kwh + _ROUNDING_KWH < floor.get(key, 0.0) for key, kwh in shown.items())


def is_stray(copy: bytes) -> bool:
    parts = _flat(copy).items()
    load_kwh = sum(kwh for (name, _), kwh in parts if name in ("appliance_kwh", "other_kwh"))
    return load_kwh < STRAY_KWH


def _best(flats: Iterable[_Flat]) -> _Flat:
    best: _Flat = {}
    for flat in flats:
        best |= {key: kwh for key, kwh in flat.items() if kwh > best.get(key, 0.0)}
    return best


def _merged(flats: dict[bytes, _Flat]) -> Lifetime:
    """The mark may go back with a wrong clock, so it comes from the copy that has counted most."""
    merged = of(Counters())
    for (name, appliance), kwh in _best(flats.values()).items():
        if appliance is None:
            merged[name] = kwh
        else:
            merged[name][appliance] = kwh
    mark = orjson.loads(max(flats, key=lambda copy: sum(flats[copy].values()))).get(_MARK)
    return merged | {_MARK: mark} if isinstance(mark, int) and abs(mark) < 1 << 41 else merged


def _is_below(flat: _Flat, floor: _Flat) -> bool:
    return any(flat.get(key, 0.0) < kwh for key, kwh in floor.items())


def _flat(copy: bytes) -> _Flat:
    try:
        flat = dict(_items(orjson.loads(copy[:MAX_BYTES])))
        return flat if all(0 <= kwh <= MAX_KWH for kwh in flat.values()) else {}
    except (AttributeError, KeyError, TypeError, ValueError):
        return {}


def _items(lifetime: Lifetime) -> Iterator[tuple[tuple[str, str | None], float]]:
    for name in _KWH:
        if name in _BY_APPLIANCE:
            yield from (
                ((name, appliance), kwh) for appliance, kwh in lifetime.get(name, {}).items()
            )
        else:
            yield (name, None), lifetime.get(name, 0.0)
