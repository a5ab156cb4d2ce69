"""Real NATS servers on loopback, run from the shipped configuration, and workers for them."""

import asyncio
import os
import re
import shutil
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import yaml

from serve_support import InProcess
from support import WATTSPLIT, Listener, is_listening, wait_for, which
from wattsplit.settings.config import Config

DEPLOY = Path(__file__).parents[1] / "deploy/nats"
PARTITIONS = 8
NATS_SERVER = os.environ.get("NATS_SERVER") or which("nats-server")
# Below those that the kernel gives out, so that none is taken before its server, or while it is
# down. Each test process has a range of its own.
_PORTS = count(10_000 + os.getpid() % 200 * 100)


def own_port():
    for port in _PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def lack():
    """Why no server can be run. One that NATS_SERVER names is always tried."""
    from wattsplit.cluster.session import OLDEST_SERVER

    if "NATS_SERVER" in os.environ:
        return None
    said = subprocess.check_output([NATS_SERVER, "-v"], text=True) if NATS_SERVER else ""
    if tuple(map(int, re.findall(r"\d+", said))) < OLDEST_SERVER:
        return "needs nats-server {}.{} or later: see .ci/install-nats".format(*OLDEST_SERVER)
    return None


class Server:
    def __init__(self, folder, name):
        self.name, self.folder, self.log = name, folder, folder / f"{name}.log"
        self.address, self.mqtt, self.route = (f"127.0.0.1:{own_port()}" for _ in range(3))

    def start(self):
        environment = {
            "NATS_NAME": self.name,
            "NATS_LISTEN": f'"{self.address}"',
            "NATS_MQTT_LISTEN": f'"{self.mqtt}"',
            "NATS_ROUTE_LISTEN": f'"{self.route}"',
            "NATS_STORE": f'"{self.folder / self.name}"',
        }
        command = [NATS_SERVER, "-c", self.folder / "nats.conf"]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(command, env=environment, stderr=log)
        port = int(self.address.rpartition(":")[2])
        wait_for(lambda: is_listening(port) or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Cluster:
    """Three servers. `meters` get logins of their own."""

    def __init__(self, folder, meters=()):
        self.folder, self.workers = folder, []
        self.servers = [Server(folder, f"nats-{n}") for n in (1, 2, 3)]
        shutil.copy(DEPLOY / "nats.conf", folder)
        routes = ",".join(server.route for server in self.servers)
        script = ["sh", DEPLOY / "make-secrets.sh", folder / "secrets", routes, *meters]
        subprocess.run(script, check=True)

    def __enter__(self):
        for server in self.servers:
            server.start()
        return self

    def __exit__(self, *_):
        for each in self.workers + self.servers:
            each.kill()

    def login(self, user):
        return Path(user).name, (self.folder / f"secrets/{user}.password").read_text()

    def url(self, server=0, user="wattsplit"):
        return "nats://{}:{}@{}".format(*self.login(user), self.servers[server].address)

    def mqtt_url(self, server=0, user="operator"):
        return "mqtt://{}:{}@{}".format(*self.login(user), self.servers[server].mqtt)

    def listener(self, server=0, user="operator", topic="wattsplit/#", **options):
        url = f"mqtt://{self.servers[server].mqtt}"
        return Listener(url, topic, login=self.login(user), **options)

    def call(self, work, server=0):
        """What `await work(session)` gives, over a connection of its own."""
        from wattsplit.cluster.session import connected

        async def run():
            async with connected(Config(broker=self.url(server)), lambda _: None) as session:
                return await asyncio.wait_for(work(session), 120)

        return asyncio.run(run())

    def stored(self, *streams):
        """The messages in these streams, or in the input streams."""
        from wattsplit.cluster.layout import input_stream
        from wattsplit.cluster.reader import read_all

        async def read(session):
            names = streams or map(input_stream, range(PARTITIONS))
            return [each.message for name in names async for each in read_all(session, name)]

        return self.call(read)

    def await_recovery(self, server):
        """Until a server that was down has caught up, and the workers have parted the leaders."""

        async def has_recovered(session):
            listed = (await session.ask("STREAM.LIST"))["streams"]
            groups = {each["config"]["name"]: each.get("cluster", {}) for each in listed}
            others = [each for group in groups.values() for each in group.get("replicas", ())]
            inputs = {groups.get(f"wattsplit-in-{n}", {}).get("leader") for n in range(PARTITIONS)}
            is_apart = inputs.isdisjoint({None, groups.get("$MQTT_msgs", {}).get("leader")})
            return is_apart and all(x["current"] for x in others if x["name"] == server.name)

        wait_for(lambda: self.call(has_recovered, self.servers.index(server)) or time.sleep(0.2))

    def config(self, **settings):
        own = {"mqtt": [f"mqtt://{each.mqtt}" for each in self.servers], "backlog_mb": 1}
        return Config(
            broker=self.url(), **settings | {"cluster": own | settings.get("cluster", {})}
        )

    def prepare(self, **settings):
        """As a worker does at its start."""
        from wattsplit.cluster import feeds, layout

        async def make(session):
            config = self.config(**settings)
            await feeds.connect(session, config, await layout.prepare(session, config))

        self.call(make)

    def in_thread(self, command="serve", folder=None, **settings):
        """As `worker`, in this process: it starts sooner, and cannot be killed."""
        from wattsplit.cluster import assembly
        from wattsplit.cluster.fleet import assembly as fleet

        folder = folder or self.folder / f"worker-{len(self.workers)}"
        config = self.config(state_dir=folder, http={"port": own_port()}, **settings)
        self.workers.append(Threaded({"serve": assembly, "fleet": fleet}[command].run, config))
        return self.workers[-1]

    def worker(self, server=0, program=(), command="serve", **settings):
        """Started, and not yet ready. It prefers this server. `settings` are as in the YAML."""
        order = self.servers[server:] + self.servers[:server]
        own = {
            "servers": [f"nats://{each.address}" for each in order[1:]],
            "mqtt": [f"mqtt://{each.mqtt}" for each in order],
            "backlog_mb": 1,
        }
        settings["cluster"] = own | settings.get("cluster", {})
        folder = self.folder / f"worker-{len(self.workers)}"
        folder.with_suffix(".yaml").write_text(yaml.safe_dump(settings))
        words = [command, "--broker", self.url(server), "--config", folder.with_suffix(".yaml")]
        self.workers.append(Worker([*(program or WATTSPLIT), *words], folder))
        return self.workers[-1]


class Worker(InProcess):
    """Or a fleet process."""

    def __init__(self, command, folder):
        self.port, self.folder = own_port(), folder
        flags = "--state-dir", folder, "--http-port", str(self.port)
        self.process = subprocess.Popen([*command, *flags])

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def is_running(self):
        return self.process.poll() is None

    def ready(self, path="/readyz"):
        wait_for(lambda: not self.is_running or self.get(path)[0] == 200)
        assert self.is_running
        return self

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0

    def series(self, name):
        """A metric's values by partition."""
        start = f'wattsplit_{name}{{partition="'
        lines = [x for x in self.get("/metrics")[1].splitlines() if x.startswith(start)]
        return {int(x.split('"')[1]): float(x.split()[1]) for x in lines}

    def owned(self):
        return {number for number, value in self.series("partition_owned").items() if value}


class Threaded(Worker):
    def __init__(self, run, config):
        self.port, self.folder, self._stop = config.http.port, config.state_dir, threading.Event()
        self._thread = ThreadPoolExecutor(1).submit(run, config, self._stop, lambda _: None)

    @property
    def is_running(self):
        return not self._thread.done()

    def stop(self):
        self._stop.set()
        self._thread.result(60)

    kill = stop


def await_shares(*workers):
    """Until these workers serve all partitions, in equal parts."""

    def are_even():
        shares = [worker.owned() for worker in workers]
        sizes = {len(share) for share in shares}
        return sizes == {PARTITIONS // len(workers)} and len(set().union(*shares)) == PARTITIONS

    wait_for(lambda: are_even() or time.sleep(0.1))
