"""The samples as files in the user's folder, so that they open, save and recover like any others."""

from pathlib import Path

from pointviewer import formats
from pointviewer.errors import PointViewerError
from pointviewer.labeling.classes import AIRPLANE, save_classes
from pointviewer.samples.airplane import airplane
from pointviewer.user_folders import user_folder


def airplane_file() -> Path:
    path = _folder("airplane") / "airplane.ply"
    if not path.exists():
        save_classes(path.parent, AIRPLANE)
        formats.write(path, airplane())
    return path


def room_files() -> list[Path]:
    """The source and the target."""
    from pointviewer.samples.room import room_pair

    paths = [_folder("room") / name for name in ("room_a.ply", "room_b.ply")]
    if not all(path.exists() for path in paths):
        for path, cloud in zip(paths, room_pair(), strict=True):
            formats.write(path, cloud)
    return paths


def _folder(name: str) -> Path:
    folder = user_folder("samples") / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PointViewerError(f"{folder}: cannot be created: {error.strerror}") from error
    return folder
