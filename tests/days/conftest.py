from contextlib import closing

import pytest

from wattsplit.outputs.roll.health import Symptoms
from wattsplit.outputs.roll.roll import Roll
from wattsplit.settings.config import HistorySettings
from wattsplit.settings.web import HttpSettings, Tariff
from wattsplit.store.days.store import DayStore
from wattsplit.store.history.recorder import History
from wattsplit.web.server import Backend, HttpServer
from web.parts import http_client


@pytest.fixture
def roll(tmp_path):
    with closing(DayStore(tmp_path)) as days:
        yield Roll(days)


@pytest.fixture(scope="module")
def served():
    """One server for a module's tests, over whatever roll is put in `held`."""

    class Held:
        def __getattr__(self, name):
            return getattr(self.roll, name)

    held, checks = Held(), (bytes, lambda: None, lambda: None)
    history = History(None, HistorySettings(enabled=False))
    backend = Backend(*checks, history, Tariff(price=0.5), roll=held, symptoms=lambda: held.known)
    with (
        closing(HttpServer(HttpSettings(port=0), backend)) as server,
        http_client(f"{server.url}/api") as client,
    ):
        yield held, client


@pytest.fixture
def ask(served, roll):
    """With history off."""
    held, client = served
    held.roll, held.known = roll, Symptoms()

    def get(path, **query):
        held.days.flush()
        response = client.get(path, params=query)
        return response.json() if "json" in response.headers["content-type"] else response.content

    get.held, get.url = held, str(client.base_url).removesuffix("/api/")
    return get
