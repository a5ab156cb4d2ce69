"""Turns each appliance's live on and off into events: a run starts, and a run ends.

An engine takes many things for the start of a wash, and soon thinks better of it. So a run of a
kind that runs for long is told of only once it has been shown, and otherwise never.
"""

from typing import Any, NamedTuple

import numpy as np

from wattsplit_models.appliance import Appliance
from wattsplit_models.arrays import Array
from wattsplit_models.minutes import MINUTE_S, WATT_MINUTES_PER_KWH

Event = dict[str, Any]
# name -> start, end so far, watt-minutes, those of the pause, and the share of its proof to come
Runs = dict[str, list[float]]

_BRIEF = ("", "kettle", "microwave", "electric_shower", "iron")
PROOF = 0.4  # in certain minutes; one of confidence c counts (2c - 1)^2
PROGRAMME_PROOF = {"dishwasher": 2.0, "washing_machine": 0.8, "tumble_dryer": 1.5}
PROGRAMME_MIN, MEASURED_PROGRAMME_MIN = 10, 4  # a plug sees the door lock and the last drain


class Run(NamedTuple):
    start: int
    appliance: str
    duration_s: int
    energy_kwh: float


def track(
    runs: Runs, appliance: Appliance, kind: str, ts: int, result: dict[str, Any]
) -> list[Event]:
    """Follow its result in one live minute. Only if it is on, or in `runs`, is the call needed."""
    name, events = appliance.name, []
    quiet_until = ts if result["on"] else ts + MINUTE_S
    if name in runs and quiet_until - runs[name][1] > appliance.pause_min * MINUTE_S:
        events += end(runs, name)
    if result["on"]:
        run = runs.setdefault(name, [ts, ts, 0.0, 0.0, 1.0])
        run[1:4] = ts + MINUTE_S, run[2] + run[3] + result["power_w"], 0.0
        if run[4]:
            run[4] = max(round(run[4] - _proof(kind, result), 3), 0.0)
            if not run[4]:
                events.append(_event(name, "start", int(run[0]), int(run[0])))
    elif name in runs:
        runs[name][3] += result["power_w"]
    return events


def restore(saved: Runs, names: tuple[str, ...]) -> Runs:
    """State format 1 had told of every run."""
    return {name: [*run, 0.0][:5] for name, run in saved.items() if name in names}


def started(runs: Runs, name: str) -> int:
    """When the run that has been told of began, or 0."""
    return int(runs[name][0]) if name in runs and not runs[name][4] else 0


def end(runs: Runs, name: str) -> list[Event]:
    start, stop, watt_minutes, _, unproven = runs.pop(name)
    kwh = round(watt_minutes / WATT_MINUTES_PER_KWH, 6)
    event = _event(name, "end", int(start), int(stop))
    return [] if unproven else [event | {"duration_s": int(stop - start), "energy_kwh": kwh}]


def _proof(kind: str, result: dict[str, Any]) -> float:
    """The share of a run's proof that this minute gives."""
    if kind in _BRIEF:
        return 1.0
    sureness: float = max(2 * result["confidence"] - 1, 0) ** 2
    if kind not in PROGRAMME_PROOF:
        return sureness / PROOF
    least_min = MEASURED_PROGRAMME_MIN if "measured" in result else PROGRAMME_MIN
    return min(sureness / PROGRAMME_PROOF[kind], 1 / least_min)


def _event(name: str, kind: str, start: int, ts: int) -> Event:
    return {"id": f"{name}-{start}-{kind}", "ts": ts, "appliance": name, "kind": kind}


def find(appliance: Appliance, ts: Array, power_w: Array) -> list[Run]:
    """The runs in (n,) minutes that are known whole, by the pauses that `track` allows."""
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
