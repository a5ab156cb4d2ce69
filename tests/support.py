"""Real parts for tests: a Mosquitto process, an MQTT client, and the command line."""

import functools
import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import threading
import time
from urllib.parse import urlsplit

import paho.mqtt.client as mqtt
from typer.testing import CliRunner

from wattsplit.bus.client import hang_up
from wattsplit.bus.embedded import free_port
from wattsplit.cli.main import build

WATTSPLIT = [sys.executable, "-m", "wattsplit"]  # for tests that need a process of its own

_matches = functools.cache(mqtt.topic_matches_sub)  # each poll asks it of every message


def which(program):
    """The virtual environment's comes first. Debian's servers are in /usr/sbin, off PATH."""
    folders = [sysconfig.get_path("scripts"), os.environ["PATH"], "/usr/sbin"]
    return shutil.which(program, path=os.pathsep.join(folders))


def wait_for(predicate, timeout_s=120, every_s=0.02):
    """Return the predicate's first true value. Patient, since kernels may be compiling."""
    deadline = time.monotonic() + timeout_s
    while not (value := predicate()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(every_s)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _invoke(args):
    words = list(map(str, args))
    result = CliRunner().invoke(build((words[0],)), words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def wattsplit(*args):
    """Run a command in this process and return what it printed. An InputError is raised."""
    return _invoke(args).output


def printed_json(*args):
    return json.loads(_invoke(args).stdout)


class Mosquitto:
    """A broker on loopback that keeps its sessions in `folder`. `settings` are config lines."""

    DEFAULTS = ("allow_anonymous true", "max_queued_messages 1000000", "set_tcp_nodelay true")

    def __init__(self, folder, settings=DEFAULTS):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.config = folder / "mosquitto.conf"
        self.log = folder / "mosquitto.log"
        lines = [
            f"user {getpass.getuser()}",
            "persistence true",
            f"persistence_location {folder}/",
            f"listener {self.port} 127.0.0.1",
            *settings,
        ]
        self.config.write_text("\n".join(lines) + "\n")

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen([which("mosquitto"), "-c", self.config], stderr=log)
        wait_for(lambda: is_listening(self.port) or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def save(self):
        """As its autosave would."""
        saved = self.config.with_suffix(".db")
        saved.unlink(missing_ok=True)
        self.process.send_signal(signal.SIGUSR1)
        wait_for(saved.exists)  # it is written under another name first

    def kill(self):
        self.process.kill()
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()


class Listener:
    """A client that keeps every message on `topic`, and can publish."""

    def __init__(self, url, topic="wattsplit/#", *, login=None, client_id=""):
        """With a `client_id` its session is persistent."""
        self.messages = []  # (topic, bytes)
        subscribed = threading.Event()
        self.client = client = mqtt.Client(
            mqtt.CallbackAPIVersion.VERSION2, client_id, clean_session=not client_id
        )
        if login:
            client.username_pw_set(*login)
        client.on_socket_open = lambda _c, _u, sock: sock.setsockopt(
            socket.IPPROTO_TCP, socket.TCP_NODELAY, 1
        )
        client.on_connect = lambda *_: client.subscribe(topic, qos=1)
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = lambda _c, _u, m: self.messages.append((m.topic, m.payload))
        client.reconnect_delay_set(0.1, 0.5)
        address = urlsplit(url)
        client.connect(address.hostname, address.port)
        client.loop_start()
        assert subscribed.wait(120)

    def publish(self, topic, payload, *, qos=1, retain=False):
        data = payload if isinstance(payload, str | bytes) else json.dumps(payload)
        self.client.publish(topic, data, qos, retain).wait_for_publish(30)

    def raw(self, topic):
        return [data for name, data in self.messages if _matches(topic, name)]

    def payloads(self, topic):
        return [json.loads(data) for data in self.raw(topic)]

    def wait(self, topic, count=1):
        """The JSON payloads on `topic`, once there are `count` of them."""
        wait_for(lambda: len(self.raw(topic)) >= count)
        return self.payloads(topic)

    def wait_online(self):
        wait_for(lambda: self.raw("wattsplit/status")[-1:] == [b"online"])

    def close(self):
        hang_up(self.client)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
