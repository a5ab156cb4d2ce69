"""From what the meters show to what the home draws."""

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array, Arrays
from wattsplit_models.generation import tracker
from wattsplit_models.generation.battery import KNOWN_MIN
from wattsplit_models.generation.envelope import (
    DAY,
    FLOOR_W,
    KNOTS,
    NOON_S,
    PEAK_W,
    WEEKS,
    turn_day,
)
from wattsplit_models.generation.remix import other_sun_w, shift_grid
from wattsplit_models.generation.signs import CHOICE
from wattsplit_models.generation.site import fit_season, sunny_dip_w
from wattsplit_models.generation.split import learn_habits
from wattsplit_models.generation.tracker import (
    GUESSES,
    SHAPE,
    SIGNS,
    STATE_SIZE,
    WATCH,
    new_state,
    track,
)
from wattsplit_models.home import Home
from wattsplit_models.kernels import kernel
from wattsplit_models.packing import pack, unpack

_UNTRAINED = {
    "state": new_state(),
    "habits": learn_habits(np.zeros(0)),
    "season": np.zeros((0, KNOTS)),
}
_REAL_SKY_CHANCE = 0.15  # that a remix keeps the sky that the home really had
_EDGE_W = 200  # sub-meters and the grid meter disagree on when a step this large came


