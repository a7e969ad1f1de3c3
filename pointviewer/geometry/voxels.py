"""Voxel grids, as keys and numbers of the occupied cells."""

import numpy as np

# Keys sort as their cells do within a million cells of the origin. Beyond that they are a hash, so that no
# extent is too wide for the grid.
_STRIDES = (2**21 + 17) ** np.arange(3, dtype=np.int64)[::-1]
# Adding this also rounds away the last digits, so that points on a cell's face fall on one side of it.
_OFFSET = 2**20 - 1


def cell_places(points: np.ndarray, size: float = 1) -> np.ndarray:
    """The cell of each of the finite points, as whole numbers along each axis."""
    return np.floor(points / size + _OFFSET).clip(-(2.0**62), 2.0**62).astype(np.int64)


def cell_keys(points: np.ndarray, size: float = 1) -> np.ndarray:
    """(N,) int64, equal for the finite (N, 2) or (N, 3) points that share a cell of this size."""
    return cell_places(points, size) @ _STRIDES[: points.shape[1]]


def cell_numbers(points: np.ndarray, size: float = 1) -> np.ndarray:
    """(N,): each point's cell, with the occupied cells numbered from 0."""
    return np.unique(cell_keys(points, size), return_inverse=True)[1]


def cell_means(values: np.ndarray, cells: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The mean of values (N, C) in each of the numbered cells (N,)."""
    sums = [np.bincount(cells, column if weights is None else column * weights) for column in values.T]
    return np.column_stack(sums) / np.bincount(cells, weights)[:, None]


def spread_bits(bits: int) -> np.ndarray:
    """For Morton codes: each number of so many bits, with two zeros after each of its bits. As uint64."""
    numbers = np.arange(1 << bits, dtype=np.uint64)
    return np.bitwise_or.reduce([(numbers >> bit & 1) << 3 * bit for bit in range(bits)])


def first_rows(points: np.ndarray, size: float = 1) -> np.ndarray:
    """For each occupied cell, the row of its first point."""
    return np.unique(cell_keys(points, size), return_index=True)[1]


def lowest_rows(cells: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """For each of the numbered cells (N,), the row of its lowest point."""
    lowest = np.full(cells.max() + 1, np.inf, heights.dtype)
    np.minimum.at(lowest, cells, heights)
    rows, found = np.flatnonzero(heights == lowest[cells]), np.empty(len(lowest), np.intp)
    found[cells[rows]] = rows
    return found


def central_rows(points: np.ndarray) -> np.ndarray:
    """For each occupied cell of size 1, the row of the point nearest to the cell's centroid."""
    cells = cell_numbers(points)
    offsets = points - cell_means(points, cells)[cells]
    order = np.argsort(np.einsum("ij,ij->i", offsets, offsets), kind="stable")
    return order[np.unique(cells[order], return_index=True)[1]]


def shared_cells(first: np.ndarray, second: np.ndarray, size: float) -> float:
    """Of the cells that either of two clouds (N, 3) occupies, the share that both do."""
    ours, theirs = cell_keys(first, size), cell_keys(second, size)
    return len(np.intersect1d(ours, theirs)) / max(len(np.union1d(ours, theirs)), 1)
