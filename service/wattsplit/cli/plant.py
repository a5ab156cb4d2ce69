"""The options of every command that can add simulated panels, a turbine and a battery."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wattsplit.cli.groups import option, option_group
from wattsplit_models.errors import InputError

if TYPE_CHECKING:
    from wattsplit_models.home import Home
    from wattsplit_models.simulate import Plant, Weather


@dataclass(frozen=True)
class Simulation:
    """False when no size was given."""

    plant: "Plant"
    weather: "Weather | None"
    seed: int
    metered: bool

    def __bool__(self) -> bool:
        return bool(self.plant)

    def __str__(self) -> str:
        plant = self.plant
        return (
            f"simulated, {'metered' if self.metered else 'unmetered'} generation: "
            f"PV {plant.pv_kw:g} kW, wind {plant.wind_kw:g} kW, battery {plant.battery_kwh:g} kWh"
        )

    def apply(self, home: "Home") -> "Home":
        from wattsplit_models.simulate import add_generation

        return add_generation(home, self.plant, self.weather, self.seed, self.metered)


def _simulation(
    pv_kw: Annotated[float, option("KW", "Add simulated panels of this peak power.")] = 0,
    wind_kw: Annotated[float, option("KW", "Add a simulated turbine of this rated power.")] = 0,
    battery_kwh: Annotated[float, option("KWH", "Add a simulated battery of this capacity.")] = 0,
    battery_kw: Annotated[
        float | None, option("KW", "Its power limit. Else full in two hours.")
    ] = None,
    battery_policy: Annotated[
        str,
        option(
            "self-consumption|tariff",
            "Hold the grid at zero, or charge by night for the peak hours.",
        ),
    ] = "self-consumption",
    site: Annotated[str, option("LAT,LON", "Where the simulated sun shines.")] = "48,0",
    weather: Annotated[
        Path | None, option("FILE", "Measured irradiance, temperature or wind. Else made up.")
    ] = None,
    hidden: Annotated[
        bool, typer.Option("--hidden", help="Give the generation no columns of its own.")
    ] = False,
    seed: Annotated[int, option("N", "Of all that is made up.", min=0)] = 0,
) -> Simulation:
    from wattsplit_models.simulate import Plant

    place = parse_place("--site", site)
    plant = Plant(pv_kw, wind_kw, battery_kwh, battery_kw, battery_policy, place)
    if battery_kw and not battery_kwh:
        raise InputError("--battery-kw needs the battery's capacity: add --battery-kwh")
    if hidden and not plant:
        raise InputError("--hidden has nothing to hide: add --pv-kw, --wind-kw or --battery-kwh")
    if weather is None:
        return Simulation(plant, None, seed, not hidden)
    if not (pv_kw or wind_kw):
        raise InputError("--weather has nothing to drive: add --pv-kw or --wind-kw")
    from wattsplit.importing.weather import read_weather

    return Simulation(plant, read_weather(weather), seed, not hidden)


plant_options = option_group("simulation", _simulation)


def parse_place(flag: str, text: str) -> tuple[float, float]:
    try:
        latitude, longitude = map(float, text.split(","))
    except ValueError:
        latitude = longitude = float("nan")
    if not (abs(latitude) <= 90 and abs(longitude) <= 180):
        raise InputError(f"{flag} takes latitude,longitude such as 49.25,-122.98, not {text!r}")
    return latitude, longitude
