"""The commands `open` and `doctor`."""
