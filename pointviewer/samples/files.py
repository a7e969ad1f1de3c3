"""The samples as files, so that they open, save and recover like any others."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from pointviewer import formats
from pointviewer.cloud import PointCloud
from pointviewer.formats.safe_write import safe_write
from pointviewer.project.class_file import load_classes, save_classes
from pointviewer.project.presets import AIRPLANE
from pointviewer.samples.airplane import airplane
from pointviewer.user_folders import user_folder

# In folders of their own, since a class set speaks for its whole folder.
AIRPLANE_NAME = "airplane/airplane.ply"
STREET_NAME = "street/street.ply"
DRIVE_POSES_NAME = "drive/poses.txt"
ROOM_NAMES = ("room/room_a.ply", "room/room_b.ply")
SITE_NAMES = tuple(f"site/station_{number}.ply" for number in range(6))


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


def write_drive(folder: Path, frame_count: int | None = None, beams: int = 48) -> None:
    """In SemanticKITTI's layout, with only the first frame labeled."""
    from pointviewer.samples.drive import CLASSES, FRAME_COUNT, drive_frame, drive_pose

    poses, frames = folder / DRIVE_POSES_NAME, range(frame_count or FRAME_COUNT)
    if load_classes(scans := poses.with_name("velodyne")) is None:
        save_classes(scans, CLASSES)
    for frame in frames:
        cloud = drive_frame(frame, beams)
        if frame:
            cloud.labels = cloud.instances = None
        formats.write(scans / f"{frame:06}.bin", cloud)
    with safe_write(poses) as stream:
        np.savetxt(stream, [drive_pose(frame)[:3].ravel() for frame in frames], "%.9f")


def write_room(folder: Path) -> None:
    from pointviewer.samples.room import room_pair

    for name, cloud in zip(ROOM_NAMES, room_pair(), strict=True):
        formats.write(folder / name, cloud)


def write_site(folder: Path) -> None:
    from pointviewer.samples.room import room_site

    for name, cloud in zip(SITE_NAMES, room_site()[0], strict=True):
        formats.write(folder / name, cloud)


def airplane_file() -> Path:
    """The one in the user's folder, with any edits that were saved to it."""
    return _kept([AIRPLANE_NAME], write_airplane)[0]


def street_file() -> Path:
    return _kept([STREET_NAME], write_street)[0]


def drive_folder() -> Path:
    return _kept([DRIVE_POSES_NAME], write_drive)[0].parent


def room_files() -> list[Path]:
    """The source and the target, in the user's folder."""
    return _kept(ROOM_NAMES, write_room)


def site_folder() -> Path:
    return _kept(SITE_NAMES, write_site)[0].parent


def _kept(names: Sequence[str], write: Callable[[Path], None]) -> list[Path]:
    paths = [user_folder("samples") / name for name in names]
    if not all(path.exists() for path in paths):
        write(user_folder("samples"))
    return paths
