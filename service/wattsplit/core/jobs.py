"""What goes into a fleet and what comes out. All of it is plain data."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from wattsplit.sources.sample import Sample

# The kinds of input, and what their values hold.
READING = "reading"  # the sample's values
TICK = "tick"
SILENCE = "silence"
SWAP = "swap"  # "model": the key of the model
PLUG = "plug"  # "appliance", "power_w" and "hold_s": what its plug reports
UNPLUG = "unplug"  # "appliance"
COMMAND = "command"  # "command" and "id"
COUNTERS = "counters"  # "counters": a copy of them, which they are to be no lower than
EXPIRE = "expire"
FORGET = "forget"  # as EXPIRE, but whatever the meter's state

BLANK = ""  # the key of the model with no appliances

Message = tuple[str, str, bytes]  # meter, the topic's last level, payload
# A meter, when its reading of power arrived, if one did, and how long it may now be quiet: 0 once
# it is silent.
Heard = tuple[str, float | None, float]


class Input(NamedTuple):
    kind: str
    sample: Sample


class Entry(NamedTuple):
    """An input in the journal."""

    seq: int
    kind: str
    sample: Sample


def make_input(kind: str, meter: str, ts: float, **values: Any) -> Input:
    return Input(kind, Sample(meter, ts, values, ts))


VOID = make_input(TICK, "", 0.0)  # stands for an erased input; no meter has that id


def numbered(inputs: Iterable[Input], first_seq: int) -> list[Entry]:
    return [Entry(seq, *each) for seq, each in enumerate(inputs, first_seq)]


def to_rows(inputs: Iterable[Input]) -> list[tuple[Any, ...]]:
    """As both journals store them, in JSON."""
    return [(kind, *sample) for kind, sample in inputs]


def from_rows(rows: Iterable[Sequence[Any]]) -> list[Input]:
    return [Input(kind, Sample(*sample)) for kind, *sample in rows]


def swaps(inputs: Iterable[Input | Entry]) -> list[tuple[str, Any]]:
    """Each swap's meter and model key."""
    samples = (each.sample for each in inputs if each.kind == SWAP)
    return [(sample.meter, sample.values["model"]) for sample in samples]


class Saved(NamedTuple):
    meter: str
    seq: int  # the last entry that the state includes
    model: str
    state: bytes  # empty once the meter has expired or is forgotten


class Problem(NamedTuple):
    kind: str  # model, state or meter
    meter: str
    text: str


@dataclass(slots=True)
class Job:
    """Restoring comes first, and saving last."""

    restore: list[Saved] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)  # those that a state includes are skipped
    settle_s: float = 0.0  # time to spend on windows that are due
    save_before: int = 0  # save meters with an unsaved entry before this one
    save_count: int = 0  # but no more than this
    clock_s: float = 0.0  # rises only while readings can arrive; the timers go by it
    revise_s: float = 0.0  # time to spend on days that are due, after the windows
    save_also: list[str] = field(default_factory=list)  # meters to save now, if they are unsaved


@dataclass(slots=True)
class JobOutput:
    """Store `saved` only once all messages so far are confirmed: no replay will repeat them."""

    messages: list[Message] = field(default_factory=list)
    saved: list[Saved] = field(default_factory=list)
    timers: list[Input] = field(default_factory=list)  # to journal, and hand back as entries
    counters: list[tuple[str, bytes]] = field(default_factory=list)  # by meter, each time they move
    expired: list[str] = field(default_factory=list)
    forgotten: list[str] = field(default_factory=list)
    first_unsaved: float = math.inf  # with `saved` stored, no earlier entry is needed
    windows_due: int = 0
    days_due: int = 0

    # For logs and metrics.
    heard: list[Heard] = field(default_factory=list)
    dropped: list[tuple[str, str]] = field(default_factory=list)  # meter, outcome
    alerts: list[tuple[str, dict[str, Any]]] = field(default_factory=list)  # meter, payload
    problems: list[Problem] = field(default_factory=list)
    counts: Counter[tuple[str, Any]] = field(default_factory=Counter)  # by counter and label
    step_s: list[float] = field(default_factory=list)
    window_s: list[float] = field(default_factory=list)
    distance_w: list[float] = field(default_factory=list)
    unexplained: list[float] = field(default_factory=list)
    active_meters: int = 0
    model_bytes: int = 0

    def merge(self, other: "JobOutput") -> None:
        """Add the work of a fleet that has other meters."""
        first_unsaved = min(self.first_unsaved, other.first_unsaved)
        for part in fields(self):
            setattr(self, part.name, getattr(self, part.name) + getattr(other, part.name))
        self.first_unsaved = first_unsaved
