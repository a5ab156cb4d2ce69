"""From a home to a model."""

from pathlib import Path

from wattsplit.importing.catalogue import read_kinds
from wattsplit.importing.homes import load
from wattsplit.importing.series import log
from wattsplit.library.meters import MeterData
from wattsplit.library.model import TrainedModel
from wattsplit_models.adaptation.teaching import train_taught
from wattsplit_models.discovery.guessing import builtin_kind
from wattsplit_models.engine import Progress, check_engine
from wattsplit_models.errors import InputError
from wattsplit_models.home import Home
from wattsplit_models.hybrid.intervals import LARGE, TOO_FAR_APART, is_interval
from wattsplit_models.judging import doubts
from wattsplit_models.minutes import MINUTE_S
from wattsplit_models.scoring import as_slower

NO_APPLIANCES = "the data has no appliance's column: add one, or a plug's file"


class Recipe:
    """How to train. It is checked when it is made, so that a mistake is told before any reading."""

    def __init__(
        self,
        engine: str,
        location: tuple[float, float] | None,
        every: int | None,
        kinds: str | None = None,
        catalogue: Path | None = None,
        volts: int | None = None,
    ) -> None:
        check_engine(engine)
        if location is not None and not (
            len(location) == 2 and abs(location[0]) <= 90 and abs(location[1]) <= 180
        ):
            raise InputError(f"--location takes latitude and longitude, not {location!r}")
        if every is not None and every not in range(1, 61):
            raise InputError(f"--every takes 1 to 60 minutes, not {every!r}")
        self.engine, self.location, self.every = engine, location, every
        self.lessons, self.catalogue = read_kinds(kinds, catalogue, volts)

    def thinned(self, home: Home) -> Home:
        return home if self.every is None else as_slower(home, MINUTE_S * self.every)

    def train(self, home: Home, progress: Progress = lambda share: None) -> TrainedModel:
        if not home.names and not self.lessons:
            raise InputError(f"{NO_APPLIANCES}, or name the appliances with --kinds")
        self._warn(home)
        model = train_taught(
            self.thinned(home),
            self.lessons,
            self.catalogue,
            self.engine,
            location=self.location,
            progress=progress,
        )
        return TrainedModel.of(model)

    def _warn(self, home: Home) -> None:
        """A search finds something like almost any kind, so its finding runs proves nothing."""
        kinds = {
            lesson.name: builtin_kind(lesson.kind or lesson.name, self.catalogue)
            for lesson in self.lessons
            if lesson.name not in home.names
        }
        for doubt in doubts(kinds.values(), home.minutes):
            log.warning("%s", doubt)
        small = [name for name, kind in kinds.items() if kind not in LARGE]
        if small and is_interval(home.minutes):
            log.warning("%s", f"{TOO_FAR_APART}, so what is found of {', '.join(small)} is a guess")

    def train_meter(self, data: MeterData) -> TrainedModel:
        return self.train(load(data.tables, data.options).home)
