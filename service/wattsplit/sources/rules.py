"""A preset's rules for one channel, with the user's settings laid over them."""

import re
from typing import Any

from wattsplit.settings.sources import (
    GRID_POWER,
    REGISTERS,
    Paths,
    Preset,
    Rule,
    SourceSettings,
    presets,
)
from wattsplit.sources.payload import WHOLE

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
    usual = preset_of(settings).availability
    match = re.fullmatch(usual[0], settings.topic) if usual else None
    return settings.availability or (match.expand(usual[1]) if usual and match else None)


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
    own = settings.model_dump(include=settings.model_fields_set & Paths.model_fields.keys())
    name = channel or preset.channel
    compiled = []
    for rule in rules:
        total = {field: path for field, path in rule.total.items() if field not in own}
        pattern = re.compile(rule.topic.replace("{channel}", re.escape(name)), re.IGNORECASE)
        compiled.append(
            (pattern, Rule(**_filled(rule.model_dump() | own | {"total": total}, name)))
        )
    return compiled


def _filled(node: Any, channel: str) -> Any:
    if isinstance(node, dict):
        return {key: _filled(value, channel) for key, value in node.items()}
    if isinstance(node, tuple):
        return tuple(_filled(value, channel) for value in node)
    return node.replace("{channel}", channel) if isinstance(node, str) else node
