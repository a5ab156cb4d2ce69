"""The process that reads and splits an import's files. It changes nothing but their folder."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import compress
from logging.handlers import BufferingHandler
from typing import Any

import numpy as np

from wattsplit.core.counters import Counters
from wattsplit.core.payloads import live_payload
from wattsplit.importing.gather import gather
from wattsplit.importing.hourly import load_with_hourly
from wattsplit.importing.layouts import LEFT_HOURLY
from wattsplit.importing.long_table import LongTable, open_data
from wattsplit.importing.memory import check_room
from wattsplit.importing.series import log
from wattsplit.importing.zones import show
from wattsplit.learning.names import MAX_APPLIANCES
from wattsplit.learning.process import tell_progress, work
from wattsplit.past.task import LABELS, TIMES, VALUES, Contents, ImportResult, ImportTask
from wattsplit.store.history import blocks as b
from wattsplit.store.model_files import load_model
from wattsplit.store.plugs import KEPT_MINUTES
from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.builtin import builtin_model
from wattsplit_models.decoder import Live, Window, decode
from wattsplit_models.engine import WATTS
from wattsplit_models.errors import InputError
from wattsplit_models.home import Home
from wattsplit_models.model import Model
from wattsplit_models.plugs import with_plugs

MAX_SHOWN = 100  # columns, and notes
READING_SHARE = 0.3  # of the progress


def do(task: ImportTask) -> ImportResult:
    result = ImportResult(contents=(contents := Contents()))
    with _listening() as said:
        try:
            _split(task, _read(task, contents), result)
        except InputError as error:
            contents.refusal = _without_folder(str(error), task)
        except MemoryError:
            contents.refusal = "out of memory: import fewer days or columns at a time"
        notes = (_without_folder(record.getMessage(), task) for record in said)
        contents.notes = [n for n in dict.fromkeys(notes) if LEFT_HOURLY not in n][:MAX_SHOWN]
    return result


def _read(task: ImportTask, contents: Contents) -> Home:
    own = open_data(task.files, task.options, task.meter, may_rename=True)
    assert not isinstance(own, LongTable)
    series = gather(own, task.options, lambda share: tell_progress(share * READING_SHARE))
    contents.columns = [one.header for one in series if one.header][:MAX_SHOWN]
    series = [one for one in series if one.header not in task.ignored]
    if not series:
        raise InputError("every column is left out")
    home, taken, left = load_with_hourly(series, task.options)
    contents.meter = {name: taken[name] for name in m.FIELDS if name in taken}
    home = home.rows(_is_wanted(home.minutes[:, m.TS], task))
    has_watts: Any = ~np.isnan(home.power_w).all(axis=0)
    contents.appliances = {name: taken[name] for name in compress(home.names, has_watts)}
    left |= {taken[name]: "no watts by the minute" for name in compress(home.names, ~has_watts)}
    contents.left = dict(list(left.items())[:MAX_SHOWN])
    if (count := len(contents.appliances)) > MAX_APPLIANCES:
        raise InputError(
            f"{count} columns are appliances, and a meter takes {MAX_APPLIANCES}: "
            "choose some with --appliances"
        )
    return Home(home.minutes, tuple(contents.appliances), home.power_w[:, has_watts])


def _split(task: ImportTask, home: Home, result: ImportResult) -> None:
    """Appliances' columns are as plugs: they are the answer, and are taken off the load first."""
    model = with_plugs(load_model(task.model) if task.model else builtin_model(), home.names)
    check_room(len(home.minutes) * 100 * (len(model.names) + 5), "splitting the files")
    is_read = home.minutes[:, m.FLAGS].astype(int) & m.FILLED == 0
    live, settled = decode(
        model,
        np.hstack([home.minutes, home.power_w.astype(float).round(1)])[is_read],
        lambda share: tell_progress(READING_SHARE + share * (1 - READING_SHARE)),
    )
    ts, measured_w = home.minutes[:, m.TS].astype(int), live.minutes[:, m.WIDTH :]
    _save_labels(task, home.rows(is_read), measured_w)

    hourly = _as_other(home.minutes[~is_read], len(model.names))
    result.names = [*model.names, *(b.PLUG + name for name in model.plugs)]
    values = np.full((len(ts), b.FIRST_APPLIANCE + len(result.names)), np.nan, np.float32)
    first_plug = b.FIRST_APPLIANCE + len(model.names)
    values[is_read, :first_plug], values[is_read, first_plug:] = _as_history(settled), measured_w
    values[is_read, b.ALWAYS_ON_W] = _always_on_w(model, settled)
    values[~is_read, :first_plug] = _as_history(hourly)
    np.save(task.folder / TIMES, ts)
    np.save(task.folder / VALUES, values)

    counters = Counters(always_on_w=int(np.nan_to_num(values[-1, b.ALWAYS_ON_W])))
    minute = (part[-1].tolist() for part in (settled if is_read[-1] else hourly))
    last = live_payload(replace(model, plugs=()), counters.always_on_w, *minute)
    result.last, result.plugs = last | {"flags": [*last["flags"], "imported"]}, list(model.plugs)
    contents = result.contents
    contents.start, contents.stop = int(ts[0]), int(ts[-1]) + m.MINUTE_S
    contents.minutes, contents.hourly_minutes = len(ts), len(hourly.minutes)
    contents.load_kwh = round(values[:, b.LOAD_W].sum(dtype=float) / m.WATT_MINUTES_PER_KWH, 3)


