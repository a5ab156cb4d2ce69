"""History as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator
from datetime import datetime, tzinfo
from typing import Any
from urllib.parse import quote

import numpy as np
import orjson

from wattsplit.outputs.tables import spreadsheet_text
from wattsplit.store.history import blocks as b
from wattsplit.web.endpoint import MeterView
from wattsplit.web.localtime import offsets_s
from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array

CHUNK_S = m.DAY_S  # each download holds one in memory


def attachment(what: str, ends: Iterable[str], suffix: str) -> dict[str, str]:
    """Its name says what it holds, so that one download does not replace another."""
    name = "-".join(filter(None, [what, "-to-".join(dict.fromkeys(ends))])) + suffix
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}


def minutes_csv(meter: MeterView, start: int, stop: int) -> Iterator[bytes]:
    """Readings under their own names, so that the file can be read again, and then the results."""
    names = meter.reader.names(meter.id, start, stop)
    hidden = meter.hidden if start >= meter.since_ts else ()
    results = ["pv_estimated_w", "load_w", *(n for n in names if n not in hidden), "other"]
    yield table_csv([["ts", *m.FIELDS, *results, "flags", "stage"]])
    for span in _chunks(meter, start, stop):
        ts, _, values = meter.reader.rows(meter.id, m.MINUTE_S, *span, names).without(hidden)
        if not len(ts):
            continue
        flags = np.nan_to_num(values[:, b.FLAGS]).astype(int)
        is_estimate = flags & m.PV_ESTIMATED > 0
        estimate_w = np.where(is_estimate, values[:, b.PV_W], np.nan)
        values[is_estimate, b.PV_W] = np.nan
        readings, parts = values[:, b.GRID_W : b.FIRST_APPLIANCE], values[:, b.FIRST_APPLIANCE :]
        table = np.column_stack(
            (readings, estimate_w, values[:, b.LOAD_W], parts, values[:, b.OTHER_W])
        )
        # orjson prints floats several times faster than the csv module does.
        numbers = orjson.dumps(np.ascontiguousarray(table), option=orjson.OPT_SERIALIZE_NUMPY)
        lines = numbers[2:-2].replace(b"null", b"").decode().split("],[")
        words = {bits: " ".join(m.flag_names(bits)) for bits in np.unique(flags).tolist()}
        stages = values[:, b.STAGE].astype(int).tolist()
        rows = zip(_iso(ts, meter.zone), lines, flags.tolist(), stages, strict=True)
        lines = [f"{at},{line},{words[bits]},{b.STAGES[stage]}\n" for at, line, bits, stage in rows]
        yield "".join(lines).encode()


def _chunks(meter: MeterView, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Gaps are skipped: a span may be years longer than the history."""
    while (hour := meter.reader.first_ts(meter.id, start)) is not None and max(hour, start) < stop:
        first = max(hour, start)
        yield first, (start := min(first + CHUNK_S, stop))


def days_csv(days: dict[str, Any]) -> bytes:
    columns = [(name, values) for name, values in days.items() if name != "appliances"]
    for name, figures in days["appliances"].items():
        columns += [(f"{name}.{unit}", values) for unit, values in figures.items()]
    header, cells = zip(*columns, strict=True)
    return table_csv([header, *zip(*cells, strict=True)])


def runs_csv(runs: list[dict[str, Any]], zone: tzinfo) -> bytes:
    fields = "appliance", "duration_s", "energy_kwh", "stage"
    starts = _iso(np.array([run["start"] for run in runs], np.int64), zone)
    rows = ([at, *[run[name] for name in fields]] for at, run in zip(starts, runs, strict=True))
    return table_csv([["start", *fields], *rows])


def table_csv(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_as_text, row) for row in rows)
    return text.getvalue().encode()


def _as_text(cell: Any) -> Any:
    return spreadsheet_text(cell) if isinstance(cell, str) else cell


def _iso(ts: Array, zone: tzinfo) -> list[str]:
    offsets = offsets_s(ts, zone)
    distinct, firsts = np.unique(offsets, return_index=True)
    suffixes = {
        offset: datetime.fromtimestamp(example, zone).isoformat()[19:]
        for offset, example in zip(distinct.tolist(), ts[firsts].tolist(), strict=True)
    }
    clocks = np.datetime_as_string((ts + offsets).astype("datetime64[s]")).tolist()
    return [clock + suffixes[o] for clock, o in zip(clocks, offsets.tolist(), strict=True)]
