"""The network that splits a day once it is over, and what it remembers of a home."""
