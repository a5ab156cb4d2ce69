"""Finished runs, as the chart shows them: those that are stored, and those in later minutes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from wattsplit.core.runs import find
from wattsplit.store.history import blocks as b
from wattsplit.web.endpoint import MeterView
from wattsplit_models.appliance import MARGIN_W, PAUSE_LIMITS_MIN, Appliance
from wattsplit_models.minutes import DAY_S, MINUTE_S

CHUNK_S = 7 * DAY_S
LONGEST_S = DAY_S
UNREVISED_S = 12 * 3600
MOST = 1_000_000


def finished(
    meter: MeterView, start: int, stop: int, appliance: str | None = None, limit: int = MOST
) -> list[dict[str, Any]]:
    """Those that began in this time, the latest first."""
    until = meter.reader.runs_until(meter.id)
    first, stop = (
        max(start, until - LONGEST_S, meter.reader.first_ts(meter.id) or stop),
        min(stop, meter.now),
    )
    runs: list[dict[str, Any]] = []
    for last in range(stop, first, -CHUNK_S):
        runs += _in_minutes(meter, max(last - CHUNK_S, first), last, until, appliance)
        if len(runs) >= limit:
            break
    # The old home's last hours were never revised, so their runs were not stored.
    first, last = max(start, meter.since_ts - UNREVISED_S), min(stop, meter.since_ts)
    if first < last:
        runs += _in_minutes(meter, first, last, 0, appliance)
    runs += meter.reader.runs(meter.id, start, stop, appliance, limit, meter.hidden, meter.since_ts)
    unique = {(run["start"], run["appliance"]): run for run in runs}
    return [unique[key] for key in sorted(unique, reverse=True)[:limit]]


def _in_minutes(
    meter: MeterView, start: int, stop: int, stored_until: int, wanted: str | None
) -> Iterator[dict[str, Any]]:
    ts, names, values = meter.rows(MINUTE_S, start - LONGEST_S, stop + LONGEST_S)
    known = {each.name: each for each in meter.model.appliances} if meter.model else {}
    seen_until = min(stop + LONGEST_S, np.inf if meter.is_silent else meter.now)
    for column, name in enumerate(names, b.FIRST_APPLIANCE):
        each = known.get(name) or Appliance(name, MARGIN_W, PAUSE_LIMITS_MIN[0])
        for run in find(each, ts, values[:, column]) if wanted in (None, name) else ():
            end = run.start + run.duration_s
            if start <= run.start < stop and (
                stored_until <= end + each.pause_min * MINUTE_S < seen_until
            ):
                stage = values[ts.searchsorted(run.start) : ts.searchsorted(end), b.STAGE].min()
                yield run._asdict() | {"stage": b.STAGES[int(stage)]}
