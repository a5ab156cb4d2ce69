"""Which kind of appliance each of a model's is: by what it is called, or else by how it ran."""

import re
from collections import Counter
from weakref import WeakKeyDictionary

import numpy as np

from wattsplit_models.adaptation.exemplars import recall
from wattsplit_models.appliance import stretches
from wattsplit_models.arrays import Array
from wattsplit_models.catalogue import key
from wattsplit_models.kinds import KINDS
from wattsplit_models.model import Model

HEAT_W = 600  # more than any drum or pump draws for long
HEAT_MIN = 4

# Searched for in this order, in a name with `_` around each word. Beside English they have German,
# Dutch, French, Spanish, Italian and the Nordic languages. "" is known, and of no kind here.
_WORDS = {
    "": r"hair|_hand_|light|lamp|_fan_|_tv_|televis|comput|pool|well_|dehumid|toast|coffee|waffle",
    "kettle": r"kettle|wasserkocher|waterkoker|bouilloire",
    "microwave": r"mi[ck]ro_?(wave|welle|ond)|magnetron",
    "electric_shower": r"shower",
    "dishwasher": r"dish|spül|spuel|geschirr|vaat|vaisselle|vajilla|stoviglie|diskmask|op+vask",
    "washing_machine": r"_wash|washer|wasch|wasmach|lave_?linge|lavadora|lavatrice|tvätt|vaskemask",
    "tumble_dryer": r"dryer|drier|tumbl|trockner|droger|s[eè]che_?linge|secadora|asciugatrice",
    "fridge": r"fridge|freezer|frig|kühl|kuehl|gefrier|koelkast|vriezer|cong[eé]la|nevera|frys",
    "cooking": r"oven|cook|stove|_hob_|_range_|backofen|_herd_|fornuis|horno|_forno_|_ugn_",
    "iron": r"_iron(ing)?_|bügel|buegel|strijk|repasser",
    "water_heater": r"water_?heat|hot_?water|immersion|boiler|geyser|warmwasser|chauffe_?eau",
    "ev_charger": r"_ev_|_evse_|_car_|wallbox",
    "heat_pump": r"heat_?pump|air_?con|_ac_|hvac|w(ä|ae|a)rm(t?)epu?o?mp",
    "space_heater": r"heater|radiat|heizl|heizstrahl|kachel",
}
_found: WeakKeyDictionary[Model, dict[str, str]] = WeakKeyDictionary()


def kinds_of(model: Model) -> dict[str, str]:
    """By appliance name: a built-in kind, `iron`, or "". What the home lacks has none."""
    if model not in _found:
        _found[model] = {name: _kind(model, index) for index, name in enumerate(model.names)}
    return _found[model]


def heats(power_w: Array) -> list[tuple[int, int]]:
    """Where each long spell of heating starts and stops."""
    spells = zip(*(edges.tolist() for edges in stretches(power_w > HEAT_W)), strict=True)
    return [(start, stop) for start, stop in spells if stop - start >= HEAT_MIN]


def _kind(model: Model, index: int) -> str:
    appliance = model.appliances[index]
    if appliance.name in model.info.get("lacks", ()):
        return ""
    for text in (appliance.label, appliance.name):
        words = "_" + re.sub(r"[\W\d]+", "_", key(text)) + "_"
        for kind, pattern in _WORDS.items():
            if re.search(pattern, words):
                return kind
    told = model.hindsight.get("kinds", ())
    if index < len(told) and told[index] >= 0:
        return KINDS[told[index]]
    runs = recall(model.info, appliance.name)
    votes = Counter(map(_looks_like, runs)).most_common(1)
    return votes[0][0] if votes and votes[0][1] > max(len(runs) / 2, 1) else ""


def _looks_like(run_w: Array) -> str:
    """Of one run's watts."""
    is_hot, spells = run_w > HEAT_W, heats(run_w)
    if not is_hot.any():
        return "fridge" if 5 <= len(run_w) <= 60 and 30 < np.median(run_w) < 250 else ""
    if not (spells and 30 <= len(run_w) <= 240 and run_w.max() > 900):
        return ""
    motor_w = run_w[~is_hot]
    if len(motor_w) < 3 or np.median(motor_w) < 20:
        return ""
    if len(stretches(is_hot)[0]) >= 5 or is_hot.mean() > 0.65:  # a thermostat
        return "tumble_dryer" if np.median(motor_w) > 110 and run_w.max() > 1700 else ""
    if len(spells) > 1 and spells[-1][1] > 0.6 * len(run_w):  # a hot last rinse
        return "dishwasher"
    return "washing_machine" if np.median(np.abs(np.diff(motor_w))) > 8 else ""
