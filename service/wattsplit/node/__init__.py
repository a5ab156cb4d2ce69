"""The runtime for one machine: an MQTT session, a journal on disk, and the loop between them."""
