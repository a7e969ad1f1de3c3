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

    def nearest(self, positions: np.ndarray, projection: Projection) -> np.ndarray:
        """The places among (K, 3) positions of those that are the nearest so far at their pixel."""
        x, y, depth = projection.project(positions)
        cells = (self._cells(y, self._rows) * self._columns + self._cells(x, self._columns)).astype(np.int64)
        places = np.flatnonzero(depth < self._depths.take(cells))
        cells, depth = cells.take(places), depth.take(places)
        np.minimum.at(self._depths, cells, depth)
        # Sorting leaves equally near ones side by side, and a software renderer is faster row by row.
        keys = np.sort((cells << 32 | places).compress(depth == self._depths.take(cells)))
        return keys.compress(np.diff(keys >> 32, append=-1) != 0) & 0xFFFFFFFF

    def _cells(self, pixels: np.ndarray, count: int) -> np.ndarray:
        return (pixels * self._ratio + self._shift).clip(0, count - 1).astype(np.int32)
