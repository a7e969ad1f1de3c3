"""Where the program keeps what belongs to the user and not to the data: settings, journals, logs, samples."""

import os
from pathlib import Path

from platformdirs import user_data_path


def user_folder(name: str) -> Path:
    """POINTVIEWER_HOME moves them all, for a portable install or a test."""
    return Path(os.environ.get("POINTVIEWER_HOME") or user_data_path("PointViewer", appauthor=False)) / name
