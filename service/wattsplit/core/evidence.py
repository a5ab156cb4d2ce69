"""The built-in model has every kind. People are shown those that their home has given sign of."""

from collections.abc import Collection

from wattsplit_models.kinds import KINDS


def hidden_kinds(names: Collection[str], found: Collection[str]) -> set[str]:
    """Of a built-in or fitted model's appliances. `found` were seen in hindsight, or listed."""
    return set(KINDS).intersection(names).difference(found)
