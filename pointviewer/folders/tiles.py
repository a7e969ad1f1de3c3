"""Which files are tiles of one map, and which of them adjoin."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from pointviewer import formats
from pointviewer.cloud import PointCloud, Source
from pointviewer.folders.tasks import Job, Task, Workers
from pointviewer.formats.datasets.drives import poses_file_of
from pointviewer.formats.refusals import naming
from pointviewer.geometry.meters import meters_per_unit, units_of
from pointviewer.progress import Progress, portion

_SCAN_SUFFIXES = (".bin", ".e57", ".ptx", ".obj", ".off", ".stl")  # of what a scanner saw, or of one shape
_MIN_SIDE = 10.0  # meters, of the larger of two tiles
_MAX_OVERLAP = 0.35  # of a side. Tiles may have a buffer, but copies, epochs and frames overlap by more.
_GAP, _GAP_SPACINGS = 5.0, 3  # tiles adjoin across so many meters, or point spacings


@dataclass(frozen=True)
class Footprint:
    """A file's box as seen from above, in its own units."""

    low: Sequence[float]
    high: Sequence[float]
    meters: Sequence[float]  # in a unit of each axis
    count: int
    frame: str  # the same for the same coordinate system and units
    is_measured: bool = True  # rather than taken from a header

    @property
    def sides(self) -> np.ndarray:
        """In meters."""
        return np.subtract(self.high, self.low) * self.meters

    @property
    def spacing(self) -> float:
        return float(self.sides.prod() / self.count) ** 0.5

    @property
    def gap(self) -> float:
        """The meters across which it still adjoins another."""
        return min(max(_GAP, _GAP_SPACINGS * self.spacing), 0.2 * self.sides.max())

    def distances(self, places: np.ndarray) -> np.ndarray:
        """(n,) meters by which (n, 2) places lie outside the box, along the worse axis; negative inside."""
        beyond = np.maximum(self.low - places, places - self.high) * self.meters
        return np.maximum(beyond[:, 0], beyond[:, 1])


def level_axes(up: str | None) -> list[int]:
    return [axis for axis, name in enumerate("xyz") if name != (up or "+z")[-1]]


def footprints_of(
    workers: Workers,
    paths: Sequence[Path],
    up: str | None,
    known: Mapping[Path, Footprint],
    progress: Progress,
) -> dict[Path, Footprint]:
    """Of those files that may be tiles and can be read. Headers that make files overlap are not believed."""
    posed = {folder: poses_file_of(folder) for folder in {path.parent for path in paths}}
    paths = [path for path in paths if not posed[path.parent] and path.suffix.lower() not in _SCAN_SUFFIXES]
    found: dict[Path, Footprint | None] = {path: known.get(path) for path in paths if len(paths) > 1}

    def measure(these: list[Path], trusts_header: bool, progress: Progress) -> dict[Path, Footprint]:
        tasks = [Task(path, partial(_footprint, path, level_axes(up), trusts_header)) for path in these]
        found.update((task.path, outcome.result) for task, outcome in workers.run(tasks, progress))
        return {path: footprint for path, footprint in found.items() if footprint}

    first = measure([path for path in found if not found[path]], True, portion(progress, 0, 0.5))
    doubted = [path for group in _by_frame(first) for path in _stacked(group) if not group[path].is_measured]
    return measure(doubted, False, portion(progress, 0.5, 1))


def adjoining(footprints: Mapping[Path, Footprint]) -> dict[Path, list[Path]]:
    """The neighbors of each file that has any, in the order of their names."""
    from scipy.spatial import KDTree

    neighbors: dict[Path, set[Path]] = defaultdict(set)
    for group in _by_frame(footprints):
        stacked = set(_stacked(group))
        if len(paths := [path for path in group if path not in stacked]) < 2:
            continue
        low, high = _corners([group[path] for path in paths])
        gaps = np.array([group[path].gap / np.array(group[path].meters) for path in paths])
        holds_origin, tree = np.maximum(low, -high).max(axis=1) < 0, KDTree((low + high) / 2)
        # Of two tiles the larger finds the other.
        for one, path in enumerate(paths):
            if group[path].sides.max() < _MIN_SIDE:
                continue
            reach = (high[one] - low[one] + gaps[one]).max()
            others = np.array(tree.query_ball_point(tree.data[one], reach, p=np.inf))
            lengths, shares = _overlaps(low, high, one, others)
            adjoins = (lengths > -gaps[one]).all(axis=1) & (shares <= _MAX_OVERLAP)
            for other in others[adjoins & ~(holds_origin[one] & holds_origin[others])]:
                neighbors[path].add(paths[other])
                neighbors[paths[other]].add(path)
    return {path: sorted(others) for path, others in neighbors.items()}


