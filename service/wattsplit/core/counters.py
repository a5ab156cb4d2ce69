"""A meter's lifetime energy counters and its always-on figure, fed by settled windows only."""

import marshal
from dataclasses import dataclass, field, fields
from operator import attrgetter
from statistics import median

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.decoder import Window
from wattsplit_models.engine import WATTS
from wattsplit_models.minutes import WATT_MINUTES_PER_KWH

_BOOK_KEEP = 1 - 1 / 2880  # a minute; the battery's losses would pile up in its book otherwise


@dataclass(slots=True)
class Counters:
    """Plain values, so that it is saved as JSON. Counters go by name, so they outlive a model."""

    appliance_kwh: dict[str, float] = field(default_factory=dict)
    other_kwh: float = 0.0
    hour: int = 0
    hourly_floor_w: list[int] = field(default_factory=list)  # of `other`, in the last 24 hours
    always_on_w: int = 0
    import_kwh: float = 0.0
    has_plant: bool = False  # it has generated, stored or exported; only then do the rest count
    export_kwh: float = 0.0
    generation_kwh: float = 0.0
    self_consumption_kwh: float = 0.0  # own generation that reached the load
    self_generated_kwh: dict[str, float] = field(default_factory=dict)
    stored_watt_minutes: float = 0.0
    stored_own_share: float = 0.0
    counted_until: int = -(1 << 40)  # a minute before this is a replay, and counts no more

    def packed(self) -> bytes:
        """In a quarter of the memory. Only for this process."""
        return marshal.dumps(_VALUES(self))

    @classmethod
    def unpacked(cls, packed: bytes) -> "Counters":
        return cls(*marshal.loads(packed))

    def add(self, names: tuple[str, ...], window: Window) -> list[float]:
        """With a plant, returns each appliance's self-generated share in this window."""
        if window.minutes.item(0, m.TS) < self.counted_until:
            is_new = window.minutes[:, m.TS] >= self.counted_until
            window = window._replace(
                minutes=window.minutes[is_new],
                estimate=window.estimate[is_new],
                other_w=window.other_w[is_new],
            )
        for name, total in zip(names, window.estimate[:, :, WATTS].sum(0).tolist(), strict=True):
            self.appliance_kwh[name] = (
                self.appliance_kwh.get(name, 0.0) + total / WATT_MINUTES_PER_KWH
            )
        other_w = window.other_w.tolist()
        self.other_kwh += sum(other_w) / WATT_MINUTES_PER_KWH
        columns: list[list[float]] = window.minutes.T.tolist()
        if other_w:
            self.counted_until = int(columns[m.TS][-1]) + m.MINUTE_S
        if other_w and not int(columns[m.FLAGS][len(other_w) // 2]) & m.UNSPLIT:
            # The window's median: a wrong estimate can push a single minute to 0.
            self._track_floor(int(columns[m.TS][0]) // 3600, round(median(other_w)))
        return self._add_flows(names, window, columns)

    def _add_flows(
        self, names: tuple[str, ...], window: Window, columns: list[list[float]]
    ) -> list[float]:
        """Count where the energy came from."""
        grid_w, pv_w, wind_w, battery_w = columns[m.POWER_W], *columns[m.PV_W :]
        self.import_kwh += sum([w for w in grid_w if w > 0]) / WATT_MINUTES_PER_KWH
        if not self.has_plant:
            if np.isnan(window.minutes[:, m.PV_W :]).all() and not any(w < 0 for w in grid_w):
                return []
            self.has_plant = True
        self.export_kwh -= sum([w for w in grid_w if w < 0]) / WATT_MINUTES_PER_KWH
        shares = list(map(self._own_share, columns[m.LOAD_W], pv_w, wind_w, battery_w))
        own, whole = np.dot([shares, [1.0] * len(shares)], window.estimate[:, :, WATTS]).tolist()
        counters = self.self_generated_kwh
        for name, total in zip(names, own, strict=True):
            counters[name] = counters.get(name, 0.0) + total / WATT_MINUTES_PER_KWH
        return [part / total if total else 0.0 for part, total in zip(own, whole, strict=True)]

    def _own_share(self, load_w: float, pv_w: float, wind_w: float, battery_w: float) -> float:
        """Count a minute, and return the self-generated share of its load. NaN counts as 0.

        The load takes the home's own generation first, and the battery takes what is left.
        What the battery gives back is self-generated in the proportion in which it was charged.
        """
        own_w = (pv_w if pv_w > 0 else 0.0) + (wind_w if wind_w > 0 else 0.0)
        used_w = own_w if own_w < load_w else load_w
        stored = self.stored_watt_minutes * _BOOK_KEEP
        if battery_w < 0:
            own_part = stored * self.stored_own_share + min(own_w - used_w, -battery_w)
            stored -= battery_w
            self.stored_own_share = min(own_part / stored, 1.0)
        elif battery_w > 0:
            used_w += min(battery_w, load_w - used_w) * self.stored_own_share
            stored = max(stored - battery_w, 0.0)
        self.stored_watt_minutes = stored
        self.generation_kwh += own_w / WATT_MINUTES_PER_KWH
        self.self_consumption_kwh += used_w / WATT_MINUTES_PER_KWH
        return used_w / load_w if load_w > 0 else 0.0

    def _track_floor(self, hour: int, median_w: int) -> None:
        if hour != self.hour or not self.hourly_floor_w:
            self.hour, self.hourly_floor_w = hour, [*self.hourly_floor_w[-23:], median_w]
        self.hourly_floor_w[-1] = min(self.hourly_floor_w[-1], median_w)
        self.always_on_w = sorted(self.hourly_floor_w)[len(self.hourly_floor_w) // 4]


_VALUES = attrgetter(*(each.name for each in fields(Counters)))
