"""What the service hands to the HTTP server."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from pathlib import Path

from wattsplit.learning.learner import Learner
from wattsplit.outputs.roll.health import Symptoms
from wattsplit.outputs.roll.roll import Roll
from wattsplit.past.importer import Importer
from wattsplit.settings.web import Tariff
from wattsplit.store.history.recorder import History
from wattsplit_models.model import Model


class UnknownMeter(LookupError):
    pass


def _knows_none(meter: str) -> None:
    raise UnknownMeter


@dataclass(frozen=True)
class Backend:
    """The callables run on the server's threads. `health` and `ready` must not block."""

    metrics: Callable[[], bytes]  # in Prometheus's text format
    health: Callable[[], str | None]  # what is wrong, if anything
    ready: Callable[[], str | None]
    history: History
    tariff: Tariff = field(default_factory=Tariff)
    time_zone: Callable[[str], tzinfo] = lambda meter: UTC
    model: Callable[[str], Model | None] = lambda meter: None
    model_labels: Callable[[str], dict[str, str]] = lambda meter: {}  # without loading it again
    learner: Learner | None = None
    importer: Importer | None = None
    roll: Roll | None = None  # a cluster has one, in one of its processes
    roll_problem: Callable[[], str | None] = lambda: None  # why it cannot be asked here and now
    symptoms: Callable[[], Symptoms] = Symptoms
    state_dir: Path | None = None
    # Returns when all is erased. Raises UnknownMeter, or an OSError that says what is in the way.
    forget: Callable[[str], None] = _knows_none
    outlasting: Callable[[str], list[str]] = lambda meter: []  # sentences: what `forget` leaves
    # By model id, so that a list of meters need not load each one's model.
    is_builtin: dict[str, bool] = field(default_factory=dict)
