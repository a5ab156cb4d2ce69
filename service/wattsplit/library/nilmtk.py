"""Our names for pandas' labels of several levels, such as NILMTK's ("power", "active")."""

from collections.abc import Hashable

from wattsplit.importing.series import log

_FIELDS: dict[tuple[str, ...], str] = {
    ("power", "active"): "power_w",
    ("power", "reactive"): "reactive_var",
    ("current",): "current_a",
    ("voltage",): "voltage_v",
}
_QUANTITIES = (
    *("power", "current", "voltage", "energy", "cumulative energy", "frequency"),
    *("pf", "power factor", "phase angle", "state"),
)


def name_columns(labels: list[Hashable]) -> tuple[list[int], list[str]]:
    """The places of the columns that are of use, and their names.

    NILMTK's last two levels are a quantity and its type. Any before them name the meter.
    """
    levels = list(map(_levels, labels))
    names = {}
    for place, label in enumerate(levels):
        if len(label) < 2 or label[-2] not in _QUANTITIES or label[-2:] == ("power", ""):
            names[place] = _joined(label)
            continue
        *meter, quantity, kind = label
        field = _FIELDS.get((quantity, kind)) or _FIELDS.get((quantity,))
        if (quantity, kind) == ("power", "apparent") and (*meter, "power", "active") not in levels:
            log.warning(
                "%s has no active power: taking the apparent", _joined(meter) or "the mains"
            )
            field = "power_w"
        if field == "power_w" and meter:
            names[place] = f"{_joined(meter)} (W)"
        elif field:
            names[place] = _joined([*meter, field])
    return list(names), list(names.values())


def _levels(label: Hashable) -> tuple[str, ...]:
    """A level that does not apply is "", None or NaN."""
    parts = label if isinstance(label, tuple) else (label,)
    return tuple("" if part is None or part != part else str(part) for part in parts)


def _joined(levels: tuple[str, ...] | list[str]) -> str:
    return ".".join(filter(None, levels))
