"""The `live` and `window` payloads. docs/bus.md describes them."""

from functools import reduce
from operator import or_
from typing import Any

import numpy as np
import orjson

from wattsplit.core.counters import Counters
from wattsplit_models import minutes as m
from wattsplit_models.decoder import Window
from wattsplit_models.engine import STATE, WATTS
from wattsplit_models.model import Model

Payload = dict[str, Any]

_FLOWS = {"grid_w": m.POWER_W, "pv_w": m.PV_W, "wind_w": m.WIND_W, "battery_w": m.BATTERY_W}
_BESIDE = {"current_a": m.CURRENT_A, "voltage_v": m.VOLTAGE_V, "reactive_var": m.REACTIVE_VAR}
_METERED = tuple((_FLOWS | _BESIDE).items())
_FLOW_COLUMNS = np.array(list(_FLOWS.values()))


def compact(value: Any, default: Any = None, option: int | None = None) -> bytes:
    """As JSON. orjson's own bytes hold on to as much as 8 KB too much."""
    return memoryview(orjson.dumps(value, default, option)).tobytes()


def live_payload(
    model: Model, always_on_w: int, row: list[float], estimate: list[list[float]], other_w: float
) -> Payload:
    payload: Payload = {
        "ts": int(row[m.TS]),
        "load_w": row[m.LOAD_W],
        "other_w": other_w,
        "always_on_w": min(always_on_w, other_w),
        "appliances": {
            name: {"on": state > 0, "state": int(state), "power_w": watts, "confidence": confidence}
            for name, (watts, state, confidence) in zip(model.names, estimate, strict=True)
        },
        "model": model.id,
        "flags": m.flag_names(int(row[m.FLAGS])),
    }
    for column, name in enumerate(model.plugs, m.WIDTH):
        if row[column] == row[column]:
            payload["appliances"][name]["measured"] = True
    for name, column in _METERED:
        if row[column] == row[column]:  # not NaN
            payload[name] = round(row[column] * 1000) / 1000  # several times faster than round(, 3)
    return payload


def window_payload(
    model: Model, counters: Counters, window: Window, shares: list[float]
) -> Payload:
    """`counters` has counted the window, and gave `shares`."""
    ts, flags, load_w = window.minutes[:, : m.LOAD_W + 1].T.tolist()
    states = window.estimate[:, :, STATE].T.astype(int)
    series = (states > 0).tolist(), states.tolist(), window.estimate[:, :, WATTS].T.tolist()
    payload: Payload = {
        "ts": list(map(int, ts)),
        "load_w": load_w,
        "other_w": window.other_w.tolist(),
        "other_kwh": round(counters.other_kwh, 6),
        "import_kwh": round(counters.import_kwh, 6),
        "always_on_w": counters.always_on_w,
        "appliances": {
            name: {
                "on": on,
                "state": state,
                "power_w": power_w,
                "energy_kwh": round(counters.appliance_kwh[name], 6),
            }
            for name, on, state, power_w in zip(model.names, *series, strict=True)
        },
        "pattern": {
            "time_coefficients": window.time_coefficients.tolist(),
            "distance_w": round(float(window.distance_w), 2),
        },
        "model": model.id,
        "flags": m.flag_names(reduce(or_, map(int, flags))),
    }
    if counters.has_plant:
        _add_flows(payload, counters, window, shares)
    return payload


def _add_flows(payload: Payload, counters: Counters, window: Window, shares: list[float]) -> None:
    for name in ("export_kwh", "generation_kwh", "self_consumption_kwh"):
        payload[name] = round(getattr(counters, name), 6)
    for (name, appliance), share in zip(payload["appliances"].items(), shares, strict=True):
        appliance["self_generated_kwh"] = round(counters.self_generated_kwh[name], 6)
        appliance["self_share"] = round(share, 3)
    powers_w = window.minutes.take(_FLOW_COLUMNS, axis=1).round(2).T.tolist()
    for name, series_w in zip(_FLOWS, powers_w, strict=True):
        known_w = [w if w == w else None for w in series_w]
        if known_w.count(None) < len(known_w):
            payload[name] = known_w
