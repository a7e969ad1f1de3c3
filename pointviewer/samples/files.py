"""The samples as files, so that they open, save and recover like any others."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from pointviewer import formats
from pointviewer.cloud import PointCloud
from pointviewer.formats.safe_write import safe_write
from pointviewer.project.class_file import load_classes, save_classes
from pointviewer.project.classes import ClassSet
from pointviewer.project.presets import AIRPLANE
from pointviewer.samples import airplane, drive, room, street, town
from pointviewer.user_folders import user_folder


class Sample(NamedTuple):
    """Each has a folder of its own, since a class set speaks for its whole folder."""

    files: Sequence[str]
    write: Callable[[list[Path]], None]  # takes the paths of those files


def write_drive(
    folder: Path, frame_count: int = drive.FRAME_COUNT, beams: int = 48, labeled_frames: int = 0
) -> None:
    """In SemanticKITTI's layout."""
    frames = range(frame_count)
    _name_classes(scans := folder / "velodyne", drive.CLASSES)
    for frame in frames:
        cloud = drive.drive_frame(frame, beams)
        if frame >= labeled_frames:
            cloud.labels = cloud.instances = None
        formats.write(scans / f"{frame:06}.bin", cloud)
    with safe_write(folder / "poses.txt") as stream:
        np.savetxt(stream, [drive.drive_pose(frame)[:3].ravel() for frame in frames], "%.9f")


def _name_classes(folder: Path, classes: ClassSet) -> None:
    if load_classes(folder) is None:
        save_classes(folder, classes)


def _write_clouds(
    make: Callable[[], Iterable[PointCloud]], classes: ClassSet | None, paths: list[Path]
) -> None:
    if classes:
        _name_classes(paths[0].parent, classes)
    for path, cloud in zip(paths, make(), strict=True):
        formats.write(path, cloud)


def _clouds(
    files: Sequence[str], make: Callable[[], Iterable[PointCloud]], classes: ClassSet | None = None
) -> Sample:
    return Sample(files, partial(_write_clouds, make, classes))


def _unlabeled(clouds: Iterable[PointCloud]) -> list[PointCloud]:
    return [PointCloud(cloud.points, cloud.colors) for cloud in clouds]


SAMPLES = {
    "airplane": _clouds(["airplane.ply"], lambda: [airplane.airplane()], AIRPLANE),
    "room": _clouds(["room_a.ply", "room_b.ply"], room.room_pair),
    "fleet": _clouds(
        [f"airplane_{number + 1}.ply" for number in range(len(airplane.FLEET))],
        lambda: _unlabeled(airplane.airplane(design=design) for design in airplane.FLEET),
        AIRPLANE,
    ),
    "tiles": _clouds(
        [f"tile_{number + 1}.laz" for number in range(town.TILE_COUNT)], lambda: _unlabeled(town.town_tiles())
    ),
    "street": _clouds(["street.ply"], lambda: _unlabeled([street.street()]), street.CLASSES),
    "drive": Sample(
        ["poses.txt", *(f"velodyne/{frame:06}.bin" for frame in range(drive.FRAME_COUNT))],
        lambda paths: write_drive(paths[0].parent),
    ),
    "site": _clouds([f"station_{number}.ply" for number in range(6)], lambda: room.room_site()[0]),
}


def sample_paths(name: str, folder: Path) -> list[Path]:
    return [folder / name / file for file in SAMPLES[name].files]


def kept_sample(name: str) -> list[Path]:
    """Its files in the user's folder, with any work that was saved to them."""
    paths = sample_paths(name, folder := user_folder("samples"))
    if not all(path.exists() for path in paths):
        # Made elsewhere, since writing a cloud replaces its label file too. Only what is missing is taken.
        with TemporaryDirectory() as scratch:
            SAMPLES[name].write(clouds := sample_paths(name, Path(scratch)))
            for made in sorted(filter(Path.is_file, Path(scratch).rglob("*")), key=clouds.__contains__):
                if not (path := folder / made.relative_to(scratch)).exists():
                    with safe_write(path) as stream:
                        stream.write(made.read_bytes())
    return paths
