"""What a user says of a home's kinds, as an array with one of these for each."""

from collections.abc import Iterable

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.errors import InputError
from wattsplit_models.kinds import KINDS

HAS, UNSAID, LACKS = 1, 0, -1


def kind_index(kind: str) -> int:
    if kind not in KINDS:
        raise InputError(f"unknown kind {kind!r}: choose from {', '.join(KINDS)}")
    return KINDS.index(kind)


def say(has: Iterable[str] = (), lacks: Iterable[str] = ()) -> Array:
    said = np.full(len(KINDS), UNSAID, np.int8)
    said[[kind_index(kind) for kind in has]] = HAS
    for kind in lacks:
        if said[kind_index(kind)] == HAS:
            raise InputError(f"a home cannot both have and lack {kind}")
        said[kind_index(kind)] = LACKS
    return said


NOTHING_SAID = say()
