import pytest

from teaching.conftest import _no_waiting, no_child  # noqa: F401
from wattsplit.outputs import reviser
from wattsplit.past import child, importer, task
from web.conftest import browser, page  # noqa: F401


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(importer, "PAUSE_S", 0)
    monkeypatch.setattr(reviser, "POLL_S", 0.05)
    monkeypatch.setattr("wattsplit.cli.import.POLL_S", 0.02)


@pytest.fixture
def in_process(monkeypatch):
    """Files are read in this process, which spares each reading its start-up."""
    monkeypatch.setattr(child, "tell_progress", lambda share: None)
    monkeypatch.setattr(task.ReadingProcess, "run", lambda _, asked, progress: child.do(asked))
