"""The add-on's options, as deploy/addon/wattsplit/config.yaml declares them, and what they make."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, model_validator

from wattsplit.importing.names import without_power

METER = "home"
TOPIC = "wattsplit-addon/{}"
MAX_SENSORS = 50

Entities = list[Annotated[str, Field(pattern=r"^sensor\.[a-z0-9_]+$")]]


class Sensors(BaseModel):
    """Several in one role are summed, as phases are."""

    grid: Entities = []
    grid_export: Entities = []
    solar: Entities = []
    battery: Entities = []
    battery_reversed: Entities = []
    plugs: Entities = []

    @property
    def entities(self) -> list[str]:
        return [entity for role in Sensors.model_fields for entity in getattr(self, role)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.entities) > MAX_SENSORS:
            raise ValueError(f"choose at most {MAX_SENSORS} sensors")
        if twice := [each for each in self.entities if self.entities.count(each) > 1]:
            raise ValueError(f"{twice[0]} is there twice: give each sensor one role")
        return self


class Options(Sensors):
    price: float | None = None
    export_price: float | None = None
    currency: str | None = None

    def settings(self) -> dict[str, Any]:
        """Their part of the configuration."""
        roles: list[tuple[list[str], dict[str, Any]]] = [
            (self.grid, {"field": "import_w" if self.grid_export else "power_w"}),
            (self.grid_export, {"field": "export_w"}),
            (self.solar, {"field": "pv_w"}),
            (self.battery, {"field": "battery_w"}),
            (self.battery_reversed, {"field": "battery_w", "invert": True}),
        ]
        for entity in self.plugs:  # named as its column in an export is
            roles.append(([entity], {"appliance": without_power(entity.partition(".")[2])}))
        sources = [{"topic": TOPIC.format(one)} | role for each, role in roles for one in each]
        tariff = self.model_dump(exclude=set(Sensors.model_fields), exclude_none=True)
        return {
            "meters": {METER: {"sources": sources}},
            "homeassistant": {"meters": [METER]},
            "tariff": tariff,
        }
