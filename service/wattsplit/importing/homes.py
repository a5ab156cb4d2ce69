"""From users' tables to readings for the grid, and to a home for training."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wattsplit.importing.gather import Tables, gather
from wattsplit.importing.health import is_reversed, tell_faults
from wattsplit.importing.options import FileOptions
from wattsplit.importing.roles import BESIDE, Roles, assign
from wattsplit.importing.series import Series, log, repeated, shared_times
from wattsplit.importing.zones import HOUR_S
from wattsplit_models.arrays import Array, Arrays
from wattsplit_models.engine import Progress
from wattsplit_models.errors import InputError
from wattsplit_models.faults import ANY_FAULT, fault_bits
from wattsplit_models.grid import Grid, Timing
from wattsplit_models.home import Home
from wattsplit_models.minutes import (
    FIELDS,
    FROZEN,
    MINUTE_S,
    POWER_W,
    REGISTERS,
    TS,
    WIDTH,
    WRONG_SIGN,
)
from wattsplit_models.signals import labels
from wattsplit_models.signals.register import LONGEST_FILL_S
from wattsplit_models.signals.signal import Signal

ON_CHANGE_HOLD_S = HOUR_S  # of the mains; a plug that is off may say nothing for weeks
CHUNK_ROWS = 8192
_NO_OPTIONS = FileOptions()


class Readings(NamedTuple):
    rows: Array  # (n, 1 + FIELDS + REGISTERS) in time order, for `Signal.push`
    timing: Timing

    def minutes(self) -> Array:
        signal = _signal(self.timing, *self.rows[:, :2].T)
        minutes, late = signal.push(self.rows.copy(), end=True)
        _tell_late("the readings", late)
        return minutes


class Loaded(NamedTuple):
    home: Home
    taken: dict[str, str]  # our name -> the file's
    left: dict[str, str]  # the file's name -> why


def read_readings(data: Tables, options: FileOptions = _NO_OPTIONS) -> Readings:
    options = _mains_only(options)
    roles = assign(gather(data, options), options)
    fields, timing = _timed_fields(roles, options)
    rows = _chunks([*fields, *map(roles.counters.get, REGISTERS)])
    return Readings(np.concatenate(list(rows)), timing)


def read_home(data: Tables, options: FileOptions = _NO_OPTIONS) -> Home:
    return load(data, options).home


def read_measured(
    data: Tables, options: FileOptions, plugs: tuple[str, ...], progress: Progress = lambda _: None
) -> Home:
    """With these appliances alone, as their columns give them: a decoder does its own doubting."""
    if not plugs:
        home = _load(data, _mains_only(options), progress).home
        return Home(home.minutes, (), home.power_w[:, :0])
    if options.columns.get("power_w") == "appliances":
        raise InputError("--plugs needs a meter's own column, not a sum of the appliances")
    try:
        return _load(data, replace(options, appliances=plugs), progress).home
    except InputError as error:
        raise InputError(str(error).replace("--appliances", "--plugs")) from None


def load(data: Tables, options: FileOptions, progress: Progress = lambda _: None) -> Loaded:
    loaded = _load(data, options, progress)
    home, impossible = labels.without_impossible(loaded.home)
    for name, count in impossible.items():
        log.warning("%s: %s", name, labels.explain(count))
    return loaded._replace(home=home)


def _load(data: Tables, options: FileOptions, progress: Progress) -> Loaded:
    return from_roles(assign(gather(data, options, progress), options), options)


def from_roles(roles: Roles, options: FileOptions) -> Loaded:
    fields, timing = _timed_fields(roles, options)
    further = [*roles.appliances.values(), *roles.beside.values()]
    minutes, values = _on_grid(fields, further, roles.counters, timing, options)
    tell_faults(str(roles.fields["power_w"].path), minutes)
    for name, one in list(roles.appliances.items()):
        if np.isnan(values[one]).all():
            why = "no values while the mains has: check its dates and --timezone"
            if options.appliances:
                raise InputError(f"{name!r} has {why}")
            roles.left[roles.appliances.pop(name).header] = why
    taken = {name: one.header for name, one in (roles.fields | roles.appliances).items()}
    power_w = np.empty((len(minutes), len(roles.appliances)), np.float32)
    for column, one in zip(power_w.T, roles.appliances.values(), strict=True):
        column[:] = np.maximum(values.pop(one), 0)  # an idle plug may read a little below 0
    beside: dict[str, Arrays] = {what: {} for what in BESIDE}
    for (name, what), one in roles.beside.items():
        if name in roles.appliances:
            beside[what][name], taken[f"{name}.{what}"] = values[one], one.header
    home = Home(minutes, tuple(roles.appliances), power_w, period_s=timing.period_s, **beside)
    return Loaded(home, taken, roles.left)


def _mains_only(options: FileOptions) -> FileOptions:
    is_sum = options.columns.get("power_w") == "appliances"
    return options if is_sum else replace(options, appliances=())


def _timed_fields(roles: Roles, options: FileOptions) -> tuple[list[Series | None], Timing]:
    """FIELDS as a meter on the bus would send them, and how that meter reports."""
    fields = dict(roles.fields)
    power = fields["power_w"]
    period_s, hold_s = options.period_s or power.period_s, options.hold_s
    if period_s > HOUR_S:
        raise InputError(
            f"{power.path}: readings are {period_s / HOUR_S:.1f} hours apart, and an hour is the "
            "most that can be used: export them more finely, or pass --period"
        )
    if power.on_change:
        every_s = max(period_s, MINUTE_S)
        power = fields["power_w"] = repeated(power, every_s, hold_s or ON_CHANGE_HOLD_S)
        hold_s = 1.5 * every_s
    generation_hold_s = Timing.generation_hold_s
    for name, one in fields.items():
        if one.on_change:
            ts = shared_times([power, one])
            fields[name] = replace(one, ts=ts, values=one.at(ts))
        elif name.endswith("_w") and not np.array_equal(one.ts, power.ts):
            generation_hold_s = max(generation_hold_s, min(one.period_s, HOUR_S) + MINUTE_S)
    is_learned, trusted = not (options.period_s or hold_s), fault_bits(options.trust)
    if options.columns.get("power_w") == "appliances":  # a sum of plugs is no meter
        trusted = ANY_FAULT
    elif roles.is_energy:  # between a coarse counter's ticks, power is flat
        trusted |= FROZEN
    timing = Timing(period_s, hold_s, generation_hold_s, is_learned, trusted)
    return [fields.get(name) for name in FIELDS], timing


def _chunks(columns: list[Series | None]) -> Iterator[Array]:
    """Rows for `Grid.push`, a few at a time: all at once would double the memory."""
    ts = shared_times([one for one in columns if one])
    for start in range(0, len(ts), CHUNK_ROWS):
        part = slice(start, start + CHUNK_ROWS)
        rows = np.full((1 + len(columns), len(ts[part])), np.nan)
        rows[0] = ts[part]
        for row, one in zip(rows[1:], columns, strict=True):
            if one and len(one.ts) == len(ts):
                row[:] = one.values[part]
            elif one:
                own = slice(
                    np.searchsorted(one.ts, rows[0, 0]),
                    np.searchsorted(one.ts, rows[0, -1], "right"),
                )
                row[np.searchsorted(rows[0], one.ts[own])] = one.values[own]
        yield np.ascontiguousarray(rows[:, ~np.isnan(rows[1:]).all(axis=0)].T)


def _on_grid(
    fields: list[Series | None],
    further: list[Series],
    counters: dict[str, Series],
    timing: Timing,
    options: FileOptions,
) -> tuple[Array, dict[Series, Array]]:
    """The minutes, and each further series over them as float32."""
    power = fields[0]
    assert power is not None
    along = [one for one in further if _is_along(one, power, timing)]
    signal = _signal(timing, power.ts, power.values, len(along))
    # Room for the most that the grid can give. Pages that stay unused take no memory.
    reach_s = timing.holds_s[0] + (LONGEST_FILL_S if counters else 4 * HOUR_S)
    room = int(np.minimum(np.diff(power.ts, append=np.inf), reach_s).sum() / MINUTE_S) + 1
    minutes = np.empty((room, WIDTH))
    values = {one: np.empty(room, np.float32) for one in along}
    count = late = 0
    columns = [*fields, *along, *map(counters.get, REGISTERS)]
    for rows in _with_end(_chunks(columns), len(along) + len(REGISTERS)):
        done, dropped = signal.push(rows, end=not len(rows))
        part = slice(count, count + len(done))
        minutes[part] = done[:, :WIDTH]
        for one, column in zip(along, done[:, WIDTH:].T, strict=True):
            values[one][part] = column
        count, late = part.stop, late + dropped
    _tell_late(str(power.path), late)
    ts = minutes[:count, TS]
    return minutes[:count], {
        one: values[one][:count] if one in values else on_own_grid(one, ts, options)
        for one in further
    }


def _signal(timing: Timing, ts: Array, power_w: Array, further: int = 0) -> Signal:
    """It starts from what the whole file shows."""
    signal = Signal(timing, further)
    if is_reversed(ts, power_w) and not timing.trusted & WRONG_SIGN:
        signal.reverse()
    return signal


def _tell_late(source: str, count: int) -> None:
    if count:
        message = "%s: left out %d row(s) in a minute that had one"
        log.warning(message, source, count)


def _with_end(chunks: Iterator[Array], further: int) -> Iterator[Array]:
    yield from filter(len, chunks)
    yield np.empty((0, 1 + len(FIELDS) + further))


def _is_along(series: Series, power: Series, timing: Timing) -> bool:
    """Whether it is read together with the mains, and not just kept in the same table."""
    if series.on_change or not (series.ts is power.ts or np.array_equal(series.ts, power.ts)):
        return False
    if np.array_equal(np.isnan(series.values), np.isnan(power.values)):
        return True
    return 0.67 < series.period_s / timing.period_s < 1.5


def on_own_grid(series: Series, ts: Array, options: FileOptions) -> Array:
    """A plug that keeps its own time: its mean over each of the minutes `ts`."""
    period_s = series.period_s
    timing = Timing(period_s, None if period_s < MINUTE_S else period_s + 30)
    if series.on_change:
        series, timing = repeated(series, MINUTE_S, np.inf), Timing(1, 1.5 * MINUTE_S)
    elif options.hold_s:
        timing = Timing(period_s, options.hold_s)
    grid, values = Grid(timing), np.full(len(ts), np.nan, np.float32)
    for rows in _with_end(_chunks([series, *[None] * (len(FIELDS) - 1)]), 0):
        done = grid.push(rows, end=not len(rows))[0]
        places = np.minimum(np.searchsorted(ts, done[:, TS]), len(ts) - 1)
        is_wanted = ts[places] == done[:, TS]
        values[places[is_wanted]] = done[is_wanted, POWER_W]
    return values
