"""The samples as files, so that they open, save and recover like any others."""

from collections.abc import Callable, Sequence
from pathlib import Path

from pointviewer import formats
from pointviewer.cloud import PointCloud
from pointviewer.project.class_file import load_classes, save_classes
from pointviewer.project.presets import AIRPLANE
from pointviewer.samples.airplane import airplane
from pointviewer.user_folders import user_folder

# In folders of their own, since a class set speaks for its whole folder.
AIRPLANE_NAME = "airplane/airplane.ply"
STREET_NAME = "street/street.ply"
ROOM_NAMES = ("room/room_a.ply", "room/room_b.ply")


def write_airplane(folder: Path) -> None:
    path = folder / AIRPLANE_NAME
    if load_classes(path.parent) is None:
        save_classes(path.parent, AIRPLANE)
    formats.write(path, airplane())


def write_street(folder: Path) -> None:
    """With its classes named, and no point labeled."""
    from pointviewer.samples.street import CLASSES, street

    path, labeled = folder / STREET_NAME, street()
    if load_classes(path.parent) is None:
        save_classes(path.parent, CLASSES)
    formats.write(path, PointCloud(labeled.points, labeled.colors))


def write_room(folder: Path) -> None:
    from pointviewer.samples.room import room_pair

    for name, cloud in zip(ROOM_NAMES, room_pair(), strict=True):
        formats.write(folder / name, cloud)


def airplane_file() -> Path:
    """The one in the user's folder, with any edits that were saved to it."""
    return _kept([AIRPLANE_NAME], write_airplane)[0]


def street_file() -> Path:
    return _kept([STREET_NAME], write_street)[0]


def room_files() -> list[Path]:
    """The source and the target, in the user's folder."""
    return _kept(ROOM_NAMES, write_room)


def _kept(names: Sequence[str], write: Callable[[Path], None]) -> list[Path]:
    paths = [user_folder("samples") / name for name in names]
    if not all(path.exists() for path in paths):
        write(user_folder("samples"))
    return paths
