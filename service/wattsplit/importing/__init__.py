"""Users' files, however they were saved, as minutes and homes."""
