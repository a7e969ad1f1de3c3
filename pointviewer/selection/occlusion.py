"""Which points are on the front surface.

A plain depth buffer leaks through the gaps of a sparse cloud, and lets a slanted surface hide itself. Here
each point blocks a cell about as wide as the gap to its neighbors, and a point is behind when clearly nearer
points surround it on all four sides, which no plane does to its own points.
"""

from collections.abc import Iterator

import numpy as np

_REACH = 4  # cells searched on each side
_SURROUNDED_DEPTH = 1.5  # in cells: how much nearer the surrounding points must be; allows for noise
_COVERED_DEPTH = 12.0  # the same for a point in the very cell, which a steep surface may supply itself
_SEAM = 1.3  # a level also takes in points this much denser than its own, or it would end in a seam
_FINEST_LEVEL, _COARSEST_LEVEL = 1, 7  # a cell at level k is 2**k pixels wide


def _level(gap_pixels: np.ndarray) -> np.ndarray:
    return np.round(np.log2(np.maximum(gap_pixels, 1))).clip(_FINEST_LEVEL, _COARSEST_LEVEL).astype(np.int8)


def influence_pixels(gap_pixels: np.ndarray) -> np.ndarray:
    """How far from a point with this gap to its neighbors it can hide others."""
    return (_REACH + 1) * 2.0 ** _level(gap_pixels * _SEAM)


class FrontSurface:
    """The nearest depths around one rectangle of the screen. Add every visible point, then ask."""

    def __init__(self, low: np.ndarray, high: np.ndarray) -> None:
        self._low, self._high = low, high
        self._nearest: dict[int, np.ndarray] = {}
        self._surrounding: dict[int, np.ndarray] = {}

    def _cells(self, level: int, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first = self._low // 2**level - _REACH
        return np.floor(y / 2**level) - float(first[1]), np.floor(x / 2**level) - float(first[0])

    def add(self, x: np.ndarray, y: np.ndarray, depth: np.ndarray, gap_pixels: np.ndarray) -> None:
        for level, chosen in _levels_of(gap_pixels):
            if level not in self._nearest:
                columns, rows = (self._high // 2**level - self._low // 2**level + 1 + 2 * _REACH).astype(int)
                self._nearest[level] = np.full((rows, columns), np.inf, np.float32)
            grid = self._nearest[level]
            row, column = self._cells(level, x, y)
            chosen &= (row >= 0) & (row < grid.shape[0]) & (column >= 0) & (column < grid.shape[1])
            cells = row[chosen].astype(np.intp) * grid.shape[1] + column[chosen].astype(np.intp)
            np.minimum.at(grid.ravel(), cells, depth[chosen])

    def holds(
        self, x: np.ndarray, y: np.ndarray, depth: np.ndarray, pixels_per_unit: np.ndarray
    ) -> np.ndarray:
        """(N,) bool, for points inside the rectangle."""
        front = np.ones(len(x), bool)
        for level, grid in self._nearest.items():
            if level not in self._surrounding:
                self._surrounding[level] = _surrounding_depth(grid)
            row, column = (cells.astype(np.intp) for cells in self._cells(level, x, y))
            cell_size = 2**level / pixels_per_unit
            surrounding = self._surrounding[level][row - _REACH, column - _REACH]
            front &= depth <= surrounding + _SURROUNDED_DEPTH * cell_size
            front &= depth <= grid[row, column] + _COVERED_DEPTH * cell_size
        return front


def _levels_of(gap_pixels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each level, with a mask of its points."""
    if len(gap_pixels):
        own, widened = _level(gap_pixels), _level(gap_pixels * _SEAM)
        for level in range(own.min(), widened.max() + 1):
            yield level, (own == level) | (widened == level)


def _surrounding_depth(nearest: np.ndarray) -> np.ndarray:
    """For each cell inside the margin: the farthest, over its four quadrants, of the nearest depth there."""
    rows, columns = (size - _REACH + 1 for size in nearest.shape)
    window = np.minimum.reduce([nearest[step : step + rows] for step in range(_REACH)])
    window = np.minimum.reduce([window[:, step : step + columns] for step in range(_REACH)])
    before, after = slice(None, -_REACH - 1), slice(_REACH + 1, None)
    return np.maximum.reduce([window[down, across] for down in (before, after) for across in (before, after)])
