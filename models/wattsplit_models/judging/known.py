"""What needs no judging, since the user has said it or a plug measures it."""

from wattsplit_models.hindsight.said import HAS, LACKS, NOTHING_SAID, kind_index
from wattsplit_models.hybrid.intervals import LARGE
from wattsplit_models.model import Model


def known(model: Model) -> dict[str, tuple[bool, str]]:
    """Each answer and its evidence. What a trained model has or was told is not among them: one
    model may serve a whole fleet."""
    answers, told = {}, model.hindsight if model.info.get("builtin") else {}
    for kind in LARGE:
        said = told.get("said", NOTHING_SAID)[kind_index(kind)]
        if kind in model.plugs:
            answers[kind] = True, "A plug or a sub-meter measures it."
        elif said == HAS:
            answers[kind] = True, "The user has said that the home has one."
        elif said == LACKS or kind in model.info.get("lacks", ()):
            answers[kind] = False, "The user has said that the home has none."
    return answers
