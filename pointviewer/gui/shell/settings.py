"""What the window remembers between runs."""

from pathlib import Path

from PySide6.QtCore import QSettings

from pointviewer.user_folders import user_folder

_RECENT_COUNT = 10


def settings() -> QSettings:
    return QSettings(str(user_folder("settings") / "window.ini"), QSettings.Format.IniFormat)


def recent_paths() -> list[Path]:
    return [Path(recent) for recent in settings().value("recent", [], list)]  # type: ignore[attr-defined]


def remember_path(path: Path) -> None:
    paths = [path, *(recent for recent in recent_paths() if recent != path)]
    settings().setValue("recent", [str(recent) for recent in paths[:_RECENT_COUNT]])
