"""A cloud as networks see it: centered, scaled to the unit ball, and sampled."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from pointviewer import paging
from pointviewer.cloud import PointCloud
from pointviewer.geometry.neighbors import kd_tree, nearest
from pointviewer.geometry.sampling import finite_chunks, sample_rows
from pointviewer.progress import Progress, portion, silent

# Networks describe a shape by this many points at most, so that a denser cloud looks the same to them.
SHAPE_POINTS = 3072
_SURFACE_NEIGHBORS = 14


@dataclass(frozen=True, eq=False)
class Frame:
    """Maps file coordinates into the unit ball around the cloud's mean."""

    center: np.ndarray
    radius: float
    finite_count: int

    @classmethod
    def around(cls, cloud: PointCloud, progress: Progress = silent) -> "Frame":
        total, count, squared = np.zeros(3), 0, 0.0
        for _, chunk in finite_chunks(cloud.points, portion(progress, 0, 0), "Measuring the cloud"):
            total, count = total + np.einsum("ij->j", chunk), count + len(chunk)
        center = total / max(count, 1)
        for _, chunk in finite_chunks(cloud.points, portion(progress, 0, 0), "Measuring the cloud"):
            offsets = chunk - center
            squared = max(squared, np.einsum("ij,ij->i", offsets, offsets).max())
        return cls(center, float(np.sqrt(squared)) or 1.0, count)

    def normalize(self, points: np.ndarray) -> np.ndarray:
        return ((points - self.center) / self.radius).astype(np.float32)


def distinct_rows(points: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` finite rows at different places, in an order that is random but the same on every run."""
    random = np.random.default_rng(0)
    # Twice as many as needed are drawn, since some may lie at one place.
    rows = sample_rows(points, 2 * count, random=random)
    x, y, z = (drawn := paging.take(points, rows)).T
    order = np.lexsort((z, y, x))
    is_new = np.ones(len(rows), bool)
    is_new[1:] = np.diff(drawn[order], axis=0).any(axis=1)
    return random.permutation(rows[np.sort(order[is_new])])[:count]


def shape_checksum(cloud: PointCloud) -> int:
    """By this a model knows the clouds that it was trained on, under any name."""
    rows = distinct_rows(cloud.points, SHAPE_POINTS)
    return zlib.crc32(paging.take(cloud.points, rows).astype(np.float32).tobytes())


def spread_evenly(size: int, count: int, random: np.random.Generator) -> np.ndarray:
    """`count` ascending indices below `size`, one from each equal stretch. They repeat if `size` is less."""
    return ((np.arange(count) + random.random(count)) * (size / count)).astype(np.intp).clip(max=size - 1)


class Shape:
    """points (N, 3) float32 in the unit ball; parts (N,) class indices, -1 where unknown.

    They are kept in the order of a k-d tree's leaves, so that evenly spaced rows are evenly spread in space.
    """

    def __init__(self, points: np.ndarray, parts: np.ndarray | None = None) -> None:
        order = KDTree(points, leafsize=2).indices
        self.points = points[order].astype(np.float32)
        self.parts = np.full(len(points), -1) if parts is None else parts[order]

    @cached_property
    def surface(self) -> np.ndarray:
        return self.surface_at(self.points)

    def surface_at(self, places: np.ndarray) -> np.ndarray:
        """(M, 12) float32: the covariance of the points around each place, and the offset to their mean."""
        around = self.points[nearest(kd_tree(self.points), places, _SURFACE_NEIGHBORS)[1]] - places[:, None]
        count = around.shape[1]
        offset = np.einsum("nkc->nc", around) / count
        around -= offset[:, None]
        covariance = around.transpose(0, 2, 1) @ around / count
        return np.hstack([covariance.reshape(-1, 9), offset])
