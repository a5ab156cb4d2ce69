"""From history's rows to what the page shows: the chart's series, the days and the data quality."""

from datetime import time, tzinfo
from typing import Any

import numpy as np

from wattsplit.settings.web import WEEKDAYS, Tariff
from wattsplit.store.history import blocks as b
from wattsplit.store.history.reader import Rows
from wattsplit.web.endpoint import MeterView
from wattsplit.web.localtime import offset_s, offsets_s
from wattsplit_models.arrays import Array
from wattsplit_models.faults import FAULTS
from wattsplit_models.minutes import DAY_S, MINUTE_S, WATT_MINUTES_PER_KWH

STEPS_S = tuple(MINUTE_S * n for n in (1, 2, 5, 15, 30, 60, 120, 180, 360, 720, 1440))
QUARTERS_PER_DAY = DAY_S // b.QUARTER_S
CHARTED = ("load_w", "other_w", "always_on_w", "grid_w", "pv_w", "wind_w", "battery_w")


def series(meter: MeterView, start: int, stop: int, points: int) -> dict[str, Any]:
    """Mean watts in about `points` equal steps or fewer. A step with no readings is NaN."""
    least_s = (stop - start) / points
    step_s = next((s for s in STEPS_S if s >= least_s), int(np.ceil(least_s / DAY_S)) * DAY_S)
    ts = np.arange(start - (start + offset_s(stop, meter.zone)) % step_s, stop, step_s)
    level_s = MINUTE_S if step_s < b.QUARTER_S else b.QUARTER_S
    rows = meter.rows(level_s, int(ts[0]), stop)
    steps, firsts = np.unique((rows.ts - ts[0]) // step_s, return_index=True)
    sums = b.add_up(rows.values, firsts)
    means = np.full((sums.shape[1], len(ts)), np.nan)
    means[:, steps] = (sums / sums[:, [b.MINUTES]]).T.round(1)
    settled_ts = rows.ts[rows.values[:, b.STAGE] > b.LIVE]
    revised_ts = rows.ts[rows.values[:, b.STAGE] > b.SETTLED * rows.values[:, b.MINUTES]]
    columns = {name: means[b.COLUMNS.index(name)] for name in CHARTED}
    return {
        "step_s": step_s,
        "settled_until": int(settled_ts[-1]) + level_s if len(settled_ts) else None,
        "revised_until": int(revised_ts[-1]) + level_s if len(revised_ts) else None,
        "ts": ts,
        **{name: values for name, values in columns.items() if not np.isnan(values).all()},
        "appliances": dict(zip(rows.names, means[b.FIRST_APPLIANCE :], strict=True)),
    }


def days(quarters: Rows, zone: tzinfo, tariff: Tariff) -> dict[str, Any]:
    """Energy and cost for each local day that has settled minutes."""
    local_s = quarters.ts + offsets_s(quarters.ts, zone)
    day_numbers, firsts = np.unique(local_s // DAY_S, return_index=True)
    kwh = np.nan_to_num(quarters.values.astype(float)) / WATT_MINUTES_PER_KWH
    import_kwh, load_kwh = kwh[:, b.IMPORT_W], kwh[:, b.LOAD_W]
    export_kwh = np.maximum(import_kwh - kwh[:, b.GRID_W], 0)

    def by_day(values: Array) -> Array:
        return b.add_up(values, firsts).round(4)

    result: dict[str, Any] = {
        "date": day_numbers.astype("datetime64[D]").astype(str).tolist(),
        "minutes": by_day(quarters.values[:, b.MINUTES]).astype(int),
        # The sum of stages counts a settled minute once, and a revised one twice.
        "revised_minutes": by_day(np.diff(quarters.values[:, : b.STAGE + 1])[:, 0]).astype(int),
        "load_kwh": by_day(load_kwh),
        "import_kwh": by_day(import_kwh),
        "export_kwh": by_day(export_kwh),
        "generation_kwh": by_day(kwh[:, b.PV_W] + kwh[:, b.WIND_W]),
        "always_on_kwh": by_day(kwh[:, b.ALWAYS_ON_W]),
        "other_kwh": by_day(kwh[:, b.OTHER_W]),
    }
    parts = dict(zip(quarters.names, kwh.T[b.FIRST_APPLIANCE :], strict=True))
    result["appliances"] = {name: {"kwh": by_day(part)} for name, part in parts.items()}
    if tariff.price is not None:
        prices = _prices(tariff, local_s)
        result["cost"] = by_day(import_kwh * prices - export_kwh * tariff.export_price)
        result["always_on_cost"] = by_day(kwh[:, b.ALWAYS_ON_W] * prices)
        result["other_cost"] = by_day(kwh[:, b.OTHER_W] * prices)
        for name, part in parts.items():
            result["appliances"][name]["cost"] = by_day(part * prices)
    return result


def quality(minutes: Rows, stop: int) -> dict[str, Any]:
    """How complete these minutes are, from the first of them until `stop`."""
    values = np.nan_to_num(minutes.values.astype(float))
    flags = values[:, b.FLAGS].astype(int)
    counts = {name: np.count_nonzero(flags & bit) for name, bit in b.FLAG_BITS.items()}
    load_w = values[:, b.LOAD_W].sum()
    return {
        "minutes": len(values),
        "expected_minutes": int(stop - minutes.ts[0]) // MINUTE_S if len(values) else 0,
        "gaps": int(np.count_nonzero(np.diff(minutes.ts) > MINUTE_S)),
        "other_share": round(values[:, b.OTHER_W].sum() / load_w, 4) if load_w else None,
        "faults": {name: text for name, text in FAULTS.items() if counts[name]},
        "flag_minutes": {name: int(count) for name, count in counts.items() if count},
    }


def always_on_w(minutes: Rows, live: dict[str, Any]) -> float | None:
    """A minute's figure is cut down to its `other`, which a guess that is too high makes small."""
    if live["always_on_w"] < live["other_w"]:
        return live["always_on_w"]
    recent_w = minutes.values[minutes.ts > live["ts"] - 3 * 3600, b.ALWAYS_ON_W]
    return float(np.nan_to_num(recent_w).max()) if len(recent_w) else None


def _prices(tariff: Tariff, local_s: Array) -> Array:
    """The price of a kWh in the quarter hours that start at these local times."""
    week = np.full(7 * QUARTERS_PER_DAY, tariff.price, float)
    for period in tariff.periods:
        first = _quarter(period.start)
        length = (_quarter(period.end) - first) % QUARTERS_PER_DAY or QUARTERS_PER_DAY
        for day in period.days:
            quarters = WEEKDAYS.index(day) * QUARTERS_PER_DAY + first + np.arange(length)
            week[quarters % len(week)] = period.price
    since_a_monday_s = local_s + 3 * DAY_S  # 1 January 1970 was a Thursday
    return week[since_a_monday_s // b.QUARTER_S % len(week)]


def _quarter(clock: time) -> int:
    return clock.hour * 4 + clock.minute // 15
