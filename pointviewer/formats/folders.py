"""The clouds that a folder holds."""

import re
from pathlib import Path

from pointviewer.formats.companions import layout_folder
from pointviewer.formats.refusals import naming
from pointviewer.formats.registry import READ_SUFFIXES

# Text files that lie among the clouds of data sets, and are none.
_NOT_CLOUDS = re.compile(
    r"(readme|licen[cs]e|notes?|classes|synsetoffset2category|calib|poses|times|.*\.info)\.txt", re.IGNORECASE
)


def _natural_order(path: Path) -> list[list[str | int]]:
    return [
        [
            int(piece) if index % 2 else piece
            for index, piece in enumerate(re.split(r"(\d+)", part.casefold()))
        ]
        for part in path.parts
    ]


def _entries(folder: Path) -> list[Path]:
    return [each for each in folder.iterdir() if not each.name.startswith(".")]


def _clouds_in(folder: Path) -> list[Path]:
    named = (each for each in _entries(folder) if each.suffix.lower() in READ_SUFFIXES)
    return [each for each in named if not _NOT_CLOUDS.fullmatch(each.name) and each.is_file()]


def _data_folders(folder: Path) -> list[Path]:
    """The folders, one or two levels down, in which the layouts of ShapeNet and KITTI keep clouds."""
    found = []
    for child in filter(Path.is_dir, _entries(folder)):
        if layout_folder(child):
            found += [child, *(each for each in _entries(child) if each.is_dir() and layout_folder(each))]
        elif (child / "points_label").is_dir() and (child / "points").is_dir():
            found.append(child / "points")
    return found


def list_clouds(folder: str | Path) -> list[Path]:
    """The folder's clouds in natural order. Only the layouts of data sets are followed into subfolders."""
    folder = Path(folder)
    with naming(folder):
        clouds = _clouds_in(folder)
        try:
            clouds += [each for data in _data_folders(folder) for each in _clouds_in(data)]
        except PermissionError:
            if not clouds:
                raise
    return sorted(clouds, key=lambda each: (_natural_order(each.relative_to(folder)), each.name))
