"""The network against its formulas, and its gradients against finite differences."""

import threading
from importlib.resources import files

import numpy as np
import pytest
from scipy.special import expit, softmax
from threadpoolctl import threadpool_info, threadpool_limits

from wattsplit_models.hindsight import inputs, tuned
from wattsplit_models.hindsight.gradient import backward, loss
from wattsplit_models.hindsight.network import forward, shared_weights
from wattsplit_models.hindsight.work import complete, one_thread, sliced

LOAD_W = np.random.default_rng(0).choice([80.0, 170, 900, 2400], (2, 40)).repeat(3, axis=1)
INPUTS = np.stack([inputs.describe(load_w, 600) for load_w in LOAD_W])
TOLD = np.eye(24, dtype=np.float32)[[2, 20]]


def by_the_book(weights, x, told):
    """One view, in float64."""

    def linear(name, x):
        return x @ weights[f"{name}.weight"].astype(float) + weights[f"{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
        return x * weights[f"{name}.norm.scale"] + weights[f"{name}.norm.shift"]

    def stack(part, reaches, x):
        for i, reach in enumerate(reaches):
            name = f"{part}.{i}"
            if reach:
                padded = np.pad(norm(name, x), ((reach, reach), (0, 0)))
                taps = np.hstack([padded[tap * reach :][: len(x)] for tap in range(3)])
                signal, gate = np.hsplit(linear(f"{name}.taps", taps), 2)
                inner = signal * gate * expit(gate)
            else:
                parts = np.hsplit(linear(f"{name}.project", norm(name, x)), 12)
                heads = zip(parts[:4], parts[4:8], parts[8:], strict=True)
                inner = np.hstack([softmax(q @ k.T / 48**0.5, axis=1) @ v for q, k, v in heads])
            x = x + linear(f"{name}.out", inner)
        return x

    minutes = stack("encoder", (1, 2, 4), linear("entry", x))
    tokens = linear("down", minutes.reshape(-1, 960)) + told @ weights["told.weight"]
    tokens = stack("middle", (1, 2, 0, 4, 0, 8, 0, 1), tokens)
    minutes = stack("decoder", (1, 3, 1), minutes + linear("up", tokens).reshape(-1, 96))
    return linear("head", norm("head", minutes))


@pytest.mark.parametrize(
    ("length", "wanted"), [(120, slice(None)), (120, slice(39, 71)), (10, slice(0, 1))]
)
def test_forward_follows_the_formulas(length, wanted):
    outputs = complete(forward(shared_weights(), INPUTS[:, :length], TOLD, wanted))
    for view in range(2):
        expected = by_the_book(shared_weights(), INPUTS[view, :length], TOLD[view])[wanted]
        np.testing.assert_allclose(outputs[view], expected, atol=1e-3)


def test_gradients_match_finite_differences():
    weights, rng, tape = shared_weights(), np.random.default_rng(1), {}
    power_w = rng.choice([0, 0, 0.5, np.nan], (2, 120, 12)) * LOAD_W[..., None]

    def total(name, change):
        changed = weights | {name: weights[name] + change}
        outputs = np.stack([by_the_book(changed, *view) for view in zip(INPUTS, TOLD, strict=True)])
        return loss(outputs, LOAD_W, power_w, np.full(12, 15))[0]

    outputs = complete(forward(weights, INPUTS, TOLD, slice(None), tape))
    gradients = backward(weights, tape, loss(outputs, LOAD_W, power_w, np.full(12, 15))[1])
    assert set(gradients) == set(weights) - {"told.weight"}
    for name, gradient in gradients.items():
        direction = rng.normal(0, 1, gradient.shape) + gradient / gradient.std()
        measured = (total(name, 1e-7 * direction) - total(name, -1e-7 * direction)) / 2e-7
        assert (gradient * direction).sum() == pytest.approx(measured, rel=5e-3), name


@pytest.mark.parametrize("length", inputs.FLOORS_MIN)
def test_floor_is_the_recent_minimum(length):
    values = np.random.default_rng(length).random(300)
    expected = [values[max(t - length + 1, 0) : t + 1].min() for t in range(300)]
    assert inputs.floor(values, length).tolist() == expected


def test_a_step_is_shared_between_the_knots_around_it():
    knots_w = np.geomspace(15, 11_000, 28)
    row = inputs.describe(np.array([100, 100 + (knots_w[20] * knots_w[21]) ** 0.5]), 0)[1]
    np.testing.assert_allclose(row[14:70], np.isin(range(56), [20, 21]) / 2, atol=1e-4)


def test_tuned_weights_come_back_within_half_a_level():
    rng = np.random.default_rng(2)
    changed = {
        n: w + rng.normal(0, 0.01, w.shape).astype("f4") for n, w in shared_weights().items()
    }
    stored = tuned.pack(changed)
    for name, weights in complete(tuned.unpack(stored)).items():
        assert np.abs(weights - changed[name]).max() < 0.016
    assert tuned.is_tuned(stored)
    assert not tuned.is_tuned(stored | {"tuned.base": stored["tuned.base"] ^ 1})


def test_the_shipped_weights_are_small():
    assert len((files("wattsplit_models.hindsight") / "weights.npz").read_bytes()) < 6e6


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]}


@pytest.mark.skipif(not blas_threads(), reason="this BLAS has no thread setting")
def test_blas_is_held_to_one_thread_only_while_any_slice_runs():
    def work():
        while True:
            assert blas_threads() == {1}
            yield

    with threadpool_limits(2):
        slices = sliced(work())
        next(slices)
        assert blas_threads() == {2}
        with one_thread():
            other = threading.Thread(target=next, args=[slices])
            other.start()
            other.join()
            assert blas_threads() == {1}
        assert blas_threads() == {2}
