"""The commands `info` and `convert`."""
