"""Decodes a long file with a model that adapts as it goes, from the past alone."""

from typing import NamedTuple

from wattsplit_models.adaptation.relabel import RETRAIN_DRIFT
from wattsplit_models.adaptation.retraining import drift
from wattsplit_models.adaptation.review import review
from wattsplit_models.adaptation.validation import Verdict
from wattsplit_models.arrays import Array
from wattsplit_models.decoder import Decoded, Decoder, Live, decode
from wattsplit_models.engine import Progress
from wattsplit_models.home import Home
from wattsplit_models.minutes import TS
from wattsplit_models.model import Model

DAY_MIN = 1440
REVIEW_MIN = 7 * DAY_MIN
HISTORY_MIN = 14 * DAY_MIN


class WeeklyReview(NamedTuple):
    ts: int  # the last minute that it saw
    drift: float
    verdict: Verdict | None  # None if no candidate was trained


def decode_adapting(
    model: Model, minutes: Array, progress: Progress = lambda share: None
) -> tuple[Decoded, list[WeeklyReview]]:
    """Like `decode`, with a review after each week of minutes."""
    reviews: list[WeeklyReview] = []

    def each_day(decoder: Decoder, so_far: Live) -> None:
        end = len(so_far.minutes)
        if end + DAY_MIN // 2 < (len(reviews) + 1) * REVIEW_MIN:
            return
        drifted, verdict = drift(decoder.model, so_far), None
        # After a refusal, wait until all the history is new.
        is_resting = bool(reviews and reviews[-1].verdict and not reviews[-1].verdict.accepted)
        if drifted > RETRAIN_DRIFT and not is_resting:
            recent = minutes[max(end - HISTORY_MIN, 0) : end]
            home = Home(recent, (), recent[:, :0], period_s=model.info.get("period_s", 60))
            outcome = review(home, current=decoder.model)
            if outcome.model:
                verdict = outcome.verdict
                if verdict.accepted:
                    decoder.swap(outcome.model, so_far.minutes[-DAY_MIN:])
        reviews.append(WeeklyReview(int(so_far.minutes[-1, TS]), drifted, verdict))

    return decode(model, minutes, progress, each_day), reviews
