"""What the window remembers between runs."""

from pathlib import Path

from PySide6.QtCore import QSettings

from pointviewer.project.journal import abandoned_paths
from pointviewer.survey.stored import SUFFIX
from pointviewer.user_folders import user_folder

_RECENT_COUNT, _REMEMBERED_COUNT = 10, 30


def settings() -> QSettings:
    return QSettings(str(user_folder("settings") / "window.ini"), QSettings.Format.IniFormat)


def recent_paths() -> list[Path]:
    """A site without a file is among them only while a crash has left work of it."""
    paths = _remembered_paths()
    gone = {path for path in paths if path.suffix.lower() == SUFFIX and not path.exists()}
    gone -= abandoned_paths() if gone else set()
    return [path for path in paths if path not in gone][:_RECENT_COUNT]


def remember_path(path: Path) -> None:
    paths = [path, *(recent for recent in _remembered_paths() if recent != path)]
    settings().setValue("recent", [str(recent) for recent in paths[:_REMEMBERED_COUNT]])


def _remembered_paths() -> list[Path]:
    return [Path(recent) for recent in settings().value("recent", [], list)]  # type: ignore[attr-defined]
