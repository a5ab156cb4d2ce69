"""How well each appliance is found on held-out days, and plainly why not."""

from typing import Any

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.appliance import Appliance, stretches
from wattsplit_models.arrays import Array
from wattsplit_models.decoder import Live
from wattsplit_models.engine import WATTS
from wattsplit_models.home import Home
from wattsplit_models.scoring import measure
from wattsplit_models.training.calibration import calibration_error, verdicts

GOOD_ERROR, FAIR_ERROR = 0.35, 0.7  # answering "off" scores 1
FEW_RUNS = 8
_ALIKE = 0.25  # the share of an appliance's misassigned energy that one other must explain


def assess(
    appliances: tuple[Appliance, ...], home: Home, is_held_out: Array, live: Live
) -> dict[str, Any]:
    """JSON for people. `home` is prepared, and `live` estimates its held-out minutes."""
    test, on_w = home.rows(is_held_out), np.array([appliance.on_w for appliance in appliances])
    scores = measure(test.power_w, live.estimate[:, :, WATTS], on_w)
    miss_w = np.nan_to_num(live.estimate[:, :, WATTS] - test.power_w)
    other_w = (home.minutes[:, m.LOAD_W] - np.nansum(home.power_w, axis=1)).clip(min=0)
    # How far the rest of the home moves in a busy quarter of an hour.
    noise_w = float(np.quantile(np.abs(other_w[15:] - other_w[:-15]), 0.75))
    found = {}
    for a, appliance in enumerate(appliances):
        power_w = home.power_w[:, a]
        starts, stops = stretches(power_w > appliance.on_w)
        ran = (test.power_w[:, a] > appliance.on_w).any()
        facts: dict[str, Any] = {
            "error": _share(scores.errors[a] / 100) if ran else None,
            "f1": _share(scores.f1[a]) if ran else None,
            "runs": int((starts[1:] - stops[:-1] > appliance.pause_min).sum()) + bool(len(starts)),
            "typical_w": _typical_w(power_w[power_w > appliance.on_w]),
            "labelled_minutes": int((~np.isnan(power_w)).sum()),
        }
        facts["verdict"] = _verdict(facts["error"])
        facts["reason"] = _reason(facts, noise_w, home, _mix_up(miss_w, a))
        found[appliance.name] = facts
    return {
        "held_out_minutes": len(test.minutes),
        "error": _share(scores.error / 100),
        "calibration_error": _share(calibration_error(*verdicts(live, test, on_w))),
        "always_on_w": round(float(np.quantile(other_w, 0.05))),
        "appliances": found,
    }


def _share(value: float) -> float | None:
    return round(float(value), 4) if np.isfinite(value) else None


def _typical_w(watts: Array) -> int:
    """The power at which half of its energy is used."""
    if not len(watts):
        return 0
    watts = np.sort(watts).astype(float)
    return round(watts[np.searchsorted(np.cumsum(watts), watts.sum() / 2)])


def _verdict(error: float | None) -> str:
    if error is None:
        return "unknown"
    return "good" if error <= GOOD_ERROR else "fair" if error <= FAIR_ERROR else "poor"


def _mix_up(miss_w: Array, a: int) -> tuple[int, float]:
    """The appliance whose misses most often mirror this one's, and the share that they do."""
    own_w = miss_w[:, [a]]
    cancels = np.abs(miss_w + own_w) < 0.25 * np.abs(miss_w - own_w)  # and not by mere coincidence
    swapped = (np.abs(own_w) * cancels).sum(axis=0)
    return int(swapped.argmax()), swapped.max() / max(np.abs(own_w).sum(), 1)


def _reason(facts: dict[str, Any], noise_w: float, home: Home, mix_up: tuple[int, float]) -> str:
    runs, typical_w, (twin, share) = facts["runs"], facts["typical_w"], mix_up
    if facts["verdict"] == "good":
        return ""
    if not facts["labelled_minutes"]:
        return "its column has no values, so it is always reported as off"
    if not runs:
        return "it never ran, so it is always reported as off"
    if facts["verdict"] == "unknown":
        return f"too few runs to score: none of its {runs} fell in the held-out days"
    if runs < FEW_RUNS:
        return f"too few runs to learn from: {runs}; record it for longer"
    if share >= _ALIKE:
        return f"too like {home.names[twin]}: {share:.0%} of its error is a mix-up of the two"
    if typical_w < 2 * noise_w:
        return (
            f"too small: {typical_w} W, where the rest of the home often moves by {noise_w:.0f} W"
        )
    if home.period_s > 1.5 * m.MINUTE_S:
        return f"the meter reports only every {home.period_s:g} s, which hides its shape"
    return "too like loads that have no column; sub-meter those too, or record for longer"
