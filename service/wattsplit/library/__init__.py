"""Training, disaggregating and evaluating: for the commands, and through `api` for Python."""
