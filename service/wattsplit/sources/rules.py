"""A preset's rules for one channel, with the user's settings laid over them."""

import re
from typing import Any

from wattsplit.settings.sources import (
    GENERATION,
    GRID_POWER,
    PAIR,
    REGISTERS,
    Paths,
    Preset,
    Rule,
    SourceSettings,
    presets,
)
from wattsplit.sources.payload import WHOLE
from wattsplit_models.minutes import FIELDS

_BARE_NUMBER = Rule(power_w=(WHOLE,))
_NO_PRESET = Preset(rules=(_BARE_NUMBER,), below=False, by_name=True)


def preset_of(settings: SourceSettings) -> Preset:
    return presets()[settings.preset] if settings.preset else _NO_PRESET


def channels_of(settings: SourceSettings, *, is_own_topic: bool = True) -> tuple[str | None, ...]:
    """The channels that are summed. None stands for the preset's usual one."""
    preset, topic = preset_of(settings), settings.topic
    if settings.channel:
        return tuple(dict.fromkeys(channel.lower() for channel in settings.channel))
    pattern = preset.channel_in_topic
    if is_own_topic and pattern and (named := re.search(pattern, topic)):
        return (named[1],)
    return next((found for key, found in preset.phases.items() if re.search(key, topic)), (None,))


def availability_of(settings: SourceSettings) -> str | None:
    return settings.availability or substituted(preset_of(settings).availability, settings.topic)


def substituted(substitution: tuple[str, str] | None, topic: str) -> str | None:
    match = re.fullmatch(substitution[0], topic) if substitution else None
    return match.expand(substitution[1]) if substitution and match else None


def trees_of(settings: SourceSettings) -> list[str]:
    """The topics on and below which a source publishes what is read."""
    for pattern, names in preset_of(settings).trees.items():
        if re.search(pattern, settings.topic) and not settings.paths:
            return [f"{settings.topic}/{name}" for name in names]
    return [settings.topic]


def topic_pattern(text: str, settings: SourceSettings, channel: str | None) -> re.Pattern[str]:
    text = text.replace("{channel}", re.escape(channel or preset_of(settings).channel))
    return re.compile(text.replace("{topic}", re.escape(settings.topic)), re.IGNORECASE)


def rules_of(settings: SourceSettings, channel: str | None) -> list[tuple[re.Pattern[str], Rule]]:
    """Each rule, with the pattern of the topics that it reads."""
    preset, paths = preset_of(settings), settings.paths
    has_role = bool(settings.field or settings.appliance)
    if paths.keys() & GRID_POWER or ((paths or settings.registers) and preset.by_name):
        rules = [preset.own_paths]
    elif settings.field in REGISTERS and preset.by_name:
        rules = [Rule.model_validate({settings.field: WHOLE})]
    elif preset.by_name and has_role:  # the user has said what it is, so its name is no guide
        rules = [_BARE_NUMBER]
    else:
        rules = [rule for rule in preset.rules if has_role or channel or not rule.plug]
        if channel:
            rules = [rule for rule in rules if rule.ignore or "{channel}" in repr(rule)] or rules
        rules = _of_generation(rules, settings.field) or rules
    own = settings.model_dump(include=settings.model_fields_set & Paths.model_fields.keys())
    name = channel or preset.channel
    compiled = []
    for rule in rules:
        total = {field: path for field, path in rule.total.items() if field not in own}
        pattern = topic_pattern(rule.topic, settings, channel)
        compiled.append(
            (pattern, Rule(**_filled(rule.model_dump() | own | {"total": total}, name)))
        )
    return compiled


def _of_generation(rules: list[Rule], field: str | None) -> list[Rule]:
    """Where a device knows its PV or battery, `field` picks that out in place of its grid."""
    if field not in GENERATION:
        return []
    name = "pv_w" if all(rule.pv_w for rule in rules) else field  # it has nothing else
    others = dict.fromkeys((*FIELDS, *PAIR, *REGISTERS), ())
    return [
        Rule.model_validate(
            rule.model_dump() | others | {"power_w": rule.paths[name], "when": None}
        )
        for rule in rules
        if name in rule.paths
    ]


def _filled(node: Any, channel: str) -> Any:
    if isinstance(node, dict):
        return {key: _filled(value, channel) for key, value in node.items()}
    if isinstance(node, tuple):
        return tuple(_filled(value, channel) for value in node)
    return node.replace("{channel}", channel) if isinstance(node, str) else node
