name: wattsplit
version: "0.1.0"
slug: wattsplit
description: Splits your home's power into appliances, locally and from one meter
arch: [aarch64, amd64]
services: ["mqtt:need"]
homeassistant_api: true # to read the sensors
ingress: true # on port 8099, which is not published
panel_icon: mdi:flash
watchdog: http://[HOST]:[PORT:8099]/healthz
timeout: 60 # to store its state
backup: cold # a copy of a running service's files may not fit together
options:
  grid: []
  grid_export: []
  solar: []
  battery: []
  battery_reversed: []
  plugs: []
schema:
  grid: ['match(^sensor\.[a-z0-9_]+$)']
  grid_export: ['match(^sensor\.[a-z0-9_]+$)']
  solar: ['match(^sensor\.[a-z0-9_]+$)']
  battery: ['match(^sensor\.[a-z0-9_]+$)']
  battery_reversed: ['match(^sensor\.[a-z0-9_]+$)']
  plugs: ['match(^sensor\.[a-z0-9_]+$)']
  price: float?
  export_price: float?
  currency: str(,8)?
