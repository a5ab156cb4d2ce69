"""Fixtures shared by all areas. The home is simulated."""

import os
from types import SimpleNamespace

import hypothesis
import pytest

from support import Mosquitto, wattsplit, which
from wattsplit.bus.embedded import embedded_broker, free_port
from wattsplit.store.model_files import load_model

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _training_seed():
    """Another processor trains another network. TRAINING_SEED shows that tests hold for those."""
    if seed := os.environ.get("TRAINING_SEED"):
        from wattsplit_models.training import ensemble, hindsight

        ensemble.SEED = hindsight.SEED = int(seed)


@pytest.fixture
def mosquitto(tmp_path_factory):
    if not which("mosquitto"):
        pytest.skip("Mosquitto is not installed")
    with Mosquitto(tmp_path_factory.mktemp("mosquitto")) as running:
        yield running


@pytest.fixture
def embedded():
    port = free_port()
    with embedded_broker(port) as url:
        yield SimpleNamespace(url=url, port=port)


@pytest.fixture(params=["embedded", "mosquitto"])
def broker(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def home_csv(tmp_path_factory):
    path = tmp_path_factory.mktemp("home") / "home.csv"
    wattsplit("simulate", "--days", 4, "-o", path)
    return path


@pytest.fixture(scope="session")
def home():
    from wattsplit_models.simulate import simulate_home

    return simulate_home(4, 0, 1_767_225_600)


@pytest.fixture(scope="session")
def model_path(home_csv):
    path = home_csv.with_suffix(".model")
    wattsplit("train", home_csv, "-o", path, "--engine", "bphmm")
    return path


@pytest.fixture(scope="session")
def model(model_path):
    return load_model(model_path)
