"""Finds the appliances of a model that a plug shows to be its own under another name."""

from collections.abc import Collection

import numpy as np

from wattsplit_models.decoder import decode
from wattsplit_models.engine import WATTS
from wattsplit_models.home import Home
from wattsplit_models.model import Model

LEAST_WATT_MINUTES = 6000  # that both must show
COVERED, COVERS = 0.6, 0.25  # the shares of the suspect's energy and of the plug's
BEYOND_CHANCE = 0.25  # a large load that is always on covers anything, also when shifted in time


def twins(
    home: Home, model: Model, plugs: Collection[str], suspects: Collection[str]
) -> dict[str, str]:
    """Suspect -> which of these columns of the home's measures it."""
    suspects = [name for name in model.names if name in suspects and name not in home.names]
    if not (suspects and plugs):
        return {}
    estimate, found = decode(model, home.minutes).settled.estimate[:, :, WATTS], {}
    for name in suspects:
        for plug in plugs:
            plug_w = home.power_w[:, home.names.index(plug)]
            is_known = ~np.isnan(plug_w)
            own_w, plug_w = estimate[is_known, model.names.index(name)], plug_w[is_known]
            both = np.minimum(own_w, plug_w).sum()
            chance = np.minimum(own_w, np.roll(plug_w, len(plug_w) // 3 + 7)).sum()
            if both > max(
                LEAST_WATT_MINUTES,
                COVERED * own_w.sum(),
                COVERS * plug_w.sum(),
                chance + BEYOND_CHANCE * own_w.sum(),
            ):
                found[name] = plug
    return found
