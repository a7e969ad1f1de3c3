"""Models, icons and shaders that ship with the program."""
