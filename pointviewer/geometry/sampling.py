"""Bounded samples of a cloud: at random, or one point a voxel."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pointviewer import paging
from pointviewer.geometry.neighbors import kd_tree
from pointviewer.geometry.voxels import cell_keys
from pointviewer.progress import Progress, in_chunks, portion, silent

# Coordinates beyond this are damage or "no data" marks, and their squares would overflow float32.
_MAX_COORDINATE = 1e15
CHUNK = 1 << 17


@dataclass
class VoxelSample:
    """One point of each occupied voxel, to compute on for all of a cloud. A small one keeps every place."""

    rows: np.ndarray  # (M,) the sampled rows of the cloud
    points: np.ndarray  # (M, 3) float64, relative to `center`
    center: np.ndarray  # (3,) float64
    owner: np.ndarray  # (N,) int32: the sampled point that stands for each row; -1 where that is not finite

    def __len__(self) -> int:
        return len(self.rows)


def are_placed(points: np.ndarray) -> np.ndarray:
    """(N,) bool: the rows of (N, 3) points that can be computed with."""
    x, y, z = (np.abs(points) < _MAX_COORDINATE).T
    return x & y & z


def finite_chunks(
    points: np.ndarray, progress: Progress = silent, stage: str = ""
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows of (N, 3) points that can be computed with, piece by piece: indices and coordinates."""
    for chunk in in_chunks(len(points), CHUNK, progress, stage):
        piece = points[chunk]
        if piece.min() > -_MAX_COORDINATE and piece.max() < _MAX_COORDINATE:
            yield np.arange(chunk.start, chunk.stop), piece
        elif len(rows := np.flatnonzero(are_placed(piece))):
            yield chunk.start + rows, piece[rows]


def sample_rows(
    points: np.ndarray,
    count: int,
    among: np.ndarray | None = None,
    random: "np.random.Generator | None" = None,
) -> np.ndarray:
    """About `count` finite rows where `among` is true, ascending. A stride would follow scan lines."""
    random = random or np.random.default_rng(0)

    def eligible() -> Iterator[np.ndarray]:
        return (rows if among is None else rows[among[rows]] for rows, _ in finite_chunks(points))

    share = count / max(sum(map(len, eligible())), 1)
    drawn = [rows[random.random(len(rows)) < share] for rows in eligible()]
    return np.concatenate([np.empty(0, np.intp), *drawn])


def sample_points(points: np.ndarray, count: int) -> np.ndarray:
    """About `count` finite ones of (N, 3) points."""
    return paging.take(points, sample_rows(points, count))


def surrounds_scanner(sample: np.ndarray) -> bool:
    """Whether the points crowd around the origin, as in a scanner's own frame."""
    return bool(np.median(np.hypot(*sample.T[:2])) < 0.25 * robust_extent(sample))


def evenly(rows: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of the rows, the same ones each time, and in step with no scanner's pattern."""
    if len(rows) <= count:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), count, replace=False))]


def robust_extent(points: np.ndarray) -> float:
    """The longest side of the box around all but stray points; 1 where all points are the same."""
    low, high = np.percentile(points, [1, 99], axis=0)
    return float((high - low).max() or np.ptp(points, axis=0).max() or 1.0)


def voxel_sample(points: np.ndarray, limit: int, progress: Progress = silent) -> VoxelSample:
    """At most `limit` of (N, 3) points. Memory does not grow with N."""
    progress("Sampling", 0.0)
    rows = sample_rows(points, 4 * limit)
    owner = paging.full(len(points), -1, np.int32)
    if not len(rows):
        return VoxelSample(rows, np.empty((0, 3)), np.zeros(3), owner)
    candidates = np.array(paging.take(points, rows), np.float64, copy=None)
    center = np.median(candidates, axis=0)
    candidates -= center
    size = finest_voxel(candidates, limit, progress)
    keys, chosen = np.unique(cell_keys(candidates, size), return_index=True)
    # The order of a k-d tree makes every later search several times as fast.
    order = kd_tree(candidates[chosen]).indices
    owner_of_key = np.argsort(order)
    tree = kd_tree(candidates[chosen[order]])
    for finite, piece in finite_chunks(points, portion(progress, 0.2, 1), "Sampling"):
        wanted = cell_keys(piece - center, size)
        found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        missed = keys[found] != wanted
        owner[finite] = owner_of_key[found]
        owner[finite[missed]] = tree.query(piece[missed] - center)[1]
    return VoxelSample(rows[chosen[order]], tree.data, center, owner)


def finest_voxel(points: np.ndarray, limit: int, progress: Progress) -> float:
    """About the smallest size of which centered points occupy no more than `limit` voxels."""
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
