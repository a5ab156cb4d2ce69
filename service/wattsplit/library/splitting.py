"""From minutes to a table of each appliance's watts."""

from typing import TYPE_CHECKING, Any, NamedTuple

from wattsplit.importing.zones import show
from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.decoder import Live, decode
from wattsplit_models.engine import CONFIDENCE, STATE, WATTS, Progress
from wattsplit_models.model import Model

if TYPE_CHECKING:
    from wattsplit_models.adaptation.replay import WeeklyReview

# The flags that change what the results mean, and so are told even without details.
_WARNINGS = {
    "missing_field": "lack a field that the model was trained on",
    "negative_load": "have a negative load, which counts as 0 W",
    "pv_estimated": "add up to the grid's power plus estimated PV",
    "inverter_silent": "have no reading from the inverter",
    "new_pv": "show panels that the model does not know",
    "battery_suspected": "seem hidden by an unmetered battery, and are guesses",
}


class Parts(NamedTuple):
    columns: dict[str, Any]
    warnings: list[str]
    reviews: list[str]  # what adapting did


def split(
    model: Model,
    minutes: Array,
    stage: str,
    adapt: bool,
    details: bool,
    progress: Progress = lambda share: None,
) -> Parts:
    if adapt:
        from wattsplit_models.adaptation.replay import decode_adapting  # loads all of training

        decoded, reviews = decode_adapting(model, minutes, progress)
        told = _told(reviews)
    else:
        decoded, told = decode(model, minutes, progress), []
    result = getattr(decoded, stage)
    flags = result.minutes[:, m.FLAGS].astype(int)
    warnings = [
        f"{count:,} of them {meaning} ({name})"
        for name, meaning in _WARNINGS.items()
        if (count := (flags >> m.FLAG_NAMES.index(name) & 1).sum())
    ]
    return Parts(_columns(model.names, result, details), warnings, told)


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
