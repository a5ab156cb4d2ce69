"""Whether a home has a car, a heat pump, an electric water heater or panels.

Each day's features join the home's usual day, which fades. A small network judges by that.
On a one-minute meter, what hindsight has found is then weighed in.
"""

from collections.abc import Iterable
from datetime import UTC, date, tzinfo
from typing import Literal, NotRequired, TypedDict

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.hindsight import shared
from wattsplit_models.hindsight.days import local_day, views
from wattsplit_models.hindsight.guess import View
from wattsplit_models.hindsight.layers import sigmoid
from wattsplit_models.hindsight.said import NOTHING_SAID
from wattsplit_models.hindsight.work import complete
from wattsplit_models.hybrid.intervals import is_interval
from wattsplit_models.judging import evidence
from wattsplit_models.judging.days import features_of, metered_pv_kwh
from wattsplit_models.judging.features import COUNT, PERIOD
from wattsplit_models.judging.known import known
from wattsplit_models.judging.network import FADING, THINGS, joined, log_odds, opinion
from wattsplit_models.judging.seasons import WINTER, season
from wattsplit_models.minutes import TS
from wattsplit_models.model import Model

# All that is remembered. Zeros mean that nothing is.
MEMORY = np.dtype(
    [
        ("usual", "<f2", COUNT),
        ("days", "<u2"),
        ("chances", "<f2", len(THINGS)),
        ("winter_days", "u1"),
        ("heat_pump", "<f2", 2),  # its chance in each season, since it may rest in the other
        ("metered_kwh", "<f2"),  # of PV, in a usual day
    ]
)
NEW_MEMORY = bytes(MEMORY.itemsize)

YES_FROM, NO_UNDER = 0.7, 0.25
YES_DAYS, NO_DAYS = 2, 5  # at least
PRIOR = 0.2
_SUREST = 0.99  # real homes hold what no simulator does
_RESTING = 0.1  # the chance of a heat pump that has had no reason to run yet
_LEAST_PV_KWH = 0.02
_LARGEST = float(np.finfo(np.float16).max)


class Judgement(TypedDict):
    answer: Literal["yes", "no", "unsure"]
    confidence: float  # the probability that the home has it
    evidence: str
    is_registered: NotRequired[bool]  # of panels: whether their output is metered


def weigh(saved: bytes, view: View, day: date, zone: tzinfo, seen: Array | None) -> bytes:
    """The memory, with the view's day in it. `seen` is hindsight's PRESENCE before that day, if
    it looks for the built-in kinds."""
    memory = np.frombuffer(bytearray(saved), MEMORY).reshape(())
    today_kwh = min(metered_pv_kwh(view), _LARGEST)
    memory["metered_kwh"] = max(FADING * memory["metered_kwh"], today_kwh)
    if (features := features_of(view)) is None:
        return memory.tobytes()
    memory["days"] = days = min(int(memory["days"]) + 1, 0xFFFF)
    usual = memory["usual"].astype(float)
    usual += (features.clip(-_LARGEST, _LARGEST) - usual) / weight(days)
    [odds] = log_odds(usual[None], weight(days))
    if seen is not None and days > 1 and seen["likely_wh"].any() and features[PERIOD] == 0:
        odds = joined(odds, opinion(seen, days - 1))
    memory["usual"], memory["chances"] = usual, sigmoid(odds).clip(1 - _SUREST, _SUREST)
    if (now := season(day, zone)) is not None:
        memory["winter_days"] = min(int(memory["winter_days"]) + (now == WINTER), NO_DAYS)
        if days >= NO_DAYS:
            chance = memory["chances"][THINGS.index("heat_pump")]
            memory["heat_pump"][now] += (1 - FADING) * (chance - memory["heat_pump"][now])
    return memory.tobytes()


def judge(saved: bytes, model: Model, day: date, zone: tzinfo) -> dict[str, Judgement]:
    """By THINGS, as of `day`. Of the model, only its plugs and the user's word count."""
    memory = np.frombuffer(saved, MEMORY).reshape(())
    is_registered = bool(memory["metered_kwh"] >= _LEAST_PV_KWH)
    certain = known(model)
    if is_registered:
        certain["pv"] = True, "The panels' output is metered."
    chances = memory["chances"].tolist() if memory["days"] else [PRIOR] * len(THINGS)
    has = {
        thing: _judge(thing, chance, memory, season(day, zone))
        for thing, chance in zip(THINGS, chances, strict=True)
    }
    for thing, (is_there, why) in certain.items():
        has[thing] = _judgement("yes" if is_there else "no", is_there, why)
    has["pv"]["is_registered"] = is_registered
    return has


def judge_minutes(model: Model, minutes: Array, zone: tzinfo = UTC) -> dict[str, Judgement]:
    """A file's checked minutes, judged as the service would on their last day."""
    model.generation.prepare(model.generation.start(), minutes := minutes.copy())
    memory, summary, day = NEW_MEMORY, shared.new_summary(), date.min
    for view in views(minutes, zone):
        day = local_day(view.minutes[view.wanted.start, TS], zone).date
        memory = weigh(memory, view, day, zone, summary["presence"])
        if model.info.get("builtin") and not is_interval(view.minutes):
            complete(shared.split(view, NOTHING_SAID, summary))
    return judge(memory, model, day, zone)


def doubts(kinds: Iterable[str | None], minutes: Array) -> list[str]:
    """What a file's checked minutes show against kinds that the user has listed."""
    listed = set(kinds).intersection(THINGS)
    has = judge_minutes(Model.blank(), minutes) if listed else {}
    return [
        f"{thing} is split because it was listed, but the home seems to have none: "
        f"the chance is {judgement['confidence']:.0%}"
        for thing, judgement in has.items()
        if thing in listed and judgement["confidence"] < PRIOR
    ]


def weight(days: Array | int) -> Array | float:
    """How many days are remembered of so many."""
    return (1 - FADING**days) / (1 - FADING)


def _judge(thing: str, chance: float, memory: Array, now: int | None) -> Judgement:
    days = int(memory["days"])
    if days < (NO_DAYS if chance < NO_UNDER else YES_DAYS):
        return _judgement(
            "unsure", chance, f"It is too soon to tell, after {evidence.count(days, 'whole day')}."
        )
    if thing == "heat_pump" and chance < YES_FROM:
        for then, name in enumerate(("winter", "summer")):
            if then != now and (before := float(memory["heat_pump"][then])) >= YES_FROM:
                return _judgement("yes", before, f"It ran last {name}, and seems to rest now.")
        if chance < NO_UNDER and memory["winter_days"] < NO_DAYS:
            why = evidence.not_seen(thing, days) + " It may rest until winter."
            return _judgement("unsure", chance + (1 - chance) * _RESTING, why)
    if chance < NO_UNDER:
        return _judgement("no", chance, evidence.not_seen(thing, days))
    why = evidence.seen(thing, memory["usual"].astype(float), float(weight(days)), days)
    if chance < YES_FROM:
        return _judgement("unsure", chance, why + " Other things may do that too.")
    return _judgement("yes", chance, why)


def _judgement(answer: Literal["yes", "no", "unsure"], chance: float, why: str) -> Judgement:
    return {"answer": answer, "confidence": round(float(chance), 2), "evidence": why}
