"""Lays the environment and flags over a file of settings, and reads them into a pydantic model.

Errors name places and keys, and never quote a value: it may be a secret.
"""

import difflib
import logging
import os
import re
from dataclasses import dataclass
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, SecretStr, ValidationError

from wattsplit_models.errors import InputError, dotted, first_fault
from wattsplit_models.yaml_text import Key, read_yaml

MAX_BYTES = 16 << 20
MAX_VALUES = 2_000_000

Settings = TypeVar("Settings", bound=BaseModel)
Place = tuple[str | int, ...]

log = logging.getLogger("wattsplit")


def read_settings(
    model: type[Settings], path: Path | None, prefix: str, flags: dict[str, Any]
) -> Settings:
    origins: dict[Place, str] = {}
    data = _Layer(str(path), path.parent, origins).read(model, _document(path)) if path else {}
    for name, text in sorted(os.environ.items()):
        if name.startswith(prefix) and text:
            keys = name.removeprefix(prefix).split("__")
            if keys[0].lower() not in model.model_fields:  # Kubernetes sets WATTSPLIT_PORT
                log.warning("%s is not a setting, and is ignored", name)
                continue
            value: Any = text
            for key in reversed(keys):
                value = {key: value}
            _merge(data, _Layer(name, Path(), origins).read(model, value))
    _merge(data, _Layer("", Path(), origins).read(model, _given(flags)))
    try:
        return model.model_validate(data)
    except ValidationError as error:
        place, cause, kind = first_fault(error)
        if kind in ("model_type", "dict_type"):
            cause = "expected indented lines of `setting: value` below it"
        known = (origins[place[:n]] for n in range(len(place), 0, -1) if place[:n] in origins)
        parts = next(known, ""), dotted(place), cause[:1].lower() + cause[1:]
        raise InputError(": ".join(filter(None, parts))) from None


def _document(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
        if len(raw) > MAX_BYTES:
            raise InputError(f"larger than {MAX_BYTES >> 20} MB")
        document = read_yaml(raw, MAX_VALUES) or {}
        if not isinstance(document, dict):
            raise InputError("expected lines of `setting: value`")
    except (OSError, InputError) as error:
        cause = getattr(error, "strerror", str(error))
        raise InputError(f"{path}{' ' if cause.startswith('line') else ': '}{cause}") from None
    return document


def _given(flags: dict[str, Any]) -> dict[str, Any]:
    inner = {key: _given(each) if isinstance(each, dict) else each for key, each in flags.items()}
    return {key: each for key, each in inner.items() if each not in (None, {})}


@dataclass(frozen=True)
class _Layer:
    """One source of settings, whose keys and paths are put as the fields have them."""

    name: str
    folder: Path  # where its relative paths start
    origins: dict[Place, str]  # where each setting was last given

    def read(self, kind: Any, value: Any, place: Place = ()) -> Any:
        kind = _bare(kind)
        fields = getattr(kind, "model_fields", None)
        if isinstance(value, list):
            items = (self.read(kind, item, (*place, i)) for i, item in enumerate(value))
            return [item for item in items if item is not None]
        if isinstance(value, str) and kind is Path:
            return self.folder / os.path.expanduser(value)  # noqa: PTH111 (never raises)
        if isinstance(value, str) and "url" in (fields or ()):
            return {"url": value}
        if not isinstance(value, dict):
            return value
        data: dict[str, Any] = {}
        for key, inner in value.items():
            origin = f"{self.name} line {key.line}" if isinstance(key, Key) else self.name
            name = _field_name(key, fields, origin, place) if fields else str(key)
            inner_kind = fields[name].annotation if fields else (None, *get_args(kind))[-1]
            if name in data:
                raise InputError(f"{origin}: {name} is there twice: remove one")
            self.origins[*place, name] = origin
            if inner is not None:
                data[name] = self.read(inner_kind, inner, (*place, name))
            elif _bare(inner_kind) is SecretStr:  # YAML takes one that starts with # or & for none
                raise InputError(
                    f"{origin}: {dotted((*place, name))} is empty: put quotes round it"
                )
            elif not fields:  # a meter with nothing under it is still listed
                data[name] = {}
        return data


def _bare(kind: Any) -> Any:
    """The type without its annotations and its `| None`. One item may stand for a list."""
    while get_origin(kind) in (Annotated, Union, UnionType, list, tuple):
        kind = get_args(kind)[0]
    return kind


def _field_name(key: str, fields: dict[str, Any], origin: str, place: Place) -> str:
    typed = re.sub(r"[-\s]+", "_", key.strip().lower())
    for name in fields:
        if name.replace("_", "") == typed.replace("_", ""):
            return name
    near = difflib.get_close_matches(typed, fields, 1)
    advice = f"did you mean {near[0]}?" if near else f"choose from {', '.join(fields)}"
    # Anything else may be a stray piece of a password.
    is_safe = re.fullmatch(r"\w+", typed) and (near or not {"broker", "http"} & set(place))
    shown = f" {dotted((*place, typed))}" if is_safe else ""
    raise InputError(f"{origin}: unknown setting{shown}: {advice}")


def _merge(data: dict[str, Any], more: dict[str, Any]) -> None:
    for key, value in more.items():
        if isinstance(value, dict) and isinstance(data.get(key), dict):
            _merge(data[key], value)
        else:
            data[key] = value
            # A secret and its file are one setting.
            if (twin := key.removesuffix("_file") if "_file" in key else f"{key}_file") not in more:
                data.pop(twin, None)
