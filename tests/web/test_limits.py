"""Clients that hold on, and requests at and past each limit."""

import logging
import socket
import subprocess
import threading
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import pytest

from support import WATTSPLIT, wait_for
from wattsplit.web import connections, turns
from wattsplit.web.client import Client
from wattsplit_models.errors import InputError
from web.parts import START, record, serve, steady

GET = b"GET %b HTTP/1.1\r\nHost: localhost\r\n\r\n"
POST = b"POST /api/meters/home/learning/off HTTP/1.1\r\nHost: localhost\r\n"
HOLDERS = {
    "idle": b"",
    "slow headers": b"GET /healthz HTTP/1.1\r\nHost: loc",
    "slow body": POST + b"Content-Type: application/json\r\nContent-Length: 99\r\n\r\n{",
    "refused body": POST + b"Content-Length: 99\r\n\r\n{",
    "unread answer": GET % b"/metrics",
}
LONG = b"#" * (16 << 20)  # more than the kernel's buffers take


def connect(stack, server, sent=b""):
    client = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 60))
    client.sendall(sent)
    return client


def held(server):
    return len(server._server.server_state.connections)


@pytest.mark.parametrize("kind", HOLDERS)
def test_a_client_that_holds_on_is_timed_out(history, monkeypatch, caplog, kind):
    monkeypatch.setattr(connections, "WATCH_S", 0.01)
    with serve(history, metrics=lambda: LONG) as server, ExitStack() as stack:
        client = connect(stack, server, HOLDERS[kind])
        wait_for(lambda: held(server))
        monkeypatch.setattr(connections, "UNREAD_S" if "unread" in kind else "REQUEST_S", 0.1)

        def trickles_in_vain():
            if kind == "slow headers":
                with suppress(OSError):
                    client.send(b"a")
            return not held(server)

        wait_for(trickles_in_vain)
    assert not [each for each in caplog.records if each.levelno >= logging.WARNING]


def test_a_crowd_makes_way_for_probes_and_for_work_in_hand(history, http, monkeypatch):
    monkeypatch.setattr(connections, "REQUEST_S", 600)
    is_asked, may_answer = threading.Event(), threading.Event()

    def metrics():
        is_asked.set()
        may_answer.wait(60)
        return b"late"

    with serve(history, metrics=metrics) as server, ExitStack() as stack:
        scrape = connect(stack, server, GET % b"/metrics")
        assert is_asked.wait(60)
        for sent in list(HOLDERS.values())[:3] * 90:
            connect(stack, server, sent)
        assert http.get(f"{server.url}/healthz").status_code == 200
        assert http.get(f"{server.url}/api/meters").status_code == 200
        assert held(server) <= connections.MAX_CONNECTIONS
        may_answer.set()
        assert scrape.recv(12) == b"HTTP/1.1 200"


def test_slow_work_is_not_timed_out_and_too_much_is_refused(history, http, monkeypatch):
    monkeypatch.setattr(turns, "MAX_IN_HAND", turns.AT_ONCE)
    monkeypatch.setattr(connections, "WATCH_S", 0.01)
    working, may_answer = [], threading.Event()

    def metrics():
        working.append(True)
        may_answer.wait(60)
        return b"late"

    with serve(history, metrics=metrics) as server, ExitStack() as stack:
        scrapes = [connect(stack, server, GET % b"/metrics") for _ in range(turns.AT_ONCE)]
        wait_for(lambda: len(working) == turns.AT_ONCE)
        assert http.get(f"{server.url}/metrics").status_code == 503
        assert http.get(f"{server.url}/healthz").status_code == 200
        monkeypatch.setattr(connections, "REQUEST_S", 0.1)
        assert connect(stack, server).recv(1) == b""
        may_answer.set()
        assert {each.recv(12) for each in scrapes} == {b"HTTP/1.1 200"}


def test_requests_at_and_past_each_limit_get_an_answer(history, http):
    record(history, "home", steady(START, START + 1200))
    statuses = {
        "?limit=1000&offset=1000000000": 200,
        "?limit=1001": 400,
        f"?search={'%25' * 257}": 400,
        f"?offset={'9' * 5000}": 400,
        "/home/series?days=3660&points=5000": 200,
        "/home/series?start=0&stop=1&points=1": 200,
        "/home/series?stop=0&days=3660": 200,
        "/home/series?stop=8589934592": 200,
        "/home/series?points=5001": 400,
        "/home/days?days=3661": 400,
        "/home/days?price=1e12": 200,
        "/home/days?price=1e308": 400,
        "/home/days?start=0001-01-01T00:00%2B23:00": 400,
        "/home/days?stop=9999-12-31T23:59-23:00": 400,
        f"/home/days?start={'9' * 5000}": 400,
        "/home/runs?limit=10000&days=3660&appliance=%00%ff": 200,
        "/home/minutes.csv?days=3660": 200,
        "/%00%ff": 404,
    }
    with serve(history) as server, ExitStack() as stack:
        got = {path: http.get(f"{server.url}/api/meters{path}").status_code for path in statuses}
        assert got == statuses
        assert http.get(f"{server.url}/static/%00").status_code == 404
        assert http.get(f"{server.url}/static/{'a' * 5000}").status_code == 404
        head = POST + b"Content-Type: application/json\r\nContent-Length: %b\r\n\r\n"
        for sent in (head % b"60000" + b"[" * 60_000, head % (b"9" * 5000), POST + b"a" * 20_000):
            assert connect(stack, server, sent).recv(10) == b"HTTP/1.1 4"


@pytest.mark.parametrize(
    "url",
    [
        "http://u:secret@{}",
        "u:secret@{}",
        "ftp://u:secret@{}",
        "http://u:secret#/?@{}",
        "http://{}/x?token=secret",
        "ftp://{}/#token=secret",
    ],
)
def test_a_secret_in_the_address_is_not_echoed(history, url):
    with serve(history) as server, pytest.raises(InputError) as refusal:
        Client(url.format(urlsplit(server.url).netloc), None).ask("nothing")
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("words", ["teach status --config", "download --list --server"])
def test_nor_by_other_options(words):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        command = [*WATTSPLIT, *words.split(), f"http://u:secret@127.0.0.1:{deaf.getsockname()[1]}"]
        said = subprocess.run(command, capture_output=True, text=True).stderr
    assert said.startswith("wattsplit: ")
    assert "secret" not in said
