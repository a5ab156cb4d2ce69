"""Checks of what meters and plugs report."""
