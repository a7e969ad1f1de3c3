"""Where the program keeps what belongs to the user and not to the data: settings, journals, logs, samples."""

import os
from pathlib import Path

from platformdirs import user_cache_path, user_data_path


def user_folder(name: str) -> Path:
    """POINTVIEWER_HOME moves them all, for a portable install or a test."""
    return Path(os.environ.get("POINTVIEWER_HOME") or user_data_path("PointViewer", appauthor=False)) / name


def cache_folder() -> Path:
    """For the blocks of large clouds, which can all be made again. POINTVIEWER_CACHE moves it alone."""
    if chosen := os.environ.get("POINTVIEWER_CACHE"):
        return Path(chosen) / "pointviewer-blocks"
    if os.environ.get("POINTVIEWER_HOME"):
        return user_folder("blocks")
    return user_cache_path("PointViewer", appauthor=False) / "blocks"
