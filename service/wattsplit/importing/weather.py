"""Weather records, for the simulators."""

import re
from pathlib import Path

import numpy as np

from wattsplit.importing import names
from wattsplit.importing.options import FileOptions
from wattsplit.importing.tables import read_series
from wattsplit.importing.units import vouch
from wattsplit.importing.zones import HOUR_S
from wattsplit_models.errors import InputError
from wattsplit_models.simulate import Weather

# Each column's pattern, its field, and the scale and offset to that field's unit.
_COLUMNS = (
    (r"(ghi|irradiance)(_w_?m_?2)?", "ghi_wm2", 1, 0),
    (r"(air_)?temp(erature)?(_c)?", "temp_c", 1, 0),
    (r"(air_)?temp(erature)?_f", "temp_c", 5 / 9, -160 / 9),
    (r"wind(_spe?e?d)?_m_?s", "wind_ms", 1, 0),
    (r"wind(_spe?e?d)?_km_?h", "wind_ms", 1 / 3.6, 0),
    (r"wind(_spe?e?d)?_mph", "wind_ms", 0.44704, 0),
    (r"weather", "cloud_cover", 1, 0),
)
_SKIES = {"clear": 0.0, "mainly clear": 0.3, "mostly cloudy": 0.7}
_AMPDS_BEHIND_UTC_S = 8 * HOUR_S  # its weather keeps Pacific standard time all year


def read_weather(path: Path) -> Weather:
    tagged = read_series(path, FileOptions(), words={"weather": _cloud_cover})
    if len({tags for tags, _ in tagged}) > 1:
        raise InputError(f"{path}: has the weather of several places: keep one")
    columns = {names.key(series.header): series for _, series in tagged}
    fields = {}
    for key, series in columns.items():
        if re.fullmatch(r"wind(_spe?e?d)?", key):
            raise InputError(
                f"{path}: give {series.header!r} a unit: wind_ms, wind_kmh or wind_mph"
            )
        for pattern, field, scale, offset in _COLUMNS:
            if re.fullmatch(pattern, key) and (series.fault or not series.is_empty):
                vouch(series)
                fields[field] = np.where(
                    np.isinf(series.values), np.nan, series.values.astype(float) * scale + offset
                )
    if not fields:
        raise InputError(f"{path}: has no column ghi_wm2, temp_c, wind_ms, wind_kmh or weather")
    is_ampds = series.is_zoneless and {"wind_spd_km_h", "data_quality"} <= columns.keys()
    return Weather(series.ts + _AMPDS_BEHIND_UTC_S if is_ampds else series.ts, **fields)


def _cloud_cover(words: str) -> float:
    """From Environment Canada's description. Rain, fog and snow come with a full cover."""
    words = words.strip().casefold()
    return np.nan if words in ("", "na") else _SKIES.get(words, 1.0)
