"""What a column's name says: its unit, the field that it holds, or that it is no appliance."""

import re
import unicodedata

from wattsplit_models.minutes import FIELDS

TO_WATTS = {"w": 1.0, "kw": 1000.0, "wh": 1.0, "kwh": 1000.0, "mwh": 1e6}
ENERGY_UNITS = ("wh", "kwh", "mwh")
SCALES = TO_WATTS | {"kvar": 1000.0, "kva": 1000.0, "ma": 0.001}  # to the unit with no prefix
_SPELLINGS = {
    **{"watt": "w", "watts": "w", "kwatts": "kw", "kilowatt": "kw", "kilowatts": "kw"},
    **{"kwhs": "kwh", "kilowatthours": "kwh", "watthours": "wh", "amps": "a", "volts": "v"},
}
# As in KWH/hh (per half hour)
_PER_ROW = re.compile(
    r"(wh) ?(/|per )(hh|half.?hour|interval|[13][05] ?min\w*)( ?\(per .*\))?", re.I
)
_UNITS = {*SCALES, "var", "va", "hz", "a", "v", "%", "°c", "°f"}
UNIT_NAMES = (  # of a column, or a line, that states the unit
    *("unit", "units", "unit_of_measurement", "unit_of_measure", "uom"),
    *("unite", "unité", "einheit", "eenheid", "unidad"),
)

# Best first: REFIT has both `Unix` and a local `Time`.
TIME_NAMES = (
    *("ts", "unix_ts", "unix", "unixtime", "unix_time", "epoch", "timestamp", "last_changed"),
    *("datetime", "date_time", "time_bucket", "time_stamp", "tstp", "zeitstempel", "horodate"),
)
DATE_NAMES = ("date", "datum", "fecha", "start_date", "end_date")
CLOCK_NAMES = ("time", "zeit", "uhrzeit", "tijd", "heure", "hora")
VALUE_NAMES = ("state", "value", "read_value", "valeur", "wert", "waarde")
_OF_INTERVAL = r"((interval|period|reading|usage|.*_time_period|read_date_and)_)?"
START_NAME = re.compile(rf"{_OF_INTERVAL}(start|beginn?)(_?(date_?)?time)?|from|von|d[eé]but")
END_NAME = re.compile(rf"{_OF_INTERVAL}(end|ende|ending)(_?(date_?)?time)?|to|bis|fin")

_FIELD_NAMES = {
    "power_w": (
        *("power", "active_power", "real_power", "watts", "w", "kw", "p", "leistung"),
        *("grid", "grid_power", "mains", "mains_power", "main", "aggregate", "net", "net_power"),
        *("total", "total_power", "whole_house"),
    ),
    "current_a": ("current", "amps", "i"),
    "voltage_v": ("voltage", "volts", "v"),
    "reactive_var": ("reactive", "reactive_power", "q"),
    "pv_w": ("pv", "pv_power", "solar", "solar_power"),
    "wind_w": ("wind_power",),
    "battery_w": (),
}
OUTPUT_NAMES = {"ts", "other", "other_w", "load_w", "always_on_w", "flags", *FIELDS}

ENERGY, GENERATION = "energy, not power", "generation (see --column pv_w=)"
PART = "part of the mains (see --column power_w=)"
NEGATIVE = "negative: generation? (see --column pv_w=)"
# Matched against the whole key, or (after `(.*_)?`) against its end.
_NOT_POWER = {
    "an index": (
        r"index|idx|id|row|n|no|nr|unnamed_\d+|level_\d|index_level_\d|table|seq|record"
        r"|.*_(id|number)|(.*_)?(m?prn|prm|mpan|ean)"
    ),
    "part of the time": (
        r"year|month|week|day|hour|minute|second|weekday|day_?of_?week|.*_ts|duration"
    ),
    ENERGY: (
        r"(.*_)?(energy|[km]?wh|meter_reading)(_(counter|total|today|yesterday|\w*port(ed)?))?"
        r"|((meter|pulse|total|import|export)_)?counter"
    ),
    "a peak": r"(l[123]|phase_[abc])_(max|min)(_w)?",
    "yes or no": r"is_.+|.+_(on|flag)",
    "a result": r"(.*_)?confidence|.+_state|pv_estimated_w",
    "frequency": r"f|(.*_)?(freq|frequency|hz)",
    "a power factor": r"(.*_)?([ad]?pf|power_?factor|factor|cos_?phi)",
    "not active power": r"s|(.*_)?(voltage(_v)?|current(_a)?|k?var?|(apparent|reactive)(_power)?)",
    "weather": r"ghi|irradiance|wind(_speed)?|(.*_)?(temp|temperature|humidity)(_[cf]|_pct)?",
    "not power": (
        r"issues|(.*_)?(price|tariff|rssi|linkquality|uptime|soc|percent|status)"
        r"|(.*_)?(costs?|standing_charge)(_.*)?"
    ),
}
_NOT_APPLIANCES = {
    PART: (
        r"load|consumption|usage|(.*_)?(import|export)(ed)?|(power_|mains_)?(l[123]|phase_[abc123])"
    ),
    GENERATION: r"(.*_)?(pv|solar|inverter|generation|production|battery)",
}


