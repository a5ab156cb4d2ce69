"""The one path from a home's data to a model."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from wattsplit_models.appliance import describe
from wattsplit_models.arrays import Array
from wattsplit_models.engine import DEFAULT_ENGINE, Progress, check_engine
from wattsplit_models.engines import load_engine
from wattsplit_models.engines.hybrid import Hybrid
from wattsplit_models.errors import InputError
from wattsplit_models.generation import Generation
from wattsplit_models.home import Home
from wattsplit_models.minutes import TS
from wattsplit_models.model import MAX_APPLIANCES, Model
from wattsplit_models.training.papers import fit_arrays

MIN_MINUTES = 60
TUNING_EFFORT = 0.5  # with less, the hindsight network is not tuned
_ASSESS_AT = 0.6  # the share of the network's training that leaves the held-out days out


def train(
    home: Home,
    engine: str = DEFAULT_ENGINE,
    *,
    location: tuple[float, float] | None = None,
    progress: Progress = lambda share: None,
    effort: float = 1.0,
    assess: bool = True,
    start: Model | None = None,
    generation: Generation | None = None,
    hindsight: bool = True,
) -> Model:
    """Train on all of `home`. `location` is latitude and longitude, for unmetered panels.
    `generation` is what an earlier model knew of them.

    For `hybrid` alone, `effort` scales the training steps, and `assess` holds some days out for
    a time, to calibrate on them and to fill `info["scores"]`. `start`, a hybrid model of the same
    appliances, is trained further instead, and is not assessed: it may have seen any of the days.
    `hindsight` also tunes the network of the revised stage, unless `effort` is under 0.5.
    """
    check_engine(engine)
    home = home.usable()
    if not 0 < len(home.names) <= MAX_APPLIANCES:
        raise InputError(f"training takes 1 to {MAX_APPLIANCES} appliances, not {len(home.names)}")
    if len(home.minutes) < MIN_MINUTES:
        raise InputError(f"training needs {MIN_MINUTES} minutes or more, not {len(home.minutes)}")
    if start and not (start.engine_name == engine == "hybrid" and start.names == home.names):
        start = None
    appliances = start.appliances if start else tuple(map(describe, home.names, home.power_w.T))
    generation = Generation.fit(home, location, generation)
    prepared = replace(home, minutes=home.minutes.copy())
    generation.prepare(generation.start(), prepared.minutes)
    on_w = np.array([appliance.on_w for appliance in appliances], float)
    info: dict[str, Any] = {
        "first_ts": int(home.minutes[0, TS]),
        "last_ts": int(home.minutes[-1, TS]),
        "minutes": len(home.minutes),
        "period_s": float(home.period_s),
    }
    if engine != "hybrid":
        arrays = fit_arrays(prepared, on_w, progress) | ({"on_w": on_w} if engine == "obsa" else {})
        return Model(engine, appliances, load_engine(engine, arrays), generation, info)

    # These load SciPy, which serving does without.
    from wattsplit_models.training import assessment
    from wattsplit_models.training.calibration import calibrate, held_out
    from wattsplit_models.training.ensemble import Ensemble
    from wattsplit_models.training.hindsight import Tuner

    earlier = Hybrid(start.engine.arrays) if start else None
    ensemble = Ensemble(prepared, on_w, generation, effort, earlier)
    tuner = None
    if hindsight and effort >= TUNING_EFFORT:
        tuner = Tuner(prepared, on_w, ensemble.remixer, effort, start.hindsight if start else {})
    learners: list[Ensemble | Tuner] = [ensemble, tuner] if tuner else [ensemble]
    done = [0.0] * len(learners)

    def report(learner: int, share: float) -> None:
        done[learner] = share
        progress(sum(done) / len(learners))

    def learn(is_usable: Array, until: float) -> None:
        for i, learner in enumerate(learners):
            learner.train(is_usable, until, partial(report, i))

    is_held_out = held_out(home)
    if assess and not start and is_held_out.any():
        learn(~is_held_out, _ASSESS_AT)
        early = Model(engine, appliances, Hybrid(ensemble.arrays), generation)
        calibration, live = calibrate(early, home.rows(is_held_out))
        ensemble.settings = ensemble.settings._replace(calibration=calibration)
        info["scores"] = assessment.assess(appliances, prepared, is_held_out, live)
        if tuner:
            tuner.weigh(early, home.rows(is_held_out))
    learn(np.ones_like(is_held_out), 1.0)
    tuned = tuner.arrays if tuner else {}
    return Model(engine, appliances, Hybrid(ensemble.arrays), generation, info, tuned)
