"""Of the points that fall on one pixel, only the nearest can be seen.

Finding it is many times quicker than drawing them all in software, and spares any GPU their memory.
"""

from functools import cached_property

import numpy as np

from pointviewer.selection.projection import Projection

_MARGIN = 8  # pixels around the pane, from which a point can reach into it


class Sieve:
    """The least depth so far at each pixel of one pane."""

    def __init__(self, size: tuple[int, int]) -> None:
        """The size is in the screen's own pixels, of which a logical one may have several."""
        self._columns, self._rows = (side + 2 * _MARGIN for side in size)

    @cached_property
    def _depths(self) -> np.ndarray:
        return np.full(2 * self._rows * self._columns, np.inf, np.float32)

    def nearest(
        self, positions: np.ndarray, projection: Projection, larger: np.ndarray | bool = False
    ) -> np.ndarray:
        """The places among (K, 3) positions of those that are the nearest so far at their pixel.

        The `larger` ones are sieved apart, since they show from behind the others.
        """
        x, y, depth = projection.project(positions)
        rows, columns = _cells(y, projection.height, self._rows), _cells(x, projection.width, self._columns)
        cells = (rows * self._columns + columns).astype(np.int64)
        if larger is not False:
            cells[larger] += self._rows * self._columns
        places = np.flatnonzero(depth < self._depths.take(cells))
        cells, depth = cells.take(places), depth.take(places)
        np.minimum.at(self._depths, cells, depth)
        # Sorting leaves equally near ones side by side, and a software renderer is faster row by row.
        keys = np.sort((cells << 32 | places).compress(depth == self._depths.take(cells)))
        return keys.compress(np.diff(keys >> 32, append=-1) != 0) & 0xFFFFFFFF


def _cells(pixels: np.ndarray, side: float, count: int) -> np.ndarray:
    """Along a side of this many logical pixels, rounded as in points.vert."""
    return (pixels * ((count - 2 * _MARGIN) / side) + (_MARGIN + 0.5)).clip(0, count - 1).astype(np.int32)
