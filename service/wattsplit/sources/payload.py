"""A device's payload as a flat table of paths, be it JSON, CSV, a P1 telegram or a number."""

import re
from functools import cache
from typing import Any

from wattsplit.settings.config import Limits
from wattsplit.sources import decode

WHOLE = "."  # the path of a payload that is one value
ABSENT: Any = object()

_TELEGRAM_LINE = re.compile(r"^\d-\d:([\d.]+)\(([\d.]+)\*", re.MULTILINE)  # 1-0:1.7.0(0.4*kW)

Table = dict[str, Any]


def tabulate(payload: bytes, limits: Limits) -> Table:
    """Keys are lower-case paths, such as `energy.power.0`. CSV columns count from 1."""
    decode.check_size(payload, limits)
    if payload.lstrip()[:1] not in (b"{", b"["):
        text = payload.decode(errors="replace").strip().strip('"')
        if text.startswith("/"):
            return dict(_TELEGRAM_LINE.findall(text))
        return {WHOLE: text} | {str(i): cell for i, cell in enumerate(text.split(",", 64), 1)}
    document = decode.load_json(payload)
    if payload.count(b"{") + payload.count(b"[") > limits.nesting:
        decode.check_nesting(document, limits.nesting)
    table = {WHOLE: document} if type(document) is list else {}
    _flatten(document, "", table)
    return table


def _flatten(node: Any, prefix: str, table: Table) -> None:
    if len(prefix) > 256:  # a long key above many short ones would be copied for each
        return
    for key, value in node.items() if type(node) is dict else enumerate(node):
        path = f"{prefix}{key}".lower()
        table[path] = value
        if type(value) is dict or type(value) is list:
            _flatten(value, path + ".", table)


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
