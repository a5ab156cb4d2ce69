"""What a clear sky gives through the year at a known place."""

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.generation.envelope import KNOT_S, KNOTS, WEEKS
from wattsplit_models.generation.sky import YEAR_S, sun_direction, sun_height
from wattsplit_models.minutes import DAY_S

_FACINGS = [(0, 0)] + [(tilt, azimuth) for tilt in (20, 40) for azimuth in range(0, 360, 30)]
_ALBEDO = 0.25


def sunny_dip_w(location: tuple[float, float], ts: Array, load_w: Array) -> Array:
    """(KNOTS,) how far the load falls below its floor under a high sun; 0 if not clearly.

    This finds an array too small ever to export. The floor includes the first and last daylight,
    so that lights on a dusk sensor do not count.
    """
    height = sun_height(ts, *location)
    is_low, is_high = height < 0.12, height > max(0.7 * height.max(), 0.2)
    if min(is_low.sum(), is_high.sum()) < 600:
        return np.zeros(KNOTS)
    floor_w = np.nanquantile(load_w[is_low], 0.01)
    dip_w = floor_w - np.nanquantile(load_w[is_high], 0.03)
    day_height = sun_height(ts[-1] // DAY_S * DAY_S + np.arange(KNOTS) * KNOT_S, *location)
    return day_height.clip(0) / height.max() * (dip_w if dip_w > max(80, floor_w / 5) else 0)


def fit_season(location: tuple[float, float], envelope_w: Array, ts: float) -> Array:
    """(WEEKS, KNOTS) output per watt of panels, facing the way that best explains the envelope."""
    days = ((54 + (np.arange(WEEKS) + 0.5) / WEEKS) * YEAR_S) // DAY_S
    sun = sun_direction(days[:, None] * DAY_S + np.arange(KNOTS) * KNOT_S, *location)
    tables = np.array([tilted_wm2(sun, *facing) for facing in _FACINGS]) / 1000
    now = tables[:, int(ts % YEAR_S / YEAR_S * WEEKS)]
    likeness = now @ envelope_w / np.maximum(np.linalg.norm(now, axis=1), 1e-9)
    return tables[np.argmax(likeness)].round(3)


def tilted_wm2(sun: tuple[Array, Array, Array], tilt: float, azimuth: float) -> Array:
    """Clear-sky irradiance on a panel, from `sun_direction`. Degrees; azimuth runs from north.

    Ineichen's simplified Solis model, at sea level with 1 cm of water vapour and an aerosol depth
    of 0.1. The diffuse light is isotropic.
    """
    (east, north, up), (tilt, azimuth) = sun, np.radians([tilt, azimuth])
    height = np.maximum(up, 1e-30)
    beam, level, diffuse = (
        1607 * np.exp(-depth / height**power)
        for depth, power in ((0.512, 0.4987), (0.394, 0.4052), (2.515, 0.1756))
    )
    incidence = (
        np.sin(tilt) * (east * np.sin(azimuth) + north * np.cos(azimuth)) + np.cos(tilt) * up
    )
    sky_view = (1 + np.cos(tilt)) / 2
    return beam * incidence.clip(0) + diffuse * sky_view + _ALBEDO * level * height * (1 - sky_view)
