"""Trains the built-in `hybrid` model, with the gradient and optimiser that homes use."""

from collections.abc import Iterator
from itertools import compress, islice

import numpy as np

from pretraining.homes import by_kind, prepared_homes
from wattsplit_models import minutes as m
from wattsplit_models.appliance import Appliance
from wattsplit_models.arrays import Array, unnest
from wattsplit_models.engines.hybrid import Hybrid, to_arrays
from wattsplit_models.generation import Generation
from wattsplit_models.home import Home
from wattsplit_models.hybrid.chain import fit_chain
from wattsplit_models.hybrid.features import describe_all, input_count
from wattsplit_models.hybrid.gradient import Batch, gradient, new_weights
from wattsplit_models.hybrid.network import FORWARD_BLOCKS, Weights
from wattsplit_models.hybrid.stages import Settings
from wattsplit_models.hybrid.states import States, fit_states
from wattsplit_models.hybrid.trainer import NetworkTrainer
from wattsplit_models.kinds import KINDS
from wattsplit_models.model import Model
from wattsplit_models.pattern.extraction import fit_patterns

WIDTH, CELLS = 128, 96  # a meter's state grows with both
STREAMS, SPAN_MIN, SPANS = 20, 120, 18  # a step sees one span of each stream
_CALM_W, _CALM_KEPT = 300, 0.3  # a span in which the load moves less teaches little
CHECKPOINT_STEPS = 500
_CAR_DOUBT = 1.5  # taken off the log odds that a car is charging, after training
CENSUS_HOMES = 400  # on which the states, the chain and the patterns are fitted

# The watts above which each kind is on, the pause that ends its run, and the share of its minutes
# that the loss counts. What runs for hours would otherwise drown what runs for minutes.
_KINDS = {
    "kettle": (100, 3, 1.0),
    "microwave": (80, 3, 1.0),
    "dishwasher": (18, 20, 1.0),
    "washing_machine": (18, 12, 1.0),
    "tumble_dryer": (50, 10, 0.8),
    "fridge": (20, 3, 0.2),
    "cooking": (100, 15, 0.6),
    "electric_shower": (200, 3, 1.0),
    "water_heater": (200, 3, 0.5),
    "ev_charger": (200, 10, 0.4),
    "heat_pump": (150, 3, 0.35),
    "space_heater": (150, 15, 0.35),
}
APPLIANCES = tuple(Appliance(name, *_KINDS[name][:2]) for name in KINDS)
_COUNTED = np.array([_KINDS[name][2] for name in KINDS])

SETTINGS = Settings(
    # Closest where kettles, microwaves and the heaters of washers differ.
    knots_w=np.concatenate(
        [np.geomspace(12, 700, 11), np.geomspace(850, 3300, 15), np.geomspace(3800, 11_000, 6)]
    ).astype(np.float32),
    # With no usual voltage, current counts only where the meter gives its voltage too.
    usual=np.array([60_000, np.nan, 1]),
    columns=np.zeros(0, np.int64),
    # The chain is an average over all homes, so it counts for less than a home's own would.
    evidence_weights=np.array([1.0, 0.8, 0.08, 0.25, 0.15, 0.05, 0.3]),
    calibration=np.array([[1.0, 0.0]] * 2),
)


def train(steps: int, rate: float, seed: int, start: Model | None = None) -> Iterator[Model]:
    """The model at each checkpoint, ending with the finished one."""
    rng = np.random.default_rng(seed)
    engine = Hybrid(start.engine.arrays) if start else _untrained(rng)
    trainer = NetworkTrainer(
        Weights(*(stack[0].copy() for stack in engine.weights)), rate, steps, rng
    )
    states, chain, patterns = engine.states, engine.chain, unnest("pattern", engine.arrays)
    batches = _batches(engine, prepared_homes(SPANS * SPAN_MIN, seed + 1), rng)
    for done, (batch, cells) in enumerate(islice(batches, steps), 1):
        trainer.step(gradient(trainer.weights, engine.states, batch, cells))
        if done % CHECKPOINT_STEPS == 0 or done == steps:
            weights = _as_ensemble(trainer.average)
            arrays = to_arrays(weights, _doubting_cars(states), chain, SETTINGS, patterns)
            yield Model("hybrid", APPLIANCES, Hybrid(arrays), Generation({}), {"builtin": True})


def _untrained(rng: np.random.Generator) -> Hybrid:
    homes = list(islice(prepared_homes(1440, 0), CENSUS_HOMES))
    power_w = np.concatenate([by_kind(home) for home in homes])
    remainder_w = np.concatenate([home.minutes[:, m.LOAD_W] for home in homes]) - power_w.sum(1)
    on_w = np.array([appliance.on_w for appliance in APPLIANCES], float)
    states = fit_states(power_w, on_w)
    chain = fit_chain(states, power_w, remainder_w)
    chain.is_seen[:] = True  # the simulator cannot say what is odd in a real home
    ts = np.arange(len(power_w)) * m.MINUTE_S
    weights = new_weights(input_count(SETTINGS.knots_w), WIDTH, CELLS, len(states.level_w), rng)
    # Some cells must last for a day, to tell what sort of home this is.
    weights.gate_bias[:FORWARD_BLOCKS] = np.linspace(1.2, -2.6, CELLS)
    patterns = fit_patterns(ts, power_w, on_w, remainder_w)
    return Hybrid(to_arrays(_as_ensemble(weights), states, chain, SETTINGS, patterns))


def _doubting_cars(states: States) -> States:
    """Real homes have more heaters that run for hours, and fewer cars, than simulated ones."""
    car, log_prior = states.of(KINDS.index("ev_charger")), states.log_prior.copy()
    log_prior[car.start + 1 : car.stop] -= _CAR_DOUBT
    return states._replace(log_prior=log_prior)


def _as_ensemble(weights: Weights) -> Weights:
    """One wide network costs as much as a home's two, and has more room."""
    return Weights(*(array[None].copy() for array in weights))


def _batches(
    engine: Hybrid, homes: Iterator[Home], rng: np.random.Generator
) -> Iterator[tuple[Batch, Array]]:
    """Each batch, and the cells that its streams carry. The streams change homes in turn."""
    cells = np.zeros((FORWARD_BLOCKS, STREAMS, engine.weights.gate_bias.shape[2]), np.float32)
    queues = [_spans(engine, next(homes), rng)[: 1 + i % SPANS] for i in range(STREAMS)]
    while True:
        for stream in range(STREAMS):
            if not queues[stream]:
                queues[stream], cells[:, stream] = _spans(engine, next(homes), rng), 0
        spans = [queue.pop(0) for queue in queues]
        yield Batch(*map(np.concatenate, zip(*spans, strict=True))), cells


def _spans(engine: Hybrid, home: Home, rng: np.random.Generator) -> list[Batch]:
    inputs = np.empty((len(home.minutes), engine.weights.embedding.shape[1]), np.float32)
    describe_all(home.minutes, engine.settings.knots_w, engine.settings.usual, inputs)
    power_w = by_kind(home)
    state = engine.states.label(power_w)
    state[rng.random(state.shape) >= _COUNTED] = -1
    parts = (np.split(part, SPANS) for part in (inputs, state, power_w))
    is_calm = np.ptp(home.minutes[:, m.LOAD_W].reshape(SPANS, -1), axis=1) < _CALM_W
    is_kept = ~is_calm | (rng.random(SPANS) < _CALM_KEPT)
    is_kept[0] = True
    return list(compress(map(Batch, *parts), is_kept))
