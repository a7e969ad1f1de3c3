"""What tells the ground from what stands on it, for the lowest point of each cell. All is in meters, Z up."""

import numpy as np
from scipy import ndimage
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from pointviewer.geometry.neighbors import kd_tree, nearest
from pointviewer.geometry.voxels import cell_numbers

_NEIGHBORS = 12
_RADII = (1, 2, 4, 8, 16, 32)  # of the windows, in raster cells of a meter
_SIGHT_LINES = (6, 18, 50)
# Neighbors are on one surface if their heights differ by less than a step plus a slope times their distance.
_SMOOTHNESS = ((0.1, 0.1), (0.25, 0.25), (0.4, 0.6))
_MAX_AREA = 6000.0  # larger surfaces count alike, so that the size of a tile does not matter


def lowest_rows(cells: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """For each of the numbered cells (N,), the row of its lowest point."""
    lowest = np.full(cells.max() + 1, np.inf, heights.dtype)
    np.minimum.at(lowest, cells, heights)
    rows, found = np.flatnonzero(heights == lowest[cells]), np.empty(len(lowest), np.intp)
    found[cells[rows]] = rows
    return found


class Around:
    """For each of (M, 3) points, the nearest of the rows `among` as seen from above, except itself."""

    def __init__(
        self, points: np.ndarray, among: np.ndarray, part: slice = slice(None), tree: KDTree | None = None
    ) -> None:
        """For a `part` of the points at a time, pass the `tree` of those rows."""
        distances, found = nearest(tree or kd_tree(points[among, :2]), points[part, :2], _NEIGHBORS + 1)
        is_own = among[found[:, :1]] == np.arange(*part.indices(len(points)))[:, None]
        places = (np.arange(_NEIGHBORS) + is_own).clip(max=found.shape[1] - 1)
        self.rows = among[np.take_along_axis(found, places, 1)]
        self.distances = np.take_along_axis(distances, places, 1).astype(np.float32)
        self.east, self.north, self.rises = (
            (axis[self.rows] - axis[part, None]).astype(np.float32, copy=False) for axis in points.T
        )

    def plane(self, falloff: int = 2) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Through the neighbors: its height over the point, its slopes east and north, and its roughness."""
        weights = (self.distances + 0.3) ** -falloff
        weights /= weights.sum(axis=1, keepdims=True)

        def mean(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            return np.einsum("ij,ij->i", first, second)

        centers = [mean(weights, axis) for axis in (self.east, self.north, self.rises)]
        x, y, z = (
            axis - center[:, None]
            for axis, center in zip((self.east, self.north, self.rises), centers, strict=True)
        )
        # Neighbors in a row, or far to one side, say little of the slope.
        damping = 0.01 + 0.02 * (centers[0] ** 2 + centers[1] ** 2)
        wx, wy = weights * x, weights * y
        xx, xy, yy, xz, yz = mean(wx, x), mean(wx, y), mean(wy, y), mean(wx, z), mean(wy, z)
        xx, yy = 1.001 * xx + damping, 1.001 * yy + damping
        east, north = np.array([xz * yy - yz * xy, yz * xx - xz * xy]) / (xx * yy - xy * xy)
        roughness = np.sqrt(mean(weights, (z - east[:, None] * x - north[:, None] * y) ** 2))
        return centers[2] - east * centers[0] - north * centers[1], east, north, roughness

    def describe(self) -> list[np.ndarray]:
        rises, slopes = np.sort(self.rises), np.sort(self.rises / (self.distances + 0.3))
        height, east, north, roughness = self.plane()
        return [
            *rises.T[[0, 2, 6, -1]],
            *2 * slopes.T[[0, 1, -1]],
            *self.distances.T[[0, -1]] / 4,
            self.rises[:, 0],
            2 * height,
            2 * self.plane(4)[0],
            2 * np.hypot(east, north),
            2 * roughness,
        ]


class Features:
    """Of (M, 3) float32 points near the origin: first by their shape alone, then given a first answer."""

    def __init__(self, points: np.ndarray) -> None:
        self.points = points
        around = Around(points, np.arange(len(points)))
        self._neighbors = around.rows
        is_pit = np.sort(around.rises)[:, 1] > 1 + 0.3 * around.distances[:, -1]
        *over_openings, abruptness = _relief(points, is_pit & ~is_pit.all())
        relief = _squashed([*over_openings, abruptness])
        # The ground by the simple morphological filter (Pingel et al. 2013), for the networks to improve on.
        is_low = ~is_pit & (abruptness < 0.17) & (over_openings[0] < 0.5)
        low = Around(points, np.flatnonzero(is_low | ~is_low.any()))
        self._surfaces = [smooth_surfaces(around, *smoothness) for smoothness in _SMOOTHNESS]
        areas = around.distances[:, -1].clip(max=8) ** 2 * np.pi / _NEIGHBORS
        of_surfaces = []
        for surfaces in self._surfaces:
            is_edge = surfaces[around.rows] != surfaces[:, None]
            down, up = (
                _mean_over(surfaces, (is_edge & side).mean(axis=1))
                for side in (around.rises < 0, around.rises > 0)
            )
            of_surfaces += [
                np.log1p(np.bincount(surfaces, areas).clip(max=_MAX_AREA))[surfaces] / 3,
                *2 * np.sqrt([down, up]),
                (down - up) / (down + up + 0.01),
                *(_mean_over(surfaces, relief[:, _RADII.index(radius)]) for radius in (8, 32)),
            ]
        self.of_shape = np.column_stack(
            [_squashed([*around.describe(), *low.describe()]), relief, *of_surfaces]
        ).astype(np.float32)

    def given(self, odds: np.ndarray) -> np.ndarray:
        """With how each point lies to the ground around it, by the (M,) log odds of being ground."""
        points, belief = self.points, np.tanh(odds / 2)
        likely, sure = (np.flatnonzero(odds >= min(least, odds.max())) for least in (0, 1.5))
        coarse = sure[lowest_rows(cell_numbers(points[sure, :2], 4), points[sure, 2])]
        columns = [
            self.of_shape,
            _squashed([*Around(points, likely).describe(), *Around(points, coarse).describe()]),
            belief,
            belief[self._neighbors].mean(axis=1),
            *(_mean_over(surfaces, belief) for surfaces in self._surfaces),
        ]
        return np.column_stack(columns).astype(np.float32)


def _squashed(lengths: list[np.ndarray]) -> np.ndarray:
    """(M, C), in which decimeters count near zero and only the order of magnitude far from it."""
    return np.arcsinh(3 * np.nan_to_num(np.column_stack(lengths)).clip(-40, 40)) / 2


def _mean_over(surfaces: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (np.bincount(surfaces, values) / np.bincount(surfaces))[surfaces]


def smooth_surfaces(around: Around, step: float, slope: float) -> np.ndarray:
    """(M,) a number for each connected, smooth surface."""
    is_smooth = (abs(around.rises) < step + slope * around.distances.clip(max=3))[:, :8]
    ends, starts = around.rows[:, :8][is_smooth], np.r_[0, np.cumsum(is_smooth.sum(axis=1))]
    graph = csr_array((np.ones(len(ends)), ends, starts), shape=(len(is_smooth),) * 2)
    return connected_components(graph, directed=False)[1]


@np.errstate(invalid="ignore")
def _relief(points: np.ndarray, is_pit: np.ndarray) -> list[np.ndarray]:
    """Heights over what is left of the land once all that is narrower than a window is cut away."""
    cells, heights = (points[:, :2] - points[:, :2].min(axis=0)).astype(np.intp), points[:, 2]
    at, raster = (cells[:, 0], cells[:, 1]), np.full(cells.max(axis=0) + 1, np.inf, np.float32)
    np.minimum.at(raster, at, np.where(is_pit, np.inf, heights).astype(np.float32))
    near_points = ndimage.maximum_filter(np.isfinite(raster), 3)

    def lowest(surface: np.ndarray, radius: int) -> np.ndarray:
        return ndimage.minimum_filter(surface, 2 * radius + 1)

    def opened(surface: np.ndarray, radius: int) -> np.ndarray:
        return ndimage.maximum_filter(np.where(near_points, lowest(surface, radius), -np.inf), 2 * radius + 1)

    openings = {radius: opened(raster, radius) for radius in _RADII}
    columns = [heights - opening[at] for opening in openings.values()]
    columns += [heights - lowest(raster, radius)[at] for radius in (4, 16)]
    columns += [
        heights + opened(np.where(near_points, -openings[2], np.inf), radius)[at] for radius in (4, 12)
    ]
    # On a hillside, the same with the hill taken away.
    for radius, radii in ((4, (2, 5)), (16, (3, 8, 20))):
        share, total = (
            ndimage.uniform_filter(np.where(near_points, values, 0.0), 2 * radius + 9, np.float64)
            for values in (1.0, openings[radius])
        )
        trend = (total / share.clip(min=1e-6)).astype(np.float32)
        columns += [heights - trend[at] - opened(raster - trend, each)[at] for each in radii]
    # A roof has lower land on every side, and a terrace only on some.
    thickened = lowest(raster, 1)
    for length in _SIGHT_LINES:
        drops = [
            heights
            - ndimage.minimum_filter1d(thickened, 2 * (length // 2) + 1, axis, origin=shift, mode="nearest")[
                at
            ]
            for axis in (0, 1)
            for shift in (-(length // 2), length // 2)
        ]
        columns += [*np.sort(drops, axis=0)[:3]]
    # The most that the land sinks from one window to the next wider, over that one's radius.
    abruptness, before = np.zeros(len(points)), openings[1][at]
    for radius in range(2, 19):
        after = (openings[radius] if radius in openings else opened(raster, radius))[at]
        abruptness, before = np.fmax(abruptness, (before - after) / radius), after
    return [*columns, abruptness]
