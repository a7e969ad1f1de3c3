"""A bounded, even sample of a cloud, on which neighborhoods are computed for all of its points."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pointviewer.progress import Progress, in_chunks, silent

if TYPE_CHECKING:
    from scipy.spatial import KDTree

POINTS_A_CHUNK = 250_000
SITES_A_CHUNK = 20_000
# Coordinates beyond this are damage or "no data" marks, and their squares would overflow float32.
_LARGEST_COORDINATE = 1e15
# Large odd numbers that hash a cell to one key, so that no extent is too wide for the grid.
_CELL_HASH = np.array([0x1E3779B97F4A7C15, 0x42B2AE3D27D4EB4F, 0x165667B19E3779F9], dtype=np.int64)


@dataclass
class Sites:
    """One point of each occupied voxel. In a small cloud, that is every distinct point."""

    rows: np.ndarray  # (M,) the row of the cloud that each site is
    points: np.ndarray  # (M, 3) float64, relative to `center`
    center: np.ndarray  # (3,) float64
    owner: np.ndarray  # (N,) int32: the site that stands for each row, or -1 for a row that is not finite

    def __len__(self) -> int:
        return len(self.rows)


def finite_rows(points: np.ndarray) -> np.ndarray:
    """(N,) bool: the rows of (N, 3) points that can be computed with."""
    x, y, z = (np.abs(points) < _LARGEST_COORDINATE).T
    return x & y & z


def sample_rows(points: np.ndarray, limit: int, among: np.ndarray | None = None) -> np.ndarray:
    """At most `limit` finite rows where `among` is true; at random, as a stride would follow scan lines."""
    finite = np.empty(len(points), dtype=bool)
    for chunk in in_chunks(len(points), POINTS_A_CHUNK):
        finite[chunk] = finite_rows(points[chunk])
    if among is not None:
        finite &= among
    share = limit / max(int(np.count_nonzero(finite)), 1)
    if share < 1:
        random = np.random.default_rng(0)
        for chunk in in_chunks(len(points), POINTS_A_CHUNK):
            finite[chunk] &= random.random(chunk.stop - chunk.start, dtype=np.float32) < share
    return np.flatnonzero(finite)[:limit]


def robust_extent(points: np.ndarray) -> float:
    """The longest side of the box around all but stray points; 1 where all points are the same."""
    low, high = np.percentile(points, [1, 99], axis=0)
    return float((high - low).max() or np.ptp(points, axis=0).max() or 1.0)


def cell_keys(points: np.ndarray, size: float) -> np.ndarray:
    """(N,) int64, equal for the (N, 2) or (N, 3) points that share a cell of the grid."""
    cells = np.floor(points / size).clip(-(2.0**62), 2.0**62).astype(np.int64)
    return cells @ _CELL_HASH[: points.shape[1]]


def one_a_cell(points: np.ndarray, size: float) -> np.ndarray:
    """The index of the first point in each occupied cell, ascending."""
    return np.sort(np.unique(cell_keys(points, size), return_index=True)[1])


def neighbor_tree(points: np.ndarray) -> "KDTree":
    from scipy.spatial import KDTree

    return KDTree(points, balanced_tree=False)


def nearest(tree: "KDTree", points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances and indices, both (N, K), where K is `count` or the size of a smaller tree."""
    distances, indices = tree.query(points, min(count, tree.n))
    return distances.reshape(len(points), -1), indices.reshape(len(points), -1)


def typical_spacing(tree: "KDTree") -> float:
    """The side of the square that a point of a surface typically has to itself."""
    distances, _ = nearest(tree, tree.data[:: max(tree.n // 5000, 1)], 9)
    return float(np.median(distances[:, -1])) / 1.6 or 1.0


def principal_axes(neighborhoods: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of (N, K, 3) points: centers (N, 3), ascending deviations (N, 3), their axes (N, 3, 3) as columns."""
    centers = neighborhoods.mean(axis=1)
    offsets = neighborhoods - centers[:, None]
    variances, axes = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets / offsets.shape[1])
    return centers, np.sqrt(variances.clip(0)), axes


def choose_sites(points: np.ndarray, limit: int, progress: Progress = silent) -> Sites:
    """At most `limit` sites for (N, 3) points. Beside `owner`, memory does not grow with N."""
    progress("Sampling", 0.0)
    rows = sample_rows(points, 4 * limit)
    owner = np.full(len(points), -1, dtype=np.int32)
    if not len(rows):
        return Sites(rows, np.empty((0, 3)), np.zeros(3), owner)
    candidates = points[rows].astype(np.float64, copy=False)
    center = np.median(candidates, axis=0)
    candidates -= center
    size = _finest_voxel(candidates, limit, progress)
    keys, chosen = np.unique(cell_keys(candidates, size), return_index=True)
    # Sites are kept in the order of a k-d tree, which makes every later search several times as fast.
    order = neighbor_tree(candidates[chosen]).indices
    site_of_key = np.argsort(order)
    sites = Sites(rows[chosen[order]], candidates[chosen[order]], center, owner)
    tree = neighbor_tree(sites.points)
    for chunk in in_chunks(len(points), POINTS_A_CHUNK):
        progress("Sampling", 0.2 + 0.8 * chunk.start / len(points))
        finite = finite_rows(points[chunk])
        centered = points[chunk][finite] - center
        wanted = cell_keys(centered, size)
        found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        owners = site_of_key[found]
        missed = keys[found] != wanted
        owners[missed] = tree.query(centered[missed])[1]
        owner[chunk][finite] = owners
    return sites


def _finest_voxel(points: np.ndarray, limit: int, progress: Progress) -> float:
    extent = robust_extent(points)
    fine, coarse = extent * 1e-7, extent
    if len(points) <= limit:
        return fine
    for step in range(8):
        progress("Sampling", 0.2 * step / 8)
        middle = (fine * coarse) ** 0.5
        occupied = 1 + np.count_nonzero(np.diff(np.sort(cell_keys(points, middle))))
        fine, coarse = (middle, coarse) if occupied > limit else (fine, middle)
    return coarse
