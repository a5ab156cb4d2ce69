"""One run of the service on the built-in model, broken by kills or not, and all that it gave."""

import json
import os
import random
import signal
import subprocess
import time
from dataclasses import dataclass

import orjson

from serve_support import InProcess, ask, readings
from support import Listener, Mosquitto, wait_for
from wattsplit.outputs.reviser import EVERY_S
from wattsplit.store.history.reader import END_OF_TIME, HistoryReader
from wattsplit_models.simulate import simulate_home

KINDS = "live", "window", "event", "day"
FIRST_DAYS = 2
CONFIG = f"silence_s: 86400\nlearning: {{first_days: {FIRST_DAYS}, effort: 0.2}}\n"
# When a model changes depends on how long its round takes. So the readings pause where one falls
# due, which is once FIRST_DAYS are settled, and a day later.
ROUNDS_AT = FIRST_DAYS * 1440 + 10, (FIRST_DAYS + 1) * 1440 + 10


@dataclass
class Ordeal:
    meters: int
    minutes: int
    kills: int = 0  # of the service
    broker_kills: int = 0
    repeats: int = 0  # results that came more than once, after `run`

    def run(self, folder):
        """By meter: its results of each kind, its counters, and its history."""
        folder.mkdir()
        (folder / "config.yaml").write_text(CONFIG)
        flags = "--config", folder / "config.yaml"
        with (
            Mosquitto(folder) as self.broker,
            Listener(self.broker.url, client_id="listener") as self.bus,
            InProcess(self.broker.url, folder / "state", *flags) as self.served,
        ):
            self._play(names := [f"m{n}" for n in range(self.meters)])
            history = HistoryReader(folder / "state/history.sqlite")
            return {name: self._results(name) | self._history(history, name) for name in names}

    def _play(self, names):
        rng = self.rng = random.Random(5)
        days = self.minutes // 1440 + 1
        rows = {n: readings(simulate_home(days, i, 0), self.minutes) for i, n in enumerate(names)}
        # A `settle` that was carried out twice would cut a window short.
        settles = {(rng.choice(names), rng.randrange(FIRST_DAYS * 1440 - 30)) for _ in range(60)}
        rounds = {at for at in ROUNDS_AT if at < self.minutes}
        kills = rounds if self.kills else set()
        kills = kills | set(rng.sample([*range(1, self.minutes, 7)], self.kills - len(kills)))
        broker_kills = rng.sample(sorted(kills), self.broker_kills)
        for minute in range(self.minutes):
            for name in names:
                sent = self._send(f"{name}/reading", rows[name][minute])
                if (name, minute) in settles:
                    sent = self._send(f"{name}/command", {"command": "settle"})
            if minute + 1 in kills:
                sent.wait_for_publish(120)
                self._kill(minute + 1 in broker_kills, 4 if minute + 1 in rounds else 0)
            if minute + 1 in rounds:
                for name in names:
                    self._await_round(name, rows[name][minute]["ts"] + 60)

    def _send(self, topic, payload):
        return self.bus.client.publish(f"wattsplit/{topic}", orjson.dumps(payload), 1)

    def _kill(self, broker_too, after_s):
        rng, served = self.rng, self.served
        if broker_too:
            self.broker.save()  # with readings in its queue, which it will send again
        # Mostly in the thick of the work; sometimes after a checkpoint, or during a round.
        time.sleep(after_s + rng.uniform(0, rng.choice([0.02, 0.1, 1.2])))
        if broker_too:
            self._kill_broker()
            time.sleep(rng.uniform(0, 1))
        served.kill()
        if rng.random() < 0.2:  # and sometimes again, while it starts or replays
            served.process = subprocess.Popen(served.command)
            time.sleep(rng.uniform(0.5, 2.5))
            served.kill()
        served.start()

    def _kill_broker(self):
        """Once the listener has the results that the broker took, which no service could save."""
        self.served.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.served.process.pid, os.WSTOPPED)
        while self._mark() > 1:
            pass
        self.broker.kill()
        self.broker.start()
        self.served.process.send_signal(signal.SIGCONT)
        wait_for(self.bus.client.is_connected)

    def _mark(self):
        """How many messages came, up to one that is sent now."""
        messages = self.bus.messages
        mark = "wattsplit/mark", b"%d" % (count := len(messages))
        self.bus.publish(*mark)
        wait_for(lambda: mark in messages[count:])
        return len(messages) - count

    def _await_round(self, name, ts):
        def is_done():
            status, text = self.served.get(f"/api/meters/{name}/learning")
            return status == 200 and (json.loads(text)["review"] or {}).get("ts") == ts

        wait_for(is_done, 1800, 0.5)

    def _results(self, name):
        ask(self.bus, name, "settle")
        ask(self.bus, name)
        heard = {kind: self.bus.raw(f"wattsplit/{name}/{kind}") for kind in KINDS}
        results = {kind: list(dict.fromkeys(each)) for kind, each in heard.items()}
        self.repeats += sum(len(heard[kind]) - len(results[kind]) for kind in KINDS)
        return results | {"counters": self.bus.raw(f"wattsplit/{name}/counters")[-1:]}

    def _history(self, history, name):
        live = history.meter(name)["live"]
        goal = live["model"], (live["ts"] + 60) // EVERY_S * EVERY_S
        wait_for(lambda: (history.revision(name) or ())[:2] == goal, 600)
        ts, names, values = history.rows(name, 60, 0, END_OF_TIME)
        minutes = [(t, names, row.tobytes()) for t, row in zip(ts.tolist(), values, strict=True)]
        return {"minutes": minutes, "runs": history.runs(name, 0, END_OF_TIME, limit=-1)}
