"""The stages that a user may ask for."""

from wattsplit_models.errors import InputError

STAGES = {
    "live": "From the past alone.",
    "settled": "With up to 20 minutes of hindsight. These estimates feed the kWh counters.",
    "revised": "Each day again, with 6 to 30 hours of hindsight.",
}


def check_stage(name: str) -> None:
    if name not in STAGES:
        raise InputError(f"unknown stage {name!r}: choose {', '.join(STAGES)}")
