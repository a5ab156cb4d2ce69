"""The `day` payload. It holds all that the store of days needs. docs/bus.md describes it."""

from typing import Any

import numpy as np

from wattsplit.core import runs
from wattsplit.core.kinds import kinds_of
from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.engine import WATTS
from wattsplit_models.kinds import KINDS
from wattsplit_models.revision import Day

STEP_S = 1800  # of the curve. Steps start on UTC's half hours, so that all meters' line up.
NO_KIND = "no_kind"  # the appliances that are of none of KINDS, together


def day_payload(day: Day) -> dict[str, Any]:
    model, (minutes, estimate, other_w) = day.model, day.revised
    ts, load_w, grid_w = minutes[:, m.TS], minutes[:, m.LOAD_W], minutes[:, m.POWER_W]
    flags, peak = minutes[:, m.FLAGS].astype(int), load_w.argmax()
    appliances, kinds_w = {}, dict[str, Array]()
    for appliance, power_w in zip(model.appliances, estimate[:, :, WATTS].T, strict=True):
        if appliance.name not in day.found:
            other_w = other_w + power_w
            continue
        kind = kinds_of(model)[appliance.name]
        kind = kind if kind in KINDS else NO_KIND
        kinds_w[kind] = kinds_w.get(kind, 0) + power_w
        appliances[appliance.name] = {
            "energy_kwh": _kwh(power_w),
            "runs": len(runs.find(appliance, ts, power_w)),
            "kind": kind,
        }
    always_on_w = _floor_w(other_w[flags & m.UNSPLIT == 0])
    steps = (ts // STEP_S - ts[0] // STEP_S).astype(int)
    return {
        "date": day.date.isoformat(),
        "minutes": len(minutes),
        "held_minutes": int(np.count_nonzero(flags & (m.HELD | m.FILLED))),
        "start_ts": int(ts[0]),
        "stop_ts": int(ts[-1]) + m.MINUTE_S,
        "load_kwh": _kwh(load_w),
        "other_kwh": _kwh(other_w),
        "always_on_kwh": _kwh(np.minimum(other_w, always_on_w)),
        "import_kwh": _kwh(np.fmax(grid_w, 0)),
        "export_kwh": _kwh(np.fmax(-grid_w, 0)),
        "generation_kwh": _kwh(np.fmax(minutes[:, [m.PV_W, m.WIND_W]], 0)),
        "peak_w": round(float(load_w[peak]), 2),
        "peak_ts": int(ts[peak]),
        "appliances": appliances,
        "curve": {
            "ts": int(ts[0]) // STEP_S * STEP_S,
            "step_s": STEP_S,
            "load_w": _by_step(steps, load_w),
            "kinds": {kind: _by_step(steps, w) for kind, w in kinds_w.items() if w.any()},
        },
        "has": day.has,
        "model": model.id,
        "flags": m.flag_names(int(np.bitwise_or.reduce(flags))),
    }


def _kwh(power_w: Array) -> float:
    return round(float(power_w.sum()) / m.WATT_MINUTES_PER_KWH, 6)


def _by_step(steps: Array, power_w: Array) -> list[int]:
    """Mean watts. A missing minute counts as 0, so that the steps add up to the day's energy."""
    return (np.bincount(steps, power_w) * m.MINUTE_S / STEP_S).round().astype(int).tolist()


def _floor_w(other_w: Array) -> float:
    """As `Counters` finds it: the lower quartile of each hour's lowest ten-minute median."""
    size = m.WINDOW_S // m.MINUTE_S
    if len(other_w) < size:
        return 0.0
    windows = np.sort(other_w[: len(other_w) // size * size].reshape(-1, size))
    hourly_w = np.minimum.reduceat(windows[:, size // 2], np.arange(0, len(windows), 6))
    return float(np.sort(hourly_w)[len(hourly_w) // 4])
