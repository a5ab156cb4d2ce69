"""Running the service for a test, and what an unbroken meter would have said."""

import itertools
import subprocess
import threading
import urllib.error
import urllib.request
from concurrent.futures import Future
from contextlib import suppress

import orjson
from prometheus_client.parser import text_string_to_metric_families

from support import WATTSPLIT, free_port, wait_for
from wattsplit.core.meter import Meter
from wattsplit.node.assembly import run
from wattsplit.settings.config import Config
from wattsplit_models import minutes as m
from wattsplit_models.grid import Timing

START = 1_767_225_600
V5 = {"broker": {"protocol": "5"}}  # or a broker that is slow to answer is asked for 3.1.1

_ids = itertools.count(1)  # a reply that is sent again must not pass for a later command's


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
    number, seen, topic = next(_ids), len(listener.messages), f"wattsplit/{meter}/reply"

    def answers():
        nonlocal seen
        news = listener.messages[seen:]
        seen += len(news)
        replies = (orjson.loads(data) for name, data in news if name == topic)
        return [reply for reply in replies if reply["id"] == number]

    listener.publish(f"wattsplit/{meter}/command", {"command": command, "id": number})
    return wait_for(answers, every_s=0.005)[0]


def copy_as_killed(folder, target):
    """A running service's folder as it was at one moment, though its threads go on writing."""

    def contents():
        found = {}
        for path in folder.rglob("*"):
            if not path.name.endswith("-shm"):  # readers change it, and SQLite makes it anew
                with suppress(FileNotFoundError, IsADirectoryError):
                    found[path.relative_to(folder)] = path.read_bytes()
        return found

    last, files = None, contents()
    while files != last:
        last, files = files, contents()
    for name, data in files.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_bytes(data)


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
        wait_for(lambda: self.running or not self.thread.is_alive(), self.patience_s, 0.005)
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

    def call(self, work):
        """On the service's own thread, which does nothing else meanwhile."""
        service, done = self.service, Future()

        def instead_of_a_step():
            del service.forgetting.step
            service.bell.ring()
            try:
                done.set_result(work())
            except Exception as error:
                done.set_exception(error)

        service.forgetting.step = instead_of_a_step
        service.bell.ring()
        return done.result(self.patience_s)

    def await_confirmed(self):
        """Until the broker has confirmed all that was published."""
        outbox = self.service.link.outbox
        wait_for(lambda: outbox.confirmed == outbox.added)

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
