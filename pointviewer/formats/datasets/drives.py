"""Where a sequence keeps its frames and its poses, and how its frames are numbered."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from pointviewer.formats.datasets.companions import layout_folder

# Subfolders whose poses lie one level up.
FRAME_FOLDERS = ("velodyne", "lidar", "frames", "scans", "pcd", "pcds", "clouds", "pointclouds", "ply")
_POSES_FILE = re.compile(r"(poses?|trajectory|groundtruth|.*[._-]poses([._-].*)?)\.(txt|csv|tum)", re.I)
_LAST_NUMBER = re.compile(r"(.*?)(\d+(?:\.\d+)?)(\D*)")
LEAST_TIME = 10**8  # a whole number in a name that is this large is a time, and counts nothing
_NAMED_RUNS = 8


def home_of(folder: Path) -> Path:
    """The folder that holds the poses, the calibration and the times of the frames in `folder`."""
    return folder.parent if layout_folder(folder) or folder.name.lower() in FRAME_FOLDERS else folder


def is_kitti_sequence(folder: Path) -> bool:
    """KITTI's frames for object detection lie in a velodyne folder too, and follow in no order."""
    return folder.name == "velodyne" and (
        folder.parent.name.isdigit() or (folder.parent / "calib.txt").exists()
    )


def poses_file_of(folder: Path) -> Path | None:
    home = home_of(folder)
    for place in dict.fromkeys([home, folder]):
        with suppress(OSError):
            names = [*filter(_POSES_FILE.fullmatch, os.listdir(place))]  # noqa: PTH208  (faster)
            if names := [name for name in names if not _is_one_matrix(place / name)]:
                return place / min(names, key=lambda name: (name.lower() != "poses.txt", len(name), name))
    # As KITTI's odometry benchmark keeps them.
    apart = home.parent.parent / "poses" / f"{home.name}.txt"
    return apart if home.parent.name == "sequences" and apart.is_file() else None


def _is_one_matrix(path: Path) -> bool:
    """As aligning two scans saves it."""
    return path.stem.lower() == "pose" and len(path.read_bytes().split(maxsplit=16)) == 16


def numbers_in(names: list[str]) -> list[str] | None:
    """The number in each file's name, if the names differ in nothing else."""
    matches = [_LAST_NUMBER.fullmatch(name) for name in names]
    if all(matches) and len({match.group(1, 3) for match in matches if match}) == 1:
        return [match[2] for match in matches if match]
    return None


def counted(numbers: list[str] | None) -> np.ndarray | None:
    """(N,) the frames' numbers, unless they are times."""
    if numbers and all(number.isdigit() and int(number) < LEAST_TIME for number in numbers):
        return np.array(numbers, np.int64)
    return None


def missing_numbers(numbers: np.ndarray) -> list[range]:
    """The gaps in ascending numbers. Every fifth frame, say, is a sequence without any."""
    steps = np.diff(numbers)
    stride = max(1, int(np.gcd.reduce(steps))) if len(steps) else 1
    return [
        range(numbers[place] + stride, numbers[place + 1], stride) for place in np.flatnonzero(steps > stride)
    ]


def name_runs(runs: Iterable[tuple[str, str]]) -> str:
    """As in "000005, 000007 to 000009"."""
    named = [first if first == last else f"{first} to {last}" for first, last in runs]
    more = f" and {len(named) - _NAMED_RUNS:,} more" if len(named) > _NAMED_RUNS else ""
    return ", ".join(named[:_NAMED_RUNS]) + more
