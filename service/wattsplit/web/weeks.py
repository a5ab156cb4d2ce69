"""One calendar week in energy and money: what changed, what is always on, and what runs cost.

Nothing is extrapolated but always-on's year. Minutes count once they are settled, unless they were
left out, filled or frozen.
"""

from collections import defaultdict
from collections.abc import Collection
from datetime import date, tzinfo
from typing import Any

import numpy as np

from wattsplit.core.kinds import kinds_of
from wattsplit.settings.web import Tariff
from wattsplit.store.history import blocks as b
from wattsplit.web import runs, shifting
from wattsplit.web.endpoint import MeterView
from wattsplit.web.localtime import midnight, offsets_s
from wattsplit.web.prices import A_MONDAY_S, bill, prices_at, weekly_prices
from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array

WEEK_S = 7 * m.DAY_S
EARLIER_WEEKS, TREND_WEEKS = 4, 12
LEAST_MINUTES = 1440  # to compare, and for a week's always-on
MOVABLE = ("dishwasher", "washing_machine", "tumble_dryer", "water_heater", "ev_charger")
CYCLING = ("fridge", "heat_pump")  # nobody starts their runs
UNRELIABLE = ("microwave",)  # with no sub-meter to learn from

Json = dict[str, Any]


def describe(meter: MeterView, ts: int, tariff: Tariff) -> Json:
    """The week, from Monday, that holds this time. With no price it has no money."""
    zone, is_priced = meter.zone, tariff.price is not None
    tariff = tariff if is_priced else Tariff(price=1)  # then moves go by the kWh that are bought
    local_s = int(_local(np.array([ts]), zone)[0])
    weekday = (local_s - A_MONDAY_S) % WEEK_S // m.DAY_S
    start, stop = midnight(ts, zone, -weekday), midnight(ts, zone, 7 - weekday)
    since_ts = meter.since_ts if meter.since_ts < stop else 0  # another house is no comparison
    minutes = _Minutes(
        meter, max(midnight(start, zone, -7 * EARLIER_WEEKS), since_ts), stop, tariff
    )
    kinds = kinds_of(meter.model) if meter.model else {}
    trusted = _trusted(meter)
    own_runs = [
        run
        for run in runs.finished(meter, start, stop)
        if run["appliance"] in trusted and kinds.get(run["appliance"]) not in CYCLING
    ]
    movable = [run for run in own_runs if kinds.get(run["appliance"]) in MOVABLE]
    week = {
        "date": str(date.fromordinal(date(1970, 1, 1).toordinal() + local_s // m.DAY_S - weekday)),
        "minutes": int(np.count_nonzero(minutes.ts >= start)),
        "change": minutes.change(start, trusted),
        "always_on": _always_on(meter, since_ts, stop, tariff),
        "runs": minutes.run_costs(own_runs),
        "movable_runs": len(movable),
        "moves": minutes.moves(start, stop, movable),
    }
    return _rounded(week, is_priced)


def _trusted(meter: MeterView) -> set[str]:
    """The appliances that are measured, or found well enough for a figure."""
    live, model = meter.shown["live"], meter.model
    scores = (model.info.get("scores") or {}).get("appliances", {}) if model else {}
    kinds = kinds_of(model) if model else {}

    def is_trusted(name: str) -> bool:
        if name in scores:
            return scores[name]["verdict"] in ("good", "fair")
        return kinds.get(name) not in UNRELIABLE

    shown = live["appliances"] if live else {}
    return {name for name, each in shown.items() if each.get("measured") or is_trusted(name)}


class _Minutes:
    def __init__(self, meter: MeterView, start: int, stop: int, tariff: Tariff) -> None:
        ts, self.names, values = meter.rows(m.MINUTE_S, start, stop)
        is_split = np.nan_to_num(values[:, b.FLAGS]).astype(int) & m.UNSPLIT == 0
        counts = is_split & (values[:, b.STAGE] >= b.SETTLED) & ~np.isnan(values[:, b.GRID_W])
        self.ts, self.kwh = ts[counts], values[counts].astype(float) / m.WATT_MINUTES_PER_KWH
        self.local_s, self.export_price = _local(self.ts, meter.zone), tariff.export_price
        self.prices = prices_at(tariff, self.local_s)
        self.appliances = dict(zip(self.names, self.kwh.T[b.FIRST_APPLIANCE :], strict=True))

    def change(self, start: int, trusted: Collection[str]) -> Json | None:
        """Against the mean of the earlier weeks, over the minutes of the week that both have."""
        slots, is_now = (self.local_s - A_MONDAY_S) % WEEK_S // m.MINUTE_S, self.ts >= start
        now, earlier = (np.bincount(slots, each, 7 * 1440)[slots] for each in (is_now, ~is_now))
        is_used = (now > 0) & (earlier > 0)
        weights = np.array([is_now, ~is_now * now / np.maximum(earlier, 1)])[:, is_used]
        if weights[0].sum() < LEAST_MINUTES:
            return None

        def compared(kwh: Array, cost: Array | None = None) -> Json:
            cost = kwh * self.prices if cost is None else cost
            figures = weights @ np.column_stack((kwh, cost))[is_used]
            names = "kwh", "cost", "usual_kwh", "usual_cost"
            return dict(zip(names, figures.ravel().tolist(), strict=True))

        paid = bill(self.kwh[:, b.GRID_W], self.prices, self.export_price)
        return {
            "minutes": int(weights[0].sum()),
            "weeks": len(np.unique((self.local_s[is_used] - A_MONDAY_S) // WEEK_S)) - 1,
            "load": compared(self.kwh[:, b.LOAD_W], paid),
            "appliances": {
                name: compared(kwh)
                for name, kwh in self.appliances.items()
                # One that a model of the time lacked has not changed for that.
                if name in trusted and not np.isnan(kwh[is_used]).any()
            },
        }

    def run_costs(self, finished: list[Json]) -> Json:
        """Each appliance's mean run, at the grid's prices of the time."""
        found = defaultdict(list)
        for run in finished:
            rows = slice(*self.ts.searchsorted([run["start"], run["start"] + run["duration_s"]]))
            if rows.stop - rows.start == run["duration_s"] // m.MINUTE_S:
                kwh = np.nan_to_num(self.appliances[run["appliance"]][rows])
                found[run["appliance"]].append((kwh.sum(), kwh @ self.prices[rows]))
        return {
            name: {"runs": len(each), **dict(zip(("kwh", "cost"), np.mean(each, 0), strict=True))}
            for name, each in found.items()
        }

    def moves(self, start: int, stop: int, movable: list[Json]) -> Json:
        def spread(values: Array, gap: float) -> Array:
            every = np.full((stop - start) // m.MINUTE_S, gap)
            every[(self.ts[self.ts >= start] - start) // m.MINUTE_S] = values[self.ts >= start]
            return every

        minutes = shifting.Minutes(
            spread(self.kwh[:, b.GRID_W], np.nan),
            {name: np.nan_to_num(spread(kwh, 0.0)) for name, kwh in self.appliances.items()},
            spread(self.kwh[:, b.BATTERY_W], 0.0) > 0,
            spread(self.prices, 0.0),
        )
        spans = [
            (
                run["appliance"],
                (run["start"] - start) // m.MINUTE_S,
                run["duration_s"] // m.MINUTE_S,
            )
            for run in movable
        ]
        found = defaultdict(list)
        for move in shifting.moves(minutes, spans, self.export_price):
            found[move.appliance].append(move)
        result = {}
        for name, own in found.items():
            best = max(own, key=lambda move: move.saving)
            result[name] = {
                "runs": len(own),
                "sun_runs": sum(move.sun_kwh > shifting.LEAST_GAIN * move.kwh for move in own),
                "sun_kwh": sum(move.sun_kwh for move in own),
                "saved_cost": sum(move.saving for move in own),
                "example_ts": [start + m.MINUTE_S * each for each in (best.first, best.better)],
            }
        return result


def _always_on(meter: MeterView, since_ts: int, stop: int, tariff: Tariff) -> Json | None:
    """Each week's median, up to this one. A week with too little has null."""
    ts, _, values = meter.reader.rows(
        meter.id, b.QUARTER_S, max(stop - (TREND_WEEKS + 1) * WEEK_S, since_ts), stop, ()
    )
    weeks = (_local(np.append(ts, stop - 1), meter.zone) - A_MONDAY_S) // WEEK_S
    power_w, trend_w = values[:, b.ALWAYS_ON_W] / values[:, b.MINUTES], []
    for week in range(weeks[-1] + 1 - TREND_WEEKS, weeks[-1] + 1):
        rows = (weeks[:-1] == week) & (power_w > 0)
        is_enough = values[rows, b.MINUTES].sum() >= LEAST_MINUTES
        trend_w.append(round(float(np.median(power_w[rows]))) if is_enough else None)
    if trend_w[-1] is None:
        return None
    kwh = trend_w[-1] * 8.76
    return {"trend_w": trend_w, "year_kwh": kwh, "year_cost": kwh * weekly_prices(tariff).mean()}


def _local(ts: Array, zone: tzinfo) -> Array:
    return ts + offsets_s(ts, zone)


def _rounded(value: Any, is_priced: bool) -> Any:
    if not isinstance(value, dict):
        return round(float(value), 4) if isinstance(value, float) else value
    return {
        key: _rounded(each, is_priced)
        for key, each in value.items()
        if is_priced or isinstance(each, dict) or not key.endswith("cost")
    }
