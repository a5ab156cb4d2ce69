"""What both experiments share: the AMPds circuits, their sum as the meter, and a table."""

from typing import NamedTuple

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Arrays
from wattsplit_models.errors import InputError
from wattsplit_models.home import Home

CIRCUITS = {
    "CDE": "dryer",
    "CWE": "washing_machine",
    "DWE": "dishwasher",
    "EQE": "network",
    "FGE": "fridge",
    "FRE": "furnace_fan",
    "HPE": "heat_pump",
    "TVE": "tv",
    "WOE": "oven",
}


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def find(home: Home, code: str) -> str | None:
    """The name under which the home has an AMPds circuit: its code, or what it is."""
    return next((n for n in home.names if n.lower() in (code.lower(), CIRCUITS[code])), None)


def superpose(home: Home, codes: tuple[str, ...]) -> Home:
    """These circuits alone, under a meter that reads their sum, as in both papers."""
    if missing := [f"{code} ({CIRCUITS[code]})" for code in codes if not find(home, code)]:
        raise InputError(f"this experiment needs the AMPds circuits {', '.join(missing)}")
    names = {CIRCUITS[code]: str(find(home, code)) for code in codes}
    power_w = home.power_w[:, [home.names.index(name) for name in names.values()]]

    def of_all(columns: Arrays) -> Arrays:
        has_all = set(names.values()) <= set(columns)
        return {new: columns[old] for new, old in names.items() if has_all}

    beside = {"current_a": of_all(home.current_a), "reactive_var": of_all(home.reactive_var)}
    sums = {field: np.sum([*parts.values()], axis=0) for field, parts in beside.items() if parts}
    minutes = m.make_minutes(home.minutes[:, m.TS], power_w=power_w.sum(axis=1), **sums)
    whole = Home(minutes, tuple(names), power_w, beside["current_a"], beside["reactive_var"])
    return whole.rows(~np.isnan(minutes[:, m.POWER_W]))


def days_of(home: Home, first: int, count: int) -> Home:
    """Up to `count` days, from day `first`. The data starts on day 1."""
    day = 1 + (home.minutes[:, m.TS] - home.minutes[:1, m.TS]) // m.DAY_S
    chosen = home.rows((first <= day) & (day < first + count))
    if len(chosen.minutes) < 1.5 * m.DAY_S / m.MINUTE_S:
        raise InputError(f"the experiment needs two days of data or more, from day {first} on")
    return chosen
