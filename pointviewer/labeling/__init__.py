"""Labeling a scan that is on show: what is hidden and locked, and what each kind of edit changes."""
