"""The commands `segment`, `train parts` and `evaluate parts`."""
