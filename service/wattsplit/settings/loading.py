"""Settings as people type them, in YAML or the environment, read into a pydantic model.

Every value stays text until its field says what it is. So the password `0123`, the meter `no`
and the time `23:00` are what was typed, which they would not be by YAML 1.1's own rules.
Errors name places and keys, and never quote a value: it may be a secret.
"""

import difflib
import json
import logging
import os
import re
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import yaml
from pydantic import BaseModel, SecretStr, ValidationError

from wattsplit_models.errors import InputError

MAX_BYTES = 16 << 20
MAX_VALUES = 2_000_000  # once aliases are expanded
MAX_NESTING = 16

Settings = TypeVar("Settings", bound=BaseModel)
Place = tuple[str | int, ...]

log = logging.getLogger("wattsplit")


def read_settings(
    model: type[Settings], path: Path | None, prefix: str, overrides: dict[str, Any]
) -> Settings:
    origins: dict[Place, str] = {}
    data: dict[str, Any] = {}
    if path:
        data = _Reader(origins, str(path), path.parent).document(model, _compose(path))
    for name, node in _environment(model, prefix):
        _merge(data, _Reader(origins, name, Path()).document(model, node))
    _merge(data, overrides)
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise InputError(_explain(error, origins, overrides)) from None


def _compose(path: Path) -> yaml.Node | None:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
        if len(raw) > MAX_BYTES:
            raise InputError(f"{path}: larger than {MAX_BYTES >> 20} MB")
        return yaml.compose(_with_spaces(raw.decode(json.detect_encoding(raw))), yaml.SafeLoader)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        mark = (
            error.context_mark if "scanning" in (error.context or "") else None
        ) or error.problem_mark
        problem = re.sub(
            r" ?'[^']{2,}'", "", " ".join(filter(None, [error.context, error.problem]))
        )
        raise InputError(
            f"{path} line {mark.line + 1 if mark else 1}: not valid YAML ({problem}): "
            "check the indentation, and put quotes round a value with special characters"
        ) from None
    except (yaml.YAMLError, UnicodeError):
        raise InputError(f"{path}: not text: save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path}: nested deeper than {MAX_NESTING}") from None


def _with_spaces(text: str) -> str:
    """YAML takes no tabs or no-break spaces for spacing. Those within quotes are left alone."""
    outside = r"""(?m)^[^"'\n]+|(?<=["'])[ \t\xa0]+(?=\r?$|#)"""
    return re.sub(outside, lambda part: part[0].replace("\xa0", " ").expandtabs(2), text)


def _environment(model: type[BaseModel], prefix: str) -> list[tuple[str, yaml.Node]]:
    """PREFIX_SECTION__KEY=value."""
    found: list[tuple[str, yaml.Node]] = []
    for name, value in sorted(os.environ.items()):
        keys = name.removeprefix(prefix).split("__")
        if not name.startswith(prefix) or not value:
            continue
        if _field_name(keys[0]) not in model.model_fields:  # Kubernetes sets WATTSPLIT_PORT
            log.warning("%s is not a setting, and is ignored", name)
            continue
        node: yaml.Node = _text(value)
        for key in reversed(keys):
            node = yaml.MappingNode("", [(_text(key), node)])
        found.append((name, node))
    return found


def _text(value: str) -> yaml.ScalarNode:
    return yaml.ScalarNode("tag:yaml.org,2002:str", value)


def _field_name(key: str) -> str:
    return re.sub(r"[-\s]+", "_", key.strip().lower())


def _bare(kind: Any) -> Any:
    """The type without its annotations and its `| None`."""
    while get_origin(kind) in (Annotated, Union, UnionType):
        kind = get_args(kind)[0]
    return kind


def _is_model(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseModel)


