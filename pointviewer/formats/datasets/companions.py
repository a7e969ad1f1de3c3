"""The files that accompany a cloud, beside it or where its data set keeps them."""

import os
import re
from pathlib import Path

from pointviewer.formats.datasets.layouts import LIDARSEG, SCENE_POINTS, is_scene, place_of
from pointviewer.formats.datasets.nuscenes import lidarseg_of

SEG = ".seg"
SEMANTIC3D_LABELS = ".labels"
KITTI_LABEL = ".label"
FIELDS = ".fields"
SCENE_LABELS = ("segment.npy", "segment20.npy", "segment200.npy")
_SEMANTIC3D_SCAN = re.compile(r".*_intensity_rgb(-reduced)?\.txt")
_S3DIS_ROOM = re.compile(r"Area_\d")


def layout_folder(folder: Path) -> Path | None:
    """Where a data set's layout keeps the labels of the clouds in `folder`."""
    place = place_of(folder)
    return place.labels if place.clouds == folder.absolute() else None


def _named_after(path: Path, layout: Path | None, suffixes: tuple[str, ...]) -> list[Path]:
    # As plain strings, since a folder's status column asks this of thousands of files.
    stems = [f"{folder}{os.sep}{path.stem}" for folder in (path.parent, layout) if folder]
    # Clouds that differ in their extension alone may have a label file each, named after the whole of theirs.
    found = [Path(own) for stem in stems if os.path.isfile(own := stem + path.suffix + suffixes[0])]  # noqa: PTH113
    for suffix in suffixes:
        for stem in stems:
            spellings = (stem + case for case in (suffix, suffix.upper(), suffix.title()))
            if match := next(filter(os.path.isfile, spellings), None):
                found.append(Path(match))
    return found


def _of_usual_kind(path: Path, layout: Path | None) -> list[Path]:
    """The label files of the cloud's own kind that it has or that its data set gives it."""
    if is_scene(path):
        arrays = filter(Path.is_file, (path / name for name in SCENE_LABELS))
        return [*_named_after(path / SCENE_POINTS, None, (SEG,)), next(arrays, path / SCENE_LABELS[0])]
    if usual_suffix(path) == KITTI_LABEL:
        return [*_named_after(path, layout, (KITTI_LABEL,)), *filter(None, [lidarseg_of(path, layout)])]
    return _named_after(path, layout, (SEG, SEMANTIC3D_LABELS))


def existing_companions(path: Path) -> list[Path]:
    """The label files that belong to `path`; the first is the one that is read."""
    layout = layout_folder(path.parent)
    others = (SEG, SEMANTIC3D_LABELS) if usual_suffix(path) == KITTI_LABEL else (KITTI_LABEL,)
    return [*filter(Path.is_file, _of_usual_kind(path, layout)), *_named_after(path, layout, others)]


def usual_suffix(path: Path) -> str:
    if path.suffix.lower() == ".bin":
        return KITTI_LABEL
    return SEMANTIC3D_LABELS if _SEMANTIC3D_SCAN.fullmatch(path.name) else SEG


def companion_for(path: Path) -> Path:
    """The label file of its usual kind that `path` has, or else where a new one goes."""
    layout = layout_folder(path.parent)
    if found := _of_usual_kind(path, layout):
        return found[0]
    # nuScenes' tools refuse a label file that their tables do not list.
    return (layout if layout and layout.name != LIDARSEG else path.parent) / (path.stem + usual_suffix(path))


def fields_file_for(path: Path) -> Path:
    """Where the fields go that the cloud's file and its label file have no place for."""
    place, name = place_of(path.parent), path.name + FIELDS
    # These data sets' tools take every file in their folders, or every one with "Area_", for data.
    if place.labels or _S3DIS_ROOM.match(path.name):
        return place.root / "fields" / path.parent.absolute().relative_to(place.root) / name
    return path.with_name(name)
