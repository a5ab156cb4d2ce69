"""Running the service for a test, and what an unbroken meter would have said."""

import subprocess
import threading
import urllib.error
import urllib.request

import orjson
from prometheus_client.parser import text_string_to_metric_families

from support import WATTSPLIT, free_port, wait_for
from wattsplit.core.meter import Meter
from wattsplit.node.assembly import run
from wattsplit.settings.config import Config
from wattsplit_models import minutes as m
from wattsplit_models.grid import Timing

START = 1_767_225_600


def readings(home, count, skip=0):
    return [
        {"ts": START + 60 * i, "power_w": round(row[m.POWER_W], 1), "current_a": row[m.CURRENT_A]}
        for i, row in enumerate(home.minutes[skip : skip + count].tolist())
    ]


def unbroken(model, rows):
    """(kind, bytes) of every result, with the windows settled at the end."""
    meter, results = Meter(model, Timing()), []
    for row in rows:
        results += meter.read(row["ts"], row)
    return [(kind, orjson.dumps(payload)) for kind, payload in results + meter.silence()]


def results_of(listener, meter):
    """(kind, bytes) as they were first heard: identical repeats are allowed."""
    prefix = f"wattsplit/{meter}/"
    heard = [
        (t.removeprefix(prefix), data) for t, data in listener.messages if t.startswith(prefix)
    ]
    return list(dict.fromkeys(each for each in heard if each[0] in ("live", "window", "event")))


def send(listener, meter, rows, qos=1):
    for row in rows[:-1]:
        listener.client.publish(f"wattsplit/{meter}/reading", orjson.dumps(row), qos)
    listener.publish(f"wattsplit/{meter}/reading", rows[-1], qos=qos)


def ask(listener, meter, command="status"):
    """The reply, which comes after the results of all that was sent before."""
    number = len(listener.messages)
    listener.publish(f"wattsplit/{meter}/command", {"command": command, "id": number})
    replies = lambda: listener.payloads(f"wattsplit/{meter}/reply")  # noqa: E731
    return wait_for(lambda: [reply for reply in replies() if reply["id"] == number])[0]


class InThread:
    """The service in this process. `settings` are as in the YAML file."""

    patience_s = 120  # with its start

    def __init__(self, url, state_dir, observers=(), **settings):
        broker = {"url": url} | settings.pop("broker", {})
        defaults = {"broker": broker, "state_dir": state_dir, "http": {"enabled": False}}
        self.config = Config.model_validate(defaults | settings)
        self.observers = observers

    def __enter__(self):
        self.stop, self.error, self.running = threading.Event(), None, None
        self.thread = threading.Thread(target=self._run, daemon=True)
        self.thread.start()
        wait_for(lambda: self.running or not self.thread.is_alive(), self.patience_s)
        if self.error:
            raise self.error
        self.service = self.running.service
        return self

    def _run(self):
        try:
            run(self.config, self.stop, self.observers, lambda r: setattr(self, "running", r))
        except Exception as error:
            self.error = error

    def __exit__(self, *_):
        self.stop.set()
        self.thread.join()
        if self.error:
            raise self.error

    def metric(self, name, **labels):
        return self.running.registry.get_sample_value(f"wattsplit_{name}", labels)

    def outcome(self, outcome):
        return self.metric("readings_total", outcome=outcome)


class InProcess:
    """`wattsplit serve` as a process of its own."""

    def __init__(self, url, state_dir, *flags):
        self.port = free_port()
        words = ["--broker", url, "--state-dir", state_dir, "--http-port", self.port, *flags]
        self.command = [*WATTSPLIT, "serve", *map(str, words)]

    def start(self):
        self.process = subprocess.Popen(self.command)
        wait_for(lambda: self.process.poll() is not None or self.get("/readyz")[0] == 200)
        assert self.process.poll() is None
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.kill()

    def get(self, path):
        return get(f"http://127.0.0.1:{self.port}{path}")

    def metric(self, name, **labels):
        for family in text_string_to_metric_families(self.get("/metrics")[1]):
            for sample in family.samples:
                if (sample.name, sample.labels) == (f"wattsplit_{name}", labels):
                    return sample.value
        return None


def get(url):
    try:
        with urllib.request.urlopen(url, timeout=30) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return None, ""
