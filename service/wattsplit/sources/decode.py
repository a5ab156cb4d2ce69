"""JSON, numbers and times as devices write them."""

import json
import math
from datetime import datetime, tzinfo
from typing import Any

import orjson

from wattsplit.settings.config import Limits
from wattsplit.sources.limits import Rejected

MISSING_WORDS = frozenset(("", "none", "null", "unknown", "unavailable"))
LATEST_S = 1e11  # beyond this, in the year 5138, a number is not Unix seconds


def check_size(payload: bytes, limits: Limits) -> None:
    if len(payload) > limits.payload_bytes:
        raise Rejected("too_large", f"the payload is over {limits.payload_bytes} bytes")


def load_json(payload: bytes) -> Any:
    try:
        return orjson.loads(payload)
    except orjson.JSONDecodeError:
        return _load_loose_json(payload)


def _load_loose_json(payload: bytes) -> Any:
    """Hand-built JSON may have a bare NaN, which only the slower parser takes."""
    try:
        return json.loads(payload)
    except RecursionError:
        raise Rejected("too_deep", "the JSON is nested too deeply") from None
    except ValueError:
        raise Rejected("malformed", "the payload is not JSON") from None


def check_nesting(document: Any, nesting: int) -> None:
    level = [document]
    for _ in range(nesting):
        level = [
            child
            for node in level
            for child in (node.values() if type(node) is dict else node)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return
    raise Rejected("too_deep", f"the JSON is nested more than {nesting} deep")


def number(value: Any, name: str) -> float | None:
    """None for a value that says "not known", which is never 0."""
    if value is None or (type(value) is str and value.strip().lower() in MISSING_WORDS):
        return None
    try:
        if type(value) is not bool:
            result = float(value)
            return result if math.isfinite(result) else None
    except (TypeError, ValueError, OverflowError):
        pass
    raise Rejected("malformed", f"{name} is not a number")


def seconds(value: Any, zone: tzinfo, arrival_s: float) -> float:
    """Unix seconds from a number or from ISO 8601."""
    try:
        if type(value) is str and ("-" in value or "T" in value):
            moment = datetime.fromisoformat(value.strip().upper())
            if moment.tzinfo:
                return moment.timestamp()
            # When the clocks go back an hour comes twice: take the one nearer to arrival.
            both = (moment.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
            return min(both, key=lambda ts: abs(ts - arrival_s))
        if type(value) is not bool:
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise Rejected("bad_time", "ts is neither Unix seconds nor ISO 8601")
