import shutil
from contextlib import closing

import pytest
from playwright.sync_api import expect

from wattsplit.settings.config import HistorySettings
from wattsplit.store.history.recorder import History
from web.parts import chromium, http_client


@pytest.fixture
def history(tmp_path):
    with closing(History(tmp_path / "history.sqlite", HistorySettings())) as opened:
        yield opened


@pytest.fixture(scope="session")
def http():
    with http_client() as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=60_000)
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """Fails on a script error, a breach of the content policy or a request to another host."""
    page, faults = browser.new_page(locale="en-GB", timezone_id="America/Denver"), []
    page.set_default_timeout(60_000)
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    page.on("request", lambda asked: "//127.0.0.1:" in asked.url or faults.append(asked.url))
    yield page
    page.close()
    assert not faults