class Generation:
    """What is known of a home's generation. All that differs by meter is in `state`."""

    def __init__(self, arrays: Arrays) -> None:
        """With no arrays, nothing is known."""
        self.arrays = arrays
        known = _UNTRAINED | arrays
        for name, blank in _UNTRAINED.items():
            shapes = (blank.shape, (WEEKS, KNOTS)) if name == "season" else (blank.shape,)
            if known[name].shape not in shapes or known[name].dtype != blank.dtype:
                raise ValueError(f"generation's {name} has the wrong shape")
        self._state, self._habits, self._season = known["state"], known["habits"], known["season"]

    @classmethod
    def fit(
        cls,
        home: Home,
        location: tuple[float, float] | None = None,
        earlier: "Generation | None" = None,
    ) -> "Generation":
        """`location` is latitude and longitude. An `earlier` fit that was given one hands it on."""
        first = cls({})
        if earlier and len(earlier._season):
            state = earlier.start(has_right_signs=True)
            first = cls({"state": state, "season": earlier._season})
        first, minutes = first._after(home.minutes)
        if location is not None and len(minutes):
            first = first._at(location, minutes)
        # The second pass starts with the signs, the floor and the array that the first one found.
        fitted, minutes = first._after(home.minutes)
        load_w = fitted.hindsight(minutes, home.power_w)[:, m.LOAD_W]
        floor_w = np.nan_to_num(fitted._state[SHAPE + FLOOR_W])
        return cls(fitted.arrays | {"habits": learn_habits(load_w[~np.isnan(load_w)] - floor_w)})

    @property
    def has_hidden_pv(self) -> bool:
        return bool(self._state[tracker.EXPECTED] == tracker.HIDDEN)

    def summary(self) -> list[str]:
        """What training found, in sentences."""
        lines, shape = [], self._state[SHAPE:GUESSES]
        if self.has_hidden_pv:
            hour, minute = divmod(int(np.nan_to_num(shape[NOON_S])) // 60, 60)
            lines.append(
                f"Found unmetered panels that give up to {shape[PEAK_W] / 1000:.1f} kW, around "
                f"{hour:02}:{minute:02} UTC. Their output will be estimated."
            )
        if self._state[WATCH + KNOWN_MIN]:
            lines.append(
                "The grid stays at zero for long stretches, as with an unmetered battery. "
                "Appliances cannot be seen then: add battery_w if you can."
            )
        for bit, name in enumerate(m.FIELDS[-3:]):
            if int(self._state[SIGNS + CHOICE]) >> bit & 1:
                lines.append(f"{name} is negative when it supplies the home, so it was reversed.")
        return lines

    def start(self, *, has_right_signs: bool = False) -> Array:
        """A new meter's state: one flat array, whose size never changes.

        Minutes that were prepared before, as history's were, have the right signs.
        """
        state = self._state.copy()
        if has_right_signs:
            state[SIGNS + CHOICE] = 0
        return state

    def take_over(self, state: Array) -> Array:
        """The state of a meter that comes from another model: what it has seen itself stands."""
        if state[tracker.LAST_TS] == -np.inf:
            return self.start()
        if state[tracker.PANELS] != tracker.NONE or not self.has_hidden_pv:
            kept = state.copy()
            kept[tracker.EXPECTED] = self._state[tracker.EXPECTED] or state[tracker.EXPECTED]
            return kept
        return np.concatenate([self._state[:SIGNS], state[SIGNS:]])

    def prepare(self, state: Array, minutes: Array) -> None:
        """Fill the load's columns in place, from the past alone."""
        packed = self.prepare_packed(pack(np.array([state])).tobytes(), minutes)
        state[:] = unpack(packed, 1, STATE_SIZE)

    def prepare_packed(self, packed: bytes, minutes: Array) -> bytes:
        """The same for a packed state. Returns the next."""
        return _track(packed, self._habits, self._season, minutes).tobytes()

    def hindsight(self, minutes: Array, appliances_w: Array) -> Array:
        """Prepared minutes with a better PV_W and LOAD_W than live, as the stock for `remix`.

        The sub-meters, (n, appliances), take most of the load's steps out of the sky's way.
        """
        if not self.has_hidden_pv:
            return minutes
        known_w = np.nansum(appliances_w, axis=1, dtype=float)
        steps = np.abs(np.diff(known_w, prepend=known_w[0])) > _EDGE_W
        is_calm = np.convolve(steps, np.ones(3))[1:-1] == 0
        is_calm[0] = True
        rest, state = minutes[is_calm], self.start()
        rest[:, m.POWER_W] -= known_w[is_calm]
        state[SIGNS + CHOICE], state[SHAPE + FLOOR_W] = 0, np.nan
        self.prepare(state, rest)
        sun_w = np.interp(minutes[:, m.TS], rest[:, m.TS], np.nan_to_num(rest[:, m.PV_W]))
        net_w = minutes[:, m.LOAD_W] - minutes[:, m.PV_W]
        better = minutes.copy()
        better[:, m.PV_W] = np.maximum(np.minimum(sun_w, minutes[:, m.PV_CLEAR_W]), -net_w)
        better[:, m.LOAD_W] = net_w + better[:, m.PV_W]
        is_estimated = minutes[:, [m.FLAGS]].astype(int) & m.PV_ESTIMATED > 0
        return np.where(is_estimated, better, minutes)

    def remix(
        self,
        minutes: Array,
        change_w: Array,
        rng: np.random.Generator,
        change_var: Array | None = None,
    ) -> Array:
        """Prepared minutes as they would be with `change_w` more load, under another sky."""
        mixed, state = minutes.copy(), self.start(has_right_signs=True)
        change_w = np.maximum(change_w, -minutes[:, m.LOAD_W])
        if self.has_hidden_pv and state[SHAPE + PEAK_W] and rng.random() > _REAL_SKY_CHANCE:
            sun_w = other_sun_w(minutes[:, m.TS], state[SHAPE:GUESSES], rng)
            change_w += np.nan_to_num(minutes[:, m.PV_W]) - sun_w
        shift_grid(mixed, change_w, 0.0 if change_var is None else change_var)
        state[SHAPE + DAY] = minutes[0, m.TS] // m.DAY_S
        self.prepare(state, mixed)
        hidden_by_battery = minutes[:, m.FLAGS].astype(int) & m.BATTERY_SUSPECTED
        mixed[:, m.FLAGS] = mixed[:, m.FLAGS].astype(int) & ~m.BATTERY_SUSPECTED | hidden_by_battery
        return mixed

    def _after(self, minutes: Array) -> tuple["Generation", Array]:
        """What is known after these minutes, and a prepared copy of them."""
        state, minutes = self.start(), minutes.copy()
        self.prepare(state, minutes)
        if len(minutes):
            turn_day(state[SHAPE:GUESSES], self._season, minutes[-1, m.TS] + m.DAY_S)
        return Generation(self.arrays | {"state": new_state(state)}), minutes

    def _at(self, location: tuple[float, float], minutes: Array) -> "Generation":
        state, ts = self.start(), minutes[:, m.TS]
        envelope_w = state[SHAPE : SHAPE + KNOTS]
        if not state[tracker.EXPECTED]:
            envelope_w[:] = sunny_dip_w(location, ts, minutes[:, m.LOAD_W])
            if not envelope_w.any():
                return self
            state[[tracker.PANELS, tracker.EXPECTED]] = tracker.HIDDEN
        return Generation({"state": state, "season": fit_season(location, envelope_w, ts[-1])})


@kernel
def _track(packed: bytes, habits: Array, season: Array, minutes: Array) -> Array:
    state = unpack(packed, 1, STATE_SIZE)
    track(state[0], habits, season, minutes)
    return pack(state)
