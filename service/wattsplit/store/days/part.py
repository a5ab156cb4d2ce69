"""What one `day` payload says. A date has several parts if a meter was reset or its clock set."""

import zlib
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import orjson

from wattsplit.core.day import STEP_S
from wattsplit.store.days.figures import (
    DAY_KINDS,
    FIGURES,
    FLOWS,
    LOAD,
    OTHER,
    figures_of,
    whole_days,
)
from wattsplit_models.arrays import Array
from wattsplit_models.minutes import DAY_S, MINUTE_S, WATT_MINUTES_PER_KWH

STEP_MIN = STEP_S // MINUTE_S
FIRST_MIN, STEPS = -15 * 60, 52 * 60 // STEP_MIN  # around a date in UTC, for any zone's day
CURVE_SHAPE = 1 + len(DAY_KINDS), STEPS  # the load, and then each kind

_RAW = -zlib.MAX_WBITS


class DayPart(NamedTuple):
    figures: Array  # a record of FIGURES
    curve_w: Array  # CURVE_SHAPE
    named_kwh: dict[str, float]  # by appliance, unless each is named as its kind
    is_stand_in: bool = False  # made from history: it gives way to what the meter itself sent

    @classmethod
    def of(cls, meter: str, payload: dict[str, Any], is_stand_in: bool = False) -> "DayPart":
        figures, curve = figures_of(meter, payload), payload["curve"]
        first = (curve["ts"] - int(figures["day"]) * DAY_S - FIRST_MIN * MINUTE_S) // STEP_S
        curve_w = np.zeros(CURVE_SHAPE, np.uint32)
        steps = slice(first, first + len(curve["load_w"]))
        curve_w[0, steps] = curve["load_w"]
        for kind, power_w in curve["kinds"].items():
            curve_w[1 + DAY_KINDS.index(kind), steps] = power_w
        appliances = payload["appliances"].items()
        is_named = any(name != each["kind"] for name, each in appliances)
        named_kwh = {name: each["energy_kwh"] for name, each in appliances if is_named}
        return cls(figures, curve_w, named_kwh, is_stand_in)

    @classmethod
    def unpack(cls, data: bytes) -> "DayPart":
        figures = np.frombuffer(data, FIGURES, 1).reshape(())
        head, _, raw = zlib.decompress(data[FIGURES.itemsize :], _RAW).partition(b"\n")
        rows, is_stand_in, named_kwh = orjson.loads(head)
        curve_w, steps = np.zeros(CURVE_SHAPE, np.uint32), steps_of(figures)
        words = np.frombuffer(raw, np.uint8).reshape(4, -1).T.copy().view("<u4")
        is_used = rows >> np.arange(len(curve_w)) & 1 > 0
        curve_w[is_used, steps] = words.reshape(-1, steps.stop - steps.start)
        return cls(figures, curve_w, named_kwh, bool(is_stand_in))

    def pack(self) -> bytes:
        """The figures, and then the rest compressed, with the bytes of like weight together."""
        is_used = self.curve_w.any(axis=1)
        rows = sum(1 << row for row in np.flatnonzero(is_used).tolist())
        words = self.curve_w[is_used, steps_of(self.figures)].astype("<u4").ravel()
        head = orjson.dumps([rows, int(self.is_stand_in), self.named_kwh])
        raw = head + b"\n" + words.view(np.uint8).reshape(-1, 4).T.tobytes()
        return self.figures.tobytes() + zlib.compress(raw, wbits=_RAW)

    @property
    def span(self) -> tuple[int, int]:
        return int(self.figures["start"]), int(self.figures["stop"])

    @property
    def stop_ts(self) -> int:
        return int(self.figures["day"]) * DAY_S + self.span[1] * MINUTE_S

    def outside(self, other: "DayPart") -> list["DayPart"]:
        """What is left of it where `other` does not lie."""
        (start, stop), (other_start, other_stop) = self.span, other.span
        if other_stop <= start or stop <= other_start:
            return [self]
        spans = (start, other_start), (other_stop, stop)
        return [self._cut(first, last) for first, last in spans if first < last]

    def _cut(self, start: int, stop: int) -> "DayPart":
        """The curve says how much stays of the load and each kind. The rest follows the load."""
        weights = _minutes_by_step(start, stop) / np.maximum(_minutes_by_step(*self.span), 1)
        curve_w, figures = (self.curve_w * weights).round().astype(np.uint32), self.figures.copy()
        shares = curve_w.sum(axis=1) / np.maximum(self.curve_w.sum(axis=1), 1)
        kwh, time_share = figures["kwh"], (stop - start) / (self.span[1] - self.span[0])
        kwh[: len(FLOWS)] *= shares[0]
        kwh[len(FLOWS) :] *= shares[1:]
        kwh[OTHER] = max(kwh[LOAD] - kwh[len(FLOWS) :].sum(), 0)
        for name in ("minutes", "held_minutes"):
            figures[name] = round(figures[name] * time_share)
        if not start <= figures["peak_at"] < stop:
            figures["peak_at"] = max(FIRST_MIN + curve_w[0].argmax() * STEP_MIN, start)
            figures["peak_w"] = curve_w[0].max()
        figures["start"], figures["stop"] = start, stop
        named_share = curve_w[1:].sum() * STEP_MIN / WATT_MINUTES_PER_KWH
        named_share /= sum(self.named_kwh.values()) or 1
        named_kwh = {name: round(float(v * named_share), 6) for name, v in self.named_kwh.items()}
        return DayPart(figures, curve_w, named_kwh, self.is_stand_in)


def joined(old: list[DayPart], new: DayPart) -> list[DayPart]:
    """A date's parts, in time order. Where two are of the same minutes, the newer one counts."""
    firm = [part for part in old if new.is_stand_in and not part.is_stand_in]
    pieces = [new]
    for part in firm:
        pieces = [rest for piece in pieces for rest in piece.outside(part)]
    for piece in pieces:
        old = [rest for part in old for rest in part.outside(piece)]
    return sorted([*old, *pieces], key=lambda part: part.span)


def underlaid(old: list[DayPart], new: DayPart) -> list[DayPart]:
    """As `joined`, had `new` come first."""
    return reduce(joined, old, [new])


def whole_day(parts: list[DayPart]) -> Array:
    """The figures of one meter's date, from its parts in time order."""
    if len(parts) == 1:
        return parts[0].figures
    return whole_days(np.array([part.figures for part in parts]))[0]


def steps_of(figures: Array) -> slice:
    start, stop = int(figures["start"]) - FIRST_MIN, int(figures["stop"]) - FIRST_MIN
    return slice(start // STEP_MIN, -(-stop // STEP_MIN))


def _minutes_by_step(start: int, stop: int) -> Array:
    return np.diff(np.clip(FIRST_MIN + STEP_MIN * np.arange(STEPS + 1), start, stop))
