"""Folders of tiles, and jobs that meet with mishaps. Workers import this too."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

import pointviewer as pv
from pointviewer.folders.converting import ConvertJob
from pointviewer.folders.copies import Copying
from pointviewer.folders.staffing import Staff
from pointviewer.formats.safe_write import safe_write
from pointviewer.project.project import Project

CORNER = np.array([500_000.0, 5_400_000.0, 300.0])


def land(columns=3, rows=1, side=30.0, density=1.5):
    """Gentle hills, and a hall with a flat roof that covers most of the second tile. Labels are 2 and 6."""
    random = np.random.default_rng(0)
    places = random.uniform(0, (columns * side, rows * side), (int(columns * rows * side**2 * density), 2))
    x, y = places.T
    is_roof = (side - 4 < x) & (x < 2 * side + 4) & (y < side - 1)
    heights = np.where(is_roof, 9, np.sin(x / 20) + random.normal(0, 0.02, len(x)))
    return pv.PointCloud(np.column_stack([places, heights]) + CORNER, labels=np.where(is_roof, 6, 2))


def write_tiles(folder, cloud, side=30.0, suffix=".laz", buffer=0.0):
    """As COLUMN_ROW, without labels. Returns each file's rows of the cloud."""
    places, found = cloud.points[:, :2] - CORNER[:2], {}
    for cell in np.unique(places // side, axis=0):
        rows = np.flatnonzero((abs(places - (cell + 0.5) * side) < side / 2 + buffer).all(axis=1))
        found[name := f"{cell[0]:.0f}_{cell[1]:.0f}{suffix}"] = rows
        pv.write(folder / name, pv.PointCloud(cloud.points[rows]))
    return found


def write_clouds(folder, count=6, suffix=".ply"):
    for number in range(count):
        points = np.random.default_rng(number).random((50, 3))
        pv.write(folder / f"{number}{suffix}", pv.PointCloud(points, labels=np.arange(50) % (number + 2)))
    return folder


def tree(folder):
    """Every file's bytes, hidden ones too."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "lock")
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def workers_of(process=None):
    children = psutil.Process(process).children(recursive=True)
    return [child for child in children if is_alive(child) and "spawn_main" in " ".join(child.cmdline())]


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@dataclass
class Unlucky(ConvertJob):
    """Converts, but a file NAME.MISHAP in `mishaps` befalls that cloud. What is not "always" comes once."""

    mishaps: Path = Path()

    def write(self, scan, target, rim, progress):
        def befalls(mishap):
            if (mark := self.mishaps / f"{scan.path.stem}.{mishap}").exists():
                mark.unlink()
                return True

        if befalls("midway") or (self.mishaps / f"{scan.path.stem}.always").exists():
            with safe_write(target.path):
                os._exit(9)
        if befalls("slow"):
            wait_for(target.path.with_name("2.pts").exists)
        if befalls("bug"):
            raise KeyError("x")
        if befalls("endless"):
            with safe_write(target.path):
                while True:
                    progress("", 0.5)
                    time.sleep(0.02)
        result = super().write(scan, target, rim, progress)
        if befalls("after"):
            os._exit(9)
        return result


def convert(source, out, *mishaps, staff=None, suffix=".pts", progress=lambda *_: None):
    """Returns the errors by the names of the files."""
    (marks := Path(source).parent / "mishaps").mkdir(exist_ok=True)
    for mishap in mishaps:
        (marks / mishap).touch()
    job = Unlucky(Project(Path(source)), mishaps=marks)
    copying = Copying(job, Path(source), Path(out), staff or Staff(workers=2))
    return {copy.path.name: copy.error for copy in copying.run(copying.plan(suffix), progress) if copy.error}
