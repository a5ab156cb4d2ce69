"""Which of a model's appliances are watched, and by what rule. Its meters share the answer."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from wattsplit.core.kinds import kinds_of
from wattsplit.core.watch import heater, programme
from wattsplit.core.watch.fridge import Fridge
from wattsplit.core.watch.heater import Heater
from wattsplit.core.watch.programme import Programme
from wattsplit_models.adaptation.exemplars import recall
from wattsplit_models.model import Model

Watcher = Programme | Heater | Fridge
SORTS: dict[str, type[Watcher]] = {
    **dict.fromkeys(programme.RULES, Programme),
    **dict.fromkeys(heater.RULES, Heater),
    "fridge": Fridge,
}


class Watched(NamedTuple):
    place: int
    name: str
    sort: type[Watcher]
    rule: Any


class Watchlist(NamedTuple):
    everyone: list[Watched]
    programmes: list[Watched]  # of those


_watched: WeakKeyDictionary[Model, Watchlist] = WeakKeyDictionary()


def watched(model: Model) -> Watchlist:
    if not (found := _watched.get(model)):
        everyone = [
            Watched(place, name, SORTS[kind], _rule(model, name, kind))
            for place, (name, kind) in enumerate(kinds_of(model).items())
            if kind in SORTS
        ]
        programmes = [each for each in everyone if each.sort is Programme]
        found = _watched[model] = Watchlist(everyone, programmes)
    return found


def _rule(model: Model, name: str, kind: str) -> programme.RunRule | heater.HeaterRule | None:
    if not (rule := programme.RULES.get(kind)):
        return heater.RULES.get(kind)
    taught = tuple(map(programme.marks_of, recall(model.info, name)[: programme.KEPT_RUNS]))
    rule = rule._replace(taught=taught, heats=min([rule.heats, *(len(run) - 1 for run in taught)]))
    return rule if model.info.get("builtin") else rule._replace(usual_percent=0)
