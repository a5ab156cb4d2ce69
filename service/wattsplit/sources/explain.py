"""How one message is read, with no meter around it."""

import time
from zoneinfo import ZoneInfo

from wattsplit.settings.config import Limits
from wattsplit.settings.sources import SourceSettings
from wattsplit.sources.measure import combine
from wattsplit.sources.no_power import NoPower
from wattsplit.sources.payload import tabulate
from wattsplit.sources.rules import channels_of
from wattsplit.sources.source import Source


def explain(
    settings: SourceSettings, topic: str, payload: bytes, *, is_own_topic: bool = False
) -> dict[str, float]:
    """The reading fields and registers in a message, with `ts` if it has its own. Raises Rejected.

    `is_own_topic`: the user chose `settings.topic`, so a channel in it is meant.
    """
    table, now_s = tabulate(payload, Limits()), time.time()
    found: dict[str, list[float]] = {}
    stamp, refusal = {}, None
    for channel in channels_of(settings, is_own_topic=is_own_topic):
        source = Source("", settings, channel, ZoneInfo("UTC"), Limits())
        try:
            sample, fit = source.read(topic, table, now_s), source.fit(topic, table)
        except NoPower as error:  # it may be another channel's message
            refusal = error
            continue
        for name, parts in ((sample and sample.piece) or {}).get("registers", {}).items():
            found.setdefault(name, []).extend(kwh for kwh in parts if kwh is not None)
        if sample and fit and sample.values:
            for field, value in sample.values.items():
                found.setdefault(field, []).append(value)
            if ts := source.own_time(fit, now_s):
                stamp["ts"] = ts
    if refusal and not found:
        raise refusal
    return stamp | {field: combine(field, values) for field, values in found.items()}
