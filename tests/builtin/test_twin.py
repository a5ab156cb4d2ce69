import numpy as np
import pytest

from wattsplit_models import minutes as m
from wattsplit_models.hindsight.inputs import describe
from wattsplit_models.hindsight.network import forward, shared_weights
from wattsplit_models.hindsight.work import complete
from wattsplit_models.simulate import simulate_home

torch = pytest.importorskip("torch")
twin = pytest.importorskip("pretraining.twin")
hindsight = pytest.importorskip("pretraining.hindsight")


def test_the_twin_answers_as_numpy_does():
    inputs = describe(simulate_home(1).minutes[:, m.POWER_W], 0)[None]
    told = (np.arange(24) % 5 == 0).astype(np.float32)[None]
    expected = complete(forward(shared_weights(), inputs, told, slice(None)))
    weights = {name: torch.tensor(array) for name, array in shared_weights().items()}
    found = twin.forward(weights, torch.tensor(inputs), torch.tensor(told))
    np.testing.assert_allclose(found, expected, atol=0.01)


def test_training_from_nothing_gives_weights_like_those_that_ship():
    (weights,) = hindsight.train(steps=2, rate=0.001, seed=0, views=1, workers=0)
    assert {n: w.shape for n, w in weights.items()} == {
        n: w.shape for n, w in shared_weights().items()
    }
    assert all(np.isfinite(array).all() for array in weights.values())
    assert weights["decoder.2.out.weight"].any()  # it starts at zero
