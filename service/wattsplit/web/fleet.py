"""The routes that list the meters, and those that add up their days."""

from collections.abc import Callable
from datetime import UTC
from typing import Any, Literal

import numpy as np
from pydantic import Field
from starlette.responses import Response

from wattsplit.core.day import STEP_S
from wattsplit.outputs.roll.health import HEALTHS
from wattsplit.outputs.roll.roll import Roll
from wattsplit.outputs.roll.search import SORTS, Selection
from wattsplit.outputs.roll.table import HAS
from wattsplit.store.days.figures import DAY_KINDS, ENERGIES, FLOWS
from wattsplit.store.days.folder import ALL_DAYS, DayFolder
from wattsplit.store.days.part import FIRST_MIN
from wattsplit.store.days.sums import LEADERS, UNITS_PER_KWH, around
from wattsplit.web import fleet_export
from wattsplit.web.api import MAX_DAYS, seconds, service_state
from wattsplit.web.backend import Backend
from wattsplit.web.endpoint import MeterView, Parameters, roll_of, route
from wattsplit.web.export import attachment
from wattsplit.web.localtime import day_number
from wattsplit_models.arrays import Array
from wattsplit_models.errors import InputError
from wattsplit_models.minutes import DAY_S, MINUTE_S

SHOWN_SOURCES = 50
RECENT_DAYS = 7  # of dates, among which the default day is looked for

_SORTS = tuple(sign + name for name in SORTS for sign in ("", "-"))

Json = dict[str, Any]
_NO_DAY: Json = {"meters": 0, "ts": [], "load_w": [], "kinds": {}, "other_w": [], "peak": None}


class Search(Parameters):
    search: str = Field("", max_length=256)
    has: Literal[*HAS] | None = None  # type: ignore[valid-type]
    health: Literal[*HEALTHS] | None = None  # type: ignore[valid-type]
    sort: Literal[*_SORTS] = "id"  # type: ignore[valid-type]
    has_history: bool = False
    offset: int = Field(0, ge=0, le=10**9)
    limit: int = Field(50, ge=1, le=1000)


class OneDate(Parameters):
    date: str | None = None


class Dates(Parameters):
    """From `start` to before `stop`. With no `start`, the last `days` up to the latest one."""

    start: str | None = None
    stop: str | None = None
    days: int | None = Field(None, ge=1, le=MAX_DAYS)

    def totals(self, backend: Backend, usual_days: int | None) -> Array:
        folder = roll_of(backend).days.folder
        start = _day(backend, "start", self.start) if self.start else None
        stop = _day(backend, "stop", self.stop) if self.stop else None
        if start is not None and stop is not None and start >= stop:
            raise InputError("start must be before stop")
        if start is None and (days := self.days or usual_days):
            stop = int(_recent(folder)["day"].max(initial=0)) + 1 if stop is None else stop
            start = stop - days
        elif start is not None and stop is None and self.days:
            stop = start + self.days
        return folder.totals(range(start or 0, ALL_DAYS.stop if stop is None else stop))


def list_meters(backend: Backend, query: Search) -> Json:
    """Each count is what choosing it would give, with the other filters as they are."""
    symptoms = backend.symptoms()
    found = Selection.of(roll_of(backend).table, symptoms)
    if query.search:
        found = found.containing(query.search)
    if query.has_history:
        found = found.among(backend.history.reader.recorded())
    having = found.having(query.has) if query.has else found
    has_counts = (found.in_health(query.health) if query.health else found).has_counts()
    found = having.in_health(query.health) if query.health else having
    page = found.sorted(query.sort).pick(slice(query.offset, query.offset + query.limit))
    meters = [view.shown for view in MeterView.of(backend, page, symptoms)]
    for meter in meters:
        learning = backend.learner and backend.learner.meters.get(meter["id"])
        meter["phase"] = learning.phase.phase if learning else "fixed"
    search, faulty = query.search.lower(), symptoms.source_faults
    sources = [each for meter in faulty if search in meter.lower() for each in faulty[meter]]
    return {
        "total": len(found.rows),
        "counts": {"all": len(having.rows), **having.counts()},
        "has_counts": has_counts,
        "meters": meters,
        "sources": sorted(sources, key=lambda each: not each["is_sure"])[:SHOWN_SOURCES],
        **service_state(backend),
    }


