"""From history's rows to what the page shows: the chart's series, the days and the data quality."""

from datetime import tzinfo
from typing import Any

import numpy as np

from wattsplit.settings.web import Tariff
from wattsplit.store.history import blocks as b
from wattsplit.store.history.reader import Rows
from wattsplit.web.endpoint import MeterView
from wattsplit.web.localtime import midnight, offset_s, offsets_s
from wattsplit.web.prices import prices_at
from wattsplit_models.arrays import Array
from wattsplit_models.faults import FAULTS
from wattsplit_models.minutes import DAY_S, FILLED, LEFT_OUT, MINUTE_S, WATT_MINUTES_PER_KWH

STEPS_S = tuple(MINUTE_S * n for n in (1, 2, 5, 15, 30, 60, 120, 180, 360, 720, 1440))
CHARTED = ("load_w", "other_w", "always_on_w", "grid_w", "pv_w", "wind_w", "battery_w")


def series(meter: MeterView, start: int, stop: int, points: int) -> dict[str, Any]:
    """Mean watts in about `points` equal steps or fewer. A step with no readings is NaN."""
    least_s = (stop - start) / points
    step_s = next((s for s in STEPS_S if s >= least_s), int(np.ceil(least_s / DAY_S)) * DAY_S)
    ts = np.arange(start - (start + offset_s(stop, meter.zone)) % step_s, stop, step_s)
    level_s = MINUTE_S if step_s < b.QUARTER_S else b.QUARTER_S
    rows = meter.rows(level_s, int(ts[0]), stop)
    if level_s == MINUTE_S:  # quarter hours never had them
        is_counted = ~b.is_left_out(rows.values)
        rows = Rows(rows.ts[is_counted], rows.names, rows.values[is_counted])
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


def days(quarters: Rows, zone: tzinfo, tariff: Tariff, stop: int) -> dict[str, Any]:
    """Energy and cost for each local day that has settled minutes. None are due from `stop` on."""
    local_s = quarters.ts + offsets_s(quarters.ts, zone)
    day_numbers, firsts = np.unique(local_s // DAY_S, return_index=True)
    kwh = np.nan_to_num(quarters.values.astype(float)) / WATT_MINUTES_PER_KWH
    import_kwh, load_kwh = kwh[:, b.IMPORT_W], kwh[:, b.LOAD_W]
    export_kwh = np.maximum(import_kwh - kwh[:, b.GRID_W], 0)
    unidentified_kwh = kwh[:, b.OTHER_W] - kwh[:, b.ALWAYS_ON_W]

    def by_day(values: Array) -> Array:
        return b.add_up(values, firsts).round(4)

    result: dict[str, Any] = {
        "date": day_numbers.astype("datetime64[D]").astype(str).tolist(),
        "minutes": by_day(quarters.values[:, b.MINUTES]).astype(int),
        "expected_minutes": [
            (min(midnight(ts, zone, 1), stop) - midnight(ts, zone)) // MINUTE_S
            for ts in quarters.ts[firsts].tolist()
        ],
        # The sum of stages counts a settled minute once, and a revised one twice.
        "revised_minutes": by_day(np.diff(quarters.values[:, : b.STAGE + 1])[:, 0]).astype(int),
        "load_kwh": by_day(load_kwh),
        "import_kwh": by_day(import_kwh),
        "export_kwh": by_day(export_kwh),
        "generation_kwh": by_day(kwh[:, b.PV_W] + kwh[:, b.WIND_W]),
        "always_on_kwh": by_day(kwh[:, b.ALWAYS_ON_W]),
        "unidentified_kwh": by_day(unidentified_kwh),
        "other_kwh": by_day(kwh[:, b.OTHER_W]),
    }
    if kwh[:, b.BATTERY_W].any():
        result["charge_kwh"] = by_day(np.maximum(-kwh[:, b.BATTERY_W], 0))
        result["discharge_kwh"] = by_day(np.maximum(kwh[:, b.BATTERY_W], 0))
    parts = dict(zip(quarters.names, kwh.T[b.FIRST_APPLIANCE :], strict=True))
    result["appliances"] = {name: {"kwh": by_day(part)} for name, part in parts.items()}
    if tariff.price is not None:
        prices = prices_at(tariff, local_s)
        result["cost"] = by_day(import_kwh * prices - export_kwh * tariff.export_price)
        result["always_on_cost"] = by_day(kwh[:, b.ALWAYS_ON_W] * prices)
        result["unidentified_cost"] = by_day(unidentified_kwh * prices)
        result["other_cost"] = by_day(kwh[:, b.OTHER_W] * prices)
        for name, part in parts.items():
            result["appliances"][name]["cost"] = by_day(part * prices)
    return result


def quality(meter: MeterView) -> dict[str, Any]:
    """How complete the last 24 hours are, or all since the meter's first minute."""
    stop = meter.present
    first_ts = meter.reader.first_ts(meter.id) or stop
    minutes = meter.rows(MINUTE_S, stop - DAY_S, stop)
    is_new = first_ts > stop - DAY_S - 3600 and len(minutes.ts) and minutes.ts[0] < first_ts + 3600
    start = int(minutes.ts[0]) if is_new else max(first_ts, stop - DAY_S)
    values = np.nan_to_num(minutes.values.astype(float))
    flags = values[:, b.FLAGS].astype(int)
    counts = {name: np.count_nonzero(flags & bit) for name, bit in b.FLAG_BITS.items()}
    read_ts = minutes.ts[flags & (LEFT_OUT | FILLED) == 0]
    load_w, other_w, always_on_w = values[:, [b.LOAD_W, b.OTHER_W, b.ALWAYS_ON_W]].sum(0).tolist()
    return {
        "minutes": len(read_ts),
        "expected_minutes": (stop - start) // MINUTE_S,
        "gaps": int((np.diff(read_ts, prepend=start - MINUTE_S, append=stop) > MINUTE_S).sum()),
        "other_share": round(other_w / load_w, 4) if load_w else None,
        "unidentified_share": round((other_w - always_on_w) / load_w, 4) if load_w else None,
        "faults": {name: text for name, text in FAULTS.items() if counts[name]},
        "flag_minutes": {name: int(count) for name, count in counts.items() if count},
    }


def always_on_w(meter: MeterView) -> float | None:
    """A minute's figure is cut down to its `other`, which a guess that is too high makes small."""
    live = meter.listing["live"]
    if not (live and meter.listing["has_history"]):
        return meter.listing["always_on_w"] or (live and live["always_on_w"])
    if live["always_on_w"] < live["other_w"]:
        return live["always_on_w"]
    recent_w = meter.rows(MINUTE_S, meter.now - 3 * 3600, meter.now).values[:, b.ALWAYS_ON_W]
    return float(np.nan_to_num(recent_w).max()) if len(recent_w) else None
