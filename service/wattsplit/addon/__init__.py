"""The service as a Home Assistant add-on. deploy/addon packs it."""
