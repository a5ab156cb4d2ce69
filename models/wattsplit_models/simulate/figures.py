"""Reads the simulator's YAML files, and draws from the figures in them."""

from bisect import bisect
from functools import cache
from importlib.resources import files
from itertools import accumulate
from typing import Any

import yaml

from wattsplit_models import catalogue
from wattsplit_models.simulate.dice import Dice

Figures = dict[str, Any]
_OVERSHOOT = 0.12  # of a range's width, which leaves one draw in ten outside it


@cache
def read(name: str, volts: int) -> Figures:
    """A file of this package, as it applies to homes on this supply."""
    text = files(__package__).joinpath(f"{name}.yaml").read_bytes()
    return _resolve(yaml.safe_load(text), volts)


def draw(figure: Any, dice: Dice) -> float:
    """A number as it is, [low, high] evenly in the logarithm, or {from, to} evenly."""
    if isinstance(figure, list):
        low, high = figure
        return low * (high / low) ** (dice.even() + _OVERSHOOT * dice.normal())
    if isinstance(figure, dict):
        return dice.between(figure["from"], figure["to"])
    return figure


def choose(options: Figures, dice: Dice) -> Figures:
    """One of the named options, by their `share`."""
    values = list(options.values())
    totals = list(accumulate(option.get("share", 1) for option in values))
    return values[bisect(totals, dice.even() * totals[-1])]


def _resolve(node: Any, volts: int) -> Any:
    if isinstance(node, dict):
        if volts in node:
            return _resolve(node[volts], volts)
        return {key: _resolve(value, volts) for key, value in node.items()}
    if isinstance(node, list):
        return [_resolve(item, volts) for item in node]
    if isinstance(node, str) and "." in node:
        kind, figure = node.split(".")
        return list(getattr(catalogue.builtin()[kind].at(volts), figure))
    return node
