"""What is particular to each export and data set. Each ends as series under our own names."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from wattsplit.importing import names
from wattsplit.importing.options import FileOptions
from wattsplit.importing.series import Series, add, log
from wattsplit.importing.tables import Tags
from wattsplit.importing.units import is_counter
from wattsplit.importing.zones import HOUR_S, show
from wattsplit_models.appliance import stretches
from wattsplit_models.errors import InputError
from wattsplit_models.minutes import MINUTE_S

Columns = dict[str, Series]  # by the key of the header

AMPDS_CIRCUITS = (
    *("GRE", "B1E", "BME", "CWE", "DWE", "EQE", "FRE", "HPE", "OFE", "UTE"),
    *("WOE", "B2E", "CDE", "DNE", "EBE", "FGE", "HTE", "OUE", "TVE"),
)
_AMPDS_OTHERS = {"WHE": "the mains", "MHE": "computed", "UNE": "computed", "RSE": "a sub-panel"}
_AMPDS_FIELDS = {"p": "", "i": ".current_a", "q": ".reactive_var", "v": ".voltage_v"}
_UCI = {
    "global_active_power": ("power_w", "kw"),
    "global_reactive_power": ("reactive_var", "kvar"),
    "global_intensity": ("current_a", "a"),
    "voltage": ("voltage_v", "v"),
    "sub_metering_1": ("kitchen", "wh"),
    "sub_metering_2": ("laundry", "wh"),
    "sub_metering_3": ("water_heater", "wh"),
}
EMPORIA_OUTAGE_S = 15 * MINUTE_S
LEFT_HOURLY = "left out hourly statistics"


def stem(path: Path) -> str:
    return re.sub(r"(\.(csv|tsv|txt|parquet|gz))+$", "", path.name, flags=re.IGNORECASE)


def recognise(tagged: list[tuple[Tags, Series]], options: FileOptions) -> list[Series]:
    series = [one for _, one in tagged]
    if len({tags for tags, _ in tagged}) > 1 or names.key(series[0].header) in names.VALUE_NAMES:
        return _by_sensor(tagged, options)
    columns = {names.key(one.header): one for one in series}
    if "power_w" in columns:  # our own layout, whatever else its columns are called
        return series
    for layout in (_ampds_by_quantity, _ampds_by_meter, _uci, _shelly, _emporia):
        if found := layout(series, columns):
            return found
    return series


def _by_sensor(tagged: list[tuple[Tags, Series]], options: FileOptions) -> list[Series]:
    """Home Assistant's history, InfluxDB, and any other file whose rows name their sensor."""
    texts = defaultdict(set)
    for pairs, _ in tagged:
        for tag, text in pairs:
            texts[tag].add(text)
    end_ts = max(one.ts[-1] for _, one in tagged)
    found = []
    for pairs, one in tagged:
        tags = dict(pairs)
        unit_tags = *names.UNIT_NAMES, "measurement", "name"
        units = {tag: unit for tag in unit_tags if (unit := names.unit_of(tags.get(tag, "")))}
        one = replace(one, unit=one.unit or next(iter(units.values()), None))
        is_foreign = one.unit and not names.unit_of(one.unit) and not one.is_empty
        if is_foreign and len(tags) == 1:  # no sensor is named, so nothing else would tell
            message = "%s: left out %d row(s) of %r, which are in %r"
            log.warning(message, one.path, len(one.ts), one.header, one.unit)
        field = tags.pop("field", one.name)
        is_value = names.key(field) in names.VALUE_NAMES
        if entity := tags.get("entity_id") or tags.get("statistic_id"):
            if is_value:  # the other fields are the entity's attributes
                found.append(_entity(one, entity, end_ts, options))
            continue
        telling = [tag for tag in tags if len(texts[tag]) > 1 and tag not in units]
        label = "_".join(tags[tag].rpartition("=")[2] for tag in telling)
        if telling and not label and names.field_of(field):  # those rows alone would be the mains
            raise InputError(
                f"{one.path}: column {telling[0]!r} names a meter in some rows and none in others: "
                "fill it in, or rename the column if it holds only notes"
            )
        name, unit = names.split_unit(label if is_value and label else field)
        if label and not is_value:
            ours = (names.field_of(name) or (name,))[0]
            name = label if ours == "power_w" else f"{label}.{ours}"
        header = ".".join(filter(None, (label, "" if is_value and label else field)))
        found.append(replace(one, name=name, header=header, unit=one.unit or unit))
    return found


def _entity(series: Series, entity: str, end_ts: float, options: FileOptions) -> Series:
    """A Home Assistant sensor: rows mark changes, after a stretch of hourly statistics."""
    ts, values = series.ts, series.values
    hourly = int(np.argmin(np.append(ts % HOUR_S == 0, False)))
    if hourly > 1 and is_counter(replace(series, header=entity, on_change=True), options):
        # A counter's statistic is timed at its hour's start, and holds the state at its end.
        ends = ts[:hourly] + HOUR_S
        ends = ends[ends < np.append(ts, np.inf)[hourly]]
        holes = np.column_stack([values[: len(ends)], np.full(len(ends), np.nan)]).ravel()
        ts = np.append(np.column_stack([ends, ends + 1e-3]).ravel(), ts[hourly:])
        values, end_ts = np.append(holes, values[hourly:]), max(end_ts, ts[-1])
    elif hourly > 1:
        doubt = f"{entity}: {LEFT_HOURLY}, from {show(ts[0])} to {show(ts[hourly - 1])}"
        means = replace(series, header=entity, ts=ts[:hourly], values=values[:hourly])
        values = np.concatenate([np.full(hourly, np.nan), values[hourly:]])
        left = "hourly statistics only" if hourly == len(ts) else series.left
        series = replace(series, doubts=(*series.doubts, doubt), left=left, statistics=(means,))
    domain, _, name = entity.rpartition(".")
    return replace(
        series,
        name=names.without_power(name),
        header=entity,
        ts=np.append(ts, end_ts + 1),
        values=np.append(values, np.nan),
        on_change=True,
        left=series.left or ("" if domain in ("", "sensor") else "not a sensor"),
    )


