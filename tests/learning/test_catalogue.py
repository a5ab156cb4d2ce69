import pytest

from wattsplit_models.catalogue import builtin, parse
from wattsplit_models.discovery.lessons import Lesson, parse_kinds
from wattsplit_models.errors import InputError


def test_the_large_loads_are_there_for_both_supplies():
    catalogue = builtin()
    assert len(catalogue) >= 15
    assert {"ev_charger", "heat_pump", "water_heater", "electric_shower"} <= set(catalogue)
    assert catalogue["kettle"].at(120).watts[1] < catalogue["kettle"].at(230).watts[0]


@pytest.mark.parametrize(
    "text",
    [
        "kettle: 2800",
        "Kettle:\r\n  Watts: 2800 W\r\n",
        "kettle: {watts: '2,8 kW'}",
        "\ufeff# mine\n\nKETTLE: [2800]".encode(),
        "kettle: 2.8kw".encode("utf-16"),
    ],
)
def test_a_typed_wattage_overrides_both_supplies_and_keeps_the_rest(text):
    kettle = parse(text)["kettle"]
    assert kettle.at(120).watts == kettle.at(230).watts == (2800, 2800)
    assert kettle.minutes == builtin()["kettle"].minutes
    assert builtin()["kettle"].watts != kettle.watts


def test_new_kinds_may_borrow_from_old_ones():
    catalogue = parse(
        "Hot tub: {watts: 2-3 kW, minutes: 0.5 to 2 h}\n"
        "glass washer: {like: dishwasher, motor: {watts: 200}}\n"
        "dryer: 2500\n"
    )
    assert (catalogue["hot_tub"].watts, catalogue["hot_tub"].minutes) == ((2000, 3000), (30, 120))
    motor = catalogue["glass_washer"].motor
    assert motor.watts == (200, 200)
    assert motor.lead_minutes == builtin()["dishwasher"].motor.lead_minutes
    assert catalogue["tumble_dryer"].watts == (2500, 2500)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kettle: 2,800", "kettle.watts: '2,800' is ambiguous"),
        ("kettle: 2.800", "outside 30 to 50000"),
        ("kettle: {minutes: 1:30}", "kettle.minutes: '1:30' is not a number"),
        ("sauna: {wats: 6000}", "sauna.wats: unknown key"),
        ("sauna: {minutes: 40}", "sauna.watts: Field required"),
        ("sauna: {like: ovn}", "did you mean oven"),
        ("kettle: 2000\nKettle: 3000", "line 2: a repeated"),
        ("- kettle", "maps up to 200 kinds"),
        ("kettle: [", "line 1: not valid YAML"),
        ("kettle: &a [*a]", "nested too deeply"),
        ("[" * 5000, "nested deeper"),
        ("#" * 200_000, "at most 100 kB"),
    ],
    ids=lambda value: value[:24],
)
def test_a_fault_is_named(text, message):
    with pytest.raises(InputError, match=message):
        parse(text)


def test_kinds_on_the_command_line():
    text = "Washing Machine, kettle=2.8kW,car=ev=7000,sauna=6000,"
    assert parse_kinds(text, builtin()) == (
        Lesson(name="washing_machine", kind="washing_machine"),
        Lesson(name="kettle", kind="kettle", watts=2800),
        Lesson(name="car", kind="ev_charger", watts=7000),
        Lesson(name="sauna", watts=6000),
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ketle", "did you mean kettle"),
        ("xyz", "choose from kettle, microwave"),
        ("kettle=2,800", "commas part the kinds"),
        ("kettle=2.8", "outside"),
        ("kettle,Kettle", "named twice"),
        ("a/b=kettle", "is not KIND"),
        (" , ", "no kinds"),
    ],
)
def test_bad_kinds_are_named(text, message):
    with pytest.raises(InputError, match=message):
        parse_kinds(text, builtin())
