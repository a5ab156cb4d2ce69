"""Tells by their names that two unsigned sensors are one meter's import and export."""

import re

_IMPORT = "consumption|consumed|delivered|imported|import|usage|in|bezug|netzbezug|verbruik|afname"
_EXPORT = (
    "production|produced|returned|return|exported|export|feed_?in|out|einspeisung|netzeinspeisung"
    "|teruglevering|injectie"
)
_WORD = re.compile(rf"(?<![a-z])(?:(?P<export>{_EXPORT})|{_IMPORT})(?![a-z])", re.IGNORECASE)


def half(topic: str) -> tuple[str, str] | None:
    """`import_w` or `export_w`, and the name that it shares with the other half."""
    if not topic.endswith("/state"):
        return None
    device, _, name = topic.removesuffix("/state").rpartition("/")
    if not (words := list(_WORD.finditer(name))):
        return None
    field = "export_w" if any(word["export"] for word in words) else "import_w"
    return field, f"{device}/{_WORD.sub('', name)}"
