"""Makes the weights that ship, from simulated homes. docs/builtin.md explains it."""