class _Reader:
    """Walks a document beside the types that it should have."""

    def __init__(self, origins: dict[Place, str], source: str, folder: Path) -> None:
        self._origins, self._source, self._folder = origins, source, folder
        self._values = 0

    def document(self, model: type[BaseModel], node: yaml.Node | None) -> dict[str, Any]:
        data = self._read(model, node, ()) if node else None
        if not isinstance(data, dict | None):
            raise InputError(f"{self._source}: expected lines of `setting: value`")
        return data or {}

    def _where(self, node: yaml.Node) -> str:
        line = f" line {node.start_mark.line + 1}" if node.start_mark else ""
        return self._source + line

    def _read(self, kind: Any, node: yaml.Node, place: Place) -> Any:
        self._values += 1
        if self._values > MAX_VALUES or len(place) > MAX_NESTING:
            raise InputError(f"{self._where(node)}: too many values, or nested too deeply")
        if node.tag.startswith("!"):
            raise InputError(f"{self._where(node)}: tags are not read: quote a value that has a !")
        kind = _bare(kind)
        if get_origin(kind) in (list, tuple):
            kind = _bare(get_args(kind)[0])  # one item may stand for a list
        if isinstance(node, yaml.MappingNode):
            return self._mapping(kind, node, place)
        if isinstance(node, yaml.SequenceNode):
            items = [self._read(kind, item, (*place, i)) for i, item in enumerate(node.value)]
            return [item for item in items if item is not None]
        if node.tag.endswith(":null"):
            if kind is SecretStr:  # YAML takes one that starts with # or & for no value
                raise InputError(
                    f"{self._where(node)}: {_dotted(place)} is empty: put quotes round it"
                )
            return None
        if kind is Path:
            return self._folder / os.path.expanduser(node.value)  # noqa: PTH111 (never raises)
        if _is_model(kind) and "url" in kind.model_fields:
            return {"url": node.value}
        return node.value

    def _mapping(self, kind: Any, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        data: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        seen = set()
        for key, value in node.value:
            if key.tag.endswith(":merge"):
                for other in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(other, yaml.MappingNode) or other is node:
                        raise InputError(f"{self._where(key)}: << takes another mapping")
                    inherited = self._read(kind, other, place) | inherited
                continue
            name, inner = self._key(kind, key, place)
            if name in seen:
                raise InputError(f"{self._where(key)}: {name} is there twice: remove one")
            seen.add(name)
            self._origins[(*place, name)] = self._where(key)
            if (read := self._read(inner, value, (*place, name))) is not None:
                data[name] = read
            elif not _is_model(kind):  # a meter with nothing under it is still listed
                data[name] = {}
        return inherited | data

    def _key(self, kind: Any, key: yaml.Node, place: Place) -> tuple[str, Any]:
        if not isinstance(key, yaml.ScalarNode):
            raise InputError(f"{self._where(key)}: a key must be plain text")
        if not _is_model(kind):
            return key.value, get_args(kind)[1] if get_origin(kind) is dict else None
        names = {name.replace("_", ""): name for name in kind.model_fields}
        typed = _field_name(key.value)
        if name := names.get(typed.replace("_", "")):
            return name, kind.model_fields[name].annotation
        near = difflib.get_close_matches(typed, kind.model_fields, 1)
        advice = f"did you mean {near[0]}?" if near else f"choose from {', '.join(names.values())}"
        # Anything else may be a stray piece of a password.
        is_safe = re.fullmatch(r"\w+", typed) and (near or not {"broker", "http"} & set(place))
        shown = f" {_dotted((*place, typed))}" if is_safe else ""
        raise InputError(f"{self._where(key)}: unknown setting{shown}: {advice}")


def _merge(data: dict[str, Any], more: dict[str, Any]) -> None:
    for key, value in more.items():
        if isinstance(value, dict):
            if not isinstance(data.get(key), dict):
                data[key] = {}
            _merge(data[key], value)
        elif value is not None:
            data[key] = value
            # A secret and its file are one setting.
            if (twin := key.removesuffix("_file") if "_file" in key else f"{key}_file") not in more:
                data.pop(twin, None)


def _dotted(place: Place) -> str:
    return ".".join(str(part + 1 if isinstance(part, int) else part) for part in place)


def _explain(error: ValidationError, origins: dict[Place, str], overrides: dict[str, Any]) -> str:
    first = error.errors()[0]
    place = tuple(part for part in first["loc"] if part != "[key]")
    text = first["msg"].removeprefix("Value error, ")
    if first["type"] in ("model_type", "dict_type"):
        text = "expected indented lines of `setting: value` below it"
    flags = overrides.get(str(place[0])) if place else None
    is_flag = any(v is not None for v in flags.values()) if isinstance(flags, dict) else flags
    known = (origins[place[:n]] for n in range(len(place), 0, -1) if place[:n] in origins)
    origin = "" if is_flag and len(place) == 1 else next(known, "")
    return ": ".join(filter(None, [origin, _dotted(place), text[:1].lower() + text[1:]]))
