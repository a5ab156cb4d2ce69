"""From minutes to a table of each appliance's watts."""

from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from wattsplit.importing.names import split_names
from wattsplit.importing.zones import show, zone_of
from wattsplit.outputs.stages import check_stage
from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.builtin import builtin_model
from wattsplit_models.decoder import SETTLE_S, Decoder, Live, decode
from wattsplit_models.engine import CONFIDENCE, STATE, WATTS, Progress
from wattsplit_models.errors import InputError
from wattsplit_models.hindsight.tuned import LOST_TUNING, is_outdated
from wattsplit_models.home import Home
from wattsplit_models.hybrid.intervals import TOO_FAR_APART, is_interval
from wattsplit_models.kinds import KINDS
from wattsplit_models.model import Model
from wattsplit_models.plugs import with_plugs

if TYPE_CHECKING:
    from wattsplit_models.adaptation.replay import WeeklyReview

# The flags that change what the results mean, and so are told even without details.
_WARNINGS = {
    "missing_field": "lack a field that the model was trained on",
    "negative_load": "have a negative load, which counts as 0 W: check the meter's sign",
    "pv_estimated": "add up to the grid's power plus estimated PV",
    "inverter_silent": "have no reading from the inverter",
    "new_pv": "show panels that the model does not know",
    "battery_suspected": "seem hidden by an unmetered battery, and are guesses",
}
_INTERVALS = f"{TOO_FAR_APART}, so small appliances are left in other"
_NEEDS_HINDSIGHT = "; a heat pump or a water heater needs --stage revised or --kinds"
_DOUBTED = "its plug is stuck or above the load, or the meter is at fault"


class Parts(NamedTuple):
    columns: dict[str, Any]
    warnings: list[str]
    reviews: list[str]  # what adapting did


class Splitter:
    """How to split. It is checked when it is made, so that a mistake is told before any reading."""

    def __init__(
        self,
        model: Model | None,
        kinds: str | None,
        stage: str,
        adapt: bool,
        details: bool,
        plugs: str | None = None,
    ) -> None:
        check_stage(stage)
        if model and kinds is not None:
            raise InputError("--kinds picks among the built-in model's: leave --model out")
        if adapt and not model:
            raise InputError("--adapt follows drift in a trained model: give --model")
        if adapt and stage == "revised":
            raise InputError("--adapt changes the live and settled stages: choose one of those")
        self.plugs = split_names(plugs or "")
        if adapt and self.plugs:
            raise InputError("--adapt learns from the meter alone: leave --plugs out")
        self.model = model or builtin_model()
        self.names, self.is_listed = self.model.names, kinds is not None
        if kinds is not None:
            self.model, self.names = _with_kinds(self.model, kinds)
        self.stage, self.adapt, self.details = stage, adapt, details

    def split(
        self, home: Home, timezone: str | None, progress: Progress = lambda share: None
    ) -> Parts:
        """The home's appliances are those with plugs. Days are revised in `timezone`."""
        model, minutes = with_plugs(self.model, home.names), home.minutes
        if model.plugs:
            minutes = np.hstack([minutes, home.power_w.astype(float).round(3)])
        result, believed_w, told = self._decode(model, minutes, timezone, progress)
        flags = result.minutes[:, m.FLAGS].astype(int)
        warnings = [
            f"{count:,} minute(s) {meaning} ({name})"
            for name, meaning in _WARNINGS.items()
            if (count := (flags >> m.FLAG_NAMES.index(name) & 1).sum())
        ]
        if self.model.info.get("builtin") and is_interval(home.minutes):
            has_all = self.is_listed or self.stage == "revised"
            warnings.append(_INTERVALS + ("" if has_all else _NEEDS_HINDSIGHT))
        if self.is_listed:
            from wattsplit_models.judging import doubts

            warnings += doubts(set(self.names) - set(home.names), home.minutes)
        if is_outdated(self.model.hindsight):
            warnings.append(LOST_TUNING)
        is_doubted = np.isnan(believed_w) > np.isnan(minutes[:, m.WIDTH :])
        for name, count in zip(home.names, is_doubted.sum(axis=0), strict=True):
            if count:
                warnings.append(f"{count:,} minute(s) have an estimate for {name}: {_DOUBTED}")
        names = tuple(name for name in model.names if name in self.names or name in model.plugs)
        is_wanted = np.isin(model.names, names)
        other_w = result.other_w + result.estimate[:, ~is_wanted, WATTS].sum(axis=1)
        result = Live(result.minutes, result.estimate[:, is_wanted], other_w.round(2))
        return Parts(_columns(names, result, self.details), warnings, told)

    def _decode(
        self, model: Model, minutes: Array, timezone: str | None, progress: Progress
    ) -> tuple[Live, Array, list[str]]:
        """The stage, the plugs' watts that were believed, and what adapting did."""
        told: list[str] = []
        if self.adapt:
            from wattsplit_models.adaptation.replay import decode_adapting  # loads all of training

            decoded, reviews = decode_adapting(model, minutes, progress)
            live, result, told = decoded.live, getattr(decoded, self.stage), _told(reviews)
        elif self.stage == "settled":
            live, result = decode(model, minutes, progress)
        elif self.stage == "live":
            live = result = _live(model, minutes, progress)
        else:
            from wattsplit_models.revision import revise

            live = _live(model, minutes, lambda share: progress(share / 3))
            zone = zone_of(timezone)
            result = revise(model, live.minutes, zone, lambda share: progress((1 + 2 * share) / 3))
        return result, live.minutes[:, m.WIDTH :], told


