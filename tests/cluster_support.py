"""Real NATS servers on loopback, run from the shipped configuration, and workers for them."""

import asyncio
import os
import shutil
import subprocess
import time
from pathlib import Path

import yaml

from serve_support import InProcess
from support import WATTSPLIT, Listener, free_port, wait_for, which
from wattsplit.settings.config import Config

DEPLOY = Path(__file__).parents[1] / "deploy/nats"
PARTITIONS = 8
NATS_SERVER = os.environ.get("NATS_SERVER") or which("nats-server")


class Server:
    def __init__(self, folder, name):
        self.name, self.folder, self.log = name, folder, folder / f"{name}.log"
        self.address, self.mqtt, self.route = (f"127.0.0.1:{free_port()}" for _ in range(3))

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

    def stored(self, server=0):
        """(topic, payload) of all that the input streams hold."""
        from wattsplit.cluster.layout import input_stream
        from wattsplit.cluster.reader import StreamReader

        async def read(session, stream):
            last = (await session.patiently(session.js.stream_info, stream)).state.last_seq
            reader, found = StreamReader(session, stream, 0), []
            while reader.position < last:
                found += [each.message for each in await reader.fetch(1000, 1)]
            return [(session.subjects.topic(each.subject), each.data) for each in found]

        def read_all(session):
            return asyncio.gather(*[read(session, input_stream(n)) for n in range(PARTITIONS)])

        return [each for part in self.call(read_all, server) for each in part]

    def worker(self, server=0, program=(), **settings):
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
        worker = Worker(self.url(server), folder, "--config", folder.with_suffix(".yaml"))
        words = worker.command[len(WATTSPLIT) :]
        worker.process = subprocess.Popen([*(program or WATTSPLIT), *words])
        self.workers.append(worker)
        return worker


class Worker(InProcess):
    def ready(self):
        wait_for(lambda: self.process.poll() is not None or self.get("/readyz")[0] == 200)
        assert self.process.poll() is None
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


def await_shares(*workers):
    """Until these workers serve all partitions, in equal parts."""

    def are_even():
        shares = [worker.owned() for worker in workers]
        sizes = {len(share) for share in shares}
        return sizes == {PARTITIONS // len(workers)} and len(set().union(*shares)) == PARTITIONS

    wait_for(lambda: are_even() or time.sleep(0.1))
