"""Learning's files when they are damaged or cannot be written: that is mended, or it is shown."""

import shutil
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from support import wait_for
from wattsplit.learning import folder, keeper, learner, runner
from wattsplit.settings.config import Config
from wattsplit.store.history.recorder import History
from wattsplit.store.model_files import load_model
from wattsplit.store.models import Archive, GivenModels

RELEASED = Path(__file__).parents[1] / "core/released/format-1/state"


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setattr(keeper, "MEND_S", 0)
    monkeypatch.setattr(runner.RoundRunner, "_start_round", lambda *_: None)
    return shutil.copytree(RELEASED, tmp_path / "state") / "learning/home"


@pytest.fixture
def learning(files, mosquitto):
    @contextmanager
    def start(**settings):
        state_dir = files.parents[1]
        config = Config.model_validate({"state_dir": state_dir, "broker": mosquitto.url} | settings)
        with closing(History(state_dir / "history.sqlite", config.history)) as history:
            given = GivenModels(config, Archive(state_dir), lambda text: None)
            with closing(learner.Learner(config, given, history)) as running:
                running.on_connect()
                yield running

    return start


@pytest.mark.parametrize("name", ["served.model", "version-3.model"])
@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"PK")])
def test_a_model_is_made_again_from_its_copy(learning, files, caplog, name, harm):
    before = load_model(files / "served.model")
    harm(files / name)
    with learning() as running:
        served = load_model(files.parents[1] / "archive" / running.model_key("home"))
        assert (served.id, served.appliances) == (before.id, before.appliances)
        assert (load_model(files / name).id, running.problem) == (before.id, None)
    assert f"{name} was damaged" in caplog.text


def test_so_it_is_while_it_is_served(learning, files):
    with learning() as running:
        assert running.model_key("home")
        (files / "served.model").write_bytes(b"PK")
        wait_for(lambda: running.model_key("home") and not running.problem)


def test_with_both_lost_it_is_learned_again_from_its_lessons(learning, files, caplog):
    for name in ("served.model", "version-3.model"):
        (files / name).write_bytes(b"PK")
    with learning() as running:
        wait_for(lambda: not running.problem)
        assert running.model_key("home")
        assert running.meters["home"].has_news
    assert caplog.text.count("it has to be learned again") == 1


def test_lessons_that_are_gone_are_shown(learning, files):
    (files / "notebook.json").unlink()
    with learning() as running:
        assert running.problem == "a meter's lessons cannot be read"


def test_a_full_disk_is_shown_and_the_settings_are_applied_after_it(learning, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as disk:
        disk.setattr(folder, "replacing", full)
        with learning(meters={"home": {"kinds": "dishwasher"}}) as running:
            assert running.problem == "a meter's lessons cannot be stored"
            disk.undo()
            wait_for(lambda: running.meters["home"].state.configured_kinds == "dishwasher")
            assert running.problem is None
