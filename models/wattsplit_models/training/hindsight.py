"""Tunes the hindsight network on a home's labels, and sets how far it is believed."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC
from functools import partial

import numpy as np
from numpy.random import Generator

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array, Arrays
from wattsplit_models.decoder import decode
from wattsplit_models.engine import WATTS, Progress
from wattsplit_models.hindsight import tuned
from wattsplit_models.hindsight.days import views
from wattsplit_models.hindsight.gradient import backward, loss
from wattsplit_models.hindsight.guess import Guess, View, concatenated
from wattsplit_models.hindsight.inputs import describe
from wattsplit_models.hindsight.layers import Tape
from wattsplit_models.hindsight.network import forward, run, shared_weights
from wattsplit_models.hindsight.work import Work, complete, one_thread
from wattsplit_models.home import Home
from wattsplit_models.hybrid.remix import Remixer
from wattsplit_models.kernels import vector_kernel
from wattsplit_models.kinds import KINDS
from wattsplit_models.model import Model

STEPS = 300  # on FULL_MINUTES or more
FULL_MINUTES = 30_000
SHARDS, VIEWS, VIEW_MIN = 2, 4, 360  # a step's threads, each one's views, and their minutes
RATE, SMALL_RATE, HEAD_RATE = 6e-4, 2e-3, 4e-3  # for the trunk's matrices, the rest, and the head
MOMENTUM, MEMORY, AVERAGING = 0.9, 0.98, 0.95
SEED = 0
SHARES = (0.25, 0.5, 1.0)  # of the say that the engine may have; the first is the default
_WORTH_CHANGING = 0.9  # another share is taken only if it cuts the error to this
_LEAST_SAVING = 0.002  # of all labelled energy; less than this is chance
_RARE = 5  # with fewer runs, tuning forgets more of a kind than it learns
_ALIKE = 0.1  # the overlap with a kind from which an appliance starts as that kind
_SURVEYED_DAYS = 14
_DAY = m.DAY_S // m.MINUTE_S


class Tuner:
    def __init__(
        self, home: Home, on_w: Array, remixer: Remixer, effort: float, start: Arrays
    ) -> None:
        """`home` has prepared minutes. `start` is an earlier model's hindsight, or empty."""
        self.remixer, self.on_w = remixer, on_w
        self.is_rare = np.array([_runs(is_on) < _RARE for is_on in (home.power_w > on_w).T])
        if tuned.is_tuned(start):
            weights, self.engine_share = complete(tuned.unpack(start)), start["engine_share"]
        else:
            weights, self.engine_share = _first_weights(home, on_w), _first_share(home)
        self.weights = {name: array.copy() for name, array in weights.items()}
        # Adam's two moments, and the running mean of the weights, which is what is kept.
        self.moments = {name: np.stack([0 * w, 0 * w, w]) for name, w in weights.items()}
        length = np.clip((len(home.minutes) / FULL_MINUTES) ** 0.7, 0.35, 1)
        self.steps, self.done = max(round(effort * length * STEPS), 2), 0
        self.rngs = np.random.default_rng(SEED).spawn(SHARDS)

    @property
    def arrays(self) -> Arrays:
        """`Model.hindsight`, as it stands."""
        averaged = {name: moments[2] for name, moments in self.moments.items()}
        return tuned.pack(averaged) | {"engine_share": self.engine_share, "is_rare": self.is_rare}

    def train(self, is_usable: Array, until: float, progress: Progress) -> None:
        """Take the steps up to this share of all, on these minutes."""
        self.remixer.use(is_usable)
        with one_thread(), ThreadPoolExecutor(SHARDS) as pool:
            while self.done < until * self.steps:
                first, second = pool.map(self._gradients, self.rngs)
                size = np.sqrt(sum(np.vdot(g, g) for g in [*first.values(), *second.values()]))
                self.done += 1
                halves = [list(first)[shard::SHARDS] for shard in range(SHARDS)]
                list(pool.map(partial(self._update, first, second, size), halves))
                progress(self.done / self.steps)

    def weigh(self, model: Model, test: Home) -> None:
        """Give the engine the say that errs least on `test`, which neither has trained on."""
        settled = decode(model, test.minutes).settled
        own = _guess_all(partial(tuned.guess, complete(tuned.unpack(self.arrays))), settled.minutes)
        errors = np.empty((len(SHARES), len(self.on_w)))
        for i, share in enumerate(SHARES):
            estimate = tuned.join(own, settled.estimate, np.full(len(self.on_w), share))
            errors[i] = np.nansum(np.abs(estimate[..., WATTS] - test.power_w), axis=0)
        # A few days hold few runs, so each appliance leans towards what suits the whole home.
        usual = (errors.sum(axis=1) * np.where(np.array(SHARES) < 1, _WORTH_CHANGING, 1)).argmin()
        margin = _LEAST_SAVING * np.nansum(test.power_w)
        is_better = errors.min(axis=0) + margin < _WORTH_CHANGING * errors[usual]
        has_run = (test.power_w > self.on_w).any(axis=0)
        chosen = np.where(is_better & has_run, errors.argmin(axis=0), usual)
        # What suits the others says nothing of one that the network has too few runs to learn.
        self.engine_share = np.where(self.is_rare, self.engine_share, np.take(SHARES, chosen))

    def _gradients(self, rng: Generator) -> Arrays:
        minutes, power_w = map(np.stack, zip(*(self._draw(rng) for _ in range(VIEWS)), strict=True))
        load_w, clock_min = minutes[..., m.LOAD_W], minutes[:, 0, m.TS] % m.DAY_S / m.MINUTE_S
        inputs = np.stack(list(map(describe, load_w, clock_min)))
        tape: Tape = {}
        told = np.zeros((VIEWS, 2 * len(KINDS)), np.float32)
        outputs = complete(forward(self.weights, inputs, told, slice(None), tape))
        return backward(self.weights, tape, loss(outputs, load_w, power_w, self.on_w)[1])

    def _draw(self, rng: Generator) -> tuple[Array, Array]:
        """One of two remixes, by their energy: most hours teach nothing."""
        pair = [self.remixer.draw(VIEW_MIN, rng) for _ in range(2)]
        first, second = (np.nansum(power_w.clip(min=0)) + 1 for _, power_w in pair)
        return pair[int(rng.random() * (first + second) > first)]

    def _update(self, first: Arrays, second: Arrays, size: float, names: list[str]) -> None:
        schedule = min(self.done / 8, 1, 1.5 * (1 - (self.done - 1) / self.steps))
        unbiased = (1 - MEMORY**self.done) ** 0.5 / (1 - MOMENTUM**self.done)
        for name in names:
            weights = self.weights[name]
            rate = RATE if weights.ndim == 2 and not name.startswith("entry") else SMALL_RATE
            _adam(
                weights.reshape(-1),
                self.moments[name].reshape(3, -1),
                first[name].reshape(-1),
                second[name].reshape(-1),
                np.float32(1 / max(size, 1e-12)),  # so that no one batch can throw it
                np.float32((HEAD_RATE if name in tuned.HEAD else rate) * schedule * unbiased),
                np.float32(max(1 - AVERAGING, 4 / (self.done + 3))),
            )


