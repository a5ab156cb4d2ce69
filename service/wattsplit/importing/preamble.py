"""What the lines around a header state: the unit of the values, and the zone of the times."""

import re
from collections.abc import Iterator
from itertools import pairwise

from wattsplit.importing import names

Rows = list[list[str]]

_UNIT = rf"\b(?:{'|'.join(names.UNIT_NAMES)}|(?:values?|power|energy|werte)(?: are| is)? in)"
_ZONE = r"\b(?:time[ _]?zone|tz|zeitzone|tijdzone|fuseau horaire|time(?:stamp)?s?(?: are| is)? in)"


def stated_unit(rows: Rows) -> str | None:
    """As in `UOM,kWh` or `# values in kW`, or under `Unite`. None, if they state several."""
    units = {names.unit_of(word.split()[0]) for word in _stated(rows, _UNIT)}
    units &= names.TO_WATTS.keys()
    return units.pop() if len(units) == 1 else None


def stated_zone(rows: Rows) -> str | None:
    """As written, which may be no zone that is known."""
    zones = [text for text in _stated(rows, _ZONE) if not re.match(r"local|iso|unix", text, re.I)]
    known = (re.search(r"[A-Z]\w+/[-+\w/]+|(UTC|GMT) ?[+-][\d:]+|UTC\b", text) for text in zones)
    return next(
        (found[0].replace(" ", "") for found in known if found), zones[0] if zones else None
    )


def _stated(rows: Rows, label: str) -> Iterator[str]:
    """The text after each such label, and the cell below it."""
    for row, below in pairwise([*rows, []]):
        for c, cell in enumerate(row):
            text = cell.replace("é", "e").replace("É", "E")
            if not (found := re.search(rf"{label}\b[\s:=(\[]*(.*)", text, re.IGNORECASE)):
                continue
            is_heading = len(row) > 2 and len(below) > c
            beside, under = row[c + 1 : c + 2], below[c : c + 1] if is_heading else []
            yield from filter(None, [found[1].rstrip(".")] if found[1] else [*under, *beside])
