"""The commands: thin layers over the functions that the window uses."""
