"""What one message says about one meter."""

from typing import NamedTuple, TypedDict


class Piece(TypedDict, total=False):
    """What `join` needs of a message from a configured source."""

    source: str
    fields: dict[str, float | None]  # None: the source says that it does not know
    phases: dict[str, list[float | None]]  # None: this message leaves that phase as it was
    registers: dict[str, list[float | None]]  # the kWh of each tariff or phase, as `phases`
    is_timed: bool
    is_twin: bool  # it has no time, and the source may send the same with one
    is_sparse: bool  # phases that have not come are not there
    is_null: bool  # its phase is not there, or no longer
    is_retained: bool
    is_offline: bool
    is_grid: bool


class Sample(NamedTuple):
    """Plain JSON values, so that it can be journalled."""

    meter: str
    ts: float
    values: dict[str, float]  # for a part of a reading, that part's signed share
    arrival_s: float
    piece: Piece | None = None

    @property
    def is_offline(self) -> bool:
        """Whether the grid meter has gone, so that its last value stands no longer."""
        piece = self.piece
        return piece is not None and piece.get("is_offline", False) and piece["is_grid"]
