"""The process that does one round: a Task on its input, and then progress and a Result out."""

from zoneinfo import ZoneInfo

import numpy as np

from wattsplit.importing.catalogue import read_catalogue
from wattsplit.learning.folder import Folder
from wattsplit.learning.process import Result, Task, tell_progress, window_start, work
from wattsplit.store.history.reader import HistoryReader
from wattsplit.store.model_files import load_model, save_model
from wattsplit.store.models import try_out
from wattsplit_models.adaptation.retraining import DRIFT_MIN, drift, with_columns
from wattsplit_models.adaptation.review import Outcome, review
from wattsplit_models.adaptation.twins import twins
from wattsplit_models.arrays import Array, Arrays
from wattsplit_models.builtin import builtin_model
from wattsplit_models.decoder import decode
from wattsplit_models.discovery.labelling import EmptyLesson
from wattsplit_models.errors import InputError
from wattsplit_models.home import Home
from wattsplit_models.kinds import KINDS
from wattsplit_models.minutes import DAY_S, FLAGS, HELD, MINUTE_S, TS
from wattsplit_models.model import Model
from wattsplit_models.signals import labels

MAX_OLDER_DAYS = 42  # before the window: those on which something was shown
PLUG_RUN_W = 10  # a plug that has seen no rise of this much has seen no run


def do(task: Task) -> Result:
    current = load_model(task.model) if task.model else builtin_model()
    folder = Folder(task.state_dir, task.meter)
    if task.only_drift:
        return Result(reason="only drift was measured", drift=_drift(current, _home(task, {})))
    home = _home(task, {name: folder.plugs.read(name) for name in task.plugs})
    home, impossible = labels.without_impossible(home)
    problems = {name: labels.explain(count) for name, count in impossible.items()}
    for name in set(task.plugs) - set(home.names) - set(current.names).difference(KINDS):
        problems[name] = "its plug has not seen it run yet"
    same = _twins(task, home, current)
    task = task.model_copy(update={"forget": [*task.forget, *same]})
    outcome = _review(task, home, current, problems)
    served = outcome.model if outcome.verdict.accepted else None
    if served:
        try_out(served)  # here, so that its kernels are compiled before the service needs them
        save_model(served, folder.candidate)
    return Result(
        reason=outcome.verdict.reason,
        has_trained=outcome.model is not None,
        model=served.id if served else None,
        drift=_drift(served, home) if served else outcome.drift,
        discoveries=outcome.discoveries,
        problems=problems,
        twins=same,
    )


def _twins(task: Task, home: Home, current: Model) -> dict[str, str]:
    """Discoveries in the model that a plug measures, asked only until that plug is learned."""
    origins = current.info.get("labels", {})
    new = [n for n in home.names if not origins.get(n, {}).get("source", "").endswith("measured")]
    return twins(home, current, new, [each.id for each in task.known])


def _review(task: Task, home: Home, current: Model, problems: dict[str, str]) -> Outcome:
    """A lesson that teaches nothing is left out, and noted in `problems`."""
    settings, lessons = task.settings, {lesson.name: lesson for lesson in task.lessons}
    while True:
        try:
            return review(
                home,
                list(lessons.values()),
                current,
                builtin=builtin_model() if task.is_builtin else None,
                zone=ZoneInfo(task.zone),
                forget=task.forget,
                known=task.known,
                catalogue=read_catalogue(settings.catalogue, settings.volts),
                engine=settings.engine,
                effort=settings.effort,
                progress=tell_progress,
            )
        except EmptyLesson as error:
            if not lessons.pop(error.appliance, None):
                raise
            advice = "mark a run, or give its kind or watts"
            problems[error.appliance] = f"the load showed nothing of it: {advice}"


def _home(task: Task, plugs: Arrays) -> Home:
    """The latest weeks, and the older days that a lesson or a plug speaks of."""
    reader = HistoryReader(task.state_dir / "history.sqlite")
    start = window_start(reader, task.meter, task.now_ts)
    marked = [ts for each in task.lessons for span in each.marks + each.switches for ts in span]
    older = _days_before(np.array(marked), start)
    older += [day for rows in plugs.values() for day in _days_before(rows[:, 0], start)[:14]]
    days = sorted(list(dict.fromkeys(older))[:MAX_OLDER_DAYS])
    spans = [*((day, day + DAY_S) for day in days), (start, task.now_ts)]
    minutes = np.concatenate([reader.minutes(task.meter, *span)[0] for span in spans])
    minutes = minutes[minutes[:, TS] >= task.since_ts]
    if not len(minutes):
        raise InputError("the meter has no history")
    columns = {}
    for name, rows in plugs.items():
        _, ours, theirs = np.intersect1d(minutes[:, TS], rows[:, 0], return_indices=True)
        if len(ours) and np.ptp(rows[theirs, 1]) >= PLUG_RUN_W:
            columns[name] = np.full(len(minutes), np.nan)
            columns[name][ours] = rows[theirs, 1]
    read_ts = minutes[minutes[:, FLAGS].astype(int) & HELD == 0, TS]
    period_s = float(np.median(np.diff(read_ts, prepend=minutes[0, TS] - MINUTE_S)))
    return with_columns(Home(minutes, (), minutes[:, :0], period_s=period_s), columns)


def _days_before(ts: Array, stop: int) -> list[int]:
    """The latest first."""
    return np.unique(ts[ts < stop] // DAY_S * DAY_S).astype(int).tolist()[::-1]


def _drift(model: Model, home: Home) -> float | None:
    if not model.names:
        return None
    return drift(model, decode(model, home.minutes[-DRIFT_MIN:]).settled)


if __name__ == "__main__":
    work(Task, do)
