"""The commands `align`, `train descriptor` and `evaluate alignment`."""
