"""Which kinds a home has. The network is sure of those that are there, and wavers on the rest."""

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.hindsight.guess import Guess
from wattsplit_models.hindsight.said import HAS, LACKS, UNSAID
from wattsplit_models.kinds import KINDS

# For each kind: the watt-hours of evidence that show it, about half a run's; the sureness under
# which the home is taken to lack it, and over which to have it, which are high for rare kinds that
# any large block resembles; and the sureness that is usual where it is there.
_RULES = {
    "kettle": (40, 0.0, 0.6, 0.8),
    "microwave": (15, 0.0, 0.5, 0.55),
    "dishwasher": (300, 0.0, 0.55, 0.8),
    "washing_machine": (100, 0.0, 0.55, 0.8),
    "tumble_dryer": (600, 0.6, 0.8, 0.8),
    "fridge": (100, 0.0, 0.6, 0.8),
    "cooking": (300, 0.0, 0.7, 0.8),
    "electric_shower": (400, 0.5, 0.8, 0.8),
    "water_heater": (800, 0.0, 0.8, 0.8),
    "ev_charger": (3000, 0.75, 0.85, 0.8),
    "heat_pump": (1500, 0.75, 0.85, 0.8),
    "space_heater": (800, 0.85, 0.9, 0.8),
}
SHOWN_WH, LACKS_UNDER, HAS_OVER, USUAL = np.array([_RULES[kind] for kind in KINDS]).T
WEIGHT = 4.0  # log odds for each unit of sureness above the usual
FADING = 0.97  # a day
_PRIOR_WH, _PRIOR = 50, 0.6

PRESENCE = np.dtype(
    [
        ("likely_wh", "<f4", len(KINDS)),
        ("sure_wh", "<f4", len(KINDS)),  # the same, weighted by its chance
        ("evidence_wh", "<f4", len(KINDS)),
        ("is_found", "?", len(KINDS)),
    ]
)


def weigh(presence: Array, guess: Guess) -> None:
    """Take a guess that had no hint but the user's: a hinted one would only confirm the hint."""
    chance = guess.chance
    likely_wh = chance * guess.watts / 60
    presence["likely_wh"] = FADING * presence["likely_wh"] + likely_wh.sum(axis=0)
    presence["sure_wh"] = FADING * presence["sure_wh"] + (chance * likely_wh).sum(axis=0)


def sureness(presence: Array) -> Array:
    """(kinds,) the mean chance of the energy that each was given."""
    return (presence["sure_wh"] + _PRIOR * _PRIOR_WH) / (presence["likely_wh"] + _PRIOR_WH)


def inferred(presence: Array, said: Array) -> Array:
    """What the user said, and for the other kinds what the days so far suggest."""
    sure = sureness(presence)
    return np.select(
        [said != UNSAID, sure > HAS_OVER, sure < LACKS_UNDER], [said, HAS, LACKS], UNSAID
    )


def trust(presence: Array, said: Array) -> Array:
    """(kinds,) to add to the log odds."""
    shift = WEIGHT * (sureness(presence) - USUAL)
    return np.where(said == HAS, shift.clip(min=0), shift)


def notice(presence: Array, answer: Guess) -> None:
    """A kind that has been found stays so."""
    margin = (2 * answer.chance - 1).clip(min=0)
    presence["evidence_wh"] = FADING * presence["evidence_wh"] + (margin * answer.watts).sum(0) / 60
    presence["is_found"] |= presence["evidence_wh"] > SHOWN_WH


def found(presence: Array, said: Array) -> Array:
    """(kinds,) whether the home has shown each. What the user said wins."""
    return np.where(said == UNSAID, presence["is_found"], said == HAS)
