"""The sun's place, and made-up clouds. The simulators and training both draw on these."""

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.minutes import DAY_S, MINUTE_S

YEAR_S = 365.2422 * DAY_S
_EQUINOX_TS = 1_710_903_960  # 20 March 2024


def sun_direction(ts: Array, latitude: float, longitude: float) -> tuple[Array, Array, Array]:
    """A unit vector's parts towards east, north and up, to about a degree."""
    season = 2 * np.pi * (ts - _EQUINOX_TS) / YEAR_S
    ecliptic = season + 0.0334 * (np.sin(season + 1.34) - np.sin(1.34))
    declination = np.arcsin(0.3978 * np.sin(ecliptic))
    ahead_min = 9.87 * np.sin(2 * ecliptic) - 7.66 * np.sin(season + 1.34)  # equation of time
    hour_angle = 2 * np.pi * ((ts + ahead_min * MINUTE_S) / DAY_S - 0.5) + np.radians(longitude)
    sine, cosine = np.sin(np.radians(latitude)), np.cos(np.radians(latitude))
    return (
        -np.cos(declination) * np.sin(hour_angle),
        cosine * np.sin(declination) - sine * np.cos(declination) * np.cos(hour_angle),
        cosine * np.cos(declination) * np.cos(hour_angle) + sine * np.sin(declination),
    )


def sun_height(ts: Array, latitude: float, longitude: float) -> Array:
    """The sine of the sun's elevation."""
    return sun_direction(ts, latitude, longitude)[2]


def clear_sky_wm2(height: Array) -> Array:
    """Haurwitz's irradiance on level ground, from `sun_height`."""
    return 1098 * np.maximum(height, 0) * np.exp(-0.059 / np.maximum(height, 1e-3))


def wander(ts: Array, scale_s: float, rng: np.random.Generator) -> Array:
    """Noise of about unit variance that takes `scale_s` to forget its past."""
    place = (ts - ts[0]) / scale_s + rng.random()
    if place[-1] > 4 * len(ts):  # a long gap costs no knots
        place = np.cumsum(np.minimum(np.diff(place, prepend=0), 2))
    values = 1.2 * rng.standard_normal(int(place[-1]) + 2)
    return np.interp(place, np.arange(len(values)), values)


def clouds(ts: Array, rng: np.random.Generator, cover: Array | None = None) -> Array:
    """The share of clear-sky light that gets through, minute by minute.

    `cover` is the share of the sky under cloud; where it is NaN or absent, it is made up.
    """
    weather, quickness, sharpness = (wander(ts, days * DAY_S, rng) for days in (0.8, 0.35, 0.3))
    made_up = 0.42 + 0.48 * weather + 0.22 * wander(ts, 9000, rng)
    cover = np.clip(made_up if cover is None else np.where(np.isnan(cover), made_up, cover), 0, 1)
    small = 1 / (1 + np.exp(0.7 + 1.3 * quickness))  # small, quick clouds against banks
    field = (
        np.sqrt(small) * (0.5 * wander(ts, 80, rng) + 0.86 * wander(ts, 280, rng))
        + np.sqrt(1 - small) * (0.5 * wander(ts, 600, rng) + 0.86 * wander(ts, 2000, rng))
        + np.log((cover + 0.002) / (1.002 - cover)) / 1.7
    )
    shade = 0.5 + 0.5 * np.tanh(field * np.maximum(2 + 0.8 * sharpness, 0.7))
    depth = 0.4 * wander(ts, 12_000, rng) + 0.16 * wander(ts, 900, rng) - 0.1 * np.maximum(field, 0)
    through = np.minimum(0.45 * np.exp(depth + (0.03 + 0.1 * small) * wander(ts, 150, rng)), 0.9)
    edge_light = 0.15 * np.exp(-((field + 0.8) ** 2))  # bright cloud beside the sun adds to it
    return (1 - shade) * (1 + edge_light + 0.015 * wander(ts, 3000, rng)) + shade * through