def key(name: str) -> str:
    """A name without its letter case, spacing and punctuation."""
    folded = unicodedata.normalize("NFKC", name).casefold().strip()
    return re.sub(r"[\W_]+", "_", folded).strip("_") or folded


def split_names(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.strip() for name in text.split(",") if name.strip()))


def unit_of(text: str) -> str | None:
    unit = re.sub(r"[-·. ]", "", unicodedata.normalize("NFKC", text).strip(" ()[]").casefold())
    unit = _SPELLINGS.get(unit, unit)
    return unit if unit in _UNITS else None


def base_unit(unit: str) -> str:
    return unit[1:] if SCALES.get(unit, 1) != 1 else unit


def split_unit(header: str) -> tuple[str, str | None]:
    """`Oven (kW)` and `oven_kw` are an oven in kW. `oven_w` keeps its name."""
    header = _PER_ROW.sub(r"\1", header)
    if found := re.fullmatch(r"(.*\S)\s*[(\[\uff08]([^(\[]*)[)\]\uff09]", header):
        unit = unit_of(found[2].rpartition(" in ")[2])
        return (found[1], unit) if unit else (header, None)
    found = re.fullmatch(r"(?:(.*?)[\W_]+)?((?:k ?)?wh?|watts|mwh|k?var)", header, re.IGNORECASE)
    if not found:
        return header, None
    unit = unit_of(found[2])
    return found[1] if found[1] and unit in ("kw", "kvar") else header, unit


def without_power(name: str) -> str:
    """A Home Assistant sensor's appliance."""
    if why_no_appliance(name):
        return name
    return re.sub(r"(?<=.)(_energy|_active|_current)?_(power|consumption)$", "", name)


def without_energy(name: str) -> str:
    """`fridge_energy` and `Fridge kWh` are the fridge's."""
    words = r"energy|energie|[km]?wh|total|today|daily|consumption|counter|summation|delivered"
    return re.sub(rf"(?<=.)([\W_]+({words}))+$", "", name, flags=re.IGNORECASE)


def field_of(name: str) -> tuple[str, int] | None:
    """The reading's field that a name stands for, and how surely: 0 for the field's own name."""
    plain = key(name)
    for field, others in _FIELD_NAMES.items():
        for rank, other in enumerate((field, *others)):
            if plain == other or (plain == f"{other}_w" and field.endswith("_w")):
                return field, rank
    return None


def time_key(header: str) -> str:
    """`Time Bucket (Europe/Paris)` is `time_bucket`."""
    return key(re.sub(r"[(\[].*|[ _](utc|local)$", "", header, flags=re.IGNORECASE))


def is_time_name(header: str) -> bool:
    plain = time_key(header)
    is_edge = START_NAME.fullmatch(plain) or END_NAME.fullmatch(plain)
    return bool(is_edge) or plain in (*TIME_NAMES, *DATE_NAMES, *CLOCK_NAMES)


def why_no_appliance(name: str) -> str | None:
    if key(name) in OUTPUT_NAMES:
        return "a name that results use"
    for reasons, ending in ((_NOT_POWER, r"_l?\d+"), (_NOT_APPLIANCES, r"_(power|w|l?\d+)")):
        stems = key(name), re.sub(f"({ending})+$", "", key(name))
        for reason, pattern in reasons.items():
            if any(re.fullmatch(pattern, stem) for stem in stems):
                return reason
    return None
