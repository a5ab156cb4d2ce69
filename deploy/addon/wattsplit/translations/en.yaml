configuration:
  grid:
    name: Grid
    description: >-
      The power sensor of the whole home, or one for each phase.
      Leave it empty to pick the sensors from a list in the web UI.
  grid_export:
    name: Grid export
    description: Only if your meter has separate sensors for import and export.
  solar:
    name: Solar
    description: The inverter's power. Without it, solar power is estimated.
  battery:
    name: Battery, out positive
    description: A sensor that is positive while the battery discharges.
  battery_reversed:
    name: Battery, out negative
    description: A sensor that is positive while the battery charges.
  plugs:
    name: Smart plugs
    description: Power sensors that each measure one appliance.
  price:
    name: Price of a kWh
  export_price:
    name: Price of an exported kWh
  currency:
    name: Currency
    description: Such as EUR.
