"""A cloud as networks see it: centered, scaled to the unit ball, and sampled."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.progress import Progress, silent

# Networks describe a shape by this many points at most, so that a denser cloud looks the same to them.
SHAPE_POINTS = 3072
_SURFACE_NEIGHBORS = 14
_CHUNK = 1 << 17


def finite_chunks(points: np.ndarray, size: int = _CHUNK) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The finite rows, piece by piece: their indices, and their coordinates."""
    for start in range(0, len(points), size):
        chunk = points[start : start + size]
        x, y, z = np.isfinite(chunk).T
        rows = np.flatnonzero(x & y & z)
        if len(rows):
            yield start + rows, chunk if len(rows) == len(chunk) else chunk[rows]


@dataclass(frozen=True, eq=False)
class Frame:
    """Maps file coordinates into the unit ball around the cloud's mean."""

    center: np.ndarray
    radius: float
    finite_count: int

    @classmethod
    def around(cls, cloud: PointCloud, progress: Progress = silent) -> "Frame":
        total, count, squared = np.zeros(3), 0, 0.0
        with np.errstate(over="ignore", invalid="ignore"):
            for _, chunk in finite_chunks(cloud.points):
                progress("Measuring the cloud", 0)
                total, count = total + np.einsum("ij->j", chunk), count + len(chunk)
            center = total / max(count, 1)
            for _, chunk in finite_chunks(cloud.points):
                progress("Measuring the cloud", 0)
                offsets = chunk - center
                squared = max(squared, np.einsum("ij,ij->i", offsets, offsets).max())
        if not np.isfinite([*center, squared]).all():
            raise PointViewerError(f"{cloud.name}: its coordinates are too large to compute with")
        return cls(center, float(np.sqrt(squared)) or 1.0, count)

    def normalize(self, points: np.ndarray) -> np.ndarray:
        return ((points - self.center) / self.radius).astype(np.float32)


def sample_rows(points: np.ndarray, frame: Frame, count: int) -> np.ndarray:
    """Up to `count` finite rows at different places, in an order that is random but the same on every run."""
    random = np.random.default_rng(0)
    # Twice as many as needed are drawn, since some may lie at one place.
    share = 2 * count / max(frame.finite_count, 1)
    drawn = [rows[random.random(len(rows)) < share] for rows, _ in finite_chunks(points)]
    rows = np.concatenate([np.empty(0, np.intp), *drawn])
    x, y, z = points[rows].T
    order = np.lexsort((z, y, x))
    is_new = np.ones(len(rows), bool)
    is_new[1:] = np.diff(points[rows[order]], axis=0).any(axis=1)
    return random.permutation(rows[np.sort(order[is_new])])[:count]


def spread_evenly(size: int, count: int, random: np.random.Generator) -> np.ndarray:
    """`count` ascending indices below `size`, one from each equal stretch. They repeat if `size` is less."""
    return ((np.arange(count) + random.random(count)) * (size / count)).astype(np.intp).clip(max=size - 1)


class Shape:
    """points (N, 3) float32 in the unit ball; parts (N,) class indices, -1 where unknown.

    They are kept in the order of a k-d tree's leaves, so that evenly spaced rows are evenly spread in space.
    """

    def __init__(self, points: np.ndarray, parts: np.ndarray | None = None) -> None:
        order = cKDTree(points, leafsize=2).indices
        self.points = points[order].astype(np.float32)
        self.parts = np.full(len(points), -1) if parts is None else parts[order]

    @cached_property
    def surface(self) -> np.ndarray:
        return self.surface_at(self.points)

    def surface_at(self, places: np.ndarray) -> np.ndarray:
        """(M, 12) float32: the covariance of the points around each place, and the offset to their mean."""
        count = min(_SURFACE_NEIGHBORS, len(self.points))
        _, nearest = cKDTree(self.points).query(places, count)
        around = self.points[nearest.reshape(len(places), count)] - places[:, None]
        offset = np.einsum("nkc->nc", around) / count
        around -= offset[:, None]
        covariance = around.transpose(0, 2, 1) @ around / count
        return np.hstack([covariance.reshape(-1, 9), offset])
