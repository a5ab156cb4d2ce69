"""Which appliances are watched, and which alerts are sent."""

from dataclasses import replace

import orjson
import pytest

from alerts.scripted import WASH, Script
from wattsplit.core import jobs
from wattsplit.core.fleet import Fleet
from wattsplit.core.kinds import kinds_of
from wattsplit.settings.config import load_config
from wattsplit.sources.router import Router
from wattsplit.sources.sample import Sample
from wattsplit_models.adaptation.exemplars import remember
from wattsplit_models.appliance import Appliance, describe
from wattsplit_models.errors import InputError
from wattsplit_models.kinds import KINDS
from wattsplit_models.model import Model
from wattsplit_models.simulate import simulate_home


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((kind, kind) for kind in KINDS),
        ("sensor.kitchen_dish_washer_power", "dishwasher"),
        ("Waschmaschine", "washing_machine"),
        ("WasherDryer", "washing_machine"),
        ("Sèche-linge", "tumble_dryer"),
        ("garage freezer2", "fridge"),
        ("Microwave oven", "microwave"),
        ("immersion heater", "water_heater"),
        ("Iron", "iron"),
        ("hair dryer", ""),
        ("oven light", ""),
        ("environment", ""),
    ],
)
def test_a_name_or_a_label_gives_the_kind(name, kind):
    appliances = Appliance(name, 20, 3), Appliance("unnamed_1", 20, 3, name)
    assert [*kinds_of(replace(Model.blank(), appliances=appliances)).values()] == [kind, kind]


def test_without_a_name_its_runs_give_the_kind():
    home = simulate_home(14)
    columns = {f"plug_{i}": power_w for i, power_w in enumerate(home.power_w.T)}
    appliances = tuple(describe(*column) for column in columns.items())
    memory = {each.name: {"runs": remember(each, columns[each.name])} for each in appliances}
    kinds = kinds_of(replace(Model.blank(), appliances=appliances, info={"memory": memory}))
    assert {name: kind for name, kind in zip(home.names, kinds.values(), strict=True) if kind} == {
        "fridge": "fridge",
        "dishwasher": "dishwasher",
        "washing_machine": "washing_machine",
        "dryer": "tumble_dryer",
    }


def configured(tmp_path, text):
    (path := tmp_path / "wattsplit.yaml").write_text(text)
    return load_config(path)


@pytest.mark.parametrize(
    ("text", "meters"),
    [
        ("", "ab"),
        ("alerts: off", ""),
        ("alerts: {left_on: off}", "ab"),
        ("alerts: {finished: no}", ""),
        ("alerts: {appliances: {Washer: off}}", ""),
        ("alerts: {appliances: {old faithful: {finished: off}}}", ""),
        ("alerts: {appliances: {dryer: off}}", "ab"),
        ("meters: {a: {alerts: false}}", "b"),
        ("alerts: off\nmeters: {a: {alerts: {appliances: {washer: on}}}}", "a"),
    ],
)
def test_alerts_can_be_turned_off(tmp_path, text, meters):
    config, script = configured(tmp_path, text), Script(100, "washer").run("washer", 1, WASH)
    model = replace(script.model(), appliances=(Appliance("washer", 20, 10, "Old Faithful"),))
    inputs = [jobs.make_input(jobs.SWAP, meter, 0, model="key") for meter in "ab"]
    inputs += [
        jobs.Input(jobs.READING, Sample(meter, ts, {"power_w": watts}, ts))
        for meter in "ab"
        for ts, watts in script.readings()
    ]
    fleet = Fleet(config, Router.of(config), lambda key: model)
    output = fleet.work(jobs.Job(entries=jobs.numbered(inputs, 1)))
    sent = {meter: orjson.loads(data) for meter, kind, data in output.messages if kind == "alert"}
    assert "".join(sent) == meters
    assert [*sent.items()] == output.alerts


def test_a_mistyped_kind_is_refused(tmp_path):
    with pytest.raises(InputError, match="did you mean finished"):
        configured(tmp_path, "alerts: {appliances: {washer: {finish: off}}}")
