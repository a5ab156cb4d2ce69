"""Training from lessons, and the reviews that keep a model fit as its home changes."""
