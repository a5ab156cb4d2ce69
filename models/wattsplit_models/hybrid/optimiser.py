"""SOAP: Adam, run in the eigenvectors of each matrix's gradient covariance."""

import numpy as np

from wattsplit_models.arrays import Array

BETA_1, BETA_2 = 0.9, 0.99
WEIGHT_DECAY = 0.05
PRECONDITION_EVERY = 32  # steps between new eigenvectors, once the first few are past


class Soap:
    """Changes one matrix, or a stack of them, in place."""

    def __init__(self, weights: Array) -> None:
        self.weights, self.steps = weights, 0
        self.mean, self.square = np.zeros_like(weights), np.zeros_like(weights)
        self.covariances = [self.mean @ self.mean.mT, self.mean.mT @ self.mean]
        self.eigenvectors = self.covariances

    def step(self, gradient: Array, rate: float) -> None:
        self.steps += 1
        if self.steps % 2 or self.steps < 20:
            for covariance, side in zip(self.covariances, (gradient, gradient.mT), strict=True):
                covariance *= 0.97
                covariance += side @ side.mT
                np.einsum("...ii->...i", covariance)[:] += 1e-14  # or it decays into denormals
        if self.steps in (1, 3, 8, 16) or self.steps % PRECONDITION_EVERY == 0:
            self.eigenvectors = [np.linalg.eigh(covariance)[1] for covariance in self.covariances]
        left, right = self.eigenvectors
        self.mean += (1 - BETA_1) * (gradient + 1e-20 - self.mean)
        self.square += (1 - BETA_2) * ((left.mT @ gradient @ right) ** 2 + 1e-20 - self.square)
        update = np.clip(left.mT @ self.mean @ right / (np.sqrt(self.square) + 1e-8), -5, 5)
        bias_correction = (1 - BETA_2**self.steps) ** 0.5 / (1 - BETA_1**self.steps)
        self.weights *= 1 - rate * WEIGHT_DECAY
        self.weights -= rate * bias_correction * (left @ update @ right.mT)
