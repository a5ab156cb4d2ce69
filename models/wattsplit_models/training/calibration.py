"""Calibrates the confidence, on days that the network has not seen."""

import numpy as np
from scipy.special import expit, logit

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.decoder import Live, decode
from wattsplit_models.engine import CONFIDENCE, STATE
from wattsplit_models.home import Home
from wattsplit_models.model import Model

MOST_BLOCKS = 7
_EVERY = 5


def held_out(home: Home) -> Array:
    """(n,) about one block of labelled minutes in five: days, or less of a short record."""
    is_labelled = ~np.isnan(home.power_w).all(axis=1)
    size = int(np.clip(is_labelled.sum() // (2 * _EVERY), 1, m.DAY_S // m.MINUTE_S))
    block = (np.cumsum(is_labelled) - 1) // size
    count = int(np.clip((block[-1] + 1) // _EVERY, 1, MOST_BLOCKS))
    chosen = (np.arange(count) + 0.6) * (block[-1] + 1) // count
    return np.isin(block, chosen) & is_labelled


def calibrate(model: Model, test: Home) -> tuple[Array, Live]:
    """Each stage's slope and offset, and the live estimate of `test` with them."""
    decoded = decode(model, test.minutes)
    on_w = np.array([appliance.on_w for appliance in model.appliances])
    fits = np.array([platt_scale(*verdicts(stage, test, on_w)) for stage in decoded])
    confidence = decoded.live.estimate[:, :, CONFIDENCE]
    confidence[:] = expit(fits[0, 0] * _log_odds(confidence) + fits[0, 1])
    return fits, decoded.live


def verdicts(stage: Live, home: Home, on_w: Array) -> tuple[Array, Array]:
    """Each confidence that can be checked, and whether its `on` was right."""
    is_known = ~np.isnan(home.power_w)
    is_right = (stage.estimate[:, :, STATE] > 0) == (home.power_w > on_w)
    return stage.estimate[:, :, CONFIDENCE][is_known], is_right[is_known]


def calibration_error(confidence: Array, is_right: Array) -> float:
    """The expected calibration error: the mean gap between the two, over 20 even bins."""
    gaps = np.bincount((confidence * 20).astype(int).clip(max=19), confidence - is_right)
    return float(np.abs(gaps).sum() / max(len(confidence), 1))


def _log_odds(confidence: Array) -> Array:
    return logit(confidence.clip(1e-4, 1 - 1e-4))


def platt_scale(confidence: Array, is_right: Array) -> Array:
    """Logistic regression on the log odds, pulled towards leaving them alone."""
    inputs = np.array([_log_odds(confidence), np.ones(len(confidence))])
    fit, prior = np.array([1.0, 0.0]), np.diag([300.0, 100.0])
    for _ in range(30):
        probability = expit(fit @ inputs)
        gradient = inputs @ (probability - is_right) + prior @ (fit - [1, 0])
        hessian = inputs * (probability * (1 - probability)) @ inputs.T + prior
        fit -= np.linalg.solve(hessian, gradient).clip(-0.2, 0.2)
    return fit
