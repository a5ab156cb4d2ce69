"""A device's payload as a flat table of paths, be it JSON, CSV, a P1 telegram or a number."""

import re
from contextlib import suppress
from functools import cache
from typing import Any

from wattsplit.settings.config import Limits
from wattsplit.sources import decode

WHOLE = "."  # the path of a payload that is one value
ABSENT: Any = object()

# As in 1-0:1.7.0*255(0.4*kW). Only the three numbers in the middle are always there. A last
# number other than 255 or 0 is a past billing period, and a first other than 1 is not electricity.
_TELEGRAM_LINE = re.compile(
    r"(?<![\d.:*&-])(?:1-\d{1,3}:)?(\d{1,3})\.(\d{1,3})\.(\d{1,3})(?:[*.&](?:255|0{1,3}))? ?"
    r"\( ?([+-]?[\d.,]{1,24}) ?\*? ?([a-zA-Z]{0,5}) ?\)"
)
_UNITS = {"w": 1, "kw": 1e3, "mw": 1e6, "var": 1, "kvar": 1e3, "a": 1, "v": 1, "kv": 1e3,
          "wh": 1e-3, "kwh": 1, "mwh": 1e3}  # fmt: skip

Table = dict[str, Any]


class Stated(float):
    """A number that came with its unit, and is now in W, var, A, V or kWh."""


def tabulate(payload: bytes, limits: Limits) -> Table:
    """Keys are lower-case paths, such as `energy.power.0`. CSV columns count from 1."""
    decode.check_size(payload, limits)
    if payload.lstrip()[:1] not in (b"{", b"["):
        text = payload.decode(errors="replace").strip().strip('"')
        if "(" in text and (telegram := _telegram(text)):
            return telegram
        return {WHOLE: text} | {str(i): cell for i, cell in enumerate(text.split(",", 64), 1)}
    document = decode.load_json(payload)
    if payload.count(b"{") + payload.count(b"[") > limits.nesting:
        decode.check_nesting(document, limits.nesting)
    table = {WHOLE: document} if type(document) is list else {}
    _flatten(document, "", table)
    return table


def _telegram(text: str) -> Table:
    table: Table = {}
    for *code, digits, unit in _TELEGRAM_LINE.findall(text):
        value: Any = digits.replace(",", ".") + unit
        with suppress(KeyError, ValueError):
            value = Stated(float(digits.replace(",", ".")) * _UNITS[unit.lower()])
        table.setdefault(".".join(str(int(group) % 255) for group in code), value)
    return table


def _flatten(node: Any, prefix: str, table: Table) -> None:
    if len(prefix) > 256:  # a long key above many short ones would be copied for each
        return
    for key, value in node.items() if type(node) is dict else enumerate(node):
        path = f"{prefix}{key}".lower()
        table[path] = value
        if type(value) is dict or type(value) is list:
            _flatten(value, path + ".", table)
        if type(value) is dict and type(node) is list:  # `outputs.name=mains.value`
            for label in value.keys() & {"name", "channel"}:
                item = f"{prefix}{label}={value[label]!s:.64}."
                table |= {f"{item}{name}".lower(): child for name, child in value.items()}


def find(table: Table, path: str, prefix: str = "") -> Any:
    """The value at the first of the path's alternatives that is there, or ABSENT."""
    for key in _alternatives(path):
        if (value := table.get(prefix + key, ABSENT)) is not ABSENT:
            return value
    return ABSENT


def prefixes(table: Table, within: tuple[str, ...]) -> list[str]:
    """Those of the objects that are there. "" is the top, and a last `*` is any one object."""
    found = []
    for path in within:
        if path.endswith("*"):
            parent = path[:-1].lower()
            found += [
                key + "."
                for key, value in table.items()
                if type(value) is dict and key.startswith(parent) and "." not in key[len(parent) :]
            ]
        elif not path or path.lower() in table:
            found.append(path.lower() + "." if path else "")
    return found


@cache
def _alternatives(path: str) -> tuple[str, ...]:
    """`A.b[0] | c?` is `a.b.0`, or else `c`."""
    keys = (re.sub(r"\[(\d+)]", r".\1", key.strip()) for key in path.rstrip("?").lower().split("|"))
    return tuple(key.removeprefix("$").removeprefix(".") or WHOLE for key in keys)
