"""Of the points that fall on one pixel, only the nearest can be seen.

Finding it takes a twentieth of the time in which a software renderer draws them, and spares any GPU their
memory.
"""

from functools import cached_property

import numpy as np

from pointviewer.selection.projection import Projection

_MARGIN = 8  # pixels around the pane, from which a point can reach into it


class Sieve:
    """The least depth so far at each pixel of one pane."""

    def __init__(self, width: float, height: float, pixel_ratio: float, least_diameter: float) -> None:
        self._ratio = pixel_ratio
        self._columns, self._rows = (round(side * pixel_ratio) + 2 * _MARGIN for side in (width, height))
        # Two of the smallest points share a cell just if they cover the same pixels.
        self._shift = _MARGIN + (least_diameter * pixel_ratio + 1) / 2 % 1

    @cached_property
    def _depths(self) -> np.ndarray:
        return np.full(self._rows * self._columns, np.inf, np.float32)

    @cached_property
    def _ranks(self) -> np.ndarray:
        return np.empty(self._rows * self._columns, np.int32)

    def nearest(self, ranks: np.ndarray, positions: np.ndarray, projection: Projection) -> np.ndarray:
        """Of these ranks at (K, 3) positions, those that are the nearest so far at their pixel."""
        x, y, depth = projection.project(positions)
        cells = (self._cells(y, self._rows) * self._columns + self._cells(x, self._columns)).astype(np.intp)
        nearer = np.flatnonzero(depth < self._depths.take(cells))
        cells, depth = cells.take(nearer), depth.take(nearer)
        np.minimum.at(self._depths, cells, depth)
        least = np.flatnonzero(depth == self._depths.take(cells))
        cells, ranks = cells[least], ranks[nearer[least]]
        self._ranks[cells] = ranks  # one of several that are equally near
        return ranks[self._ranks[cells] == ranks]

    def _cells(self, pixels: np.ndarray, count: int) -> np.ndarray:
        return (pixels * self._ratio + self._shift).clip(0, count - 1).astype(np.int32)
