"""The clouds that a folder holds."""

import os
import re
from pathlib import Path

from pointviewer.formats.datasets.companions import layout_folder
from pointviewer.formats.refusals import naming
from pointviewer.formats.registry import READ_SUFFIXES

# Text files that lie among the clouds of data sets, and are none.
_NOT_CLOUDS = re.compile(
    r"(readme|licen[cs]e|notes?|classes|synsetoffset2category|calib|poses|times)\.txt", re.IGNORECASE
)
_SYNSET = re.compile(r"\d{8}")  # how ShapeNet names its categories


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
    for child in (each for each in _entries(folder) if each.is_dir() and os.access(each, os.R_OK | os.X_OK)):
        if layout_folder(child):
            found += [child, *(each for each in _entries(child) if each.is_dir() and layout_folder(each))]
        elif (child / "points").is_dir() and (
            _SYNSET.fullmatch(child.name) or (child / "points_label").is_dir()
        ):
            found.append(child / "points")
        elif _SYNSET.fullmatch(child.name) and (folder / "synsetoffset2category.txt").exists():
            found.append(child)
    return found


def list_clouds(folder: str | Path) -> list[Path]:
    """The folder's clouds in natural order. Only the layouts of data sets are followed into subfolders."""
    folder = Path(folder)
    with naming(folder):
        clouds = [each for data in (folder, *_data_folders(folder)) for each in _clouds_in(data)]
    return sorted(clouds, key=lambda each: (_natural_order(each.relative_to(folder)), each.name))
