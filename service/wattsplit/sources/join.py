"""Puts one meter's reading together from parts that come in several messages.

Each grid reading takes along the other fields as they stand at that moment. So the load is a sum
of simultaneous values, and only the grid meter's clock moves the minutes on.
"""

import math
from collections.abc import Iterable
from itertools import zip_longest
from typing import Any

from wattsplit.settings.sources import BESIDE, GENERATION, GRID_POWER, PAIR
from wattsplit.sources import registers
from wattsplit.sources.measure import combine
from wattsplit.sources.sample import Piece, Sample
from wattsplit.sources.source import POWERS, Source
from wattsplit_models.minutes import MINUTE_S

BURST_S = 2  # messages this close together are one measurement
TWINS_ALONE = 5  # after this many powers with no timed message between, those have been turned off
# A channel with no power after this many of another's is not there: if periodic, if on change.
ROUNDS_ALONE = 3, 100

# JSON, saved with the meter. "clock": the last grid reading's [ts, arrival].
# Under each source's key, a field is [value, since], and "<field> phases" is [values, since].
# Also there, "rounds" is [how many powers it has given, since].
# "twins": by source, its untimed powers since a timed message. "registers" is that module's own.
Pieces = dict[str, Any]


class Join:
    def __init__(self, sources: list[Source], period_s: float) -> None:
        self._sources = {source.key: source for source in sources}
        self._grid = [source for source in sources if source.is_grid]
        self._channels = {  # the channels that are summed with each
            source: [other for other in sources if other.settings is source.settings]
            for source in sources
        }
        self._is_on_change = any(source.on_change for source in self._grid)
        # A slow meter is answered at once, so its reading must not mix this round with the last.
        self._round_s = period_s / 2 if period_s >= MINUTE_S else math.inf
        self._givers = {}
        for field in (*BESIDE, *GENERATION):
            givers = [source for source in sources if field in source.gives]
            if field in BESIDE:  # a sensor of its own is there because the meter lacks one
                givers = [source for source in givers if not source.is_grid] or givers
            else:
                picked = {s.settings.topic for s in givers if s.settings.field}
                givers = [s for s in givers if not s.may_lack or s.settings.topic not in picked]
            if givers:
                self._givers[field] = givers

    def __call__(self, pieces: Pieces, sample: Sample) -> dict[str, float]:
        piece = sample.piece
        if piece is None:
            self._set_clock(pieces, sample)
            return self._others(pieces, sample.ts) | sample.values
        if not (source := self._sources.get(piece["source"])):
            return {}
        if _is_repeat(pieces, sample, piece):
            return {}
        values = self._reading(pieces, sample, piece)
        if "registers" in piece or "registers" in pieces:
            kept = pieces.setdefault("registers", {})
            values |= registers.take(
                kept, self._present(pieces, self._sources.values()), source, sample
            )
        return values

    def _reading(self, pieces: Pieces, sample: Sample, piece: Piece) -> dict[str, float]:
        if "registers" in piece and not (piece["fields"] or piece["phases"]):
            return {}
        last_ts, last_arrival_s = pieces.get("clock", (0, 0))
        has_power = piece["is_grid"] and "power_w" in sample.values
        now = sample.ts if has_power else sample.arrival_s + last_ts - last_arrival_s
        if has_power:
            self._set_clock(pieces, sample)
        self._keep(pieces, piece, now)
        if has_power:
            power_w = self._power_w(pieces, now)
            return {} if power_w is None else {"power_w": power_w} | self._others(pieces, now)
        # With no timestamps about, a part need not wait if the grid meter's last value is current.
        is_untimed = last_ts == last_arrival_s > 0 and sample.ts == sample.arrival_s
        if is_untimed and (self._is_on_change or now - last_ts <= BURST_S):
            return {} if piece.get("is_retained") else self._others(pieces, now)
        return {}

    def _set_clock(self, pieces: Pieces, sample: Sample) -> None:
        if "clock" not in pieces:  # what came first was timed by our clock
            for key in self._sources:
                for entry in pieces.get(key, {}).values():
                    entry[1] = entry[1] and entry[1] + sample.ts - sample.arrival_s
        pieces["clock"] = [sample.ts, sample.arrival_s]

    def _keep(self, pieces: Pieces, piece: Piece, now: float) -> None:
        if piece.get("is_offline"):
            pieces.pop(piece["source"], None)
            return
        source, kept = self._sources[piece["source"]], pieces.setdefault(piece["source"], {})
        fields = dict(piece["fields"])
        if piece.get("is_retained"):
            kept |= {name: [value, 0] for name, value in fields.items() if name not in kept}
            return
        for name, phases in piece["phases"].items():
            if piece.get("is_null") and name not in kept:
                continue
            old, since = kept.get(f"{name} phases", ((), 0))
            if source.on_change or now - since <= source.hold_s:
                phases = [b if a is None else a for a, b in zip_longest(phases, old)]
            kept[f"{name} phases"] = [phases, now]
            known = [value for value in phases if value is not None]
            is_whole = len(known) == len(phases) or piece.get("is_sparse")
            fields.setdefault(name, combine(name, known) if is_whole else None)
        for name, value in piece["fields"].items():
            if value is None:
                kept.pop(f"{name} phases", None)
        kept |= {name: [value, now] for name, value in fields.items()}
        if len(self._channels[source]) > 1 and fields.keys() & POWERS:
            kept["rounds"] = [kept.get("rounds", [0])[0] + 1, now]

    def _present(self, pieces: Pieces, sources: Iterable[Source]) -> list[Source]:
        """Without the phases that a device turns out not to have."""

        def rounds(source: Source) -> int:
            return int(pieces.get(source.key, {}).get("rounds", [0])[0])

        return [
            source
            for source in sources
            if pieces.get(source.key, {}).keys() & POWERS
            or max(map(rounds, self._channels[source])) < ROUNDS_ALONE[source.on_change]
        ]

    def _standing(
        self, pieces: Pieces, source: Source, field: str, now: float, is_vouched: bool = False
    ) -> float | None:
        """A source's last value, while it holds. `is_vouched`: another part of its sum is fresh."""
        value, since = pieces.get(source.key, {}).get(field, (None, 0))
        if source.on_change and (is_vouched or value == 0):  # an idle battery says nothing for days
            return value
        hold_s = min(source.hold_s, self._round_s) if source.is_grid else source.hold_s
        return value if since and now - since <= hold_s else None

    def _power_w(self, pieces: Pieces, now: float) -> float | None:
        total, flows, lacking = 0.0, dict.fromkeys(PAIR, 0.0), set()
        for source in self._present(pieces, self._grid):
            values = {
                field: self._standing(pieces, source, field, now, is_vouched=True)
                for field in source.gives & GRID_POWER
            }
            if (power_w := values.pop("power_w", None)) is not None:
                # A lone 0 W, from a meter whose whole messages give export beside it
                is_import = not power_w and values.get("import_w") is None
                total += -(values.get("export_w") or 0) if is_import else power_w
            elif not values:
                return None
            else:
                for field, value in values.items():
                    flows[field] += value or 0
                    if value is None:
                        lacking.add(field)
        # Power that flows one way does not flow the other, but 0 one way says nothing.
        if lacking and (len(lacking) == 2 or flows[lacking.pop()] or not any(flows.values())):
            return None
        return total + flows["import_w"] - flows["export_w"]

    def _others(self, pieces: Pieces, now: float) -> dict[str, float]:
        values = {}
        for field, every in self._givers.items():
            givers = [
                source
                for source in self._present(pieces, every)
                if field not in source.may_lack or field in pieces.get(source.key, ())
            ]
            if not givers:
                continue
            parts = [self._standing(pieces, s, field, now, s.is_grid) for s in givers]
            if None in parts and any(parts):
                parts = [self._standing(pieces, s, field, now, is_vouched=True) for s in givers]
            known = [part for part in parts if part is not None]
            if len(known) == len(parts):
                values[field] = combine(field, known)
            elif field in GENERATION:
                values[field] = math.inf  # ends its hold on the minute grid
        return values


def _is_repeat(pieces: Pieces, sample: Sample, piece: Piece) -> bool:
    """An untimed twin would be stamped on arrival, and make the timed ones of a backlog late."""
    key = piece["source"]
    if piece.get("is_timed") and (piece["fields"] or piece["phases"]):
        pieces.setdefault("twins", {})[key] = 0
    elif piece.get("is_twin") and key in (twins := pieces.get("twins", {})):
        twins[key] += bool(sample.values.keys() & POWERS)
        if twins[key] <= TWINS_ALONE:
            return True
        del twins[key]
    return False
