"""Past results, for the web page and for training again: one SQLite file for all workers."""
