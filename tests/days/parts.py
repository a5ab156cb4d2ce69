"""Days that are made as the service makes them, from steady loads."""

from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import orjson

from wattsplit.core.day import day_payload
from wattsplit_models import minutes as m
from wattsplit_models.appliance import Appliance
from wattsplit_models.decoder import Live
from wattsplit_models.revision import Day


class Names:
    """As much of a model as a day needs."""

    id, info, hindsight = "m1", {}, {}

    def __init__(self, names):
        self.names, self.appliances = tuple(names), [Appliance(name, 10, 2) for name in names]


def day(when="2026-06-01", other_w=100, hours=(0, None), zone=UTC, has=(), flags=0, **loads):
    """Each load is its watts, or those and the hours since midnight between which it runs."""
    when = date.fromisoformat(when)
    start, stop = (datetime.combine(when + timedelta(n), time(), zone).timestamp() for n in (0, 1))
    ts = np.arange(start + 3600 * hours[0], start + 3600 * hours[1] if hours[1] else stop, 60)

    def watts(load):
        power_w, first, last = load if isinstance(load, tuple) else (load, 0, 25)
        return power_w * ((start + 3600 * first <= ts) & (ts < start + 3600 * last))

    estimate, rest_w = np.zeros((len(ts), len(loads), 3)), watts(other_w).astype(float)
    for column, load in enumerate(loads.values()):
        estimate[:, column, 0] = watts(load)
    load_w = rest_w + estimate[:, :, 0].sum(axis=1)
    minutes = m.make_minutes(ts, power_w=load_w)
    minutes[:, m.LOAD_W], minutes[:, m.FLAGS] = load_w, flags
    judged = {name: {"answer": "yes", "confidence": 0.9, "evidence": "It ran."} for name in has}
    revised = Day(when, Live(minutes, estimate, rest_w), tuple(loads), Names(loads), judged)
    return orjson.loads(orjson.dumps(day_payload(revised)))
