"""Where the files that ship with the program are, in a checkout, a wheel and the bundle alike."""

from importlib.resources import files
from pathlib import Path


def resource_path(*parts: str) -> Path:
    return Path(str(files("pointviewer.resources"))).joinpath(*parts)
