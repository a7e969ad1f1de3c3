"""How high each point stands over its surroundings, near and far, without deciding what is ground."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy import ndimage

# In units, which are the larger of the voxel and the spacing of the points.
_PIXEL = 2.0
# Windows, in pixels. An opening takes away what is narrower than its window, and leaves slopes as they are.
_OPENINGS = (3, 7, 17, 41, 95)
_EXTREMES = (1, 5, 15)
HEIGHTS = len(_OPENINGS) + 2 * len(_EXTREMES)
# How far away, in units, a point can change another's heights.
REACH = _PIXEL * _OPENINGS[-1]


class Relief:
    """The lowest and the highest point in each pixel of a box, which is (2, 2) or wider."""

    def __init__(self, box: np.ndarray, unit: float, pieces: Iterable[np.ndarray], level: float) -> None:
        """`pieces` are (n, 3) points in the box. Heights near `level` are kept exactly."""
        self._unit, self._level = unit, level
        self._corner, last = np.floor(box[:, :2] / (_PIXEL * unit)).astype(np.int64)
        self._lowest = np.full(last - self._corner + 1, np.inf, np.float32)
        self._highest = -self._lowest
        for points in pieces:
            places, z = self._placed(points)
            np.minimum.at(self._lowest.ravel(), places, z)
            np.maximum.at(self._highest.ravel(), places, z)

    @classmethod
    def of(cls, points: np.ndarray, unit: float) -> "Relief":
        return cls(np.array([points.min(axis=0), points.max(axis=0)]), unit, [points], points[0, 2])

    def heights(self, points: np.ndarray) -> Iterator[np.ndarray]:
        """HEIGHTS columns for some of its points: over five openings, and from the extremes."""
        (places, z), lowest = self._placed(points), self._lowest

        def over(surface: np.ndarray, sign: int = 1) -> np.ndarray:
            return (
                np.arcsinh((z - surface.ravel()[places]) / np.float32(sign * self._unit**0.5 / 5)) / 2 - 0.5
            )

        for window in _OPENINGS:
            eroded = ndimage.minimum_filter(lowest, window, mode="nearest")
            # A window that is centered on no point, at an edge or over a lake, may see roofs alone.
            eroded[np.isinf(lowest)] = -np.inf
            yield over(ndimage.maximum_filter(eroded, window, mode="nearest"))
        for window in _EXTREMES:
            yield over(ndimage.minimum_filter(lowest, window, mode="nearest"))
            yield over(ndimage.maximum_filter(self._highest, window, mode="nearest"), -1)

    def _placed(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pixels = np.floor(points[:, :2] / (_PIXEL * self._unit)).astype(np.int64) - self._corner
        return pixels @ (self._lowest.shape[1], 1), (points[:, 2] - self._level).astype(np.float32)