def _is_wanted(ts: Array, task: ImportTask) -> Array:
    """Neither in the future, nor so old that history would soon drop it."""
    is_past = ts + m.MINUTE_S <= task.now_ts
    days = np.union1d(ts[is_past] // m.DAY_S * m.DAY_S, task.kept_days)
    is_recent = ts >= days[-task.retention_days - 1 :].min(initial=np.inf)
    reasons = {
        "are in the future: check the time zone": ~is_past,
        f"are older than the {task.retention_days} days of history.retention_days": (
            is_past & ~is_recent
        ),
    }
    told = [
        f"{is_left.sum():,} minute(s) from {show(ts[is_left][0])} UTC {why}"
        for why, is_left in reasons.items()
        if is_left.any()
    ]
    if not (is_wanted := is_past & is_recent).any():
        raise InputError(f"nothing can be imported: {'; '.join(told) or 'no whole minute'}")
    for text in told:
        log.warning("left out: %s", text)
    return is_wanted


def _save_labels(task: ImportTask, home: Home, measured_w: Array) -> None:
    """Each appliance's latest times and watts, of those that the decoder believed."""
    labels = []
    for name, given_w, power_w in zip(home.names, home.power_w.T, measured_w.T, strict=True):
        if count := np.count_nonzero(np.isnan(power_w) > np.isnan(given_w)):
            why = "its plug is stuck or above the load, or the meter is at fault"
            log.warning("%s: left out %s minute(s): %s", name, f"{count:,}", why)
        rows = np.flatnonzero(~np.isnan(power_w))[-KEPT_MINUTES:]
        labels.append(np.column_stack([home.minutes[rows, m.TS], power_w[rows]]))
    np.savez(task.folder / LABELS, *labels)


def _as_other(minutes: Array, appliances: int) -> Live:
    load_w = np.nansum(minutes[:, [m.POWER_W, m.PV_W, m.WIND_W, m.BATTERY_W]], axis=1)
    minutes[:, m.LOAD_W] = load_w = load_w.clip(0).round(2)
    return Live(minutes, np.broadcast_to(0.0, (len(minutes), appliances, 3)), load_w)


def _always_on_w(model: Model, settled: Live) -> Array:
    """As a meter follows it, window by window. These counters go nowhere."""
    counters, always_on_w = Counters(), np.empty(len(settled.minutes))
    firsts = np.unique(settled.minutes[:, m.TS] // m.WINDOW_S, return_index=True)[1]
    for rows in map(slice, firsts, [*firsts[1:], None]):
        minutes, estimate, other_w = (part[rows] for part in settled)
        counters.add(model.names, Window(minutes, estimate, other_w, np.empty(0), 0.0))
        always_on_w[rows] = counters.always_on_w
    return always_on_w


def _as_history(settled: Live) -> Array:
    minutes, estimate, other_w = settled
    values = np.empty((len(minutes), b.FIRST_APPLIANCE + estimate.shape[1]), np.float32)
    values[:, b.MINUTES], values[:, b.STAGE] = 1, b.SETTLED
    values[:, b.FLAGS] = minutes[:, m.FLAGS].astype(int) & (b.IMPORTED - 1) | b.IMPORTED
    values[:, b.IMPORT_W] = np.maximum(minutes[:, m.POWER_W], 0)
    values[:, b.LOAD_W], values[:, b.OTHER_W] = minutes[:, m.LOAD_W], other_w
    values[:, b.ALWAYS_ON_W] = np.nan
    values[:, b.GRID_W : b.FIRST_APPLIANCE] = minutes[:, m.POWER_W : m.WIDTH].round(3)
    values[:, b.FIRST_APPLIANCE :] = estimate[:, :, WATTS]
    return values


@contextmanager
def _listening() -> Iterator[list[logging.LogRecord]]:
    log.addHandler(handler := BufferingHandler(capacity=10**6))
    try:
        yield handler.buffer
    finally:
        log.removeHandler(handler)


def _without_folder(text: str, task: ImportTask) -> str:
    return re.sub(rf"{re.escape(str(task.folder))}/\d+/", "", text)


if __name__ == "__main__":
    work(ImportTask, do)
