"""`wattsplit_models.hindsight.network` in PyTorch, on weights of the same names and shapes."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from wattsplit_models.arrays import Arrays
from wattsplit_models.hindsight.inputs import INPUTS, TOKEN_MIN
from wattsplit_models.hindsight.layers import HEADS
from wattsplit_models.hindsight.network import ATTENTION, REACHES
from wattsplit_models.kinds import KINDS

MINUTE_WIDTH, TOKEN_WIDTH = 96, 192
_RARELY_ON = -3  # the log odds that every kind starts at

Tensors = dict[str, Tensor]


def new_weights(rng: np.random.Generator) -> Arrays:
    """Every residual block starts by passing its input on."""
    weights: Arrays = {"told.weight": np.zeros((2 * len(KINDS), TOKEN_WIDTH))}

    def add_linear(name: str, inputs: int, outputs: int, gain: float = 1) -> None:
        weights[f"{name}.weight"] = gain * rng.uniform(-1, 1, (inputs, outputs)) / np.sqrt(inputs)
        weights[f"{name}.bias"] = np.zeros(outputs)

    def add_norm(name: str, width: int) -> None:
        weights[f"{name}.scale"], weights[f"{name}.shift"] = np.ones(width), np.zeros(width)

    add_linear("entry", INPUTS, MINUTE_WIDTH)
    add_linear("down", TOKEN_MIN * MINUTE_WIDTH, TOKEN_WIDTH)
    add_linear("up", TOKEN_WIDTH, TOKEN_MIN * MINUTE_WIDTH)
    add_norm("head.norm", MINUTE_WIDTH)
    add_linear("head", MINUTE_WIDTH, 2 * len(KINDS))
    weights["head.bias"][: len(KINDS)] = _RARELY_ON
    for part, reaches in REACHES.items():
        width = TOKEN_WIDTH if part == "middle" else MINUTE_WIDTH
        for i, reach in enumerate(reaches):
            add_norm(f"{part}.{i}.norm", width)
            if reach == ATTENTION:
                add_linear(f"{part}.{i}.project", width, 3 * width)
            else:
                add_linear(f"{part}.{i}.taps", 3 * width, 2 * width)
            add_linear(f"{part}.{i}.out", width, width, gain=0)
    return weights


def forward(weights: Tensors, inputs: Tensor, told: Tensor) -> Tensor:
    """The head's outputs for every minute: (views, minutes, outputs)."""
    views, length, _ = inputs.shape
    minutes = _stack(weights, "encoder", _linear(weights, "entry", inputs))
    tokens = _linear(weights, "down", minutes.reshape(views, length // TOKEN_MIN, -1))
    tokens = _stack(weights, "middle", tokens + (told @ weights["told.weight"])[:, None])
    minutes = minutes + _linear(weights, "up", tokens).reshape(minutes.shape)
    minutes = _stack(weights, "decoder", minutes)
    return _linear(weights, "head", _norm(weights, "head.norm", minutes))


def _stack(weights: Tensors, part: str, values: Tensor) -> Tensor:
    for i, reach in enumerate(REACHES[part]):
        name = f"{part}.{i}"
        normal = _norm(weights, f"{name}.norm", values)
        if reach == ATTENTION:
            found = _attend(weights, name, normal)
        else:
            found = _convolve(weights, name, normal, reach)
        values = values + _linear(weights, f"{name}.out", found)
    return values


def _convolve(weights: Tensors, name: str, values: Tensor, reach: int) -> Tensor:
    padded = functional.pad(values, (0, 0, reach, reach))
    taps = torch.cat([padded[:, : -2 * reach], values, padded[:, 2 * reach :]], -1)
    signal, gate = _linear(weights, f"{name}.taps", taps).chunk(2, -1)
    return signal * functional.silu(gate)


def _attend(weights: Tensors, name: str, values: Tensor) -> Tensor:
    projected = _linear(weights, f"{name}.project", values).unflatten(-1, (3, HEADS, -1))
    read = functional.scaled_dot_product_attention(*projected.permute(2, 0, 3, 1, 4))
    return read.transpose(1, 2).flatten(2)


def _linear(weights: Tensors, name: str, values: Tensor) -> Tensor:
    return functional.linear(values, weights[f"{name}.weight"].T, weights[f"{name}.bias"])


def _norm(weights: Tensors, name: str, values: Tensor) -> Tensor:
    scale, shift = weights[f"{name}.scale"], weights[f"{name}.shift"]
    return functional.layer_norm(values, scale.shape, scale, shift)