def day(backend: Backend, query: OneDate) -> Json:
    """Where zones differ, each step also has the meters for which it is another date by then."""
    roll = roll_of(backend)
    number = _day(backend, "date", query.date) if query.date else _usual_day(roll.days.folder)
    if number is None:
        return {"date": None} | _NO_DAY
    sums = roll.days.folder.sums(range(number - 1, number + 2))
    if not (meters := int(sums[1]["totals"]["meters"])):
        return {"date": _dates(np.array(number))} | _NO_DAY
    steps, curve_w, leaders = around(*sums)
    ts = number * DAY_S + FIRST_MIN * MINUTE_S + steps * STEP_S
    load_w, other_w = curve_w[0], np.maximum(curve_w[0] - curve_w[1:].sum(axis=0), 0)
    kinds = {kind: w.tolist() for kind, w in zip(DAY_KINDS, curve_w[1:], strict=True) if w.any()}
    peak = int(load_w.argmax())
    ids = roll.table.ids_of(leaders[peak]["key"])
    makers = [
        {"id": ids[key], "load_w": power_w, "kind": ("other", *DAY_KINDS)[row]}
        for key, power_w, row in sorted(leaders[peak].tolist(), key=lambda each: -each[1])
        if key in ids
    ]
    return {
        "date": _dates(np.array(number)),
        "meters": meters,
        "step_s": STEP_S,
        "time_zone": str(backend.time_zone("")),
        "ts": ts.tolist(),
        "load_w": load_w.tolist(),
        "kinds": kinds,
        "other_w": other_w.tolist(),
        "peak": {
            "ts": int(ts[peak]),
            "load_w": int(load_w[peak]),
            "kinds": {kind: power_w[peak] for kind, power_w in kinds.items()},
            "other_w": int(other_w[peak]),
            "meters": makers[: LEADERS // 2],
        },
    }


def days(backend: Backend, query: Dates) -> Json:
    totals = query.totals(backend, usual_days=30)
    kwh = dict(zip(ENERGIES, (totals["energy"] / UNITS_PER_KWH).round(3).T.tolist(), strict=True))
    return {
        "date": _dates(totals["day"]),
        "meters": totals["meters"].tolist(),
        **{f"{name}_kwh": kwh[name] for name in FLOWS},
        "kinds": {kind: kwh[kind] for kind in DAY_KINDS if any(kwh[kind])},
    }


def days_csv(backend: Backend, query: Dates) -> Response:
    return _download(backend, query, fleet_export.csv, ".csv", "text/csv")


def days_parquet(backend: Backend, query: Dates) -> Response:
    media_type = "application/vnd.apache.parquet"
    return _download(backend, query, fleet_export.parquet, ".parquet", media_type)


def _download(
    backend: Backend,
    query: Dates,
    write: Callable[[Roll, list[int]], fleet_export.Chunks],
    suffix: str,
    media_type: str,
) -> Response:
    numbers = query.totals(backend, None)["day"]
    headers = attachment("fleet-days", _dates(numbers[:1]) + _dates(numbers[-1:]), suffix)
    return fleet_export.Download(write(roll_of(backend), numbers.tolist()), headers, media_type)


def _day(backend: Backend, name: str, text: str) -> int:
    """A date is taken as it is written, and Unix seconds by the service's zone."""
    zone = backend.time_zone("") if text.isdigit() else UTC
    return day_number(seconds(name, text if text.isdigit() else text[:10], zone), zone)


def _dates(numbers: Array) -> Any:
    return numbers.astype("datetime64[D]").astype(str).tolist()


def _recent(folder: DayFolder) -> Array:
    """The totals of the latest dates."""
    totals = folder.totals(range(0))
    for _, own in reversed(folder.months()):
        if len(totals := np.concatenate([folder.totals(own), totals])) >= RECENT_DAYS:
            break
    return totals[-RECENT_DAYS:]


def _usual_day(folder: DayFolder) -> int | None:
    """The last one that most meters have: the very last may be still coming in."""
    totals = _recent(folder)
    full = totals["day"][2 * totals["meters"] > totals["meters"].max(initial=0)]
    return int(full[-1]) if len(full) else None


ROUTES = [
    route("/meters", list_meters, Search),
    route("/fleet/day", day, OneDate),
    route("/fleet/days", days, Dates),
    route("/fleet/days.csv", days_csv, Dates),
    route("/fleet/days.parquet", days_parquet, Dates),
]
