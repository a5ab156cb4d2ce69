"""A meter's days from the fleet's store, where its history has less of them or none."""

from itertools import groupby
from typing import Any

import numpy as np

from wattsplit.settings.web import Tariff
from wattsplit.store.days.figures import DAY_KINDS, FLOWS, date_of
from wattsplit.store.days.part import DayPart, whole_day
from wattsplit.web.endpoint import MeterView, roll_of
from wattsplit.web.localtime import day_number, day_start
from wattsplit_models.minutes import MINUTE_S

Json = dict[str, Any]


def filled(days: Json, meter: MeterView, start: int, stop: int, tariff: Tariff) -> Json:
    """`days` are as from `summaries.days`. A stored day counts if the span holds all of it."""
    zone = meter.zone
    dates = range(day_number(start - 1, zone) + 1, day_number(max(stop, start), zone) + 1)
    parts = roll_of(meter.backend).days.folder.parts(meter.id, dates)
    minutes, better = dict(zip(days["date"], days["minutes"], strict=True)), {}
    for number, group in groupby(parts, lambda part: int(part.figures["day"])):
        own, date = list(group), date_of(number).isoformat()
        is_within = own[-1].stop_ts <= stop
        if is_within and sum(part.figures["minutes"] for part in own) > minutes.get(date, 0):
            length_s = day_start(number + 1, zone) - day_start(number, zone)
            better[date] = _row(own, tariff) | {("expected_minutes",): length_s // MINUTE_S}
    return _columns(days, _rows(days) | better) if better else days


def _row(parts: list[DayPart], tariff: Tariff) -> dict[tuple[str, ...], float]:
    day = whole_day(parts)
    kwh = dict(zip(FLOWS, day["kwh"].tolist(), strict=False))
    kwh["unidentified"] = kwh["other"] - kwh["always_on"]
    row: dict[tuple[str, ...], float] = {(f"{name}_kwh",): value for name, value in kwh.items()}
    row["minutes",] = row["revised_minutes",] = int(day["minutes"])
    named: dict[str, float] = {}
    for part in parts:
        by_kind = zip(DAY_KINDS, part.figures["kwh"][len(FLOWS) :].tolist(), strict=True)
        for name, value in part.named_kwh.items() or (each for each in by_kind if each[1]):
            named[name] = named.get(name, 0) + value
    row |= {("appliances", name, "kwh"): value for name, value in named.items()}
    if (price := tariff.price) is not None and not tariff.periods:  # periods need the minutes
        row["cost",] = kwh["import"] * price - kwh["export"] * tariff.export_price
        row |= {(f"{n}_cost",): kwh[n] * price for n in ("always_on", "unidentified", "other")}
        row |= {("appliances", name, "cost"): value * price for name, value in named.items()}
    return row


def _rows(days: Json) -> dict[str, dict[tuple[str, ...], float]]:
    columns: Any = {(name,): days[name] for name in days.keys() - {"date", "appliances"}}
    for name, figures in days["appliances"].items():
        columns |= {("appliances", name, unit): values for unit, values in figures.items()}
    return {
        date: {path: np.asarray(values)[row].item() for path, values in columns.items()}
        for row, date in enumerate(days["date"])
    }


def _columns(days: Json, rows: dict[str, dict[tuple[str, ...], float]]) -> Json:
    """In the order of `days`. An appliance that a day lacks used nothing."""
    dates = sorted(rows)
    result: Json = dict.fromkeys(days) | {"date": dates, "appliances": {}}
    names = [*days["appliances"], *(p[1] for row in rows.values() for p in row if len(p) > 1)]

    def column(*path: str) -> list[float | None]:
        def lacking(row: dict[tuple[str, ...], float]) -> float | None:
            is_known = path[-1] == "kwh" or (path[-1] == "cost" and ("cost",) in row)
            return 0.0 if is_known else None

        values = (rows[date].get(path, lacking(rows[date])) for date in dates)
        return [value and round(value, 4) for value in values]

    for name in days.keys() - {"date", "appliances"}:
        result[name] = column(name)
    units = ("kwh", "cost") if "cost" in days else ("kwh",)
    for name in dict.fromkeys(names):
        result["appliances"][name] = {unit: column("appliances", name, unit) for unit in units}
    return result
