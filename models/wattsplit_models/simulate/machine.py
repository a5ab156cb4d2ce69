"""One appliance, drawn from a design: its parts, and the programmes that switch them."""

from dataclasses import dataclass
from typing import NamedTuple

from wattsplit_models.simulate.dice import Dice
from wattsplit_models.simulate.figures import Figures, draw


class Part(NamedTuple):
    """A heater, a motor or the like. All but the watts and the minutes are shares."""

    watts: float
    var: float = 0  # reactive power, for each watt
    spread: float = 0  # how much the watts differ from one step to the next
    flutter: float = 0  # ...from one minute to the next
    drift: float = 0  # ...over some ten minutes
    surge: float = 0  # the excess as a step begins; below zero, the power builds up
    settle_min: float = 1
    period_min: float = 1  # of switching that is too quick to be written as steps
    duty: float = 1


class Step(NamedTuple):
    """Some parts run for a time, or none do. With `steps`, those are taken instead."""

    parts: tuple[Part, ...]
    minutes: float
    vary: float  # how much the minutes differ from run to run
    chance: float
    times: float
    steps: tuple["Step", ...]


@dataclass(frozen=True)
class Machine:
    label: str
    programmes: tuple[Step, ...]  # the first is the favourite
    occasions: tuple[str, ...]  # with none, a thermostat repeats the programme for ever
    per_day: float
    swing: float  # how far the demand on a thermostat moves, as a logarithm
    peak_hour: float


def draw_machine(label: str, design: Figures, dice: Dice) -> Machine:
    parts: dict[str, Part] = {}
    for name, figures in design["parts"].items():
        own = {key: draw(figure, dice) for key, figure in figures.items() if key != "like"}
        parts[name] = parts[figures["like"]]._replace(**own) if "like" in figures else Part(**own)
    programme = {"steps": design["steps"]}
    return Machine(
        label,
        tuple(_draw_step(programme, parts, dice) for _ in range(design.get("programmes", 1))),
        tuple(design.get("occasions", ())),
        *(draw(design.get(key, 0), dice) for key in ("per_day", "swing", "peak_hour")),
    )


def _draw_step(figures: Figures, parts: dict[str, Part], dice: Dice) -> Step:
    used = [parts[name] for name in figures.get("uses", ())]
    if "level" in figures:
        used[0] = used[0]._replace(watts=used[0].watts * draw(figures["level"], dice))
    fitted = [step for step in figures.get("steps", ()) if dice.even() < step.get("fitted", 1)]
    return Step(
        tuple(used),
        minutes=draw(figures.get("minutes", 0), dice),
        vary=draw(figures.get("vary", 0.1), dice),
        chance=figures.get("chance", 1),
        times=draw(figures.get("times", 1), dice),
        steps=tuple(_draw_step(step, parts, dice) for step in fitted),
    )
