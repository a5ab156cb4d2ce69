"""CPU time from an MQTT message to reading fields, beside decoding the same JSON alone."""

import time
from collections.abc import Callable
from typing import Any

import orjson

from wattsplit.settings.sources import InputSettings
from wattsplit.sources.router import Router

NOW_S = 1_780_315_200.0
PHASE = {"current": 2.1, "voltage": 231.2, "act_power": 402.6, "aprt_power": 486.4, "pf": 0.83}
SHELLY = {f"{phase}_{key}": value for phase in "abc" for key, value in PHASE.items()}
SHELLY |= {"total_act_power": 1207.8, "total_current": 6.3}
READING = {"ts": int(NOW_S), "power_w": 1207.8, "current_a": 6.3}
MESSAGES = {
    "native, Unix time": ("wattsplit/m1/reading", READING),
    "native, ISO time": ("wattsplit/m1/reading", READING | {"ts": "2026-06-01T12:00:00Z"}),
    "Shelly, three phases": ("s/events/rpc", {"params": {"ts": NOW_S, "em:0": SHELLY}}),
}


def cost_us(work: Callable[..., Any], *arguments: Any, count: int = 2000) -> float:
    rounds = []
    for _ in range(9):
        start = time.process_time()
        for _ in range(count):
            work(*arguments)
        rounds.append(time.process_time() - start)
    return min(rounds) / count * 1e6


def main() -> None:
    shelly = InputSettings.model_validate({"sources": [{"preset": "shelly", "topic": "s"}]})
    router, pieces = Router({"home": shelly}), {}

    def read(topic: str, payload: bytes) -> None:
        for sample in router.parse(topic, payload, NOW_S):
            router.join(pieces, sample)

    for name, (topic, document) in MESSAGES.items():
        payload = orjson.dumps(document)
        ours_us, bare_us = cost_us(read, topic, payload), cost_us(orjson.loads, payload)
        print(f"{name:22} {ours_us:6.1f} µs  {ours_us / bare_us:5.1f} times orjson.loads")


if __name__ == "__main__":
    main()
