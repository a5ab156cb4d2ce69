"""The routes under /api/meters/ID/learning. Each answers with the meter's state of learning."""

import re
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Annotated, Any

import numpy as np
from pydantic import ConfigDict, Field, field_validator
from starlette.exceptions import HTTPException
from starlette.routing import Route

from wattsplit.learning import status
from wattsplit.learning.learner import Learner
from wattsplit.learning.lessons import LEAST_SWITCH_S, LONGEST_RUN_S, Editor
from wattsplit.settings.sources import SourceSettings
from wattsplit.store.history.blocks import LOAD_W
from wattsplit.web.api import seconds
from wattsplit.web.endpoint import MeterView, P, Parameters, route
from wattsplit_models.catalogue.kind import WATTS_LIMITS
from wattsplit_models.errors import InputError
from wattsplit_models.minutes import DAY_S, MINUTE_S

PATH = "/meters/{meter}/learning"
FRESH_S = 5 * MINUTE_S  # a meter that was heard longer ago cannot show a switch
NO_HISTORY = "it keeps no history (see history.meters)"

Text = Annotated[str, Field(min_length=1, max_length=256)]


class About(Parameters):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    appliance: Text  # its id or its label


class Name(About):
    label: Text


class Merge(About):
    into: Text


class Mark(About):
    """Unix seconds, ISO 8601, or the latest HH:MM, in the meter's zone."""

    start: Text
    stop: Text
    off: bool = False  # it did not run then


class Lend(About):
    plug: SourceSettings

    @field_validator("plug")
    @classmethod
    def _is_a_plug(cls, plug: SourceSettings) -> SourceSettings:
        if plug.field or plug.appliance:
            raise ValueError("a lent plug takes neither `field` nor `appliance`")
        if len(plug.topic) > 256 or not plug.topic.isprintable() or len(plug.channel) > 8:
            raise ValueError("a plug has a topic of up to 256 characters, and up to 8 channels")
        return plug


class Kinds(Parameters):
    kinds: str = Field(max_length=4096)


class Off(Parameters):
    cancel: bool = False


class RollBack(Parameters):
    version: int | None = None  # the one before, by default


def describe(meter: MeterView, _: Parameters) -> status.Json:
    learner = meter.backend.learner
    about: status.Json = {"meter": meter.id, "time_zone": str(meter.zone), "now_ts": _clock(meter)}
    if not (learner and meter.id in learner.meters):
        text = f"it does not learn: {NO_HISTORY}"
        return about | {"phase": "fixed", "waiting_for": "nothing", "text": text, "appliances": []}
    answer = about | status.describe(learner, meter.id, meter.model, meter.hidden, meter.zone)
    if watch := answer["watch"]:
        watch["rise_w"] = round(meter.listing["live"]["load_w"] - watch["before_w"])
        watch["until_ts"] = watch["on_ts"] + LEAST_SWITCH_S
    return answer | {"kinds": list(learner.catalogue)}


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


def switch_on(editor: Editor, meter: MeterView, asked: About) -> None:
    if time.time() - meter.listing["heard_ts"] > FRESH_S:
        raise InputError("the meter has not been heard for 5 minutes, so it would not see this")
    editor.switch_on(asked.appliance, _clock(meter), meter.listing["live"]["load_w"])


def _clock(meter: MeterView) -> float:
    """Ours, to the second, unless the meter is in another time, as in a replay."""
    is_live = abs(meter.listing["heard_ts"] - meter.now) < FRESH_S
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
        raise InputError(f"meter {meter.id} does not learn: {NO_HISTORY}")
    return learner


def _lesson(name: str, parameters: type[P], give: Callable[[Editor, MeterView, P], Any]) -> Route:
    def answer(meter: MeterView, asked: P) -> status.Json:
        try:
            _learner(meter).teach(meter.id, lambda editor: give(editor, meter, asked))
        except OSError as error:
            raise HTTPException(503, f"it could not be stored: {error.strerror}") from error
        return describe(meter, asked)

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
    _lesson("on", About, switch_on),
    _lesson("off", Off, lambda e, meter, off: e.switch_off(_clock(meter), is_cancelled=off.cancel)),
    _lesson("lend", Lend, lambda editor, _, asked: editor.lend(asked.appliance, asked.plug)),
    _lesson("take-back", About, lambda editor, _, asked: editor.take_back(asked.appliance)),
    _lesson("rollback", RollBack, lambda e, meter, asked: e.roll_back(asked.version, meter.now)),
]
