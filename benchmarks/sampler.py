"""Runs the `wattsplit` command under a sampling profiler, for the other benchmarks' `--profile`.

SIGUSR1 starts the sampling. A second one prints each stage's share of the CPU time.
"""

import signal
import time
from collections import Counter
from types import FrameType

from wattsplit.cli.main import main

# The innermost frame whose "file:function" has one of these texts decides.
STAGES = {
    "MQTT and sockets": ("paho/", "bus/connection.py", "bus/packets.py", "bus/wire.py"),
    "nats-py": ("packages/nats/", "cluster/reader.py"),
    "engine: settle, with OBSA": ("decoder.py:_settle",),
    "engine: step": ("decoder.py:step",),
    "revising days": ("revision.py:_next", "hindsight/work.py", "core/day.py"),
    "minute grid and checks": ("grid.py", "signals/signal.py"),
    "saving states": ("member.py:save", "meter.py:save", "journal.py:store"),
    "journal": ("journal.py",),
    "building results": ("core/meter.py", "payloads.py:live", "payloads.py:window"),
    "encoding results": ("core/outgoing.py",),
    "parsing and checks": ("intake.py", "receipts.py"),
    "fleet bookkeeping": ("core/fleet.py",),
    "metrics, roll and history": ("metrics.py", "observers.py"),
}

spent_s: Counter[str] = Counter()
last_s = 0.0


def stage(frame: FrameType | None) -> str:
    while frame:
        place = f"{frame.f_code.co_filename}:{frame.f_code.co_name}"
        for name, texts in STAGES.items():
            if any(text in place for text in texts):
                return name
        frame = frame.f_back
    return "loop and queues"


def sample(_: int, frame: FrameType | None) -> None:
    global last_s
    spent_s[stage(frame)] += time.process_time() - last_s
    last_s = time.process_time()


def toggle(*_: object) -> None:
    global last_s
    if last_s:
        signal.setitimer(signal.ITIMER_PROF, 0)
        for name, seconds in spent_s.most_common():
            print(f"  {seconds / spent_s.total():5.1%}  {name}", flush=True)
    else:
        last_s = time.process_time()
        signal.setitimer(signal.ITIMER_PROF, 0.003, 0.003)


if __name__ == "__main__":
    signal.signal(signal.SIGPROF, sample)
    signal.signal(signal.SIGUSR1, toggle)
    main()
