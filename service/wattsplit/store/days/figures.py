"""A meter's day as one record of fixed size, so that many are read as one array."""

import hashlib
from datetime import date
from typing import Any

import numpy as np

from wattsplit.core.day import NO_KIND
from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.faults import ANY_FAULT
from wattsplit_models.kinds import KINDS

# The files depend on the order of these.
DAY_KINDS = (*KINDS, NO_KIND)
FLOWS = ("load", "import", "export", "generation", "always_on", "other")
ENERGIES = (*FLOWS, *DAY_KINDS)
JUDGED = ("ev_charger", "heat_pump", "water_heater", "pv")
ANSWERS = (None, "no", "unsure", "yes")

LOAD, ALWAYS_ON, OTHER = map(ENERGIES.index, ("load", "always_on", "other"))
FIGURES = np.dtype(
    [
        ("key", "<i8"),
        ("day", "<i4"),  # the local date, in days since 1970
        ("start", "<i2"),  # these three in minutes from that date's midnight in UTC
        ("stop", "<i2"),
        ("peak_at", "<i2"),
        ("minutes", "<i2"),
        ("held_minutes", "<i2"),
        ("flags", "<u4"),
        ("answers", "u1", len(JUDGED)),
        ("confidence", "u1", len(JUDGED)),  # in percent
        ("peak_w", "<f4"),
        ("kwh", "<f4", len(ENERGIES)),
    ]
)

MISFIT_SHARE = 0.8  # of the load that is not always on
MISFIT_KWH = 4.0  # less than this is lights and gadgets, which no model names
_EPOCH = date(1970, 1, 1).toordinal()


def key_of(meter: str) -> int:
    """It needs no table, so that losing one cannot give a meter another's days. Never 0."""
    return int.from_bytes(hashlib.blake2b(meter.encode(), digest_size=8).digest()) >> 1 or 1


def day_of(when: date) -> int:
    return when.toordinal() - _EPOCH


def date_of(day: int) -> date:
    return date.fromordinal(day + _EPOCH)


def flag_bits(names: list[str]) -> int:
    return sum(1 << bit for bit, name in enumerate(m.FLAG_NAMES) if name in names)


def figures_of(meter: str, payload: dict[str, Any]) -> Array:
    """A record of FIGURES, with no dimensions."""
    day = day_of(date.fromisoformat(payload["date"]))
    kwh = [payload[f"{name}_kwh"] for name in FLOWS] + [0.0] * len(DAY_KINDS)
    for each in payload["appliances"].values():
        kwh[ENERGIES.index(each["kind"])] += each["energy_kwh"]
    times = (payload[name] - day * m.DAY_S for name in ("start_ts", "stop_ts", "peak_ts"))
    has = [payload.get("has", {}).get(name, {}) for name in JUDGED]
    record = (
        key_of(meter),
        day,
        *(ts // m.MINUTE_S for ts in times),
        payload["minutes"],
        payload["held_minutes"],
        flag_bits(payload["flags"]),
        [ANSWERS.index(each.get("answer")) for each in has],
        [round(100 * each.get("confidence", 0)) for each in has],
        payload["peak_w"],
        kwh,
    )
    return np.array(record, FIGURES)


def whole_days(parts: Array) -> Array:
    """One record for each meter and date. The parts of one must be neighbours, in time order."""
    is_first = np.ones(len(parts), bool)
    is_first[1:] = (np.diff(parts["key"]) != 0) | (np.diff(parts["day"]) != 0)
    days = parts[is_first]
    for row, part in zip(is_first.cumsum()[~is_first] - 1, parts[~is_first], strict=True):
        day = days[row]
        for name in ("minutes", "held_minutes", "kwh"):
            day[name] += part[name]
        day["flags"] |= part["flags"]
        later = ["stop", "answers", "confidence"]
        for name in later + ["peak_w", "peak_at"] * int(part["peak_w"] > day["peak_w"]):
            day[name] = part[name]
    return days


def is_faulty(days: Array) -> Array:
    return days["flags"] & ANY_FAULT != 0


def is_misfit(days: Array) -> Array:
    """Whether next to nothing was named. An interval meter's small appliances are not guessed."""
    kwh = days["kwh"]
    unidentified_kwh, varying_kwh = (kwh[..., each] - kwh[..., ALWAYS_ON] for each in (OTHER, LOAD))
    is_fine = (2 * days["held_minutes"] < days["minutes"]) & ~is_faulty(days)
    return is_fine & (unidentified_kwh > np.maximum(MISFIT_SHARE * varying_kwh, MISFIT_KWH))
