"""Where results go, beside the bus: Home Assistant, Prometheus, tables and the report."""
