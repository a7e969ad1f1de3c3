"""How high each point stands over its surroundings, near and far, without deciding what is ground."""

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


def heights_of(points: np.ndarray, unit: float, rows: np.ndarray) -> np.ndarray:
    """(R, HEIGHTS) float32 for the `rows` of (M, 3) points: over five openings, and from the extremes."""
    pixels = np.floor(points[:, :2] / (_PIXEL * unit)).astype(np.int64)
    pixels -= pixels.min(axis=0)
    shape = pixels.max(axis=0) + 1
    places = pixels @ (shape[1], 1)
    z = (points[:, 2] - np.median(points[:: len(points) // 100 + 1, 2])).astype(np.float32)
    lowest, highest = np.full(shape, np.inf, np.float32), np.full(shape, -np.inf, np.float32)
    np.minimum.at(lowest.ravel(), places, z)
    np.maximum.at(highest.ravel(), places, z)
    z, places, columns = z[rows], places[rows], []
    for window in _OPENINGS:
        eroded = ndimage.minimum_filter(lowest, window, mode="nearest")
        # A window that is centered on no point, at an edge or over a lake, may see roofs alone.
        eroded[np.isinf(lowest)] = -np.inf
        columns.append(z - ndimage.maximum_filter(eroded, window, mode="nearest").ravel()[places])
    for window in _EXTREMES:
        columns.append(z - ndimage.minimum_filter(lowest, window, mode="nearest").ravel()[places])
        columns.append(ndimage.maximum_filter(highest, window, mode="nearest").ravel()[places] - z)
    return np.arcsinh(np.column_stack(columns) / np.float32(unit**0.5 / 5)) / 2 - 0.5