def _ampds_by_quantity(series: list[Series], columns: Columns) -> list[Series]:
    """Electricity_P.csv, and likewise _I, _Q and _S: a column for each meter."""
    codes = [one.header.upper() for one in series if one.header]
    if not codes or not set(codes) <= {*AMPDS_CIRCUITS, *_AMPDS_OTHERS}:
        return []
    quantity = re.search(r"_([iqs])$", stem(series[0].path).casefold())
    suffix = _AMPDS_FIELDS.get(quantity[1], ".apparent_va") if quantity else ""
    return [_ampds(one, one.header.upper(), suffix) for one in series if one.header]


def _ampds_by_meter(series: list[Series], columns: Columns) -> list[Series]:
    """Electricity_CDE.csv and its like: a column for each quantity."""
    if not {"p", "i", "q", "dpf", "pt"} <= columns.keys():
        return []
    name = stem(series[0].path)
    code = name.rpartition("_")[2].upper()
    name = code if code in (*AMPDS_CIRCUITS, *_AMPDS_OTHERS) else name
    return [
        _ampds(columns[key], name, suffix)
        for key, suffix in _AMPDS_FIELDS.items()
        if key in columns
    ]


def _ampds(series: Series, code: str, suffix: str) -> Series:
    name, unit = code + suffix, None if suffix else "w"
    return replace(series, name=name, header=name, unit=unit, left=_AMPDS_OTHERS.get(code, ""))


def _uci(series: list[Series], columns: Columns) -> list[Series]:
    if "global_active_power" not in columns:
        return []
    return [
        replace(one, name=_UCI[key][0], unit=_UCI[key][1], stamp="start") if key in _UCI else one
        for key, one in columns.items()
    ]


def _shelly(series: list[Series], columns: Columns) -> list[Series]:
    """Both generations give each row's energy, drawn and returned, and no mean power."""

    def matching(pattern: str) -> list[Series]:
        return [
            one for key, one in columns.items() if re.fullmatch(pattern, key) and not one.is_empty
        ]

    drawn = matching(r"([abc]_)?total_act_energy|active_energy_wh(_\w+)?")
    returned = matching(r"([abc]_)?total_act_ret_energy|returned_energy_wh(_\w+)?")
    if not drawn:
        return []
    net = add(drawn + returned, [1] * len(drawn) + [-1] * len(returned))
    found = [replace(net, name="power_w", unit="wh", stamp="start")]
    if currents := matching(r"([abc]_)?avg_current"):
        found.append(replace(add(currents), name="current_a"))
    found += [replace(one, name="voltage_v") for one in matching(r"(a_)?avg_voltage")]
    # Each channel may be a circuit of its own, so --column can still name it.
    return found + [
        replace(one, unit="wh", stamp="start", left="in power_w") for one in drawn + returned
    ]


def _emporia(series: list[Series], columns: Columns) -> list[Series]:
    """Headers are DEVICE-Mains_A or DEVICE-KIND-NAME, and end in (kWatts) or (kWhs)."""
    if not any(key.endswith(("_kwatts", "_kwhs")) for key in columns):
        return []
    mains = [one for one in series if re.search(r"mains_[abc]$", names.key(one.name))]
    device = mains[0].name[: -len("Mains_A")] if mains else ""
    mains = [one for one in mains if one.name.startswith(device) and not one.is_empty]
    circuits = defaultdict(list)  # the two legs of a 240 V circuit may share a name
    for one in _without_outages(series, mains):
        label = one.name.removeprefix(device).split("-", 1 if device else 2)[-1]
        if any(one.header == leg.header for leg in mains):
            label = "power_w"
        elif "solar/generation" in one.name.casefold():
            one = replace(one, left=names.GENERATION)
        circuits[label].append(replace(one, stamp="start"))
    return [
        replace(add([leg for leg in legs if not leg.is_empty] or legs), name=label)
        for label, legs in circuits.items()
    ]


def _without_outages(series: list[Series], mains: list[Series]) -> list[Series]:
    """Emporia fills an outage with a flat average, which would pass for a steady load."""
    if not mains:
        return series
    ts = mains[0].ts
    is_flat = add(mains).values[1:] != 0
    for one in series:
        is_flat &= one.is_empty or np.diff(one.values) == 0
    is_filled = np.zeros(len(ts), bool)
    for start, stop in zip(*stretches(is_flat), strict=True):
        is_filled[start : stop + 1] = stop - start > 2 and ts[stop] - ts[start] >= EMPORIA_OUTAGE_S
    if not is_filled.any():
        return series
    log.warning(
        "%s: left out %d row(s) of flat filling after outages", series[0].path, is_filled.sum()
    )
    return [replace(one, values=np.where(is_filled, np.nan, one.values)) for one in series]
