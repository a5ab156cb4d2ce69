"""What needs no judging, since the user has said it or a plug measures it."""

from wattsplit_models.hindsight.said import HAS, LACKS, kind_index
from wattsplit_models.judging.network import THINGS
from wattsplit_models.kinds import KINDS
from wattsplit_models.model import Model


def known(model: Model) -> dict[str, tuple[bool, str]]:
    """Each answer and its evidence. A trained model's appliances are not among them: one model
    may serve a whole fleet."""
    answers = {}
    for kind in set(THINGS) & set(KINDS):
        said = model.hindsight["said"][kind_index(kind)] if "said" in model.hindsight else None
        if kind in model.plugs:
            answers[kind] = True, "A plug or a sub-meter measures it."
        elif said == HAS:
            answers[kind] = True, "The user has said that the home has one."
        elif said == LACKS or kind in model.info.get("lacks", ()):
            answers[kind] = False, "The user has said that the home has none."
    return answers