def _live(model: Model, minutes: Array, progress: Progress) -> Live:
    """As `decode` gives it, in half the time: no window stays open long enough to be settled."""
    decoder, count = Decoder(model), len(minutes)
    live = Live(minutes.copy(), np.empty((count, len(model.names), 3)), np.empty(count))
    firsts = np.unique(minutes[:, m.TS] // SETTLE_S, return_index=True)[1].tolist()
    for start, stop in pairwise([*firsts, count]):
        [stepped] = decoder.step(live.minutes[start:stop])
        for whole, part in zip(live, stepped, strict=True):
            whole[start:stop] = part
        decoder.pending = minutes[:0]
        progress(stop / count)
    return live


def _with_kinds(model: Model, text: str) -> tuple[Model, tuple[str, ...]]:
    from wattsplit_models.catalogue import builtin
    from wattsplit_models.discovery.guessing import builtin_kind
    from wattsplit_models.revision import with_kinds

    has = {name: builtin_kind(name, builtin()) for name in split_names(text) or [""]}
    for name, kind in has.items():
        if not kind:
            raise InputError(
                f"--kinds: {name!r} is none of {', '.join(KINDS)}: train a model to find others"
            )
    names = tuple(kind for kind in KINDS if kind in has.values())
    return with_kinds(model, {}, names), names


def _columns(names: tuple[str, ...], result: Live, details: bool) -> dict[str, Any]:
    minutes, estimate, other_w = result
    columns: dict[str, Any] = {"ts": minutes[:, m.TS].astype(int)}
    columns |= dict(zip(names, estimate[:, :, WATTS].T, strict=True)) | {"other": other_w}
    if details:
        columns |= {"load_w": minutes[:, m.LOAD_W], "pv_w": minutes[:, m.PV_W].round(3)}
        columns["flags"] = [" ".join(m.flag_names(int(flags))) for flags in minutes[:, m.FLAGS]]
        for index, name in enumerate(names):
            columns[f"{name}.state"] = estimate[:, index, STATE].astype("int16")
            columns[f"{name}.confidence"] = estimate[:, index, CONFIDENCE]
    return columns


def _told(reviews: "list[WeeklyReview]") -> list[str]:
    lines = []
    for ts, drift, verdict in reviews:
        if verdict:
            deed = "replaced the model" if verdict.accepted else "kept the model"
            lines.append(f"{show(ts)} drift {drift:.1%}, {deed}: {verdict.reason}")
    last = f"; drift at the last was {reviews[-1].drift:.1%}" if reviews else " (under 8 days)"
    return [*lines, f"Weekly reviews: {len(reviews)}{last}"]
