"""Data augmentation: each appliance is lifted out of the load and put back somewhere else."""

import numpy as np
from numpy.random import Generator
from scipy.ndimage import grey_opening

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.generation import Generation
from wattsplit_models.home import Home
from wattsplit_models.hybrid.contributions import CHANNELS, contributions, last_read
from wattsplit_models.hybrid.states import States

# The chance that a stream...
UNCHANGED = 0.05
RESCALED = 0.5  # has its remainder scaled
DISTRACTOR = 0.4  # gains the remainder of another time
SYNTHETIC = 0.3  # gains a load that this home never had
FIELD_LOST = 0.12
SLOWED = 0.03
# ...and that an appliance in it stays in place, or moves together with others.
STAYS, MOVES_TOGETHER = 0.3, 0.2

SHIFT_S = 3600  # standard deviations: of the time of day, and the logs of duration and size
STRETCH = 0.04
SCALE = 0.015
_LINKED = 0.3  # the correlation of changes above which two appliances always move as one
_FIELDS = [m.CURRENT_A, m.VOLTAGE_V, m.REACTIVE_VAR]


class Remixer:
    def __init__(self, home: Home, states: States, generation: Generation) -> None:
        self.minutes, self.states, self.generation = home.minutes, states, generation
        self.power_w = np.ascontiguousarray(home.power_w.T, np.float32)
        self.ts, self.is_slow = home.minutes[:, m.TS].copy(), home.period_s > 1.5 * m.MINUTE_S
        self.read = last_read(home.minutes)
        self.contributions, self.leaders = contributions(home, states), _leaders(self.power_w)
        rest = home.minutes[:, CHANNELS] - self.contributions.sum(axis=0)
        rest = np.nan_to_num(rest).astype(np.float32)
        self.floor_w = max(np.quantile(rest[:, 0], 0.05), 0)
        # The remainder over its floor, and over its floor of the hours around.
        self.raised = rest - np.quantile(rest, 0.05, axis=0).astype(np.float32)
        self.busy = rest - grey_opening(rest, (241, 1))
        self.largest_synthetic_w = np.quantile(self.raised[:, 0], 0.995)
        load_w = home.minutes[:, m.LOAD_W]
        is_clipped = 10 <= (load_w == load_w.max()).sum() < 0.02 * len(load_w)
        self.limit_w = load_w.max() if is_clipped else np.inf  # the end of the meter's range
        self.use(np.ones(len(rest), bool))

    def use(self, is_usable: Array) -> None:
        """Draw only on these minutes from now on."""
        self.rows = np.flatnonzero(is_usable).astype(np.int32)
        is_known = ~np.isnan(self.power_w[:, self.rows])
        self.known = [self.rows if row.all() else self.rows[row] for row in is_known]

    def draw(self, length: int, rng: Generator) -> tuple[Array, Array]:
        """Prepared minutes, and each appliance's watts in them: (length, appliances)."""
        focus = self.known[rng.integers(len(self.known))]  # so that short records get their turn
        focus = focus if len(focus) else self.rows
        start = np.searchsorted(self.rows, focus[rng.integers(len(focus))]) - rng.integers(60)
        lap, at = np.divmod(start + np.arange(length), len(self.rows))
        rows = self.rows[at]
        minutes, power_w = self.minutes[rows], self.power_w[:, rows]
        minutes[:, m.TS] += (lap - lap[0]) * ((self.ts[-1] - self.ts[0]) // m.DAY_S + 2) * m.DAY_S
        change = np.zeros((length, len(CHANNELS)), np.float32)
        if rng.random() > UNCHANGED:
            self._move_appliances(rows, power_w, change, rng)
            self._vary_remainder(rows, focus, power_w, change, rng)
        if rng.random() < FIELD_LOST:
            minutes[:, _FIELDS[rng.choice([0, 0, 1, 2]) :]] = np.nan
        load_w, change = minutes[:, m.LOAD_W], change[last_read(minutes)].astype(float)
        headroom_w = self.limit_w - load_w
        change_w = np.where(headroom_w > 0, np.minimum(change[:, 0], headroom_w), 0)
        minutes = self.generation.remix(minutes, change_w, rng, change[:, 1])
        if rng.random() < SLOWED and not self.is_slow:
            is_held = np.arange(length) % rng.choice([2, 5, 15]) > 0
            minutes[is_held, m.FLAGS] = minutes[is_held, m.FLAGS].astype(int) | m.HELD
            minutes[:, m.LOAD_W :] = minutes[last_read(minutes), m.LOAD_W :]
        power_w[:, minutes[:, m.FLAGS].astype(int) & m.BATTERY_SUSPECTED > 0] = np.nan
        return minutes, power_w.T

    def _move_appliances(self, rows: Array, power_w: Array, change: Array, rng: Generator) -> None:
        count = len(self.known) + 1  # the last place is shared by those that move together
        places = rng.random(count), rng.normal(0, 1, count), rng.normal(0, STRETCH, count)
        choices = rng.random(len(self.known))
        for a, known in enumerate(self.known):
            leader, source = self.leaders[a], rows
            if choices[leader] > STAYS and len(known):
                place = -1 if choices[leader] < STAYS + MOVES_TOGETHER else leader
                source = self._elsewhere(known, rows, *(part[place] for part in places))
            if known is not self.rows:  # in a hole it cannot be lifted out, so it stays unknown
                source = np.where(np.isnan(power_w[a]), rows, source)
            scale = np.float32(np.exp(rng.normal(0, SCALE)))
            moved = scale * self.contributions[a].take(source, 0)
            power_w[a] = scale * self.power_w[a][source]
            if not self.is_slow:
                _rephase(power_w[a], moved, rng)
            change += moved - self.contributions[a].take(rows, 0)

    def _vary_remainder(
        self, rows: Array, focus: Array, power_w: Array, change: Array, rng: Generator
    ) -> None:
        kinds = self.raised, self.busy
        if rng.random() < RESCALED:
            scale = np.float32(np.expm1(rng.normal(0, 0.25)))
            change += scale * kinds[rng.integers(2)].take(rows, 0)
        if rng.random() < DISTRACTOR:
            source = self._elsewhere(focus, rows, rng.random(), *rng.normal(0, [6, 0.3]))
            change += np.float32(rng.lognormal(-0.2, 0.4)) * kinds[rng.integers(2)].take(source, 0)
            power_w[np.isnan(self.power_w[:, source])] = np.nan  # it may hold that appliance
        if rng.random() < SYNTHETIC:
            for _ in range(rng.integers(1, 4)):
                change += _synthetic_load(len(rows), self.largest_synthetic_w, rng)
        drift = np.interp(np.linspace(0, 15, len(rows)), range(16), rng.normal(0, 0.15, 16))
        change += drift[:, None] * self.busy.take(rows, 0) + rng.normal(0, 0.2, 2) * self.floor_w

    def _elsewhere(
        self, pool: Array, rows: Array, place: float, shift: float, log_stretch: float
    ) -> Array:
        """As many rows of `pool`, from about the same time of day as `rows`."""
        ts = self.ts[pool[int(place * len(pool))]]
        ts += (self.ts[rows[0]] - ts + m.DAY_S / 2) % m.DAY_S - m.DAY_S / 2 + shift * SHIFT_S
        row = min(np.searchsorted(self.ts, ts), len(self.ts) - 1)
        if self.is_slow:  # keep the beat of the readings
            row, log_stretch = self.read[row] + rows[0] - self.read[rows[0]], 0
        start = np.searchsorted(pool, np.int32(row)) + place * 1e6 % 1
        at = start + np.arange(len(rows)) * np.exp(log_stretch)
        return pool.take(at.astype(int) % len(pool))


def _leaders(power_w: Array) -> Array:
    """For each appliance, the first one that switches with it, as a heat pump does with its fan."""
    changes_w = np.nan_to_num(np.diff(power_w[:, -100_000:]))
    roots = np.sign(changes_w) * np.sqrt(np.abs(changes_w))
    products = roots @ roots.T + 1e-6 * np.eye(len(roots))
    return (products >= _LINKED * np.sqrt(np.outer(*[products.diagonal()] * 2))).argmax(axis=1)


def _rephase(power_w: Array, contribution: Array, rng: Generator) -> None:
    """Where a switch came part way through a minute, let it come at another second."""
    before_w, after_w = np.diff(power_w)[:-1], np.diff(power_w)[1:]
    step_w = before_w + after_w
    at = np.flatnonzero((before_w * after_w > 0.03 * step_w**2) & (np.abs(step_w) > 200))
    shift = rng.random(len(at)) - before_w[at] / step_w[at]
    power_w[at + 1] += shift * step_w[at]
    contribution[at + 1] += shift[:, None] * (contribution[at + 2] - contribution[at])


def _synthetic_load(length: int, largest_w: float, rng: Generator) -> Array:
    """(length, CHANNELS): one block of power, steady or switched by a thermostat."""
    watts = largest_w * (0.03 + 0.97 * rng.random() ** 1.5)
    span, period, duty = 2 * (length / 2) ** rng.random(), 2 * 20 ** rng.random(), 1.0
    if rng.random() < 0.5:
        span, duty = 2 * span + 20, rng.uniform(0.15, 0.85)
    clock = np.clip(np.arange(length + 1) - rng.uniform(-span, length), 0, span)
    cycles, phase = np.divmod(clock, period)
    on_share = np.diff(cycles * duty * period + np.minimum(phase, duty * period))
    on_share *= 1 + 0.03 * rng.random() ** 2 * (rng.random(length) - 0.5)
    var, is_inductive = watts * rng.uniform(0, 0.6), rng.random() < 0.4
    return np.outer(on_share, [watts, var if is_inductive else 0])
