"""Each meter's health and its cause: one verdict for the page, the API and the metrics."""

import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from wattsplit.core.timers import silence_after_s
from wattsplit.outputs.roll.table import NONE, RollTable
from wattsplit.store.days.figures import MISFIT_SHARE
from wattsplit_models.adaptation.relabel import DRIFT_LIMIT
from wattsplit_models.arrays import Array
from wattsplit_models.faults import ANY_FAULT, BITS, FAULTS

HEALTHS = ("ok", "poor_fit", "bad_signal", "never_heard", "silent")  # a later one comes first
OK, POOR_FIT, BAD_SIGNAL, NEVER_HEARD, SILENT = range(len(HEALTHS))
USUAL_QUIET_S = silence_after_s(None, 180)
MISFIT_DAYS = 3


class Symptoms(NamedTuple):
    """What is known of a few meters, beside the roll."""

    source_faults: Mapping[str, list[dict[str, Any]]] = {}
    drifts: Mapping[str, float] = {}

    def sure_faults(self, meter: str) -> list[dict[str, Any]]:
        return [each for each in self.source_faults.get(meter, []) if each["is_sure"]]


def is_unheard(records: Array) -> Array:
    has_results = (records["ts"] != NONE) | (records["day"] != NONE)
    return np.isnan(records["heard_s"]) & np.isnan(records["quiet_s"]) & ~has_results


def is_silent(records: Array, now_s: float) -> Array:
    """The fleet's timers stand still while the broker is away, so the age counts too."""
    quiet_s = np.where(np.isnan(records["quiet_s"]), USUAL_QUIET_S, records["quiet_s"])
    return (quiet_s == 0) | (now_s - records["heard_s"] > quiet_s)


def healths(table: RollTable, rows: Array, symptoms: Symptoms) -> Array:
    """Each row's place in HEALTHS."""
    records = table.records
    found = np.zeros(len(records), np.int8)

    def rows_of(meters: Iterator[str]) -> list[int]:
        return [row for meter in meters if (row := table.rows.get(meter, len(found))) < len(found)]

    found[records["misfit_days"] >= MISFIT_DAYS] = POOR_FIT
    found[rows_of(n for n, drift in symptoms.drifts.items() if drift > DRIFT_LIMIT)] = POOR_FIT
    found[records["flags"] & ANY_FAULT != 0] = BAD_SIGNAL
    found[rows_of(filter(symptoms.sure_faults, symptoms.source_faults))] = BAD_SIGNAL
    found[is_silent(records, time.time())] = SILENT
    found[is_unheard(records)] = NEVER_HEARD
    return found[rows]


def cause(meter: str, record: Array, health: int, symptoms: Symptoms) -> str | None:
    """One sentence. A source that is refused says more than the silence that follows."""
    if health == OK:
        return None
    if health == POOR_FIT:
        if (drift := symptoms.drifts.get(meter, 0)) > DRIFT_LIMIT:
            return f"Its drift is {drift:.3f}, over the limit of {DRIFT_LIMIT}."
        return (
            f"Beyond always-on, over {MISFIT_SHARE:.0%} of its load was unidentified on each of "
            f"its last {record['misfit_days']} days."
        )
    faults = [name for name, bit in BITS.items() if record["flags"] & bit]
    if health == BAD_SIGNAL and faults:
        if faults[0] == "frozen":
            return (
                f"The meter repeats one value, as if frozen: its load is {record['load_w']:,.0f} W."
            )
        return _first_sentence(FAULTS[faults[0]])
    sources = symptoms.sure_faults(meter) or symptoms.source_faults.get(meter, [])
    if sources := [each for each in sources if health != SILENT or each["fault"] == "refused"]:
        return _first_sentence(sources[0]["text"])
    if health == NEVER_HEARD:
        return "It is configured, and no reading of it has come."
    age_s = time.time() - record["heard_s"]
    return f"No reading has come for {_span(age_s)}." if age_s >= 120 else "It has stopped sending."


def _first_sentence(text: str) -> str:
    return text.partition(". ")[0].rstrip(".") + "."


def _span(seconds: float) -> str:
    unit, size_s = next(
        each
        for each in (("days", 86_400), ("hours", 3600), ("minutes", 60))
        if seconds >= 2 * each[1]
    )
    return f"{seconds // size_s:,.0f} {unit}"
