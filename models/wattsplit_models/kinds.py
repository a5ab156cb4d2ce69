"""The kinds of appliance that are known without training."""

KINDS = (
    "kettle",
    "microwave",
    "dishwasher",
    "washing_machine",
    "tumble_dryer",
    "fridge",
    "cooking",
    "electric_shower",
    "water_heater",
    "ev_charger",
    "heat_pump",
    "space_heater",
)
