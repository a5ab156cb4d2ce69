"""From an MQTT message to reading fields: our own JSON, and what real meters publish."""
