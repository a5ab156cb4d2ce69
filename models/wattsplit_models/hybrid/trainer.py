"""Trains one network on remixed history."""

from collections.abc import Iterator

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.hybrid.features import describe_all
from wattsplit_models.hybrid.gradient import Batch, gradient
from wattsplit_models.hybrid.network import FORWARD_BLOCKS, Weights
from wattsplit_models.hybrid.optimiser import Soap
from wattsplit_models.hybrid.remix import Remixer
from wattsplit_models.hybrid.stages import Settings

STREAMS, SPAN_MIN, SPANS = 32, 40, 16  # a step sees one span of each stream


class NetworkTrainer:
    def __init__(self, weights: Weights, rate: float, steps: int, rng: np.random.Generator) -> None:
        self.weights, self.rate, self.steps, self.rng = weights, rate, steps, rng
        self.average = Weights(*map(np.copy, weights))
        self.optimisers = [Soap(matrix) for matrix in weights[:-1]]
        self.done, self.mean_norm = 0, np.inf
        self.is_seen = np.zeros(len(weights.embedding), bool)

    @property
    def averaged(self) -> Weights:
        """The recent average, less its weights on inputs that were never set."""
        mask = self.is_seen[:, None]
        return self.average._replace(embedding=self.average.embedding * mask)

    def run(self, remixer: Remixer, settings: Settings, until: float) -> Iterator[int]:
        """Take the steps up to this share of all, yielding the count after each."""
        batches = self._batches(remixer, settings)
        while self.done < until * self.steps:
            self.step(gradient(self.weights, remixer.states, *next(batches)))
            yield self.done

    def step(self, grads: Weights) -> None:
        norm = float(np.sqrt(sum(np.vdot(grad, grad) for grad in grads))) + 1e-12
        clipped = min(norm, 1.5 * self.mean_norm)
        self.mean_norm = 0.95 * self.mean_norm + 0.05 * clipped if self.done else norm
        self.is_seen |= grads.embedding.any(axis=1)
        rate = self.rate * min((self.done + 1) / 20, 1, (1 - self.done / self.steps) / 0.7)
        self.done += 1
        recent = min(12 / self.done, 1)
        for optimiser, grad, mean in zip(self.optimisers, grads, self.average, strict=False):
            optimiser.step(grad * (clipped / norm), rate)
            mean += recent * (optimiser.weights - mean)

    def _batches(self, remixer: Remixer, settings: Settings) -> Iterator[tuple[Batch, Array]]:
        """Each batch, and the cells that its streams carry. Every stream starts as a new meter."""
        inputs = np.empty((STREAMS, SPANS, SPAN_MIN, len(self.weights.embedding)), np.float32)
        power_w = np.empty((STREAMS, SPANS, SPAN_MIN, len(remixer.power_w)), np.float32)
        while True:
            for stream in range(STREAMS):
                minutes, watts = remixer.draw(SPANS * SPAN_MIN, self.rng)
                rows = inputs[stream].reshape(len(minutes), -1)
                describe_all(minutes, settings.knots_w, settings.usual, rows)
                power_w[stream] = watts.reshape(SPANS, SPAN_MIN, -1)
            parts = inputs, remixer.states.label(power_w), power_w
            cells = np.zeros((FORWARD_BLOCKS, STREAMS, self.weights.gate_bias.shape[1]), np.float32)
            for span in range(SPANS):
                yield Batch(*(p[:, span].reshape(STREAMS * SPAN_MIN, -1) for p in parts)), cells
