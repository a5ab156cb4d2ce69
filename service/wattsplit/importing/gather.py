"""Several files as one set of series: later months of a meter join up, and other meters do not."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

from wattsplit.importing import names
from wattsplit.importing.blocks import MAX_CELLS, Excerpt, Frame, excerpt_of
from wattsplit.importing.layouts import recognise, stem
from wattsplit.importing.options import FileOptions
from wattsplit.importing.roles import AT_METER
from wattsplit.importing.series import Series, disagree, join
from wattsplit.importing.tables import read_series
from wattsplit.importing.zones import show
from wattsplit.settings.fields import zone_named
from wattsplit_models.engine import Progress
from wattsplit_models.errors import InputError
from wattsplit_models.minutes import DAY_S, FIELDS

Tables = Sequence[Path] | Sequence[Excerpt] | Frame

MAX_FILES = 1000
MAX_YEARS = 20

# A folder gives the files of the first kind that it has: AMPds2 holds its data twice over.
_FOLDER_KINDS = (r"electricity_[piq]", r"electricity_\w\we", r"[^.].*")


def data_files(paths: Sequence[Path]) -> list[Path]:
    files: dict[Path, Path] = {}
    for path in paths:
        found = [path]
        if path.is_dir():
            inside = sorted(p for p in path.iterdir() if p.is_file() and stem(p) != p.name)
            kinds = ([p for p in inside if re.fullmatch(k, stem(p), re.I)] for k in _FOLDER_KINDS)
            found = next(filter(None, kinds), [])
            if not found:
                raise InputError(f"{path}: the folder has no CSV or Parquet file")
        files |= {file.resolve(): file for file in found}
    if len(files) > MAX_FILES:
        raise InputError(f"more than {MAX_FILES} files: join them first")
    return list(files.values())


def excerpts_of(data: Tables, options: FileOptions) -> list[Excerpt]:
    if options.timezone:
        zone_named(options.timezone)
    if isinstance(data, Frame):
        return [excerpt_of(data, options)]
    paths = data_files([one for one in data if isinstance(one, Path)])
    return [excerpt_of(one, options) for one in paths or data]


def gather(data: Tables, options: FileOptions, progress: Progress = lambda _: None) -> list[Series]:
    sources = excerpts_of(data, options)
    found: list[Series] = []

    def progress_after(done: int) -> Progress:
        return lambda share: progress((done + share) / len(sources))

    for done, source in enumerate(sources):
        tagged = read_series(source, options, progress_after(done))
        if not tagged or not (series := recognise(tagged, options)):
            raise InputError(f"{source.path}: has times and no values")
        found += _with_field_names(series)
        if sum(len(one.values) for one in found) > MAX_CELLS:
            raise InputError(f"the files have more than {MAX_CELLS:,} values: pass fewer")
    _check_times(found)
    clashing = {
        one.path
        for group in _groups(found)
        if len({one.path for one in group}) > 1 and _clash(group)
        for one in group
    }
    counts = Counter(names.key(one.name) for one in found if one.path in clashing)
    found = [
        _after_its_file(one) if one.path in clashing and _is_shared(one, counts) else one
        for one in found
    ]
    return [_joined(group) for group in _groups(found)]


def _with_field_names(series: list[Series]) -> list[Series]:
    """Give each field's name to the column that most surely holds it."""
    claims = [names.field_of(one.name) if not one.left else None for one in series]
    best = {claim[0]: claim for claim in sorted(filter(None, claims), reverse=True)}
    mains = [
        one.name for one, c in zip(series, claims, strict=True) if c and c == best.get("power_w")
    ]
    renamed = []
    for one, claim in zip(series, claims, strict=True):
        if claim and claim == best[claim[0]]:
            one = replace(one, name=claim[0])
        elif claim:
            one = replace(one, left=f"a second {claim[0]}")
        elif (parts := one.name.rpartition("."))[0] in mains and parts[2] in FIELDS:
            one = replace(one, name=parts[2])  # mains.current_a
        renamed.append(one)
    return renamed


def _groups(series: list[Series]) -> list[list[Series]]:
    groups = defaultdict(list)
    for one in series:
        groups[names.key(one.name) or id(one)].append(one)
    return list(groups.values())


def _clash(group: list[Series]) -> bool:
    if names.why_no_appliance(group[0].name) and not names.field_of(group[0].name):
        return False
    # Home Assistant's names are unique, and its exports may well overlap.
    is_one_entity = group[0].on_change and len({one.header for one in group}) == 1
    return not is_one_entity and any(disagree(*pair) for pair in combinations(group, 2))


def _is_shared(series: Series, counts: Counter[str]) -> bool:
    return counts[names.key(series.name)] > 1 or series.name in AT_METER


def _after_its_file(series: Series) -> Series:
    """`power_w` in fridge.csv, or in fridge-2024-05.csv, is the fridge's."""
    meter = re.sub(r"(?<=.)[-_ ]\d{4}([-_]?\d\d){0,2}$", "", stem(series.path))
    is_power = series.name in ("power_w", *names.VALUE_NAMES)
    name = meter if is_power else f"{meter}.{series.name}"
    return replace(series, name=name, header=f"{series.header} of {meter}")


def _joined(group: list[Series]) -> Series:
    group = [one for one in group if not one.is_empty] or group[:1]
    if (
        len(stated := {one.unit or "" for one in group}) > 1
        and len(bases := set(map(names.base_unit, stated))) == 1
    ):
        unit = bases.pop()  # such as rows in Wh among those in kWh
        group = [
            replace(
                one, values=one.values * np.float64(names.SCALES.get(one.unit or "", 1)), unit=unit
            )
            for one in group
        ]
    one = join(group)
    if len({one.unit for one in group}) > 1:
        return replace(one, fault=f"{one.name!r} has different units in different places")
    if len(group) > 1 and _clash(group):
        places = ", ".join(dict.fromkeys(str(one.path) for one in group))
        return replace(one, fault=f"{places}: two columns are called {one.name!r}: rename one")
    return one


def _check_times(series: list[Series]) -> None:
    by_kind = {one.is_zoneless: one.path for one in series}
    if len(by_kind) > 1:
        raise InputError(
            f"the times in {by_kind[True]} name no zone, and those in {by_kind[False]} do: "
            "pass --timezone, such as --timezone Europe/Berlin, or --timezone UTC"
        )
    ends = np.array([(one.ts[0], one.ts[-1]) for one in series])
    if np.ptp(ends) > MAX_YEARS * 366 * DAY_S:
        raise InputError(
            f"the times run from {show(ends.min())} to {show(ends.max())}, "
            f"more than {MAX_YEARS} years: correct the wrong one"
        )
