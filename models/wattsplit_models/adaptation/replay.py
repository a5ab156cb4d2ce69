"""Decodes a long file with a model that adapts as it goes, from the past alone."""

from dataclasses import replace
from typing import NamedTuple

from wattsplit_models.adaptation.exam import Verdict, examine
from wattsplit_models.adaptation.relabel import RETRAIN_DRIFT
from wattsplit_models.adaptation.retraining import FOLLOW_EFFORT, corrected, retrain, with_columns
from wattsplit_models.arrays import Array
from wattsplit_models.decoder import Decoded, Decoder, Live, decode
from wattsplit_models.discovery.labelling import Labelled, Origin
from wattsplit_models.engine import Progress
from wattsplit_models.home import Home
from wattsplit_models.minutes import TS
from wattsplit_models.model import Model

DAY_MIN = 1440
REVIEW_MIN = 7 * DAY_MIN
HISTORY_MIN = 14 * DAY_MIN


class Review(NamedTuple):
    ts: int  # the last minute that it saw
    drift: float
    verdict: Verdict | None  # None if no candidate was trained


def decode_adapting(
    model: Model, minutes: Array, progress: Progress = lambda share: None
) -> tuple[Decoded, list[Review]]:
    """Like `decode`, with a review after each week of minutes."""
    reviews: list[Review] = []

    def review(decoder: Decoder, so_far: Live) -> None:
        end = len(so_far.minutes)
        if end + DAY_MIN // 2 < (len(reviews) + 1) * REVIEW_MIN:
            return
        current = decoder.model
        drift = corrected(current, Live(*(part[-REVIEW_MIN:] for part in so_far)))[1]
        verdict = None
        # After a refusal, wait until all the history is new.
        is_resting = bool(reviews and reviews[-1].verdict and not reviews[-1].verdict.accepted)
        if drift > RETRAIN_DRIFT and not is_resting:
            candidate, verdict = _follow(current, minutes[max(end - HISTORY_MIN, 0) : end])
            if verdict.accepted:
                # The panels are tracked as the minutes pass, so that part carries on.
                decoder.model = replace(candidate, generation=current.generation)
                decoder.engine_state = candidate.engine.start()
                candidate.engine.step(decoder.engine_state, so_far.minutes[-DAY_MIN:].copy())
                decoder.resume(decoder.pending)
        reviews.append(Review(int(so_far.minutes[-1, TS]), drift, verdict))

    return decode(model, minutes, progress, review), reviews


def _follow(current: Model, minutes: Array) -> tuple[Model, Verdict]:
    settled = decode(current, minutes).settled
    meter = Home(minutes, (), minutes[:, :0], period_s=current.info.get("period_s", 60))
    home = with_columns(meter, corrected(current, settled)[0])
    labelled = Labelled(home, home.power_w, dict.fromkeys(home.names, Origin.adapted()))
    candidate = retrain(labelled, current, (), effort=FOLLOW_EFFORT, start=current)
    return candidate, examine(meter, current, settled, candidate, set())
