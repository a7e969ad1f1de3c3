"""Where a frame's scanner stood, and how far it saw in each direction."""

import numpy as np

_MIN_PIXEL, _MAX_PIXEL = np.radians([0.3, 2.0])
_MAX_AXLE_HEIGHT, _ROOF_HEIGHT, _MIN_STREET_RANGE = 0.55, 2.0, 15.0


class RangeImage:
    """How far each direction was empty, by (N, 3) points with z up."""

    def __init__(self, points: np.ndarray, is_ground: np.ndarray, scanner: np.ndarray, beams: int) -> None:
        """The points may be thinned from those of so many `beams`."""
        from scipy.ndimage import minimum_filter

        self._scanner = scanner
        azimuths, elevations, ranges = _polar(points - scanner)
        low, high = np.quantile(elevations[::16], [0.01, 0.99]) if len(points) else (0, 0)
        spacing = np.sqrt(2 * np.pi * (high - low) / max(beams, 1))
        self._pixel = np.clip(1.5 * spacing, _MIN_PIXEL, _MAX_PIXEL)
        shape = int(2 * np.pi / self._pixel) + 2, int(np.pi / self._pixel) + 2
        self._height, nearest, farthest = (
            shape[1],
            np.full(shape, np.inf, np.float32),
            np.zeros(shape, np.float32),
        )
        pixels = self._pixels(azimuths, elevations)
        np.minimum.at(nearest.ravel(), pixels[~is_ground], ranges[~is_ground])
        np.maximum.at(farthest.ravel(), pixels, ranges)
        # No beam nearby may have been stopped, which keeps edges from being seen through. And one must have
        # passed at or just below the place: one above it says nothing of what stands on the ground.
        passed = np.maximum(farthest, np.roll(farthest, 1, axis=1))
        self._ranges = np.minimum(minimum_filter(nearest, 3, mode="wrap"), passed).ravel()

    def passes(self, points: np.ndarray) -> np.ndarray:
        """(K,) bool: whether all beams toward these places ended well behind them."""
        azimuths, elevations, ranges = _polar(points - self._scanner)
        return 1.01 * ranges + 0.25 < self._ranges[self._pixels(azimuths, elevations)]

    def _pixels(self, azimuths: np.ndarray, elevations: np.ndarray) -> np.ndarray:
        columns = ((azimuths + np.pi) / self._pixel).astype(np.intp)
        return columns * self._height + ((elevations + np.pi / 2) / self._pixel).astype(np.intp)


def scanner_place(points: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """(3,): the file's `origin` if a scanner can have stood there, and else a car's roof among the points.

    Many data sets put the origin on the road or on the rear axle. Map coordinates have it far away.
    """
    if not len(sample := points[:: len(points) // 4000 + 1]):
        return origin
    middle = np.median(sample, axis=0)
    is_far = np.linalg.norm(middle - origin) > 3 * np.median(np.linalg.norm(sample - middle, axis=1))
    place = middle if is_far else origin
    distances = np.hypot(*(sample - place)[:, :2].T)
    floor = np.quantile(sample[distances <= np.quantile(distances, 0.25), 2], 0.05)
    is_on_street = np.quantile(distances, 0.9) > _MIN_STREET_RANGE
    if is_far or (is_on_street and place[2] - floor < _MAX_AXLE_HEIGHT):
        return np.append(place[:2], floor + _ROOF_HEIGHT)
    return origin


def _polar(offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    x, y, z = offsets.T.astype(np.float32, order="C")
    level = np.sqrt(x * x + y * y)
    return np.arctan2(y, x), np.arctan2(z, level), np.sqrt(level * level + z * z)