def _by_frame(footprints: Mapping[Path, Footprint]) -> list[dict[Path, Footprint]]:
    groups: dict[str, dict[Path, Footprint]] = defaultdict(dict)
    for path, footprint in footprints.items():
        groups[footprint.frame][path] = footprint
    return [group for group in groups.values() if len(group) > 1]


def _corners(footprints: Sequence[Footprint]) -> tuple[np.ndarray, np.ndarray]:
    return np.array([box.low for box in footprints]), np.array([box.high for box in footprints])


def _overlaps(
    low: np.ndarray, high: np.ndarray, one: int | np.ndarray, other: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The lengths that boxes share along each axis, and how deep one reaches into the other, 0 to 1."""
    lengths = np.minimum(high[one], high[other]) - np.maximum(low[one], low[other])
    return lengths, (lengths / np.minimum(high[one] - low[one], high[other] - low[other])).min(axis=-1)


def _stacked(group: Mapping[Path, Footprint]) -> list[Path]:
    """The files that show another's place. Beside a merged cloud, its tiles stay tiles."""
    from scipy.spatial import KDTree

    low, high = _corners([*group.values()])
    areas, own = (high - low).prod(axis=1), np.arange(len(group))[:, None]
    # A k-d tree of thousands of equal places would search them all each time.
    jitter = np.random.default_rng(0).random((len(group), 2)) * (high - low) * 1e-6
    tree = KDTree((low + high) / 2 + jitter)
    nearest = tree.query(tree.data, min(10, len(group)))[1]
    covers = (_overlaps(low, high, own, nearest)[1] > _MAX_OVERLAP) & (areas[nearest] < 1.5 * areas[own])
    return [path for path, found in zip(group, covers & (nearest != own), strict=True) if found.any()]


def _footprint(
    path: Path, axes: list[int], trusts_header: bool, job: Job, progress: Progress
) -> Footprint | None:
    if trusts_header and formats.is_las(path) and (stated := _stated_footprint(path, axes)):
        return stated
    cloud = job.scan(path).load(progress).cloud
    return _footprint_of(cloud, axes, len(cloud))


def _stated_footprint(path: Path, axes: list[int]) -> Footprint | None:
    """By a LAS header, unless the first points lie outside its bounds."""
    from pointviewer.formats.las import first_points
    from pointviewer.formats.las.container import read_container
    from pointviewer.formats.las.records import crs_in

    with naming(path), path.open("rb") as stream:
        first = first_points(stream, container := read_container(stream), 1000)
    (high, low), step = container.header["max_and_min"].T, abs(container.header["scales"])
    if (
        not len(first)
        or not np.isfinite([low, high]).all()
        or ((first < low - step) | (first > high + step)).any()
    ):
        return None
    diagonal = PointCloud(np.linspace(low, high, 200), source=Source(path, "las", crs=crs_in(container)))
    footprint = _footprint_of(diagonal, axes, container.count)
    return footprint and replace(footprint, is_measured=False)


def _footprint_of(cloud: PointCloud, axes: list[int], count: int) -> Footprint | None:
    finite, low, high = cloud.extent()
    if not finite or not ((low := low[axes]) < (high := high[axes])).all():
        return None
    crs = cloud.source.crs if cloud.source else None
    # Programs spell one system in many ways, so a name that says something stands for it.
    is_named = crs and not crs.name.lower().startswith(("user", "unknown", "unnamed"))
    frame = hashlib.sha256(
        f"{crs.name if crs and is_named else crs!r} {units_of(cloud)}".encode()
    ).hexdigest()
    return Footprint(low.tolist(), high.tolist(), meters_per_unit(cloud)[axes].tolist(), count, frame[:16])
