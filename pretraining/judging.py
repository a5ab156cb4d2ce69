"""Fits the judge. Simulated homes are taken apart, and put together again in many more ways."""

from collections.abc import Iterator
from datetime import UTC
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array, Arrays
from wattsplit_models.generation import Generation
from wattsplit_models.hindsight import shared
from wattsplit_models.hindsight.days import views
from wattsplit_models.hindsight.said import NOTHING_SAID
from wattsplit_models.hindsight.work import complete
from wattsplit_models.judging import weight
from wattsplit_models.judging.days import features_of
from wattsplit_models.judging.features import DAY_MIN, LEAD_MIN, SPAN_MIN, day_features, means
from wattsplit_models.judging.network import FADING, THINGS, inputs, log_odds, opinion
from wattsplit_models.simulate import planting
from wattsplit_models.simulate.metering import Metering
from wattsplit_models.simulate.population import random_home

DAYS = 30
FIRST_SEED = 5 * 10**8  # of homes that no benchmark draws
OWNED = (0.18, 0.22, 0.25, 0.18)  # by THINGS
PERIODS_MIN = {1: 0.36, 5: 0.05, 10: 0.02, 15: 0.3, 20: 0.01, 30: 0.19, 60: 0.07}
HIDDEN, EPOCHS = (128, 48), 16


class Stock(NamedTuple):
    backgrounds: list[Array]  # each is (DAYS * DAY_MIN,) watts, from a midnight
    things: dict[str, list[Array]]


class Examples(NamedTuple):
    usual: Array  # (n, COUNT)
    days: Array  # (n,) as they have faded
    has: Array  # (n, THINGS)


