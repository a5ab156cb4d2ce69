"""Turns each appliance's live on and off into events: a run starts, and a run ends."""

from typing import Any, NamedTuple

import numpy as np

from wattsplit_models.appliance import Appliance
from wattsplit_models.arrays import Array
from wattsplit_models.minutes import MINUTE_S, WATT_MINUTES_PER_KWH

Event = dict[str, Any]
Runs = dict[str, list[float]]  # name -> start, end so far, watt-minutes, those of the pause


class Run(NamedTuple):
    start: int
    appliance: str
    duration_s: int
    energy_kwh: float


def track(runs: Runs, appliance: Appliance, ts: int, is_on: bool, power_w: float) -> list[Event]:
    """Follow one minute. Only an appliance that is on, or is in `runs`, needs the call."""
    name, events = appliance.name, []
    quiet_until = ts if is_on else ts + MINUTE_S
    if name in runs and quiet_until - runs[name][1] > appliance.pause_min * MINUTE_S:
        events.append(end(runs, name))
    if is_on:
        if name not in runs:
            runs[name] = [ts, ts, 0.0, 0.0]
            events.append(_event(name, "start", ts, ts))
        run = runs[name]
        run[1:] = ts + MINUTE_S, run[2] + run[3] + power_w, 0.0
    elif name in runs:
        runs[name][3] += power_w
    return events


def end(runs: Runs, name: str) -> Event:
    start, stop, watt_minutes, _ = runs.pop(name)
    return _event(name, "end", int(start), int(stop)) | {
        "duration_s": int(stop - start),
        "energy_kwh": round(watt_minutes / WATT_MINUTES_PER_KWH, 6),
    }


def _event(name: str, kind: str, start: int, ts: int) -> Event:
    return {"id": f"{name}-{start}-{kind}", "ts": ts, "appliance": name, "kind": kind}


def find(appliance: Appliance, ts: Array, power_w: Array) -> list[Run]:
    """The runs in (n,) minutes that are known whole, by the rule that `track` follows."""
    on = np.flatnonzero(power_w > appliance.on_w)
    breaks = np.flatnonzero(np.diff(ts[on]) > (appliance.pause_min + 1) * MINUTE_S) + 1
    return [
        Run(
            int(ts[rows[0]]),
            appliance.name,
            int(ts[rows[-1]] - ts[rows[0]]) + MINUTE_S,
            round(float(np.nansum(power_w[rows[0] : rows[-1] + 1])) / WATT_MINUTES_PER_KWH, 6),
        )
        for rows in (np.split(on, breaks) if len(on) else [])
    ]
