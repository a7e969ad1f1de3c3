"""Choosing points: on the screen, by surface, by object and by field."""
