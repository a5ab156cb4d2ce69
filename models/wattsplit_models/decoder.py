"""Runs a model over one meter's minutes: a live estimate for each, and then its window."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.engine import CONFIDENCE, STATE, WATTS, Progress
from wattsplit_models.generation.tracker import STATE_SIZE
from wattsplit_models.hindsight.said import NOTHING_SAID
from wattsplit_models.hybrid.restraint import RESTRAINT_SIZE, restrain
from wattsplit_models.kernels import kernel
from wattsplit_models.minutes import (
    BATTERY_SUSPECTED,
    DAY_S,
    FLAGS,
    LOAD_W,
    MINUTE_S,
    PV_CLEAR_W,
    PV_W,
    TS,
    UNSPLIT,
    WIDTH,
    WINDOW_S,
)
from wattsplit_models.model import Model
from wattsplit_models.packing import pack, unpack
from wattsplit_models.plugs import engine_without, most_load_w, overlay, unmeasured
from wattsplit_models.signals.trust import Trust

SETTLE_S = 2 * WINDOW_S  # a window is settled from the minutes before its start plus this
_NO_MINUTES = np.empty((0, WIDTH))


class Live(NamedTuple):
    minutes: Array  # (n, WIDTH); as they are stepped, with the believed watts of any plugs
    estimate: Array  # (n, appliances, 3)
    other_w: Array  # (n,)


class Window(NamedTuple):
    minutes: Array
    estimate: Array
    other_w: Array
    time_coefficients: Array
    distance_w: float


class Decoder:
    __slots__ = (
        "_count",
        "_deadline",
        "_generation",
        "_last_ts",
        "_pending",
        "engine_state",
        "match",
        "model",
        "restraint",
        "trust",
    )

    def __init__(self, model: Model, *, match: bool = True) -> None:
        self.model, self.match = model, match  # whether windows need their `pattern`
        self.engine_state = model.engine.start()
        self.generation_state = model.generation.start()
        self.restraint = np.zeros((2, RESTRAINT_SIZE))  # live and settled
        self.trust = tuple(Trust() for _ in model.plugs)
        self._pending, self._count, self._last_ts = b"", 0, 0.0
        self._deadline = math.inf  # of the oldest open window

    @property
    def generation_state(self) -> Array:
        """A copy."""
        return unpack(self._generation, 1, STATE_SIZE)[0]

    @generation_state.setter
    def generation_state(self, state: Array) -> None:
        self._generation = pack(np.array([state])).tobytes()

    @property
    def pending(self) -> Array:
        """A copy of the minutes that are stepped, and not yet settled."""
        return unpack(self._pending, self._count, WIDTH + len(self.model.plugs))

    @pending.setter
    def pending(self, minutes: Array) -> None:
        self._pending, self._count, self._deadline = b"", 0, math.inf
        if len(minutes):
            self._deadline = _deadline(minutes.item(0, TS))
            self._hold(minutes.copy())

    @property
    def is_due(self) -> bool:
        """Whether `settle_due` has a window to give. It may wait until the next `step`."""
        return self._last_ts + MINUTE_S >= self._deadline

    def step(self, minutes: Array) -> list[Live | Window]:
        """Take new minutes, and prepare them in place. Windows that cannot wait come too."""
        self._generation = self.model.generation.prepare_packed(self._generation, minutes)
        if self.trust:
            self._believe(minutes)
        results: list[Live | Window] = []
        done = 0
        while done < len(minutes):
            ts = minutes.item(done, TS)
            while ts >= self._deadline:
                results.append(self._settle())
            if not self._count:
                self._deadline = _deadline(ts)
            count = len(minutes) - done
            if minutes.item(-1, TS) >= self._deadline:
                near = minutes[done : done + SETTLE_S // MINUTE_S, TS]
                count = int(near.searchsorted(self._deadline))
            batch = minutes[done : done + count]
            estimate = self._step(batch)
            self._hold(batch)
            done += count
            results.append(Live(batch, estimate, balance(batch, estimate)))
        return results

    def settle_due(self) -> list[Window]:
        return [self._settle()] if self.is_due else []

    def finish(self) -> list[Window]:
        """Settle all open windows, short if need be."""
        windows = []
        while self._count:
            windows.append(self._settle())
        return windows

    def swap(self, model: Model, past: Array = _NO_MINUTES) -> None:
        """Go on with another model, which settles what is pending. `past` minutes warm it up."""
        self.model, self.engine_state = model, model.engine.start()
        self.generation_state = model.generation.take_over(self.generation_state)
        if len(minutes := np.concatenate([past, unmeasured(self.pending)])):
            model.engine.step(self.engine_state, minutes)

    def replug(self, model: Model, kept: list[int]) -> None:
        """Go on with other plugs on the same model: those in these places, and then new ones."""
        pending = self.pending[:, [*range(WIDTH), *(WIDTH + place for place in kept)]]
        new = [Trust() for _ in model.plugs[len(kept) :]]
        self.model, self.trust = model, (*(self.trust[place] for place in kept), *new)
        self.pending = np.column_stack([pending, np.full((len(pending), len(new)), np.nan)])

    def _hold(self, minutes: Array) -> None:
        self._pending += pack(minutes).data
        self._count, self._last_ts = self._count + len(minutes), minutes.item(-1, TS)

    def _believe(self, minutes: Array) -> None:
        evidence = most_load_w(minutes).tolist(), minutes[:, FLAGS].astype(int).tolist()
        for trust, plug_w in zip(self.trust, minutes[:, WIDTH:].T, strict=True):
            plug_w[:] = list(map(trust.believed_w, plug_w.tolist(), *evidence))

    def _step(self, minutes: Array) -> Array:
        if not self.trust:
            return self._cut(minutes, self.model.engine.step(self.engine_state, minutes), 0)
        rest, is_measured = unmeasured(minutes), ~np.isnan(minutes[:, WIDTH:])
        changes = (np.flatnonzero(np.diff(is_measured, axis=0).any(axis=1)) + 1).tolist()
        estimates = [
            engine_without(self.model, is_measured[start]).step(self.engine_state, rest[start:stop])
            for start, stop in pairwise([0, *changes, len(rest)])
        ]
        minutes[:, FLAGS] = rest[:, FLAGS]
        return overlay(self.model, minutes, self._cut(rest, np.concatenate(estimates), 0))

    def _cut(self, minutes: Array, estimate: Array, stage: int) -> Array:
        if self.model.info.get("builtin") and estimate.shape[1] >= len(NOTHING_SAID):
            said = self.model.hindsight.get("said", NOTHING_SAID)
            restrain(minutes, estimate, said, self.restraint[stage])
        return estimate

    def _settle(self) -> Window:
        pending = self.pending
        count = int(pending[:, TS].searchsorted(self._deadline - SETTLE_S + WINDOW_S))
        engine, rest = self.model.engine, pending
        if self.trust:
            engine = engine_without(self.model, ~np.isnan(pending[:count, WIDTH:].sum(axis=0)))
            rest = unmeasured(pending)
        estimate, coefficients, distance_w = engine.settle(
            self.engine_state, rest, count, self.match
        )
        estimate = self._cut(rest[:count], estimate, 1)
        if self.trust:
            estimate = overlay(self.model, pending[:count], estimate)
        minutes, self.pending = pending[:count, :WIDTH].copy(), pending[count:]
        return Window(minutes, estimate, balance(minutes, estimate), coefficients, distance_w)


def _deadline(ts: float) -> float:
    return ts // WINDOW_S * WINDOW_S + SETTLE_S


class Decoded(NamedTuple):
    live: Live
    settled: Live  # the same shape, from the windows


def decode(
    model: Model,
    minutes: Array,
    progress: Progress = lambda share: None,
    each_day: Callable[[Decoder, Live], None] = lambda decoder, settled: None,
) -> Decoded:
    """Both stages for a whole file's minutes. `each_day` sees what is settled so far."""
    decoder = Decoder(model, match=False)
    shape = (len(minutes), len(model.names), 3)
    decoded = Decoded(
        *(
            Live(np.empty((len(minutes), width)), np.empty(shape), np.empty(len(minutes)))
            for width in (minutes.shape[1], WIDTH)
        )
    )
    filled = [0, 0]

    def keep(results: list[Live | Window] | list[Window]) -> None:
        for result in results:
            stage = isinstance(result, Window)
            rows = slice(filled[stage], filled[stage] + len(result.minutes))
            for whole, part in zip(decoded[stage], result[:3], strict=True):
                whole[rows] = part
            filled[stage] = rows.stop

    day = DAY_S // MINUTE_S
    for start in range(0, len(minutes), day):
        each_day(decoder, Live(*(part[: filled[1]] for part in decoded.settled)))
        keep(decoder.step(minutes[start : start + day].copy()))
        progress(filled[0] / len(minutes))
    keep(decoder.finish())
    return decoded