def train(homes: int, seed: int) -> Arrays:
    rng, second_rng = np.random.default_rng(seed).spawn(2)
    weights = fit(examples(stock(homes // 30, seed, rng), homes, rng), rng)
    return weights | {"joint": fit_joint(weights, opinions(homes // 120, seed + 1, second_rng))}


def stock(homes: int, seed: int, rng: Generator) -> Stock:
    made = Stock([], {thing: [] for thing in THINGS})
    for number in range(homes):
        meter = Metering(aperture=rng.choice([1, 1, 1, 0.3, 0.02]), smear=rng.choice([0, 0, 0.2]))
        home_seed = FIRST_SEED + seed * 10**6 + number
        home = random_home((DAYS + 1) * DAY_MIN, home_seed, zone_hours=0, meter=meter)
        first = int(-home.minutes[0, m.TS] % m.DAY_S) // m.MINUTE_S
        home = home.rows(slice(first, first + DAYS * DAY_MIN))
        rest_w = home.minutes[:, m.POWER_W].astype(np.float32)
        for name, power_w in zip(home.names, home.power_w.T, strict=True):
            if name in THINGS:
                made.things[name].append(power_w.copy())
                rest_w -= power_w
        made.backgrounds.append(rest_w)
        if number % 4 == 0:
            sun_w = planting.panels_w(home.minutes[0, m.TS], DAYS, 1000, rng)
            made.things["pv"].append(sun_w.astype(np.float32))
    return made


def examples(stock: Stock, homes: int, rng: Generator) -> Examples:
    rows = [row for _ in range(homes) for row in _examples_of_a_home(stock, rng)]
    usual, days, has = map(np.array, zip(*rows, strict=True))
    # Some homes had other things until a month or two ago.
    changed = np.flatnonzero((days > 10) & (rng.random(len(days)) < 0.3))
    share = FADING ** rng.uniform(40, 90, (len(changed), 1))
    usual[changed] += share * (usual[rng.permutation(changed)] - usual[changed])
    days[changed] = weight(rng.integers(40, 200, len(changed)))
    return Examples(usual, days, has)


def fit(examples: Examples, rng: Generator) -> Arrays:
    values = inputs(examples.usual, examples.days).astype(np.float32)
    mean, spread = values.mean(axis=0), values.std(axis=0) + 0.1
    values = (values - mean) / spread
    network = MLPClassifier(HIDDEN, alpha=0.03, batch_size=256, random_state=0)
    for epoch in range(EPOCHS):
        # Noise keeps it from leaning on what only a simulator gets just so.
        noisy = values + 0.15 * rng.standard_normal(values.shape, np.float32)
        network.partial_fit(noisy, examples.has, classes=range(len(THINGS)))
        network._optimizer.learning_rate_init = 0.003 * (1 - (epoch + 1) / EPOCHS)
    weights, biases = network.coefs_, network.intercepts_
    weights[0] /= spread[:, None]
    biases[0] -= mean @ weights[0]
    named = {"weights": weights, "bias": biases}
    return {f"{name}{i}": each for name, layers in named.items() for i, each in enumerate(layers)}


def opinions(homes: int, seed: int, rng: Generator) -> list[tuple[Array, float, Array, Array]]:
    """After each day of some one-minute meters: the usual day, its days, hindsight's opinion, and
    the truth. They are few, since hindsight takes a thousand times as long."""
    made, rows, generation = stock(homes, seed, rng), [], Generation({})
    for _ in range(homes):
        days, has = rng.choice([3, 5, 7, 14]), rng.random(len(THINGS)) < OWNED
        net_w = _net_w(made, has, days, rng)
        minutes = m.make_minutes(m.MINUTE_S * np.arange(len(net_w)), power_w=net_w)
        generation.prepare(generation.start(), minutes)
        summary, features = shared.new_summary(), []
        for view in views(minutes, UTC):
            if (today := features_of(view)) is not None:
                features.append(today)
            if (count := len(features)) > 1:
                heard = opinion(summary["presence"], count - 1)
                rows.append((_usual(np.array(features)), float(weight(count)), heard, has))
            if view.wanted.stop < len(view.minutes):
                complete(shared.split(view, NOTHING_SAID, summary))
    return rows


def fit_joint(weights: Arrays, rows: list[tuple[Array, float, Array, Array]]) -> Array:
    usual, days, heard, has = map(np.array, zip(*rows, strict=True))
    odds, joint = log_odds(usual, days, weights), []
    for k in range(heard.shape[1]):
        fitted = LogisticRegression(C=0.1).fit(np.c_[odds[:, k], heard[:, k]], has[:, k])
        joint.append([*fitted.coef_[0], *fitted.intercept_])
    return np.array(joint)


def _usual(features: Array) -> Array:
    fading = FADING ** np.arange(len(features))[::-1]
    return (fading @ features / fading.sum()).astype(np.float32)


def _examples_of_a_home(stock: Stock, rng: Generator) -> Iterator[tuple[Array, float, Array]]:
    """What is remembered of it after some of its days."""
    days, has = rng.choice([7, 7, 14, DAYS - 2]), rng.random(len(THINGS)) < OWNED
    period_min = int(rng.choice(list(PERIODS_MIN), p=list(PERIODS_MIN.values())))
    net_w = _net_w(stock, has, days + 2, rng)
    if rng.random() < 0.3:  # a meter whose zone was not given
        net_w = np.roll(net_w, 60 * rng.integers(-12, 12))
    if period_min > 1:
        read_w = net_w[::period_min] if rng.random() < 0.1 else means(net_w, period_min)
        net_w = read_w.repeat(period_min)
    spans_w = sliding_window_view(net_w, SPAN_MIN)[DAY_MIN - LEAD_MIN :: DAY_MIN]
    features = day_features(spans_w.astype(float), period_min)
    for count in map(int, (rng.integers(1, 5), rng.integers(days // 2, days), days)):
        yield _usual(features[:count]), float(weight(count)), has


def _net_w(stock: Stock, has: Array, days: int, rng: Generator) -> Array:
    def pick(traces: list[Array]) -> Array:
        first = DAY_MIN * rng.integers(DAYS - days + 1)
        return traces[rng.integers(len(traces))][first : first + days * DAY_MIN]

    net_w = pick(stock.backgrounds) * np.float32(rng.lognormal(0, 0.08))
    if rng.random() < 0.25:  # a large household
        net_w += pick(stock.backgrounds)
    if rng.random() < 0.15:  # a low standby
        net_w -= rng.uniform(0.3, 0.85) * max(net_w[::7].min(), 0)
    if rng.random() < 0.1:  # lights that burn all night
        net_w += rng.uniform(20, 200) * (np.abs(np.arange(len(net_w)) % DAY_MIN - 750) > 390)
    plain = {
        "ev_charger": (planting.car_w, [2300, 3600, 3600, 7200, 7200, 7200, 11000]),
        "heat_pump": (planting.heat_pump_w, [1200, 1800, 2400, 3200]),
        "water_heater": (planting.water_heater_w, [1200, 2000, 2400, 3000, 3000, 3000, 4500]),
    }
    for (thing, (plant, sizes_w)), is_there in zip(plain.items(), has, strict=False):
        if is_there and rng.random() < 0.5:
            net_w += plant(days, rng.choice(sizes_w) * rng.lognormal(0, 0.04), rng)
        elif is_there:
            net_w += pick(stock.things[thing]) * np.float32(rng.lognormal(0, 0.03))
    if rng.random() < 0.06:  # a power cut
        net_w[(cut := rng.integers(len(net_w))) : cut + rng.integers(10, 400)] = 0
    if has[-1]:
        net_w -= pick(stock.things["pv"]) * np.float32(rng.lognormal(1.1, 0.6))
        if rng.random() < 0.4:  # a meter of import alone, or a battery
            net_w = net_w.clip(min=0)
    return net_w