@vector_kernel
def _adam(
    weights: Array,
    moments: Array,
    first: Array,
    second: Array,
    scale: np.float32,
    rate: np.float32,
    pull: np.float32,
) -> None:
    mean, square, averaged = moments[0], moments[1], moments[2]
    for i in range(len(weights)):
        gradient = (first[i] + second[i]) * scale + np.float32(1e-12)  # or denormals come
        mean[i] += np.float32(1 - MOMENTUM) * (gradient - mean[i])
        square[i] += np.float32(1 - MEMORY) * (gradient * gradient - square[i])
        weights[i] -= rate * mean[i] / (np.sqrt(square[i]) + np.float32(1e-8))
        averaged[i] += pull * (weights[i] - averaged[i])


def _first_weights(home: Home, on_w: Array) -> Arrays:
    """The shared weights, with a head that starts each appliance as the kind most like it."""
    weights = dict(shared_weights())
    rows = np.flatnonzero(~np.isnan(home.power_w).all(axis=1))[-_SURVEYED_DAYS * _DAY :]
    home = home.rows(rows if len(rows) else slice(_DAY))
    guess = _guess_all(partial(run, weights), home.minutes)
    likely_w = guess.chance * guess.watts
    head = np.zeros((len(weights["head.weight"]) + 1, 2, len(on_w)), np.float32)
    by_kind = np.vstack([weights[name] for name in tuned.HEAD]).reshape(len(head), 2, -1)
    kinds = set()
    for a, power_w in enumerate(home.power_w.T):
        shared_w = np.nansum(np.minimum(likely_w, power_w[:, None]), axis=0)
        overlap = shared_w / (np.nansum(np.maximum(likely_w, power_w[:, None]), axis=0) + 1)
        if overlap.max() > _ALIKE:
            head[..., a] = by_kind[..., overlap.argmax()]
            kinds.add(overlap.argmax())
        else:
            is_on = power_w > on_w[a]
            share = power_w[is_on].sum() / (home.minutes[is_on, m.LOAD_W].sum() + 1)
            usual = np.clip([is_on.mean(), share], 0.002, 0.998)
            head[-1, :, a] = np.log(usual / (1 - usual))
    weights["head.weight"] = head[:-1].reshape(len(head) - 1, -1)
    weights["head.bias"] = head[-1].ravel()
    weights["down.bias"] = weights["down.bias"] + weights["told.weight"][sorted(kinds)].sum(axis=0)
    return weights


def _runs(is_on: Array) -> int:
    """How many times it starts after an hour or more of rest."""
    return int((np.diff(np.flatnonzero(is_on), prepend=-np.inf) > 60).sum())


def _first_share(home: Home) -> Array:
    """Where the meter is little more than the sum of the labels, the engine is hard to beat."""
    load_w = home.minutes[:, m.LOAD_W]
    is_sum = (load_w - np.nansum(home.power_w, axis=1)).std() < 0.1 * load_w.std()
    return np.full(len(home.names), 1.0 if is_sum else SHARES[0])


def _guess_all(guess: Callable[[View], Work[Guess]], minutes: Array) -> Guess:
    return concatenated([complete(guess(view)) for view in views(minutes, UTC)])
