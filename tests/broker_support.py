"""Brokers with settings of their own, and a network that can fail."""

import select
import socket
import threading
from contextlib import contextmanager, suppress

from serve_support import START
from support import Listener, Mosquitto


def minutes(first, stop):
    return [{"ts": START + 60 * i, "power_w": 100 + i} for i in range(first, stop)]


def answered(listener, meter="home"):
    return [(live["ts"] - START) // 60 for live in listener.payloads(f"wattsplit/{meter}/live")]


@contextmanager
def broker_with(folder, *lines):
    with (
        Mosquitto(folder, ("allow_anonymous true", "set_tcp_nodelay true", *lines)) as broker,
        Listener(broker.url) as listener,
    ):
        yield broker, listener


class Network:
    """Between the service and the broker, which can go deaf, freeze or be cut."""

    def __init__(self, port):
        self.server = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self.server.getsockname()[1]}"
        self.port, self.state = port, "up"
        self.thread = threading.Thread(target=self._run)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.state = "closed"
        self.thread.join()
        self.server.close()

    def passed(self, data):
        """What the broker gets of the service's bytes."""
        return data

    def _run(self):
        while self.state != "closed":
            if select.select([self.server], [], [], 0.02)[0]:
                ours = self.server.accept()[0]
                with ours, socket.create_connection(("127.0.0.1", self.port)) as theirs:
                    with suppress(ConnectionError):
                        self._carry(ours, theirs)
                    self.state = "up" if self.state == "cut" else self.state

    def _carry(self, ours, theirs):
        while self.state not in ("cut", "closed"):
            ends = [] if self.state == "frozen" else [ours, theirs]
            for end in select.select(ends, [], [], 0.02)[0]:
                if (state := self.state) not in ("up", "deaf"):  # it changed during the wait
                    break
                if not (data := end.recv(65_536)):
                    return
                if end is theirs:
                    ours.sendall(data)
                elif state == "up":
                    theirs.sendall(self.passed(data))
