"""Labels for the built-in kinds, which the hindsight network gives with no example."""

from collections.abc import Collection, Sequence
from datetime import UTC, tzinfo
from typing import NamedTuple

from wattsplit_models.arrays import Array, Arrays
from wattsplit_models.catalogue import Catalogue, lookup
from wattsplit_models.discovery.lessons import Lesson
from wattsplit_models.hindsight.labelling import label
from wattsplit_models.kinds import KINDS

# The catalogue's kinds that the network knows under a wider name.
_WIDER = {"oven": "cooking", "air_conditioner": "heat_pump", "heat_pump_dryer": "tumble_dryer"}


class Guesses(NamedTuple):
    kinds: dict[str, str]  # appliance -> its built-in kind; no two share one
    power_w: Arrays  # appliance -> (n,)
    has: tuple[str, ...]  # the kinds that the user vouches for
    lacks: tuple[str, ...]


NO_GUESSES = Guesses({}, {}, (), ())


def guess(
    prepared: Array,
    lessons: Sequence[Lesson],
    catalogue: Catalogue,
    *,
    every_kind: bool = False,
    forget: Collection[str] = (),
    zone: tzinfo = UTC,
) -> Guesses:
    """With `every_kind`, those that no lesson speaks of are looked for too, under their names."""
    taught: dict[str, Lesson] = {}
    for lesson in sorted(lessons, key=lambda lesson: lesson.name not in KINDS):
        if kind := _kind_of(lesson, catalogue):
            taught.setdefault(kind, lesson)
    kinds = {lesson.name: kind for kind, lesson in taught.items()}
    if every_kind:  # in the built-in model's order
        kinds = {taught[kind].name if kind in taught else kind: kind for kind in KINDS}
    if not kinds:
        return NO_GUESSES
    has = tuple(kind for kind, lesson in taught.items() if not _only_denies(lesson))
    lacks = tuple(kind for kind in KINDS if kind in forget and kind not in taught)
    stated_w = {kind: w for kind, lesson in taught.items() if (w := _stated_w(lesson, catalogue))}
    power_w = label(prepared, has, lacks, stated_w, zone).power_w
    columns = {name: power_w[:, KINDS.index(kind)].astype(float) for name, kind in kinds.items()}
    return Guesses(kinds, columns, has, lacks)


def builtin_kind(name: str, catalogue: Catalogue) -> str | None:
    """The built-in kind that a name such as "Dryer" stands for, if any."""
    known = lookup(catalogue, name)
    kind = known and _WIDER.get(known.name, known.name)
    return kind if kind in KINDS else None


def _kind_of(lesson: Lesson, catalogue: Catalogue) -> str | None:
    if lesson.signatures and lesson.name not in KINDS:  # a discovery's id says nothing
        return builtin_kind(lesson.kind or lesson.label, catalogue)
    return builtin_kind(lesson.kind or lesson.name, catalogue)


def _stated_w(lesson: Lesson, catalogue: Catalogue) -> float | None:
    """A user's catalogue may give it, as one figure in place of a range."""
    known = lookup(catalogue, lesson.kind or lesson.name)
    return lesson.watts or (known.watts[0] if known and len(set(known.watts)) == 1 else None)


def _only_denies(lesson: Lesson) -> bool:
    return bool(lesson.absences) and not (lesson.kind or lesson.watts or lesson.has_examples)
