"""The catalogue of appliance kinds, and the reader of users' additions to it."""

import re
import unicodedata
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from typing import Any

from pydantic import ValidationError

from wattsplit_models.catalogue.kind import Kind
from wattsplit_models.errors import InputError, first_fault
from wattsplit_models.yaml_text import read_yaml

MAX_BYTES = 100_000
MAX_KINDS = 200
MAX_VALUES = 50 * MAX_KINDS
ALIASES = {
    "dryer": "tumble_dryer",
    "clothes_dryer": "tumble_dryer",
    "washer": "washing_machine",
    "clothes_washer": "washing_machine",
    "dish_washer": "dishwasher",
    "refrigerator": "fridge",
    "fridge_freezer": "fridge",
    "cooking": "oven",
    "stove": "hob",
    "cooktop": "hob",
    "shower": "electric_shower",
    "ev": "ev_charger",
    "immersion_heater": "water_heater",
    "ac": "air_conditioner",
}

Catalogue = dict[str, Kind]


def key(text: object) -> str:
    """A name as typed, such as "Washing machine", in the catalogue's spelling."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", str(text)).strip().lower())


@cache
def builtin() -> Catalogue:
    return _extend({}, files(__name__).joinpath("kinds.yaml").read_bytes())


def parse(text: str | bytes) -> Catalogue:
    """The built-in catalogue, with the kinds in this YAML added or changed."""
    return _extend(builtin(), text)


def lookup(catalogue: Catalogue, name: str) -> Kind | None:
    return catalogue.get(key(name)) or catalogue.get(ALIASES.get(key(name), ""))


def require(catalogue: Catalogue, name: str) -> Kind:
    if kind := lookup(catalogue, name):
        return kind
    close = get_close_matches(key(name), catalogue, 1)
    advice = f"did you mean {close[0]}?" if close else f"choose from {', '.join(catalogue)}"
    raise InputError(f"the catalogue has no kind {name!r}: {advice}")


def make_kind(name: str, fields: dict[str, Any]) -> Kind:
    try:
        return Kind.model_validate(fields | {"name": name})
    except ValidationError as error:
        fault = first_fault(error)
        raise InputError(str(fault._replace(place=(name, *fault.place)))) from None


def _extend(base: Catalogue, text: str | bytes) -> Catalogue:
    if len(text) > MAX_BYTES:
        raise InputError(f"a catalogue holds at most {MAX_BYTES // 1000} kB")
    entries = _keyed(read_yaml(text, MAX_VALUES))
    if not isinstance(entries, dict) or len(entries) > MAX_KINDS:
        raise InputError(f"a catalogue maps up to {MAX_KINDS} kinds to figures, as `kettle: 2800`")
    catalogue = dict(base)
    for name, entry in entries.items():
        fields = dict(entry) if isinstance(entry, dict) else {"watts": entry}
        if "like" in fields:
            model: Kind | None = require(catalogue, str(fields.pop("like") or ""))
        elif model := lookup(catalogue, name):
            name = model.name
        inherited = model.model_dump() if model else {}
        if "watts" in fields:
            inherited["watts_120v"] = None
        if isinstance(fields.get("motor"), dict):
            fields["motor"] = (inherited.get("motor") or {}) | fields["motor"]
        catalogue[name] = make_kind(name, inherited | fields)
    return catalogue


def _keyed(value: Any) -> Any:
    """With every name in the catalogue's spelling."""
    if not isinstance(value, dict):
        return value
    keyed = {}
    for name, inner in value.items():
        if key(name) in keyed:
            raise InputError(f"line {name.line}: a repeated name")
        keyed[key(name)] = _keyed(inner)
    return keyed
