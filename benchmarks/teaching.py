"""What learning costs a served meter: `python benchmarks/teaching.py`.

A simulated home with 28 days of history and no model is served on Mosquitto, with default settings.
Readings go on while it revises that history and fits the built-in model to it.
"""

import queue
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import numpy as np
import orjson
import psutil
from relay import mosquitto

from wattsplit.bus.embedded import free_port
from wattsplit.bus.subscription import subscribed
from wattsplit.demo.assembly import METER, record_history
from wattsplit.settings.broker import BrokerSettings
from wattsplit.settings.config import Config
from wattsplit_models import minutes as m
from wattsplit_models.builtin import builtin_model
from wattsplit_models.model import Model
from wattsplit_models.simulate import simulate_home

RECORDED = 28 * 1440
AFTER = 100  # readings once the model is in place
PAUSE_S = 0.1


def main() -> None:
    minutes = simulate_home(60).minutes
    with tempfile.TemporaryDirectory() as folder, mosquitto() as port:
        url = f"mqtt://127.0.0.1:{port}"
        record_history(Config(state_dir=folder), Model.blank(), minutes[:RECORDED])
        flags = ["--broker", url, "--state-dir", folder, "--http-port", str(free_port())]
        service = psutil.Popen(
            [sys.executable, "-m", "wattsplit", "serve", *flags], stderr=subprocess.DEVNULL
        )
        try:
            measure(service, BrokerSettings(url=url), minutes[RECORDED:])
        finally:
            service.terminate()
            service.wait()


def measure(service: psutil.Popen, broker: BrokerSettings, minutes: np.ndarray) -> None:
    heard: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    topics = ["wattsplit/status", f"wattsplit/{METER}/live"]
    latencies_ms: dict[str, list[float]] = {"in a round": [], "the swap": [], "afterwards": []}
    children: dict[int, tuple[float, float]] = {}  # CPU seconds and peak megabytes
    service_mb = 0.0
    with subscribed(broker, topics, lambda _, payload, __: heard.put(payload)) as client:
        heard.get(timeout=120)
        for row in minutes.tolist():
            reading = {"ts": row[m.TS], **dict(zip(m.FIELDS[:4], row[m.POWER_W :], strict=False))}
            start_s = time.perf_counter()
            client.publish(f"wattsplit/{METER}/reading", orjson.dumps(reading), 1)
            live = orjson.loads(heard.get(timeout=120))
            latency_ms = 1000 * (time.perf_counter() - start_s)
            if live["model"] != builtin_model().id:
                stage = "afterwards" if latencies_ms["the swap"] else "the swap"
                latencies_ms[stage].append(latency_ms)
            service_mb = max(service_mb, service.memory_info().rss / 1e6)
            for child in service.children():
                with suppress(psutil.Error):
                    peak_mb = max(children.get(child.pid, (0, 0))[1], child.memory_info().rss / 1e6)
                    children[child.pid] = sum(child.cpu_times()[:2]), peak_mb
                latencies_ms["in a round"].append(latency_ms)
            if len(latencies_ms["afterwards"]) == AFTER:
                break
            time.sleep(PAUSE_S)
    for name, (cpu_s, peak_mb) in enumerate(children.values(), 1):
        print(f"round {name}: {cpu_s:.0f} s of CPU, {peak_mb:.0f} MB in the child")
    print(f"the service: {service_mb:.0f} MB at most")
    for stage, each in latencies_ms.items():
        median, p99 = np.percentile(each, [50, 99])
        print(f"reading to live, {stage}: median {median:.1f} ms, p99 {p99:.1f} ms ({len(each)})")


if __name__ == "__main__":
    main()
