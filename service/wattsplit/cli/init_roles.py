"""Which of the devices that `init` heard is what: by its options, by questions, or by default."""

import typer

from wattsplit.sources import proposal
from wattsplit.sources.proposal import Meters
from wattsplit.sources.survey import Device
from wattsplit_models.errors import InputError

_ROLES = {"pv_w": "solar PV", "wind_w": "a wind turbine", "battery_w": "a battery"}


def choose(
    devices: list[Device],
    meter: str,
    grid: list[str] | None,
    roles: dict[str, list[str] | None],
    plug: list[str],
    may_ask: bool,
) -> Meters:
    others = {field: proposal.pick(devices, choices or []) for field, choices in roles.items()}
    plugs = _named_plugs(devices, plug)
    mains = proposal.pick(devices, grid or [])

    def left() -> list[Device]:
        taken = [*mains, *plugs.values(), *(device for each in others.values() for device in each)]
        return [device for device in devices if device not in taken]

    likely = proposal.candidates(left() or devices)
    while not mains and may_ask and len(devices) > 1:
        question = "Which is the grid meter? For phases, give several, such as 1,2,3"
        mains = _ask(devices, question, likely[:1])
    if not mains and len(likely) > 1:
        if len(left()) < len(devices):
            raise InputError("several devices may be the grid meter: name it with --grid")
        print(
            "Each device becomes a meter of its own. --grid, --pv and --plug make one home of them."
        )
        return proposal.each_alone(likely, devices)
    mains = mains or likely
    for device in proposal.other_halves(mains, left()):
        print(f"{device.name!r} is the other half of the grid meter, which is import less export.")
        mains = [*mains, device]

    is_asking = may_ask and not grid
    for field, role in _ROLES.items():
        if others[field]:
            continue
        is_given = any(field in device.watts for device in mains)
        usual = [d for d in left() if field == "pv_w" and d.is_inverter and not is_given]
        if is_asking and left():
            none = "0" if usual else "Enter"
            question = f"Which {'else ' * is_given}measures {role}? {none} for none"
            others[field] = _ask(devices, question, usual)
        elif len(usual) == 1:  # several may be one inverter's total and its parts
            print(f"{usual[0].name!r} is taken as this home's PV.")
            others[field] = usual
    for device in others["battery_w"]:
        question = f"The battery reads {device.power_w:,.0f} W. Is positive discharging?"
        if not may_ask:
            print("The battery is taken as positive when discharging. If not, add `invert: true`.")
        elif not typer.confirm(question, default=True):
            device.settings["invert"] = True
    if is_asking and not plugs and any("power_w" in device.watts for device in left()):
        question = "Which are smart plugs, each on one appliance to learn? Enter for none"
        for device in _ask(devices, question, []):
            name = ""
            while not name or name in plugs:
                name = typer.prompt(f"What is on {device.name!r}?", _usual_name(device)).strip()
            plugs[name] = device
    if not is_asking and (numbers := [str(devices.index(device) + 1) for device in left()]):
        print(f"Left out: {', '.join(numbers)}. Give one a role with --pv, --battery or --plug.")
    return proposal.one_home(meter, mains, others, plugs)


def _ask(devices: list[Device], question: str, usual: list[Device]) -> list[Device]:
    default = ",".join(str(devices.index(device) + 1) for device in usual)
    while True:
        try:
            answer = typer.prompt(question, default, show_default=bool(default))
            return [] if answer.strip() == "0" else proposal.pick(devices, [answer])
        except InputError as error:
            print(error)


def _named_plugs(devices: list[Device], choices: list[str]) -> dict[str, Device]:
    plugs = {}
    for choice in choices:
        appliance, _, which = choice.rpartition("=")
        for device in proposal.pick(devices, [which]):
            if (name := appliance.strip() or _usual_name(device)) in plugs:
                raise InputError(f"--plug: {name!r} has two plugs: give each a name of its own")
            plugs[name] = device
    return plugs


def _usual_name(device: Device) -> str:
    words = " ".join(proposal.words_of(device)).replace("_", " ").split()
    return " ".join(word for word in words if word not in ("plug", "power"))[:40].strip() or "plug"
