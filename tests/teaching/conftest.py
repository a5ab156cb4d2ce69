import shutil
from contextlib import closing

import pytest

from serve_support import START
from teaching.parts import DAY_MIN, RECORDED_MIN, found
from wattsplit.learning import child, keeper, learner, process, runner
from wattsplit.settings.config import HistorySettings
from wattsplit.store.history.recorder import History
from wattsplit.store.model_files import save_model
from wattsplit_models.adaptation.retraining import with_columns
from wattsplit_models.model import Model
from wattsplit_models.simulate import simulate_home
from wattsplit_models.training import train
from web.conftest import browser, page  # noqa: F401
from web.parts import record, results_of


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(keeper, "PAUSE_S", 0)
    monkeypatch.setattr(runner, "REST_S", 0)
    monkeypatch.setattr(learner, "TICK_S", 0.05)


@pytest.fixture
def no_child(monkeypatch):
    """Rounds run in this process, which spares each its start-up. Gives the tasks so far."""
    tasks = []

    def run(_, task, progress):
        tasks.append(task)
        return child.do(task)

    monkeypatch.setattr(process.RoundProcess, "run", run)
    return tasks


@pytest.fixture
def no_learning(no_child, monkeypatch):
    """Rounds make no model, and find the same three loads."""
    loads = found(1, 2750), found(2, 1200, "microwave"), found(3, 900, "toaster")
    result = process.Result(reason="the model still fits", discoveries=loads)
    monkeypatch.setattr(process.RoundProcess, "run", lambda *_: result)


@pytest.fixture(scope="session")
def long_home():
    return simulate_home(10, 0, START)


@pytest.fixture(scope="session")
def _week(long_home, tmp_path_factory):
    path = tmp_path_factory.mktemp("week") / "history.sqlite"
    with closing(History(path, HistorySettings())) as history:
        record(history, "home", results_of(long_home.rows(slice(RECORDED_MIN)), Model.blank()))
    return path


@pytest.fixture
def state_dir(_week, tmp_path):
    """With a week of history."""
    (tmp_path / "state").mkdir()
    shutil.copy(_week, tmp_path / "state")
    return tmp_path / "state"


@pytest.fixture
def own_path(long_home, tmp_path):
    """A user's model, of the fridge alone."""
    home = long_home.rows(slice(2 * DAY_MIN))
    model = train(with_columns(home, {"fridge": home.power_w[:, 0]}), "bphmm")
    save_model(model, tmp_path / "own.model")
    return tmp_path / "own.model"
