"""The column that says which meter a row is of, and its ids, which are always text."""

import re
from collections.abc import Collection

import polars as pl

from wattsplit.importing import names
from wattsplit.importing.header import Header
from wattsplit.importing.options import FileOptions
from wattsplit.settings.fields import is_meter_id
from wattsplit_models.errors import InputError

METER_ID = "meter_id"
NO_COLUMN = "none"  # --column meter_id=none

_BARE = "meter"  # which may as well hold a home's sensors, or the meter's own readings
_NUMBER = r"_?(id|number|no|nr|ref|reference)"
# Best first: a supply point keeps its number when its meter is replaced.
_NAMES = tuple(
    map(
        re.compile,
        (
            r"meter_?id|id_meter",
            r"(import_)?mpan(_?core)?|mprn|nmi|lcl_?id|data_?id|esi_?id|cups|icp|pod|pdl"
            rf"|(identifiant_)?prm|ean(_code)?|z(ä|ae)hlpunkt|malo_id|metering_?point({_NUMBER})?",
            rf"(household|house|home|dwelling|premises?|site|building|customer){_NUMBER}",
            rf"meter{_NUMBER}|meter_?(name|serial({_NUMBER})?)|z(ä|ae)hler_?(nummer|nr|id)",
            _BARE,
        ),
    )
)
_KEPT_AS_TEXT = r"""^(?:="([^"]*)"$|'([-=+@0-9]))"""  # for a spreadsheet: ="007", '007, our '=a
_IN_ONE_HOME = ("house", "home", "whe")


def named_column(header: Header, options: FileOptions) -> int | None:
    """The column that is named as one of ids, and that is not asked for as anything else."""
    keys, asked = list(map(names.key, header.names)), options.columns.get(METER_ID)
    if asked == NO_COLUMN:
        return None
    if asked:
        if names.key(asked) not in keys:
            raise InputError(
                f"has no column {asked!r} for --column meter_id=: it has {', '.join(header.names)}"
            )
        return keys.index(names.key(asked))
    found = (c for name in _NAMES for c, key in enumerate(keys) if name.fullmatch(key))
    return next((c for c in found if not options.mentions(header.names[c])), None)


def id_column(header: Header, rows: pl.DataFrame, time: int, options: FileOptions) -> int | None:
    column = named_column(header, options)
    if column is None or not is_bare(header.names[column], options):
        return column
    numbers = as_ids(rows[str(column)]).str.replace(",", ".").cast(pl.Float64, strict=False)
    if numbers.null_count() > len(numbers) / 2:
        return column
    times = rows[str(time)]
    is_counter = numbers.n_unique() > 3 and numbers.is_sorted() and times.is_sorted()
    has_mains = "power_w" in options.columns or any(map(may_be_mains, header.names))
    return column if has_mains and not is_counter and not (numbers % 1 > 0).any() else None


def is_bare(name: str, options: FileOptions) -> bool:
    return names.key(name) == _BARE and METER_ID not in options.columns


def is_ours(name: str, options: FileOptions) -> bool:
    """Whether the user meant it as `meter_id`, where an export only happens to have it."""
    return bool(_NAMES[0].fullmatch(names.key(name))) or METER_ID in options.columns


def are_sensors(ids: Collection[str], name: str, options: FileOptions) -> bool:
    """Whether they are the meters within one home, such as mains and fridge."""
    if METER_ID in options.columns or len(ids) > 1000:
        return False
    keys = set(map(names.key, ids))
    if any(names.key(text) in keys for text in options.columns.values()):
        return True
    return is_bare(name, options) and any(
        key in _IN_ONE_HOME or (len(key) > 1 and names.field_of(key)) for key in keys
    )


def may_be_mains(name: str) -> bool:
    bare, unit = names.split_unit(name)
    is_energy = unit in names.ENERGY_UNITS or names.why_no_appliance(bare) == names.PART
    is_power = (names.field_of(bare) or [""])[0] == "power_w"
    return is_energy or is_power or names.key(bare) in names.VALUE_NAMES


def as_ids(cells: pl.Series) -> pl.Series:
    """Empty where a row has none."""
    if cells.dtype.is_nested():
        raise InputError("its meter ids are lists or records: pass --column meter_id=COLUMN")
    if cells.dtype.is_float():  # as pandas makes whole numbers, once one is missing
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0").fill_null("")
    texts = cells.cast(pl.String).fill_null("")
    ids = texts.unique()  # far fewer than the rows
    plain = ids.str.strip_chars().str.replace_all("\xa0", " ").str.replace(_KEPT_AS_TEXT, "$1$2")
    return texts if plain.equals(ids) else texts.replace_strict(ids, plain)


def shown(meter: str) -> str:
    return meter if is_meter_id(meter) else repr(meter[:80])


def some_of(ids: list[str]) -> str:
    return ", ".join(map(shown, ids[:5])) + (", ..." if len(ids) > 5 else "")
