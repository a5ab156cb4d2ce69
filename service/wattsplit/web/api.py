"""The routes under /api."""

import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, tzinfo
from typing import Any

from pydantic import Field, FiniteFloat
from starlette.responses import Response, StreamingResponse

from wattsplit.settings.cluster import STATE_IN_NATS
from wattsplit.settings.web import Tariff
from wattsplit.store.folder import identity
from wattsplit.store.history.blocks import QUARTER_S
from wattsplit.web import export, kept_days, summaries, weeks
from wattsplit.web.backend import Backend
from wattsplit.web.endpoint import MeterView, Parameters, route
from wattsplit.web.localtime import midnight
from wattsplit.web.runs import finished
from wattsplit_models.errors import InputError
from wattsplit_models.minutes import DAY_S
from wattsplit_models.model import Model

MAX_DAYS = 3660
MAX_PRICE = 10**12  # far more would overflow a cost
LAST_TS = 2**33  # in the year 2242, so that milliseconds are refused
SHOWN_ALERTS = 20
SHOWN_INFO = ("first_ts", "last_ts", "minutes", "period_s", "scores", "labels")


class Span(Parameters):
    """Unix seconds or ISO 8601. With no `start`, it is the last `days` calendar days."""

    start: str | None = None
    stop: str | None = None
    days: int = Field(1, ge=1, le=MAX_DAYS)

    def of(self, meter: MeterView) -> tuple[int, int]:
        zone = meter.zone
        stop = meter.now if self.stop is None else seconds("stop", self.stop, zone)
        if self.start is None:
            return midnight(stop - 1, zone, 1 - self.days), stop
        start = seconds("start", self.start, zone)
        if not 0 < stop - start <= MAX_DAYS * DAY_S:
            raise InputError(f"start must be before stop, by at most {MAX_DAYS} days")
        return start, stop


class SeriesSpan(Span):
    points: int = Field(1500, ge=1, le=5000)


class Priced(Parameters):
    price: FiniteFloat | None = Field(None, ge=0, le=MAX_PRICE)  # in place of the tariff's

    def tariff(self, meter: MeterView) -> Tariff:
        flat = {} if self.price is None else {"price": self.price, "periods": ()}
        return meter.backend.tariff.model_copy(update=flat)


class Days(Span, Priced):
    other: bool = True  # without it, the load's parts are each there once


class Week(Priced):
    date: str | None = None  # any time in it


class Listing(Span):
    limit: int = Field(1000, ge=1, le=10_000)


class OfAppliance(Span):
    appliance: str | None = Field(None, max_length=256)


class Runs(Listing, OfAppliance):
    pass


def seconds(name: str, text: str, zone: tzinfo) -> int:
    with suppress(ValueError):
        if text.isdigit():
            ts = int(text)
        else:
            moment = datetime.fromisoformat(text)
            ts = int(moment.replace(tzinfo=moment.tzinfo or zone).timestamp())
        if 0 <= ts <= LAST_TS:
            return ts
    raise InputError(f"{name} must be Unix seconds or an ISO 8601 time since 1970")


def locate_state(backend: Backend, _: Parameters) -> dict[str, Any]:
    if not (folder := backend.state_dir):
        raise InputError(STATE_IN_NATS)
    return {"state_dir": str(folder), "identity": identity(folder)}


def describe_meter(meter: MeterView, _: Parameters) -> dict[str, Any]:
    model, tariff = meter.model, meter.backend.tariff
    return {
        **meter.shown,
        **service_state(meter.backend),
        "sources": meter.sources,
        "alerts": meter.reader.alerts(meter.id, 0, LAST_TS, SHOWN_ALERTS),
        "edition": meter.reader.edition(meter.id),
        "always_on_w": summaries.always_on_w(meter),
        "time_zone": str(meter.zone),
        "first_ts": meter.reader.first_ts(meter.id),
        "quality": summaries.quality(meter),
        "tariff": {"currency": tariff.currency, "price": tariff.price},
        "model": model
        and {
            "id": model.id,
            "engine": model.engine_name,
            "origin": _origin(model),
            "labels": {a.name: a.label or a.name for a in model.appliances},
            "info": {name: model.info[name] for name in SHOWN_INFO if name in model.info},
        },
    }


def series(meter: MeterView, query: SeriesSpan) -> dict[str, Any]:
    return summaries.series(meter, *query.of(meter), query.points)


def days(meter: MeterView, query: Days) -> dict[str, Any]:
    quarters = meter.rows(QUARTER_S, *query.of(meter))
    found = summaries.days(quarters, meter.zone, query.tariff(meter), meter.present)
    found = kept_days.filled(found, meter, *query.of(meter), query.tariff(meter))
    return {key: found[key] for key in found if query.other or not key.startswith("other_")}


def week(meter: MeterView, query: Week) -> dict[str, Any]:
    ts = meter.now - 1 if query.date is None else seconds("date", query.date, meter.zone)
    return weeks.describe(meter, ts, query.tariff(meter))


def runs(meter: MeterView, query: Runs) -> dict[str, Any]:
    return {"runs": finished(meter, *query.of(meter), query.appliance, query.limit)}


def alerts(meter: MeterView, query: Listing) -> dict[str, Any]:
    start, stop = query.of(meter)
    stop = stop if query.stop else LAST_TS  # one may come after the meter's last minute
    return {"alerts": meter.reader.alerts(meter.id, start, stop, query.limit)}


def minutes_csv(meter: MeterView, query: Span) -> Response:
    return _download(meter, "minutes", query, export.minutes_csv(meter, *query.of(meter)))


def days_csv(meter: MeterView, query: Days) -> Response:
    return _download(meter, "days", query, [export.days_csv(days(meter, query))])


def runs_csv(meter: MeterView, query: OfAppliance) -> Response:
    found = finished(meter, *query.of(meter), query.appliance)
    what = f"{query.appliance}-runs" if query.appliance else "runs"
    return _download(meter, what, query, [export.runs_csv(found[::-1], meter.zone)])


def _origin(model: Model) -> str:
    if not model.info.get("builtin"):
        return "trained"
    return "fitted" if "labels" in model.info else "built-in"


def service_state(backend: Backend) -> dict[str, Any]:
    history_problem = backend.history.problem
    problem = history_problem and f"history is not being written: {history_problem}"
    return {"server_ts": time.time(), "problem": problem or backend.ready()}


def _download(meter: MeterView, what: str, span: Span, chunks: Iterable[bytes]) -> Response:
    start, stop = span.of(meter)
    start = max(start, min(meter.reader.first_ts(meter.id) or start, stop - 1))
    style = "%Y-%m-%dT%H%M" if what == "minutes" else "%Y-%m-%d"
    ends = (datetime.fromtimestamp(ts, meter.zone).strftime(style) for ts in (start, stop - 1))
    headers = export.attachment(f"{meter.id}-{what}", ends, ".csv")
    return StreamingResponse(chunks, 200, headers, "text/csv")


ROUTES = [
    route("/state", locate_state, Parameters),
    route("/meters/{meter}", describe_meter, Parameters),
    route("/meters/{meter}/series", series, SeriesSpan),
    route("/meters/{meter}/days", days, Days),
    route("/meters/{meter}/week", week, Week),
    route("/meters/{meter}/runs", runs, Runs),
    route("/meters/{meter}/alerts", alerts, Listing),
    route("/meters/{meter}/minutes.csv", minutes_csv, Span),
    route("/meters/{meter}/days.csv", days_csv, Days),
    route("/meters/{meter}/runs.csv", runs_csv, OfAppliance),
]
