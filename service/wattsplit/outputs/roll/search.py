"""Filters, counts and sorts the roll."""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np
from prometheus_client.metrics_core import GaugeMetricFamily

from wattsplit.outputs.roll.health import HEALTHS, SILENT, Symptoms, healths
from wattsplit.outputs.roll.table import HAS, RollTable
from wattsplit_models.arrays import Array

_FIELDS = {
    "heard": "heard_s",
    "load": "load_w",
    "day_kwh": "day_kwh",
    "always_on": "always_on_w",
    "peak": "peak_w",
}
SORTS = ("id", *_FIELDS, "health")


class Selection(NamedTuple):
    """Some of the roll's meters, in an order."""

    table: RollTable
    rows: Array
    healths: Array

    @classmethod
    def of(cls, table: RollTable, symptoms: Symptoms) -> "Selection":
        return cls(table, rows := table.ordered(), healths(table, rows, symptoms))

    @property
    def ids(self) -> list[str]:
        return [self.table.ids[row] for row in self.rows.tolist()]

    @classmethod
    def one(cls, table: RollTable, meter: str, symptoms: Symptoms) -> "Selection":
        """It is empty for a meter that is not listed."""
        row = table.rows.get(meter)
        return cls(
            table,
            rows := np.array([] if row is None else [row], int),
            healths(table, rows, symptoms),
        )

    def pick(self, which: Array | slice) -> "Selection":
        return Selection(self.table, self.rows[which], self.healths[which])

    def containing(self, text: str) -> "Selection":
        text = text.lower()
        is_found = np.array([text in meter.lower() for meter in self.table.ids], bool)
        return self.pick(is_found[self.rows])

    def among(self, meters: Collection[str]) -> "Selection":
        return self.pick(np.isin(self.rows, [self.table.rows.get(meter, -1) for meter in meters]))

    def having(self, name: str) -> "Selection":
        return self.pick(self.table.records["has"][self.rows] & 1 << HAS.index(name) != 0)

    def in_health(self, name: str) -> "Selection":
        return self.pick(self.healths == HEALTHS.index(name))

    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.healths, minlength=len(HEALTHS)).tolist()
        return dict(zip(HEALTHS, counts, strict=True))

    def has_counts(self) -> dict[str, int]:
        bits = self.table.records["has"][self.rows]
        return {name: int(np.count_nonzero(bits & 1 << bit)) for bit, name in enumerate(HAS)}

    def sorted(self, sort: str) -> "Selection":
        """Rising, or the worst health first; a leading `-` reverses. The unknown comes last."""
        name, sign = sort.removeprefix("-"), -1 if sort.startswith("-") else 1
        if name == "id":
            return self.pick(slice(None, None, sign))
        values = -self.healths if name == "health" else self.table.records[_FIELDS[name]][self.rows]
        if name == "load":  # an old power is no power
            values[self.healths == SILENT] = np.nan
        return self.pick(np.argsort(sign * values, kind="stable"))


class RollMetrics:
    def __init__(self, table: RollTable, symptoms: Callable[[], Symptoms] = Symptoms) -> None:
        self._table, self._symptoms = table, symptoms

    def collect(self) -> Iterator[GaugeMetricFamily]:
        everyone = Selection.of(self._table, self._symptoms())
        for name, text, label, counts in (
            ("health", "Meters by their health.", "health", everyone.counts()),
            ("has", "Meters whose home has this.", "kind", everyone.has_counts()),
        ):
            family = GaugeMetricFamily(f"wattsplit_fleet_{name}", text, labels=[label])
            for value, count in counts.items():
                family.add_metric([value], count)
            yield family