@kernel
def balance(minutes: Array, estimate: Array) -> Array:
    """Make appliances and `other` add up to the load, in place and rounded. Returns `other_w`."""
    other_w = np.empty(len(minutes))
    for t in range(len(minutes)):
        row, parts = minutes[t], estimate[t]
        wanted_w, is_split = 0.0, not int(row[FLAGS]) & UNSPLIT
        for a in range(len(parts)):
            parts[a, WATTS] = parts[a, WATTS] if parts[a, WATTS] > 0 and is_split else 0.0
            wanted_w += parts[a, WATTS]
        if row[PV_CLEAR_W] > 0:  # the panels' output is a guess, so it gives way first
            more_w = max(min(wanted_w - row[LOAD_W], row[PV_CLEAR_W] - row[PV_W]), 0.0)
            row[PV_W] += more_w
            row[LOAD_W] += more_w
        left_w = row[LOAD_W] = np.rint(row[LOAD_W] * 100) / 100
        scale = min(left_w / wanted_w, 1.0) if wanted_w > 0 else 0.0
        for a in range(len(parts)):
            parts[a, WATTS] = np.floor(parts[a, WATTS] * scale * 10 + 1e-6) / 10
            left_w -= parts[a, WATTS]
            if parts[a, STATE] > 0 and parts[a, WATTS] == 0:  # the load leaves it no power
                parts[a, STATE], parts[a, CONFIDENCE] = 0, max(0.5, 1 - parts[a, CONFIDENCE])
            if int(row[FLAGS]) & (BATTERY_SUSPECTED | UNSPLIT):
                parts[a, CONFIDENCE] = min(parts[a, CONFIDENCE], 0.5)
            parts[a, CONFIDENCE] = np.rint(parts[a, CONFIDENCE] * 1000) / 1000
        other_w[t] = np.rint(left_w * 100) / 100 if left_w > 0 else 0.0
    return other_w
