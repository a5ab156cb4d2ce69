"""The routes under /api/meters/ID/learning. Each answers with the meter's state of learning."""

import re
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Annotated, Any

import numpy as np
from pydantic import ConfigDict, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.routing import Route

from wattsplit.learning import status
from wattsplit.learning.learner import Learner
from wattsplit.learning.lessons import LEAST_SWITCH_S, LONGEST_RUN_S, Editor
from wattsplit.settings.sources import SourceSettings, presets
from wattsplit.sources.plug import check_one_device
from wattsplit.store.history.blocks import LOAD_W
from wattsplit.web.api import seconds
from wattsplit.web.endpoint import MeterView, P, Parameters, route
from wattsplit.web.runs import finished
from wattsplit_models.catalogue.kind import WATTS_LIMITS
from wattsplit_models.errors import InputError, first_fault
from wattsplit_models.minutes import DAY_S, MINUTE_S

PATH = "/meters/{meter}/learning"
FRESH_S = 5 * MINUTE_S  # a meter that was heard longer ago cannot show a switch
NO_HISTORY = "it keeps no history (switch that on, on its page)"
IN_A_CLUSTER = "a cluster keeps no history to learn from (use `train` and `assign`)"

Text = Annotated[str, Field(min_length=1, max_length=256)]


class About(Parameters):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    appliance: Text  # its id or its label


class Name(About):
    label: str = Field(max_length=256)


class Merge(About):
    into: Text


class Mark(About):
    """Unix seconds, ISO 8601, or the latest HH:MM, in the meter's zone."""

    start: Text
    stop: Text
    off: bool = False  # it did not run then


class On(About):
    replace: bool = False  # another that is still being watched


class Lend(About):
    plug: dict[str, Any]


class Kinds(Parameters):
    kinds: str = Field(max_length=4096)


class Off(Parameters):
    cancel: bool = False


class Undo(Parameters):
    lesson: int | None = None  # the latest, by default


class RollBack(Parameters):
    version: int | None = None


def describe(meter: MeterView, _: Parameters) -> status.Json:
    learner = meter.backend.learner
    about: status.Json = {"meter": meter.id, "time_zone": str(meter.zone), "now_ts": _clock(meter)}
    if not (learner and meter.id in learner.meters):
        text = f"it does not learn: {NO_HISTORY if learner else IN_A_CLUSTER}"
        return about | {"phase": "fixed", "waiting_for": "nothing", "text": text, "appliances": []}
    answer = about | status.describe(learner, meter.id, meter.model, meter.hidden, meter.zone)
    if watch := answer["watch"]:
        watch["rise_w"] = round(meter.listing["live"]["load_w"] - watch["before_w"])
        watch["until_ts"] = watch["on_ts"] + LEAST_SWITCH_S
    week = max(meter.now - 7 * DAY_S, learner.since_ts(meter.id)), meter.now
    runs = finished(meter, *week)
    for each in answer["appliances"]:
        each["last_week"] = _summed([run for run in runs if run["appliance"] == each["id"]])
    return answer | {"kinds": list(learner.catalogue), "presets": list(presets())}


def _summed(runs: list[status.Json]) -> status.Json:
    minutes = round(np.median([run["duration_s"] for run in runs]) / MINUTE_S) if runs else None
    kwh = round(sum(run["energy_kwh"] for run in runs), 2)
    return {"runs": len(runs), "minutes": minutes, "energy_kwh": kwh}


def review(meter: MeterView, query: Parameters) -> status.Json:
    _learner(meter).ask(meter.id)
    return describe(meter, query)


def mark(editor: Editor, meter: MeterView, asked: Mark) -> None:
    stop = min(_moment("stop", asked.stop, meter, meter.now + 3600), meter.now)
    start = _moment("start", asked.start, meter, stop)
    if not 0 < stop - start <= (28 * DAY_S if asked.off else LONGEST_RUN_S):
        longest = "28 days" if asked.off else f"{LONGEST_RUN_S // 3600} hours: mark one run"
        raise InputError(f"start must be in the past and before stop, by at most {longest}")
    start, stop = start // MINUTE_S * MINUTE_S, -(-stop // MINUTE_S) * MINUTE_S
    ts, _, values = meter.reader.rows(meter.id, MINUTE_S, start - 120, stop + 120, ())
    inside_w = values[(start <= ts) & (ts < stop), LOAD_W]
    if not len(inside_w):
        raise InputError("the meter has no readings in that time")
    if not asked.off and inside_w.max() - np.min(values[:, LOAD_W]) < WATTS_LIMITS[0]:
        raise InputError("the load does not rise in that time: mark a run from start to end")
    editor.mark(asked.appliance, start, stop, is_absence=asked.off)


