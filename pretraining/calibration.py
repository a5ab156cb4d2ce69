"""Sets how sure the live model says it is: four numbers, and all that real homes give it."""

from dataclasses import replace

import numpy as np

from wattsplit_models.decoder import decode
from wattsplit_models.engines.hybrid import Hybrid
from wattsplit_models.errors import InputError
from wattsplit_models.home import Home
from wattsplit_models.model import Model
from wattsplit_models.training.calibration import platt_scale, verdicts

_KEY = "settings.calibration"


def calibrated(model: Model, homes: list[Home]) -> Model:
    """Fitted on the homes' columns that are named after a built-in kind."""
    plain = model.engine.arrays | {_KEY: np.array([[1.0, 0.0]] * 2)}
    model = replace(model, engine=Hybrid(plain))
    on_w = np.array([appliance.on_w for appliance in model.appliances])
    checks = [
        [verdicts(stage, home, on_w) for stage in decode(model, home.minutes)]
        for home in (_aligned(home, model.names) for home in homes)
    ]
    fits = [platt_scale(*np.concatenate(stage, axis=1)) for stage in zip(*checks, strict=True)]
    return replace(model, engine=Hybrid(plain | {_KEY: np.array(fits)}))


def _aligned(home: Home, names: tuple[str, ...]) -> Home:
    """With these columns. One that the home does not have is unknown, and not off."""
    if not set(home.names) & set(names):
        raise InputError(f"none of {', '.join(home.names)} is a built-in kind")
    columns = dict(zip(home.names, home.power_w.T, strict=True))
    unknown = np.full(len(home.minutes), np.nan)
    return Home(home.minutes, names, np.transpose([columns.get(name, unknown) for name in names]))
