"""Says why a message that should hold a source's power gives none."""

import re

from wattsplit.sources.limits import Rejected
from wattsplit.sources.measure import RuleMatch
from wattsplit.sources.payload import WHOLE, Table
from wattsplit.sources.sample import Sample

LISTED_PATHS = 12

_EXPORT = re.compile("einspeis|export|feed|liefer|return|(?<![a-z])(out|exp|neg)")
_POWER = re.compile("leist|power|pwr|watt|(?<![a-z])(p|w|kw|akt)(?![a-z])")
_NOT_POWER = re.compile("total|kwh|energ|blind|react|reakt|max|sum|ges")


class NoPower(Rejected):
    """`sample` is what else the message says, such as that the last power stands no longer."""

    def __init__(self, detail: str, sample: Sample | None = None) -> None:
        super().__init__("no_power", detail)
        self.sample = sample


def not_found(table: Table, hint: str) -> str:
    paths = [path[:40] for path, value in table.items() if type(value) in (int, float)]
    if paths:
        listed = ", ".join(map(ascii, paths[:LISTED_PATHS])) + "..." * (len(paths) > LISTED_PATHS)
        return f"no power is known among its numbers, {listed}: {hint}"
    if type(table.get(WHOLE)) is str:
        return "the payload is plain text, with no power where it is looked for: check the preset"
    return f"the payload holds no power where it is looked for: {hint}"


def unread_export(fit: RuleMatch) -> str | None:
    """The path of a number that may be the export beside an import of 0 W."""
    for path, value in fit.table.items():
        key = path.removeprefix(fit.prefix)
        is_beside = path.startswith(fit.prefix) and type(value) in (int, float) and value
        if is_beside and _EXPORT.search(key) and _POWER.search(key) and not _NOT_POWER.search(key):
            return path[:40]
    return None
