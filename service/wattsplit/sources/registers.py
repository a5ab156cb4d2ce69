"""The grid meter's own kWh registers, put together from its phases and tariffs."""

from typing import Any

from wattsplit.sources.sample import Sample
from wattsplit.sources.source import Source
from wattsplit_models.minutes import REGISTERS

ROUND_S = 5  # one device sends all the parts of a register within this

# JSON. Under "<register> <source's key>", a [kWh, ts, is not yet counted] or None for each part.
# Under "heard", when the meter's last message arrived.
Kept = dict[str, Any]


def givers(sources: list[Source], register: str) -> list[Source]:
    """Those whose sum is the register: sensors of its own, or else every part of the grid meter."""
    own = [source for source in sources if register in source.gives and not source.is_grid]
    return own or [source for source in sources if source.is_grid]


def take(kept: Kept, sources: list[Source], source: Source, sample: Sample) -> dict[str, float]:
    """The registers that this sample of `source` completes."""
    piece = sample.piece or {}
    if piece.get("is_offline") or sample.arrival_s - kept.get("heard", 0) > source.hold_s:
        _forget_standing(kept, [source] if piece.get("is_offline") else sources)
    kept["heard"] = sample.arrival_s
    given = piece.get("registers", {})
    is_new = not piece.get("is_retained")
    if source.is_cached:
        is_new &= any(_kwh(kept.get(f"{name} {source.key}", ())) != given[name] for name in given)
    values = {}
    for name in REGISTERS:
        if name not in given or source not in (summed := givers(sources, name)):
            continue
        key = f"{name} {source.key}"
        old = dict(enumerate(kept.get(key, ())))
        kept[key] = [
            old.get(i) if kwh is None else [kwh, sample.ts, is_new]
            for i, kwh in enumerate(given[name])
        ]
        parts = [(s, part) for s in summed for part in kept.get(f"{name} {s.key}", [None])]
        if is_new and all(_counts(part, s, source, sample.ts) for s, part in parts):
            for _, part in parts:
                part[2] = False
            if (kwh := round(sum(part[0] for _, part in parts), 6)) >= 0:
                values[name] = kwh
    return values


def _counts(part: list[Any] | None, giver: Source, source: Source, ts: float) -> bool:
    if part is None or giver.has_standing_parts:
        return part is not None
    within_s = ROUND_S if giver.settings.topic == source.settings.topic else giver.hold_s
    return bool(part[2]) and abs(ts - part[1]) <= within_s


def _forget_standing(kept: Kept, sources: list[Source]) -> None:
    """A part may have moved while nothing was heard."""
    for source in sources:
        for name in REGISTERS:
            kept.pop(f"{name} {source.key}", None)


def _kwh(parts: list[Any]) -> list[float | None]:
    return [part and part[0] for part in parts]
