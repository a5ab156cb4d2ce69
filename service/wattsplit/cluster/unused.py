"""Refuses the settings that do nothing in a cluster. One that is not listed here is among them."""

from collections.abc import Iterator
from typing import Any

from wattsplit.bus.topics import covers
from wattsplit.settings.config import Config
from wattsplit.settings.sources import InputSettings
from wattsplit_models.errors import InputError

# As topic filters over the levels of the settings.
_USED = (
    *("cluster/#", "http/#", "results/qos", "results/retain", "model", "state_dir"),
    *("limits/#", "history/retention_days"),
    *("tariff/currency", "tariff/price", "tariff/export_price"),
    *("timezone", "period_s", "hold_s", "silence_s", "alerts/#"),
    *(f"broker/{name}" for name in ("url", "username", "password", "password_file", "keepalive_s")),
    *(f"broker/{name}_file" for name in ("ca", "cert", "key")),
    *(f"meters/+/{name}/#" for name in ("model", "alerts", *InputSettings.model_fields)),
)
# These values say what a cluster does anyway.
_TRUE = {
    "workers": 1,
    "results/retain_counters": False,
    "history/enabled": False,
    "learning/enabled": False,
    "meters/+/learn": False,
    "metrics/+": 0,
}
_INSTEAD = {
    "workers": "run `wattsplit serve` once a core",
    "models_dir": "run `wattsplit assign` on the folder",
    "fsync": "the servers' sync_interval decides",
    "tariff.periods": "they need history, so give one price",
}


def refuse_unused(config: Config) -> None:
    given = _leaves(config.model_dump(exclude_unset=True))
    if unused := [path.replace("/", ".") for path, value in given if is_unused(path, value)]:
        names = [f"{name} ({_INSTEAD[name]})" if name in _INSTEAD else name for name in unused[:8]]
        more = f" and {len(unused) - len(names)} more" * (len(unused) > len(names))
        raise InputError(f"a cluster on NATS has no use for {', '.join(names)}{more}: remove them")


def is_unused(path: str, value: Any) -> bool:
    if value in (None, [], ()) or any(
        covers(each, path) and value == _TRUE[each] for each in _TRUE
    ):
        return False
    return not any(covers(each, path) for each in _USED)


def _leaves(value: Any, *levels: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, *levels, name)
    else:
        yield "/".join(levels), value
