"""The clouds that a folder holds."""

import os
import re
from pathlib import Path
from typing import Any

from pointviewer.errors import PointViewerError
from pointviewer.formats.datasets.companions import layout_folder
from pointviewer.formats.datasets.drives import FRAME_FOLDERS, poses_file_of
from pointviewer.formats.datasets.layouts import NUSCENES_SCANS, SYNSET, is_scene, is_scene_split
from pointviewer.formats.refusals import naming
from pointviewer.formats.registry import READ_SUFFIXES, format_of

# Files that lie among the clouds of data sets, and are none.
_NOT_CLOUDS = re.compile(
    r"(readme|licen[cs]e|notes?|classes|synsetoffset2category|calib|times)\.txt"
    r"|(poses?|timestamps|trajectory|(in|ex)trinsics?|cameras|images|frames|rigs)\.(txt|csv|npy|bin)"
    r"|.*[._-](poses|log)\.(txt|csv|npy)|log\.(txt|csv)",
    re.IGNORECASE,
)
# Extensions that other things than clouds have too.
_SHARED_SUFFIXES = (".txt", ".csv", ".asc", ".npy", ".bin")
_NUMBER = re.compile(r"(\d+)")


def is_folder(path: Path) -> bool:
    """Of clouds. A Pointcept scene is a folder too, but one cloud."""
    return path.is_dir() and not is_scene(path)


def is_cloud(path: str | Path) -> bool:
    """Whether this is one cloud, and not a folder of clouds, or labels, a log, poses or a matrix."""
    path = Path(path)
    if path.suffix.lower() not in READ_SUFFIXES or not path.is_file():
        return is_scene(path)
    if _NOT_CLOUDS.fullmatch(path.name):
        return False
    if path.suffix.lower() not in _SHARED_SUFFIXES or layout_folder(path.parent):
        return True
    try:
        with naming(path):
            return path.stat().st_size > 0 and format_of(path).module.holds_points(path)
    except PointViewerError as error:
        # A cloud that cannot be read stays in sight, so that opening it can say why.
        return isinstance(error.__cause__, OSError)


def natural_order(name: str) -> tuple[list[str | int], str]:
    pieces: list[Any] = _NUMBER.split(name.casefold())
    pieces[1::2] = map(int, pieces[1::2])
    return pieces, name


def _clouds_in(folder: Path) -> list[Path]:
    """In natural order. A data set's numbered files are judged by their names, so a long drive lists fast."""
    trusted = {*READ_SUFFIXES} - (set() if layout_folder(folder) else {*_SHARED_SUFFIXES})

    def is_numbered(entry: os.DirEntry) -> bool:
        stem, dot, suffix = entry.name.partition(".")
        return stem.isdecimal() and dot + suffix in trusted and entry.is_file()

    with os.scandir(folder) as entries:
        shown = {entry: is_numbered(entry) for entry in entries if not entry.name.startswith(".")}
    names = [entry.name for entry, numbered in shown.items() if numbered or is_cloud(entry.path)]
    is_padded = all(shown.values()) and len({name.find(".") for name in names}) == 1
    return [folder / name for name in sorted(names, key=None if is_padded else natural_order)]


def _subfolders(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        return [Path(entry) for entry in entries if entry.is_dir() and not entry.name.startswith(".")]


def _data_folders(folder: Path) -> list[Path]:
    """The folders, one or two levels down, in which data sets keep clouds."""
    found = [folder / NUSCENES_SCANS] if (folder / NUSCENES_SCANS).is_dir() else []
    found += [*folder.glob("sequences/[!.]*/velodyne"), *folder.glob("[0-9]*/velodyne")]
    for child in _subfolders(folder):
        if not os.access(child, os.R_OK | os.X_OK):
            continue
        if layout_folder(child):
            found += [child, *filter(layout_folder, _subfolders(child))]
        elif (child.name.lower() in FRAME_FOLDERS and poses_file_of(child)) or is_scene_split(child):
            found.append(child)
        elif (child / "points").is_dir() and layout_folder(child / "points"):
            found.append(child / "points")
        elif SYNSET.fullmatch(child.name) and (folder / "synsetoffset2category.txt").exists():
            found.append(child)
    return found


def list_clouds(folder: str | Path) -> list[Path]:
    """The folder's clouds in natural order. Only the layouts of data sets are followed into subfolders."""
    folder = Path(folder)
    if is_scene(folder):
        return [folder]
    with naming(folder):
        nested = sorted(_data_folders(folder), key=lambda data: [*map(natural_order, data.parts)])
        return [path for data in (folder, *nested) for path in _clouds_in(data)]
