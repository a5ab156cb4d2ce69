"""How soon each fault of a signal is named, and what it costs. All homes here are simulated.

python benchmarks/signals.py [HOMES]
python benchmarks/signals.py cost      # of the checks, in relay units
"""

import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wattsplit.core.alerts import Alerts
from wattsplit.core.clock import Clock
from wattsplit_models import faults
from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.generation import Generation
from wattsplit_models.grid import Grid, Timing, reading_row
from wattsplit_models.signals.signal import COLUMNS, Signal
from wattsplit_models.simulate import Plant, add_generation
from wattsplit_models.simulate.metering import Metering
from wattsplit_models.simulate.population import random_home

DAY = 1440
DAYS = 5
TS, POWER, PV, IMPORT, EXPORT = 0, 1, 5, 8, 9  # in a reading


class Fault(NamedTuple):
    spoil: Callable[[Array], object]  # the readings from its start on, in place
    names: tuple[str, ...]  # flags that name it
    needs_pv: bool = False


def _set(column: int, value: Callable[[Array], object], count: int | None = None) -> Callable:
    def spoil(readings: Array) -> None:
        readings[:count, column] = value(readings[:count])

    return spoil


def _spikes(readings: Array) -> None:
    readings[::397, POWER] = 360_000


def _slow(readings: Array) -> None:
    means = readings[: len(readings) // 5 * 5].reshape(-1, 5, readings.shape[1])
    means[:, 0, POWER : PV + 1] = means[:, :, POWER : PV + 1].mean(axis=1)
    means[:, 1:, 1:] = np.nan


def _outage(readings: Array) -> None:
    readings[:360, 1:] = np.nan


FAULTS = {
    "spikes": Fault(_spikes, ("spike",)),
    "wrapped export": Fault(_set(POWER, lambda r: r[:, POWER] % 65_536), ("spike",), True),
    "frozen": Fault(_set(POWER, lambda r: 2284.2, 360), ("frozen",)),
    "frozen at 0": Fault(_set(POWER, lambda r: 0, 720), ("frozen", "no_sign")),
    "reversed": Fault(_set(POWER, lambda r: -r[:, POWER]), ("wrong_sign", "no_sign")),
    "unsigned": Fault(_set(POWER, lambda r: abs(r[:, POWER])), ("no_sign",), True),
    "export as 0": Fault(_set(POWER, lambda r: r[:, POWER].clip(0)), ("no_sign",), True),
    "kW": Fault(_set(POWER, lambda r: (r[:, POWER] / 1000).round(3)), ("wrong_unit",)),
    "mW": Fault(_set(POWER, lambda r: r[:, POWER] * 1000), ("wrong_unit",)),
    "load side": Fault(
        _set(POWER, lambda r: r[:, POWER] + r[:, PV]), ("load_side", "pv_wrong"), True
    ),
    "PV stuck": Fault(_set(PV, lambda r: 1234.5, 720), ("pv_wrong",), True),
    "PV at 0": Fault(_set(PV, lambda r: 0), ("pv_wrong",), True),
    "PV times 4": Fault(_set(PV, lambda r: 4 * r[:, PV]), ("pv_wrong",), True),
    "PV late": Fault(_set(PV, lambda r: np.roll(r[:, PV], 1)), ("pv_out_of_step",), True),
    "every 5 minutes": Fault(_slow, ()),
    "outage": Fault(_outage, ("after_gap", "filled")),
}


def readings_of(seed: int, has_pv: bool, has_registers: bool = False) -> tuple[Array, Array]:
    """A home's readings from midnight on, and its true load."""
    home = random_home((DAYS + 1) * DAY, seed, zone_hours=0, meter=Metering(noise=0.003))
    first = int(-home.minutes[0, m.TS] % m.DAY_S // m.MINUTE_S)
    home = home.rows(slice(first, first + DAYS * DAY))
    load_w = home.minutes[:, m.POWER_W].copy()
    minutes = add_generation(home, Plant(pv_kw=5 * has_pv, site=(35, 0)), seed=seed).minutes
    readings = np.full((len(minutes), EXPORT + 1), np.nan)
    readings[:, [TS, POWER, PV]] = minutes[:, [m.TS, m.POWER_W, m.PV_W]]
    for column, sign in ((IMPORT, 1), (EXPORT, -1)) if has_registers else ():
        flow_kwh = (sign * readings[:, POWER]).clip(0) / m.WATT_MINUTES_PER_KWH
        readings[:, column] = (1000 + flow_kwh.cumsum() - flow_kwh).round(3)
    return readings, load_w


def checked(readings: Array) -> Array:
    """Prepared minutes, with NaN rows for gaps."""
    heard = readings[~np.isnan(readings[:, 1:]).all(axis=1)]
    minutes = Signal(Timing(is_learned=True)).push(heard, end=True)[0]
    generation = Generation({})
    generation.prepare(generation.start(), minutes)
    whole = np.full((len(readings), m.WIDTH), np.nan)
    whole[:, m.FLAGS] = 0
    minutes = minutes[minutes[:, m.TS] <= readings[-1, TS]]
    whole[((minutes[:, m.TS] - readings[0, TS]) // m.MINUTE_S).astype(int)] = minutes
    return whole


def has_flag(minutes: Array, names: tuple[str, ...]) -> Array:
    bits = sum(1 << m.FLAG_NAMES.index(name) for name in set(names))
    return minutes[:, m.FLAGS].astype(int) & bits > 0


def checks_s(has_pv: bool, has_registers: bool) -> float:
    """Seconds of CPU that the clock, the checks and their alerts add to a bare grid, a reading."""
    rows = readings_of(0, has_pv, has_registers)[0].tolist()
    readings = [
        (ts, {name: value for name, value in zip(COLUMNS, rest, strict=True) if value == value})
        for ts, *rest in rows
    ]

    def bare() -> None:
        grid = Grid(Timing())
        for ts, values in readings:
            grid.push(reading_row(ts, values))

    def whole() -> None:
        clock, signal, alerts = Clock(), Signal(Timing(is_learned=True)), Alerts()
        for ts, values in readings:
            for placed_ts, each in clock.place(ts, ts + 0.2, values, 300, False).readings:
                signal.push(reading_row(placed_ts, each, COLUMNS))
            alerts.after(int(ts), 0, 500.0)

    spent_s: dict[Callable[[], None], list[float]] = {bare: [], whole: []}
    for run in (bare, whole) * 7:
        start_s = time.process_time()
        run()
        spent_s[run].append(time.process_time() - start_s)
    return (min(spent_s[whole]) - min(spent_s[bare])) / len(readings)


def cost() -> None:
    from relay import relay_unit_s

    unit_s = relay_unit_s()
    print(f"Relay unit: {unit_s * 1e6:.1f} µs")
    for name, has_more in (("power alone", False), ("with PV and counters", True)):
        each_s = checks_s(has_more, has_more)
        print(f"Checks, {name}: {each_s * 1e6:.1f} µs, {each_s / unit_s:.3f} units (bar: 0.1)")


def main(homes: int) -> None:
    print(
        "| Fault | Named | Minutes to name it: median, most | Load's energy, unchecked | Checked |"
    )
    print("|---|---|---|---|---|")
    for name, fault in FAULTS.items():
        delays, errors, raw_errors = [], [], []
        for seed in range(homes):
            readings, load_w = readings_of(seed, fault.needs_pv)
            clean = readings.copy()
            start = 2 * DAY + np.random.default_rng(seed).integers(DAY)
            fault.spoil(readings[start:])
            minutes = checked(readings)
            is_wrong = ~np.isclose(readings, clean, equal_nan=True, atol=50).all(axis=1)
            named = np.flatnonzero(has_flag(minutes, fault.names))
            delays += [is_wrong[: named[0]].sum()] if len(named) else []
            raw_w = (readings[:, POWER] + np.nan_to_num(readings[:, PV])).clip(0)
            for found, watts in ((errors, minutes[:, m.LOAD_W]), (raw_errors, raw_w)):
                found.append(abs(np.nansum(watts[start:]) / load_w[start:].sum() - 1))
        delay = f"{np.median(delays):.0f}, {max(delays)}" if delays else ""
        off = f"{np.median(raw_errors):,.0%} | {np.median(errors):.1%}"
        print(f"| {name} | {len(delays)} of {homes} | {delay} | {off} |")

    alarms = []
    for seed in range(10 * homes):  # each with its own meter, rate and panels
        minutes = random_home(DAYS * DAY, 10_000 + seed).minutes
        read = minutes[minutes[:, m.FLAGS].astype(int) & m.HELD == 0]
        readings = np.column_stack(
            [read[:, m.TS], read[:, m.POWER_W :], np.full((len(read), 2), np.nan)]
        )
        flags = Signal(Timing(is_learned=True)).push(readings)[0][:, m.FLAGS].astype(int)
        if raised := m.flag_names(int(np.bitwise_or.reduce(flags)) & faults.ANY_FAULT):
            alarms.append((seed, *raised))
    print(f"Unspoiled homes that raised a fault: {len(alarms)} of {10 * homes}", *alarms)


if __name__ == "__main__":
    if sys.argv[1:] == ["cost"]:
        cost()
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 30)
