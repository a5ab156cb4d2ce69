"""The configuration that `init` proposes for the devices that it heard."""

import re
from typing import Any

from wattsplit.sources import pairs
from wattsplit.sources.survey import Device
from wattsplit_models.errors import InputError

Meters = dict[str, dict[str, Any]]

_GENERATION = re.compile(r"(?<![a-z])(pv\d?|solar|inverter|battery|wind)(?![a-z])", re.IGNORECASE)
_PRESET_LEVELS = re.compile(
    r"tele|sensor|state|status|events|rpc|shellies|zigbee2mqtt|json|raw|reading|electricitymeter",
    re.IGNORECASE,
)
_NOT_GRID = re.compile("pv|solar|inverter|batter|envoy|enphase|house|home|load", re.IGNORECASE)
_PHASE = re.compile(r"[_-](phase[_-])?l\d(?=/state$)", re.IGNORECASE)
STANDBY_W = 30  # an idle inverter draws less than this


def pick(devices: list[Device], choices: list[str]) -> list[Device]:
    """Each choice is a number in the list, from 1, or a part of one device's name."""
    picked = []
    for choice in (part.strip() for each in choices for part in each.split(",") if part.strip()):
        if choice.isdecimal() and 1 <= int(choice) <= len(devices):
            matches = [devices[int(choice) - 1]]
        else:
            matches = [device for device in devices if choice.lower() in device.name.lower()]
            matches = [device for device in matches if choice == device.name] or matches
            if len({device.topic for device in matches}) == 1:
                matches = matches[:1]  # its usual channel
        if len(matches) != 1:
            raise InputError(
                f"{choice!r} names {len(matches)} of the devices heard: give a number from the list"
            )
        picked += [device for device in matches if device not in picked]
    return picked


def one_home(
    meter: str, grid: list[Device], others: dict[str, list[Device]], plugs: dict[str, Device]
) -> Meters:
    """`grid` are summed. `others` are by field, such as `pv_w`, and `plugs` by appliance."""
    chosen = [
        *grid,
        *(device for devices in others.values() for device in devices),
        *plugs.values(),
    ]
    if len({device.name for device in chosen}) < len(chosen):
        raise InputError("one device cannot have two roles: choose another")
    if any(not device.settings for device in chosen[1:]):
        raise InputError("a meter that sends wattsplit's own readings can only be the grid meter")
    for device in grid:
        if "power_w" not in device.watts:
            raise InputError(f"{device.name} gave no grid power: name the grid meter with --grid")
    sources = _grid_sources(grid)
    for field, devices in others.items():
        for device in devices:
            is_reversed = field != "battery_w" and device.power_w < -STANDBY_W
            sources.append(
                device.settings | {"field": field} | ({"invert": True} if is_reversed else {})
            )
    for appliance, device in plugs.items():
        if "power_w" not in device.watts:
            raise InputError(f"{device.name} measures generation, and is no plug")
        sources.append(device.settings | {"appliance": appliance})
    return {meter if grid[0].settings else _own_id(grid[0]): {"sources": sources}}


def _grid_sources(grid: list[Device]) -> list[dict[str, Any]]:
    """Beside a sensor of import, an unsigned one of export is taken away, and not added."""
    exports = [device for device in grid if _field(device) == "export_w" and device.power_w >= 0]
    is_paired = 0 < len(exports) < len(grid)
    return [
        device.settings
        | ({"field": "export_w" if device in exports else "import_w"} if is_paired else {})
        for device in grid
        if device.settings
    ]


def _field(device: Device) -> str | None:
    return (pairs.half(device.topic) or (None,))[0]


def other_halves(grid: list[Device], devices: list[Device]) -> list[Device]:
    """The sensors among `devices` that make import and export pairs with those in `grid`."""

    def are_halves(one: Device, other: Device) -> bool:
        ours, theirs = pairs.half(one.topic), pairs.half(other.topic)
        if not (ours and theirs) or _NOT_GRID.search(one.topic.rsplit("/", 2)[1]):
            return False
        # Both at once would be a home's load and its generation.
        is_one_way = min(one.power_w, other.power_w) == 0
        return ours[1] == theirs[1] and ours[0] != theirs[0] and is_one_way

    return [d for d in devices if d not in grid and any(are_halves(one, d) for one in grid)]


def candidates(devices: list[Device]) -> list[Device]:
    """Those that may be a grid meter: on their usual channel, and not named as generation."""
    meters = [device for device in devices if "power_w" in device.watts] or devices
    usual = [device for device in meters if "channel" not in device.settings] or meters
    topics = {device.topic for device in usual}
    exports = other_halves([device for device in usual if _field(device) == "import_w"], usual)
    whole = [
        device
        for device in usual
        if device not in exports and _PHASE.sub("", device.topic) not in topics - {device.topic}
    ]
    return [device for device in whole if not _GENERATION.search(device.topic)] or whole


def each_alone(chosen: list[Device], devices: list[Device]) -> Meters:
    """With no word on which is the grid meter, none is summed with another."""
    meters: Meters = {_own_id(d): {"sources": []} for d in chosen if not d.settings}
    for device in (device for device in chosen if device.settings):
        meter = "-".join(words_of(device))[:56] or "meter"
        meter = f"{meter}-{len(meters)}" if meter in meters else meter
        meters[meter] = {"sources": _grid_sources([device, *other_halves([device], devices)])}
    return meters


def words_of(device: Device) -> list[str]:
    """What its owner called it."""
    levels = [level for level in device.name.split("/") if not _PRESET_LEVELS.fullmatch(level)]
    return re.findall("[a-z0-9_]+", " ".join(levels).lower())


def _own_id(device: Device) -> str:
    return device.topic.split("/")[1]
