"""The roll's arrays, with a row for each meter."""

from array import array
from bisect import bisect_left, insort
from typing import Any

import numpy as np

from wattsplit.settings.fields import in_natural_order
from wattsplit.store.days.figures import key_of
from wattsplit_models.arrays import Array
from wattsplit_models.kinds import KINDS

NONE = -(2**31)  # as a time or a date
HAS = (*KINDS, "pv", "unregistered_pv")
# It is stored as it is. NaN is not known.
RECORD = np.dtype(
    [
        ("key", "<i8"),
        ("heard_s", "<f8"),  # when its last reading arrived
        ("quiet_s", "<f8"),  # for how long it may be quiet, if a fleet has it: 0 once it is silent
        ("ts", "<i8"),  # these three of its latest `live`
        ("load_w", "<f8"),
        ("flags", "<u4"),
        ("day", "<i4"),  # the rest of its latest day
        ("day_kwh", "<f4"),
        ("always_on_w", "<f4"),
        ("peak_w", "<f4"),
        ("has", "<u2"),  # a bit for each of HAS
        ("misfit_days", "u1"),  # in a row
        ("is_stand_in", "?"),
    ],
    align=True,
)
_NEW = np.zeros((), RECORD)
_NEW[["heard_s", "quiet_s", "load_w", "day_kwh", "always_on_w", "peak_w"]] = np.nan
_NEW[["ts", "day"]] = NONE
_OF_A_DAY = "day", "day_kwh", "always_on_w", "peak_w", "has", "misfit_days", "is_stand_in"


class RollTable:
    """One thread at a time changes it. Any may read it, and take `ordered` for the rows in use."""

    def __init__(self, stored: list[tuple[str, bytes]]) -> None:
        stored = [each for each in stored if len(each[1]) == RECORD.itemsize]
        self.ids = [meter for meter, _ in stored]  # "" in a free row
        self.rows = {meter: row for row, meter in enumerate(self.ids)}
        self._order = array("i", sorted(self.rows.values(), key=self._place))
        self._free: list[int] = []
        self._hold(np.frombuffer(b"".join(record for _, record in stored), RECORD))

    def ordered(self) -> Array:
        """The rows, in the natural order of their ids."""
        return np.frombuffer(self._order.tobytes(), np.intc)

    def add(self, meter: str) -> int:
        """Returns its row, which it may have already."""
        if meter in self.rows:
            return self.rows[meter]
        if not self._free:
            if len(self.ids) == len(self.records):
                self._hold(self.records)
            self._free.append(len(self.ids))
            self.ids.append("")
        row = self._free.pop()
        self.records[row] = _NEW
        self.records["key"][row], self.ids[row], self.rows[meter] = key_of(meter), meter, row
        insort(self._order, row, key=self._place)
        return row

    def remove(self, meter: str) -> None:
        if (row := self.rows.pop(meter, None)) is not None:
            del self._order[bisect_left(self._order, in_natural_order(meter), key=self._place)]
            self.ids[row], self.records[row] = "", _NEW
            self._free.append(row)

    def clear_day(self, row: int) -> None:
        for name in _OF_A_DAY:
            self.records[name][row] = _NEW[name]

    def ids_of(self, keys: Array) -> dict[int, str]:
        all_keys = self.records["key"]
        rows = np.flatnonzero(np.isin(all_keys, keys[keys > 0])).tolist()
        return {int(all_keys[row]): self.ids[row] for row in rows}

    def _place(self, row: int) -> str:
        return in_natural_order(self.ids[row])

    def _hold(self, records: Array) -> None:
        """With room to grow. A view writes one value several times faster than numpy does."""
        self.records = np.concatenate(
            [records, np.full(len(records) // 4 + 64, _NEW)], dtype=RECORD
        )
        names = "heard_s", "quiet_s", "ts", "load_w", "flags"
        self.views: dict[str, Any] = {name: self.records[name].data for name in names}
