"""Where a scanner stood, and the space that it saw to be empty. Lengths are in voxels."""

import numpy as np
from scipy import ndimage

from pointviewer.geometry.rigid import random_motion
from pointviewer.geometry.sampling import evenly

# The share of all directions in which a scan must have points: seen from its file's origin, or else from its
# middle. That tells a panorama from a depth camera's view, which leaves its station open.
ORIGIN_COVERAGE = 0.35
MIDDLE_COVERAGE = 0.8
# Half will do, as outdoors, if the points crowd around one place: this share in a tenth of the voxels.
CROWDED = 0.45
# From its station a scan hides nothing of itself, but for the pixels along edges: at most this share of them.
MAX_HIDDEN = 0.08
# And its points spread over the directions. Seen from within a landscape, they crowd on the horizon.
MAX_EMPTY = 0.62
# In the search, a direction without points counts this much against one in which points are hidden.
HOLE_COST = 0.15
# A pixel is at the rim of a hole when more than this many of its neighbors are empty.
HOLE_PIXELS = 1
# A point is in front of a surface when it is nearer by this length and this share of its range.
MARGIN = (0.3, 0.01)
FINENESSES = (1.0, 0.7, 0.45)


class Station:
    """A scanner's place, and its nearest and farthest return in each direction."""

    def __init__(self, place: np.ndarray, points: np.ndarray, on_surface: np.ndarray) -> None:
        self.place, self._steps = place, _steps_for(points)
        offsets = points - place
        pixels, ranges = _project(offsets, self._steps)
        # A lone point is a distant wall's, unless a surface shows well behind it.
        behind = _least(pixels[on_surface], ranges[on_surface], self._steps).ravel()[pixels]
        offsets = offsets[np.isinf(behind) | (ranges > 0.7 * behind)]
        skin = _skin(self._steps)
        directions = np.argwhere(skin) - self._steps
        # Where thinning left a fine image full of holes, a coarser one answers.
        images = [_range_limits(offsets, round(self._steps * share), directions) for share in FINENESSES]
        nearest, farthest = np.max(images, axis=0)[0], np.zeros(len(directions))
        for _, coarser in images:
            farthest = np.where(farthest > 0, farthest, coarser)
        self._nearest, self._farthest = np.zeros((2, skin.size), np.float32)
        self._nearest[skin.ravel()] = nearest * (1 - MARGIN[1]) - MARGIN[0]
        self._farthest[skin.ravel()] = farthest * (1 + MARGIN[1]) + MARGIN[0]

    def look_at(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of points (..., 3): those that the scanner saw through, and those about where it saw something."""
        pixels, ranges = _project(points - self.place, self._steps)
        through = ranges < self._nearest[pixels]
        return through, ~through & (ranges < self._farthest[pixels])


def likely_places(
    points: np.ndarray, voxel_counts: np.ndarray, origin: np.ndarray
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The file's origin and the cloud's middle, each only if the points lie all around it."""
    glance = evenly(points, 4000)

    def if_surrounded(place: np.ndarray, coverage: float) -> np.ndarray | None:
        return place if len(np.unique(_project(glance - place, 4)[0])) > coverage * _pixel_count(4) else None

    crowded = np.sort(voxel_counts)[-len(voxel_counts) // 10 :].sum() > CROWDED * voxel_counts.sum()
    coverage = 0.5 if crowded else MIDDLE_COVERAGE
    return if_surrounded(origin, ORIGIN_COVERAGE), if_surrounded(np.median(glance, axis=0), coverage)


def find_place(
    points: np.ndarray, normals: np.ndarray, origin: np.ndarray | None, middle: np.ndarray | None
) -> np.ndarray | None:
    """The origin, or a place found from the middle; None if the scan hides much of itself from both.

    The search does not rely on density, which thinning evens out.
    """
    close, rough = (_Panorama(points, normals, count) for count in (60_000, 8000))
    places = [] if origin is None else [(close.flaws(origin) - 0.01, origin)]
    if middle is not None:
        size = float(np.median(np.linalg.norm(rough.points - middle, axis=1)))
        found = close.descend(rough.descend(middle, size / 3, size / 20), size / 8, size / 100)
        places.append((close.flaws(found), found))
    place = min(places, key=lambda scored: scored[0])[1]
    hidden, empty = close.hidden_and_empty(place)
    return place if hidden < MAX_HIDDEN * (1 - empty) and empty < MAX_EMPTY else None


class _Panorama:
    """A sample of a scan, to be looked at from trial places."""

    def __init__(self, points: np.ndarray, normals: np.ndarray, count: int) -> None:
        self.points, self._normals = (
            np.asfortranarray(evenly(values, count), np.float32) for values in (points, normals)
        )
        self._steps = _steps_for(self.points)

    def hidden_and_empty(self, place: np.ndarray) -> tuple[float, float]:
        """The shares of directions with a point behind another's plane, and without any point."""
        offsets = self.points - place.astype(np.float32)
        pixels, ranges = _project(offsets, self._steps)
        facing = np.abs(np.einsum("ij,ij->i", offsets, self._normals)) / (ranges + 1e-9)
        behind = ranges + (1 + ranges / self._steps) / 2 / np.maximum(facing, 0.02)
        limits = _least(pixels, behind, self._steps).ravel()
        hidden, total = len(np.unique(pixels[ranges > limits[pixels]])), _pixel_count(self._steps)
        return hidden / total, 1 - int(np.count_nonzero(limits < np.inf)) / total

    def flaws(self, place: np.ndarray) -> float:
        hidden, empty = self.hidden_and_empty(place)
        return hidden + HOLE_COST * empty

    def descend(self, place: np.ndarray, stride: float, least_stride: float) -> np.ndarray:
        random, flaws = np.random.default_rng(0), self.flaws(place)
        while stride > least_stride:
            axes = random_motion(random, 0)[:3, :3]
            trials = place + stride * np.vstack([axes, -axes])
            scores = [self.flaws(trial) for trial in trials]
            if min(scores) < flaws:
                place, flaws = trials[np.argmin(scores)], min(scores)
            else:
                stride /= 1.4
        return place


# An image of all directions is the skin of a cube, with `steps` pixels from a face's middle to its edge.


def _steps_for(points: np.ndarray) -> int:
    return int(np.clip(np.sqrt(len(points) / 40), 8, 56))


def _pixel_count(steps: int) -> int:
    return 24 * steps**2 + 2


def _skin(steps: int) -> np.ndarray:
    return np.pad(np.zeros((2 * steps - 1,) * 3, bool), 1, constant_values=True)


def _range_limits(offsets: np.ndarray, steps: int, directions: np.ndarray) -> np.ndarray:
    """(2, N): how far each direction is surely empty, and its farthest return; 0 where that is unknown."""
    pixels, ranges = _project(offsets, steps)
    image, asked = _least(pixels, ranges, steps), _project(directions, steps)[0]
    # Taking in the neighboring directions keeps edges and slanting surfaces from being seen through.
    nearest = ndimage.minimum_filter(image, 3)
    # From a place that is a little off, shadows open into holes. Nothing is known in or beside those.
    holes = np.isinf(image) & _skin(steps)
    nearest[holes | (27 * ndimage.uniform_filter(holes, 3, np.float32) > HOLE_PIXELS + 0.5)] = 0
    return np.array([nearest.ravel()[asked], np.maximum(-_least(pixels, -ranges, steps).ravel()[asked], 0)])


def _project(offsets: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """Pixels and ranges."""
    x, y, z = np.moveaxis(offsets, -1, 0).astype(np.float32, order="C")
    zoom = steps / (np.maximum(np.maximum(np.abs(x), np.abs(y)), np.abs(z)) + 1e-9)
    side = 2 * steps + 1
    pixels = (np.rint(x * zoom) * side + np.rint(y * zoom)) * side + np.rint(z * zoom) + side**3 // 2
    return pixels.astype(np.intp), np.sqrt(x * x + y * y + z * z)


def _least(pixels: np.ndarray, values: np.ndarray, steps: int) -> np.ndarray:
    image = np.full((2 * steps + 1,) * 3, np.inf, np.float32)
    np.minimum.at(image.ravel(), pixels, values)
    return image
