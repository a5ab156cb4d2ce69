"""From a home with sub-meters to scores, of an engine or of another method's estimates."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from wattsplit.importing import names, zones
from wattsplit.importing.blocks import Frame
from wattsplit.importing.estimates import read_estimates
from wattsplit.importing.gather import Tables
from wattsplit.importing.options import FileOptions
from wattsplit.importing.series import log
from wattsplit.importing.times import choose_date_order, parse_times
from wattsplit.importing.zones import zone_of
from wattsplit.library.training import NO_APPLIANCES, Recipe
from wattsplit_models.adaptation.retraining import with_columns
from wattsplit_models.appliance import describe
from wattsplit_models.arrays import Array
from wattsplit_models.builtin import builtin_model
from wattsplit_models.catalogue import builtin
from wattsplit_models.discovery.guessing import builtin_kind
from wattsplit_models.engine import Progress
from wattsplit_models.errors import InputError
from wattsplit_models.evaluation import Evaluation, hold_out
from wattsplit_models.home import Home
from wattsplit_models.kinds import KINDS
from wattsplit_models.minutes import TS
from wattsplit_models.model import Model
from wattsplit_models.scoring import Scores, folds, known_mean
from wattsplit_models.training import train

DEFAULT_FOLDS = 5
GIVEN = "given"  # the stage of estimates that were made elsewhere
_SUMMED = ("true_kwh", "estimated_kwh")
_AVERAGED = ("f1", "precision", "recall", "state_accuracy", "mae_w", "rmse_w", "normalised_rmse")


class Experiment:
    """What to score, and on which minutes. Like a `Recipe`, it is checked when it is made."""

    def __init__(
        self,
        recipe: Recipe,
        options: FileOptions,
        fold_count: int | None,
        test_from: str | None,
        on_watts: Mapping[str, float | str],
        estimates: Tables | None,
        no_model: bool = False,
        meter: str | None = None,
    ) -> None:
        if no_model and (estimates or fold_count is not None):
            raise InputError("--no-model goes with neither --folds nor --estimates: drop one")
        if fold_count is not None and (test_from is not None or estimates):
            raise InputError("--folds goes with neither --test-from nor --estimates: drop one")
        if fold_count is not None and fold_count not in range(2, 101):
            raise InputError(f"--folds takes 2 to 100, not {fold_count!r}")
        self.recipe, self.options, self.estimates = recipe, options, estimates
        self.no_model, self.meter = no_model, meter
        if estimates:
            self._estimates_name = (
                estimates if isinstance(estimates, Frame) else estimates[0]
            ).name
        self.fold_count = fold_count or DEFAULT_FOLDS
        self.test_from_ts = None if test_from is None else _unix_s(test_from, options)
        self.on_watts = {name: _watts(name, watts) for name, watts in on_watts.items()}

    def __str__(self) -> str:
        if self.estimates:
            return self._estimates_name
        if self.no_model:
            return "the built-in model"
        if self.test_from_ts is None:
            return f"{self.recipe.engine}, {self.fold_count} folds"
        return f"{self.recipe.engine}, trained before {zones.show(self.test_from_ts)} UTC"

    def run(self, home: Home, progress: Progress = lambda share: None) -> Evaluation:
        if not home.names:
            raise InputError(NO_APPLIANCES)
        home = self.recipe.thinned(home)
        ts, on_w = home.minutes[:, TS], self._on_w(home)
        if self.estimates:
            return self._score_given(
                home, read_estimates(self.estimates, home, self.options, self.meter), on_w
            )
        if self.no_model:
            home, on_w = _as_kinds(home, on_w)
        if self.test_from_ts is not None:
            tested = [_from(ts, self.test_from_ts, needs_past=not self.no_model)]
        else:
            tested = [slice(0, len(ts))] if self.no_model else folds(ts, self.fold_count)
        zone = zone_of(self.options.timezone)
        return hold_out(home, tested, self._fit, on_w, zone, progress)

    def _fit(self, home: Home, progress: Progress) -> Model:
        if self.no_model:
            return builtin_model()
        return train(home, self.recipe.engine, location=self.recipe.location, progress=progress)

    def _on_w(self, home: Home) -> Array:
        """From the whole truth and nothing else, so that every method and fold is judged alike."""
        on_w = np.array([one.on_w for one in map(describe, home.names, home.power_w.T)], float)
        keys = list(map(names.key, home.names))
        for name, watts in self.on_watts.items():
            if names.key(name) not in keys:
                raise InputError(f"--on-watts: {name!r} is none of {', '.join(home.names)}")
            on_w[keys.index(names.key(name))] = watts
        return on_w

    def _score_given(self, home: Home, estimate_w: Array, on_w: Array) -> Evaluation:
        """A minute with no estimate counts as 0 W: leaving out hard minutes must not pay."""
        ts = home.minutes[:, TS]
        rows = slice(None) if self.test_from_ts is None else _from(ts, self.test_from_ts)
        is_given = ~np.isnan(estimate_w[rows])
        given = np.flatnonzero(is_given.any(axis=1))
        if not len(given):
            raise InputError(
                f"{self}: has no estimate {_span(ts[rows])}: check its dates and --timezone"
            )
        if self.test_from_ts is None:
            rows = slice(given[0], given[-1] + 1)
        estimate_w = estimate_w[rows]
        if holes := np.isnan(estimate_w[:, is_given.any(axis=0)]).any(axis=1).sum():
            log.warning("%s: %d minute(s) lack an estimate, which counts as 0 W", self, holes)
        return Evaluation(home.rows(rows), [slice(None)], {GIVEN: np.nan_to_num(estimate_w)}, on_w)


def _as_kinds(home: Home, on_w: Array) -> tuple[Home, Array]:
    """The columns that are built-in kinds, under those names. Two of one kind are added up."""
    kinds = np.array([builtin_kind(name, builtin()) or "" for name in home.names])
    columns = {str(k): home.power_w[:, kinds == k].sum(axis=1) for k in dict.fromkeys(kinds) if k}
    if not columns:
        raise InputError(f"--no-model scores columns named as these kinds: {', '.join(KINDS)}")
    if others := [name for name, kind in zip(home.names, kinds, strict=True) if not kind]:
        log.warning("not scored, as they are no built-in kind: %s", ", ".join(others))
    return with_columns(home, columns), np.array([on_w[kinds == k].min() for k in columns])


def summary(evaluation: Evaluation) -> dict[str, Any]:
    """The scores as JSON. A measure that has no meaning is None."""
    home = evaluation.home
    return {
        "first_ts": int(home.minutes[0, TS]),
        "last_ts": int(home.minutes[-1, TS]),
        "minutes": len(home.minutes),
        "stages": {
            stage: measures(home.names, evaluation.scores(stage), evaluation.on_w)
            for stage in evaluation.estimate_w
        },
    }


def measures(appliances: tuple[str, ...], scores: Scores, on_w: Array) -> dict[str, Any]:
    each = {"error_pct": scores.errors} | {n: getattr(scores, n) for n in (*_AVERAGED, *_SUMMED)}
    whole = {"error_pct": scores.error} | {name: known_mean(each[name]) for name in _AVERAGED}
    whole |= {name: each[name].sum() for name in _SUMMED}
    each["on_w"] = on_w
    return {name: _number(value) for name, value in whole.items()} | {
        "appliances": {
            appliance: {name: _number(values[index]) for name, values in each.items()}
            for index, appliance in enumerate(appliances)
        }
    }


def _number(value: float) -> float | None:
    return None if math.isnan(value) else round(float(value), 6)


def _watts(name: str, text: float | str) -> float:
    try:
        watts = float(text)
    except (TypeError, ValueError):
        watts = math.nan
    if not 0 <= watts < math.inf:
        raise InputError(f"--on-watts: {name} needs a number of watts, not {text!r}")
    return watts


def _unix_s(text: str, options: FileOptions) -> float:
    """A time is read as it would be in the data."""
    times = parse_times(pl.Series([text]), None)
    ts = choose_date_order(times, options.date_order, None, f"--test-from: {text!r}")
    if np.isnan(ts[0]):
        raise InputError(f"--test-from takes a date or a time such as 2013-06-19, not {text!r}")
    if times.is_local[0] and options.timezone:
        ts = zones.to_unix(ts, options.timezone)
    return float(ts[0])


def _from(ts: Array, first_ts: float, needs_past: bool = False) -> slice:
    start = int(np.searchsorted(ts, first_ts))
    if start == len(ts) or (needs_past and start == 0):
        raise InputError(
            f"--test-from: {zones.show(first_ts)} leaves nothing to "
            f"{'score' if start else 'train on'}: the data runs {_span(ts)}"
        )
    return slice(start, len(ts))


def _span(ts: Array) -> str:
    return f"from {zones.show(ts[0])} to {zones.show(ts[-1])} UTC"
