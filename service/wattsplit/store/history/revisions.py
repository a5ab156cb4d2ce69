"""What history keeps of the third stage."""

from typing import NamedTuple

from wattsplit.core.runs import Run
from wattsplit_models.arrays import Array, Arrays


class Revision(NamedTuple):
    """How far a meter's history is revised. It is stored together with those minutes."""

    model: str
    read_until: int
    revised_until: int
    generation: bytes
    past: bytes


class Revised(NamedTuple):
    revision: Revision
    ts: Array
    values: tuple[Arrays, Arrays]  # history's own columns, and each appliance's watts
    runs_from: int  # the runs stand for all that start from then on
    runs: list[Run]
    found: tuple[str, ...] | None  # None while it is catching up
