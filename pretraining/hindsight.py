"""Trains the hindsight network, on a GPU if there is one."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from pretraining import twin
from pretraining.homes import by_kind, prepared_homes
from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array, Arrays
from wattsplit_models.hindsight.inputs import describe, floor, unbroken
from wattsplit_models.home import Home
from wattsplit_models.kinds import KINDS

VIEW_MIN = 3600  # as long as the view from which a day is revised
CHECKPOINT_STEPS = 100
ON_W = 15
LOCAL_CLOCK = 0.6  # the chance that the home's time zone is known
_WORKER_SEEDS = 1000

# Brief and small loads count for more, or those that run for hours would drown them.
_IMPORTANCE = {"kettle": 1.5, "microwave": 2, "dishwasher": 1.5, "washing_machine": 2}
_IMPORTANCE |= {"electric_shower": 0.7, "water_heater": 0.5, "space_heater": 0.5}
_IMPORTANCE |= {"ev_charger": 0.4, "heat_pump": 0.4, "fridge": 0.6}
_KIND_WEIGHTS = np.array([_IMPORTANCE.get(kind, 1) for kind in KINDS])


class Example(NamedTuple):
    """Arrays for one home, or tensors with a first axis for several."""

    inputs: Array  # (n, INPUTS)
    told: Array  # (2 kinds,)
    load_w: Array  # (n, 1)
    power_w: Array  # (n, kinds)
    care: Array  # (n, 1) the weight of on against off: more while much is running
    counts: Array  # (n, kinds) the weight of the whole loss; 0 in a gap


class Examples(IterableDataset):
    def __init__(self, seed: int) -> None:
        self.seed = seed

    def __iter__(self) -> Iterator[Example]:
        worker = get_worker_info()
        seed = 2 * (_WORKER_SEEDS * (self.seed + 1) + (worker.id if worker else 0))
        rng = np.random.default_rng(seed)
        local, anywhere = prepared_homes(VIEW_MIN, seed, 0), prepared_homes(VIEW_MIN, seed + 1)
        while True:
            yield _example(next(local if rng.random() < LOCAL_CLOCK else anywhere), rng)


def train(
    steps: int, rate: float, seed: int, views: int, workers: int, start: Arrays | None = None
) -> Iterator[Arrays]:
    """The weights at each checkpoint, ending with the finished ones."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    weights = {
        name: torch.tensor(array, dtype=torch.float32, device=device, requires_grad=True)
        for name, array in (start or twin.new_weights(np.random.default_rng(seed))).items()
    }
    optimisers = _optimisers(weights)
    batches = DataLoader(Examples(seed), views, num_workers=workers)
    for done, batch in enumerate(islice(batches, steps), 1):
        _loss(weights, Example(*(part.to(device) for part in batch)), device).backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
        share = min(done / min(200, steps / 10), 1, (1 - (done - 1) / steps) / 0.7)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * share
            optimiser.step()
            optimiser.zero_grad()
        if done % CHECKPOINT_STEPS == 0 or done == steps:
            yield {name: value.detach().half().cpu().numpy() for name, value in weights.items()}


def _optimisers(weights: twin.Tensors) -> list[torch.optim.Optimizer]:
    """Muon for the inner matrices, and Adam for the rest."""
    inner = {name for name in weights if weights[name].ndim == 2} - {"head.weight", "told.weight"}
    matrices = [weights[name] for name in weights if name in inner]
    others = [weights[name] for name in weights if name not in inner]
    return [
        torch.optim.Muon(matrices, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
        torch.optim.Adam(others, betas=(0.9, 0.98)),
    ]


def _loss(weights: twin.Tensors, batch: Example, device: str) -> Tensor:
    with torch.autocast(device, torch.bfloat16):
        outputs = twin.forward(weights, batch.inputs, batch.told)
    log_odds, share = outputs.float().chunk(2, -1)
    is_on = torch.gt(batch.power_w, ON_W).float()
    wrong = functional.binary_cross_entropy_with_logits(log_odds, is_on, reduction="none")
    miss_w = (share.sigmoid() * batch.load_w - batch.power_w).abs()
    return ((wrong * batch.care + is_on * miss_w / 250) * batch.counts).mean()


def _example(home: Home, rng: np.random.Generator) -> Example:
    ts = home.minutes[:, m.TS]
    rows = unbroken(home.minutes)[0][:VIEW_MIN]
    load_w = home.minutes[rows, m.LOAD_W]
    # Half of the users say nothing. The rest say some of what they have, and less of what not.
    has = np.isin(KINDS, home.names)
    is_said = rng.random(len(KINDS)) < rng.random() * (rng.random() < 0.5)
    parts = (
        describe(load_w, ts[0] % m.DAY_S / m.MINUTE_S),
        np.concatenate([is_said & has, is_said & ~has & (rng.random() < 0.5)]),
        load_w[:, None],
        np.minimum(by_kind(home)[rows], load_w[:, None]),
        0.5 + np.minimum((load_w - floor(load_w, 240)) / 500, 6)[:, None],
        np.outer(np.diff(rows, prepend=-1) > 0, _KIND_WEIGHTS),
    )
    return Example(*(part.astype(np.float32) for part in parts))