def switch_on(editor: Editor, meter: MeterView, asked: On) -> None:
    if not meter.listing["live"] or time.time() - meter.heard_ts > FRESH_S:
        raise InputError("the meter has not been heard for 5 minutes, so it would not see this")
    load_w = meter.listing["live"]["load_w"]
    editor.switch_on(asked.appliance, _clock(meter), load_w, replace=asked.replace)


def switch_off(editor: Editor, meter: MeterView, asked: Off) -> None:
    watch, now_ts = editor.state.watch, _clock(meter)
    editor.switch_off(now_ts, is_cancelled=asked.cancel)
    if watch and not asked.cancel:
        start = int(watch.on_ts) // MINUTE_S * MINUTE_S
        load_w = meter.reader.rows(meter.id, MINUTE_S, start, int(now_ts), ()).values[:, LOAD_W]
        if not (load_w >= watch.before_w + WATTS_LIMITS[0]).any():
            raise InputError(
                f"the load has not risen since {watch.appliance} was switched on: "
                "leave it on for longer, or cancel"
            )


def lend(editor: Editor, _: MeterView, asked: Lend) -> None:
    check_one_device(str(asked.plug.get("topic")))
    try:
        plug = SourceSettings.model_validate(asked.plug)
    except ValidationError as error:
        fault = first_fault(error)
        setting = " ".join(map(str, fault.place)) or "settings"
        raise InputError(f"the plug's {setting} will not do: {fault.cause}") from None
    if plug.field or plug.appliance:
        raise InputError("a lent plug takes neither `field` nor `appliance`")
    if len(plug.topic) > 256 or not plug.topic.isprintable() or len(plug.channel) > 8:
        raise InputError("a plug has a topic of up to 256 characters, and up to 8 channels")
    editor.lend(asked.appliance, plug)


def roll_back(editor: Editor, _: MeterView, asked: RollBack) -> None:
    if asked.version is not None:
        raise InputError("models have no versions now: undo the lesson that was wrong")
    editor.undo(None)


def _clock(meter: MeterView) -> float:
    """Ours, to the second, unless the meter is in another time, as in a replay."""
    is_live = abs(meter.heard_ts - meter.now) < FRESH_S
    return round(time.time()) if is_live else meter.now


def _moment(name: str, text: str, meter: MeterView, latest_ts: int) -> int:
    if not (clock := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)", text.strip())):
        return seconds(name, text.strip(), meter.zone)
    latest = datetime.fromtimestamp(latest_ts, meter.zone)
    moment = latest.replace(hour=int(clock[1]), minute=int(clock[2]), second=0)
    return int((moment - timedelta(days=moment > latest)).timestamp())


def _learner(meter: MeterView) -> Learner:
    learner = meter.backend.learner
    if not (learner and meter.id in learner.meters):
        why = NO_HISTORY if learner else IN_A_CLUSTER
        raise InputError(f"meter {meter.id} does not learn: {why}")
    return learner


def _lesson(name: str, parameters: type[P], give: Callable[[Editor, MeterView, P], Any]) -> Route:
    def answer(meter: MeterView, asked: P) -> status.Json:
        before = describe(meter, asked).get("lessons", [])
        try:
            _learner(meter).teach(meter.id, lambda editor: give(editor, meter, asked))
        except OSError as error:
            raise HTTPException(503, f"it could not be stored: {error.strerror}") from error
        after = describe(meter, asked)
        kept = {line["id"] for line in after["lessons"]}
        return after | {"undone": [line for line in before if line["id"] not in kept]}

    return route(f"{PATH}/{name}", answer, parameters, "POST")


ROUTES = [
    route(PATH, describe, Parameters),
    route(f"{PATH}/review", review, Parameters, "POST"),
    _lesson("name", Name, lambda editor, _, asked: editor.name(asked.appliance, asked.label)),
    _lesson("merge", Merge, lambda editor, _, asked: editor.merge(asked.appliance, asked.into)),
    _lesson("dismiss", About, lambda editor, _, asked: editor.dismiss(asked.appliance)),
    _lesson("restore", About, lambda editor, _, asked: editor.restore(asked.appliance)),
    _lesson("kinds", Kinds, lambda editor, _, asked: editor.kinds(asked.kinds)),
    _lesson("mark", Mark, mark),
    _lesson("unmark", About, lambda editor, _, asked: editor.unmark(asked.appliance)),
    _lesson("on", On, switch_on),
    _lesson("off", Off, switch_off),
    _lesson("lend", Lend, lend),
    _lesson("take-back", About, lambda editor, _, asked: editor.take_back(asked.appliance)),
    _lesson("undo", Undo, lambda editor, _, asked: editor.undo(asked.lesson)),
    _lesson("rollback", RollBack, roll_back),
    _lesson("fresh-start", Parameters, lambda editor, meter, _: editor.start_afresh(meter.now)),
]
