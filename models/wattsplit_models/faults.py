"""What can be wrong with a signal, and what to do about it: the words that are used everywhere."""

from collections.abc import Iterable

from wattsplit_models.errors import InputError
from wattsplit_models.minutes import FLAG_NAMES, WATT_MINUTES_PER_KWH

FAULTS = {
    "spike": "The meter sent readings that no home draws. They are left out, or unwrapped if they "
    "were export. If it goes on, check the meter's wiring and firmware.",
    "frozen": "The meter repeats one value, as if frozen. It counts as load, but for no "
    "appliance. Unless the load really is steady, restart the meter or its gateway.",
    "wrong_sign": "The grid's power has the wrong sign, as from a clamp the wrong way round. It is "
    "reversed once that is sure. Turn the clamp, or set `invert`.",
    "no_sign": "The grid meter has no sign: it gives export as import, or as 0. Minutes that stay "
    "in doubt are left out. Give its export too, as `export_w` or `direction`.",
    "wrong_unit": "The grid's power is in the wrong unit, such as kW in place of W. It is left "
    "out until the unit is sure. Set `unit` or `scale`.",
    "load_side": "The grid meter does not see the panels, so it measures the load. PV is not "
    "added to it. Give the meter at the grid connection, or leave `pv_w` out.",
    "pv_wrong": "The inverter's power is stuck, or is not what the grid meter sees. PV is "
    "estimated instead. Check the inverter's connection, unit and clock.",
    "pv_out_of_step": "PV is out of step with the grid meter, early or late. It is aligned, which "
    "may delay results by up to 3 minutes. Check both clocks, or poll the inverter more often.",
    "counter_mismatch": "The meter's power does not add up to its own kWh counter, which then "
    "fills no outage. Check the unit, scale, sign and phases of both.",
    "wrong_clock": "The meter's clock and this machine's disagree, or one of them jumped. No "
    "reading is dropped for it. Set both by NTP, and check the time zone.",
}
BITS = {name: 1 << FLAG_NAMES.index(name) for name in FAULTS}
ANY_FAULT = sum(BITS.values())
LOSS_MIN = 30  # of gaps within a day, to be worth a word
LONGEST_GAP_MIN = 90 * 1440  # a longer one is no outage, but another period


def fault_bits(names: Iterable[str]) -> int:
    if unknown := [name for name in names if name not in BITS]:
        raise InputError(f"{unknown[0]!r} is no signal check: choose from {', '.join(BITS)}")
    return sum({BITS[name] for name in names})


def describe_loss(minutes: float, usual_w: float) -> str:
    """For gaps that nothing could fill."""
    span = f"{minutes:.0f} minutes" if minutes < 120 else f"{minutes / 60:,.1f} hours"
    lost_kwh = minutes * usual_w / WATT_MINUTES_PER_KWH
    return (
        f"No readings came for {span}, so about {lost_kwh:,.1f} kWh at the usual "
        "load is not counted. A meter that also sends its kWh counter has such gaps filled."
    )
