"""Brings files of past readings into the history of a served meter."""
