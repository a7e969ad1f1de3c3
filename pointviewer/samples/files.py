"""The samples as files, so that they open, save and recover like any others."""

from pathlib import Path

from pointviewer import formats
from pointviewer.project.class_file import load_classes, save_classes
from pointviewer.project.presets import AIRPLANE
from pointviewer.samples.airplane import airplane
from pointviewer.user_folders import user_folder

# In folders of their own, since a class set speaks for its whole folder.
AIRPLANE_NAME = "airplane/airplane.ply"
ROOM_NAMES = ("room/room_a.ply", "room/room_b.ply")


def write_airplane(folder: Path) -> None:
    path = folder / AIRPLANE_NAME
    if load_classes(path.parent) is None:
        save_classes(path.parent, AIRPLANE)
    formats.write(path, airplane())


def write_room(folder: Path) -> None:
    from pointviewer.samples.room import room_pair

    for name, cloud in zip(ROOM_NAMES, room_pair(), strict=True):
        formats.write(folder / name, cloud)


def airplane_file() -> Path:
    """The one in the user's folder, with any edits that were saved to it."""
    path = user_folder("samples") / AIRPLANE_NAME
    if not path.exists():
        write_airplane(user_folder("samples"))
    return path


def room_files() -> list[Path]:
    """The source and the target, in the user's folder."""
    paths = [user_folder("samples") / name for name in ROOM_NAMES]
    if not all(path.exists() for path in paths):
        write_room(user_folder("samples"))
    return paths
