"""What is known of a meter now, from the roll and from history's line."""

import math
from collections.abc import Iterator
from typing import Any

from wattsplit.outputs.roll import health
from wattsplit.outputs.roll.roll import Roll
from wattsplit.outputs.roll.search import Selection
from wattsplit.outputs.roll.table import NONE
from wattsplit.store.days.figures import date_of
from wattsplit.store.history.reader import HistoryReader
from wattsplit_models.minutes import flag_names

Json = dict[str, Any]


def listings(
    roll: Roll, reader: HistoryReader, page: Selection, symptoms: health.Symptoms
) -> Iterator[Json]:
    ids, records = page.ids, roll.table.records[page.rows]
    details, lines = roll.details(ids), {line["id"]: line for line in reader.meters(ids)}
    recorded = set(reader.recorded())
    for meter, record, verdict in zip(ids, records, page.healths.tolist(), strict=True):
        if not meter:  # it has just left
            continue
        (live, words), line = details[meter], lines.get(meter)
        has_history, found_in_days = meter in recorded, words.get("found", [])
        found = found_in_days
        if line and has_history:
            live = line["live"] if line["live"]["ts"] == record["ts"] else live
            found = line["found"]
        yield {
            "id": meter,
            "heard_ts": _known(record["heard_s"], 9),
            "has_history": has_history,
            "health": health.HEALTHS[verdict],
            "cause": health.cause(meter, record, verdict, symptoms),
            "flags": flag_names(int(record["flags"])),
            "has": words.get("has", {}),
            "date": None if record["day"] == NONE else date_of(int(record["day"])).isoformat(),
            "day_kwh": _known(record["day_kwh"], 3),
            "always_on_w": _known(record["always_on_w"], 0),
            "peak_w": _known(record["peak_w"], 0),
            "live": _current(live, record),
            "found": found,
            "found_in_days": found_in_days,  # its history may be shorter
        }


def _current(live: Json | None, record: Any) -> Json | None:
    """In a large fleet only a result's time, load and flags are kept at every minute."""
    if record["ts"] == NONE or (live and live["ts"] == record["ts"]):
        return live
    load_w = _known(record["load_w"], 2)
    old = live or {"ts": None, "other_w": load_w or 0, "always_on_w": 0, "appliances": {}}
    flags = flag_names(int(record["flags"]))
    return old | {"ts": int(record["ts"]), "load_w": load_w, "flags": flags, "split_ts": old["ts"]}


def _known(value: float, digits: int) -> float | None:
    return None if math.isnan(value) else round(float(value), digits)
