"""Voxel grids over points that are given in units of the voxel."""

from collections.abc import Iterator

import numpy as np

from pointviewer.progress import Progress, in_chunks, silent

# Rows handled at a time: few enough that no array operation keeps the window waiting.
CHUNK = 250_000
# Three cell indices share one int64, so the grid reaches this many cells from its origin.
REACH = 2**20 - 1


def chunks(count: int, stage: str = "", progress: Progress = silent, size: int = CHUNK) -> Iterator[slice]:
    return in_chunks(count, size, progress, stage)


def cell_keys(points: np.ndarray) -> np.ndarray:
    """(N,) int64, equal for the finite points (N, 3) that share a cell."""
    x, y, z = np.floor(np.clip(points, -REACH, REACH) + REACH).astype(np.int64).T
    return (x << 42) | (y << 21) | z


def cell_numbers(points: np.ndarray) -> np.ndarray:
    """(N,): each point's cell, with the occupied cells numbered from 0."""
    return np.unique(cell_keys(points), return_inverse=True)[1]


def cell_means(values: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The mean of values (N, C) in each of the numbered cells (N,)."""
    return np.column_stack([np.bincount(cells, column) for column in values.T]) / np.bincount(cells)[:, None]


def central_rows(points: np.ndarray) -> np.ndarray:
    """For each occupied cell, the row of the point nearest to the cell's centroid."""
    cells = cell_numbers(points)
    offsets = points - cell_means(points, cells)[cells]
    order = np.argsort(np.einsum("ij,ij->i", offsets, offsets), kind="stable")
    return order[np.unique(cells[order], return_index=True)[1]]
