"""Which alerts are sent."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from wattsplit.settings.fields import Section
from wattsplit_models.catalogue import key


class Switches(Section):
    """None leaves a kind to the wider settings."""

    finished: bool | None = None
    left_on: bool | None = None
    stopped: bool | None = None
    always_on_rose: bool | None = None
    signal: bool | None = None


ALERT_KINDS = tuple(Switches.model_fields)


def _for_every_kind(value: Any) -> Any:
    return dict.fromkeys(ALERT_KINDS, value) if isinstance(value, bool | str) else value


Shorthand = BeforeValidator(_for_every_kind)  # `alerts: false`


class Alerting(Switches):
    appliances: dict[Annotated[str, AfterValidator(key)], Annotated[Switches, Shorthand]] = {}


AlertSettings = Annotated[Alerting, Shorthand]


def is_wanted(kind: str, names: Iterable[str], *settings: Alerting) -> bool:
    """`names` are an appliance's name and label. The narrowest setting wins; give it first."""
    keys = [key(name) for name in names]
    places = [own.appliances[each] for own in settings for each in keys if each in own.appliances]
    said = (getattr(place, kind) for place in (*places, *settings))
    return next((each for each in said if each is not None), True)
