"""What tells the ground from what stands on it, for the lowest point of each cell. All is in meters, Z up."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from pointviewer.geometry.neighbors import kd_tree, nearest
from pointviewer.geometry.voxels import cell_numbers, lowest_rows
from pointviewer.progress import in_chunks

_NEIGHBORS = 12
_FARTHEST = 1e6  # or the plane under a stray point would overflow
_RADII = (1, 2, 4, 8, 16, 32)  # of the windows, in raster cells of a meter
_SIGHT_LINES = (6, 18, 50)
# Neighbors are on one surface if their heights differ by less than a step plus a slope times their distance.
_SMOOTHNESS = ((0.1, 0.1), (0.25, 0.25), (0.4, 0.6))
# The columns of the features by shape.
_AROUND, _AROUND_LOW, _RELIEF, _SURFACES = slice(0, 14), slice(14, 28), slice(28, 53), slice(53, 71)
CHUNK = 4096
_MAX_AREA = 6000.0  # larger surfaces count alike, so that the size of a tile does not matter


class Around:
    """For some `rows` of (M, 3) points, the nearest of the rows `among` as seen from above, except itself."""

    def __init__(self, points: np.ndarray, rows: np.ndarray, among: np.ndarray, tree: KDTree) -> None:
        distances, found = nearest(tree, points[rows, :2], _NEIGHBORS + 1)
        is_own = among[found[:, :1]] == rows[:, None]
        places = (np.arange(_NEIGHBORS) + is_own).clip(max=found.shape[1] - 1)
        self.rows = among[np.take_along_axis(found, places, 1)]
        self.distances = np.take_along_axis(distances, places, 1).astype(np.float32)
        self.east, self.north, self.rises = (
            (axis[self.rows] - axis[rows, None]).astype(np.float32, copy=False).clip(-_FARTHEST, _FARTHEST)
            for axis in points.T
        )

    @classmethod
    def in_chunks(
        cls, points: np.ndarray, rows: np.ndarray, among: np.ndarray
    ) -> Iterator[tuple[np.ndarray, "Around"]]:
        tree = kd_tree(points[among, :2])
        for part in in_chunks(len(rows), CHUNK):
            yield rows[part], cls(points, rows[part], among, tree)

    def are_smooth(self, step: float, slope: float) -> np.ndarray:
        """(n, 8) bool: whether the nearest neighbors are on the point's surface."""
        return abs(self.rises[:, :8]) < step + slope * self.distances[:, :8].clip(max=3)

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

    def describe(self) -> np.ndarray:
        rises, slopes = np.sort(self.rises), np.sort(self.rises / (self.distances + 0.3))
        height, east, north, roughness = self.plane()
        lengths = [
            *rises.T[[0, 2, 6, -1]],
            *2 * slopes.T[[0, 1, -1]],
            *self.distances.T[[0, -1]] / 4,
            self.rises[:, 0],
            2 * height,
            2 * self.plane(4)[0],
            2 * np.hypot(east, north),
            2 * roughness,
        ]
        return _squashed(np.column_stack(lengths))


class Features:
    """Of (M, 3) float32 points near the origin: first by their shape alone, then given a first answer."""

    @np.errstate(invalid="ignore")
    def __init__(self, points: np.ndarray) -> None:
        self.points, count = points, len(points)
        # Half precision, since this is most of a tile's memory.
        self._table = np.empty((_SURFACES.stop, count), np.float16)
        self._neighbors = np.empty((count, _NEIGHBORS), np.int32)
        sides, is_smooth = (
            np.empty((count, _NEIGHBORS), np.int8),
            np.empty((len(_SMOOTHNESS), count, 8), bool),
        )
        is_pit, areas, everything = np.empty(count, bool), np.empty(count, np.float32), np.arange(count)
        for rows, around in Around.in_chunks(points, everything, everything):
            self._table[_AROUND, rows], self._neighbors[rows] = around.describe().T, around.rows
            sides[rows] = np.sign(around.rises)
            is_smooth[:, rows] = [around.are_smooth(*smoothness) for smoothness in _SMOOTHNESS]
            is_pit[rows] = np.sort(around.rises)[:, 1] > 1 + 0.3 * around.distances[:, -1]
            areas[rows] = around.distances[:, -1].clip(max=8) ** 2 * np.pi / _NEIGHBORS
        self._surfaces = [smooth_surfaces(self._neighbors, links) for links in is_smooth]
        relief = self._table[_RELIEF]
        for column, lengths in zip(relief, _relief(points, is_pit & ~is_pit.all()), strict=True):
            column[:] = _squashed(lengths)
        # The ground by the simple morphological filter (Pingel et al. 2013), for the networks to improve on.
        is_low = ~is_pit & (relief[-1] < _squashed(0.17)) & (relief[0] < _squashed(0.5))
        for rows, around in Around.in_chunks(points, everything, np.flatnonzero(is_low | ~is_low.any())):
            self._table[_AROUND_LOW, rows] = around.describe().T
        for columns, surfaces in zip(np.split(self._table[_SURFACES], 3), self._surfaces, strict=True):
            is_edge = surfaces[self._neighbors] != surfaces[:, None]
            down, up = (_mean_over(surfaces, (is_edge & (sides == side)).mean(axis=1)) for side in (-1, 1))
            columns[0] = np.log1p(np.bincount(surfaces, areas).clip(max=_MAX_AREA))[surfaces] / 3
            columns[1:4] = 2 * np.sqrt(down), 2 * np.sqrt(up), (down - up) / (down + up + 0.01)
            columns[4:] = [_mean_over(surfaces, relief[_RADII.index(radius)]) for radius in (8, 32)]

    def of_shape(self, rows: np.ndarray | slice) -> np.ndarray:
        return self._table[:, rows].astype(np.float32).T

    def given(self, odds: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
        """For `rows`, in chunks: with how they lie to the ground, by the (M,) log odds of being ground."""
        points, belief = self.points, np.tanh(odds / 2)
        likely, sure = (np.flatnonzero(odds >= min(least, odds.max())) for least in (0, 1.5))
        coarse = sure[lowest_rows(cell_numbers(points[sure, :2], 4), points[sure, 2])]
        of_surfaces = [_mean_over(surfaces, belief).astype(np.float32) for surfaces in self._surfaces]
        chunks = (Around.in_chunks(points, rows, among) for among in (likely, coarse))
        for (these, near), (_, wide) in zip(*chunks, strict=True):
            columns = [
                self.of_shape(these),
                near.describe(),
                wide.describe(),
                belief[these],
                belief[self._neighbors[these]].mean(axis=1),
                *(means[these] for means in of_surfaces),
            ]
            yield np.column_stack(columns).astype(np.float32, copy=False)


def _squashed(lengths: np.ndarray | float) -> np.ndarray:
    """Decimeters count near zero, and only the order of magnitude far from it."""
    return np.arcsinh(3 * np.clip(np.nan_to_num(lengths), -40, 40)) / 2


def _mean_over(surfaces: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (np.bincount(surfaces, values) / np.bincount(surfaces))[surfaces]


def smooth_surfaces(neighbors: np.ndarray, is_smooth: np.ndarray) -> np.ndarray:
    """(M,) a number for each connected, smooth surface, by `Around.rows` and `Around.are_smooth`."""
    ends, starts = neighbors[:, :8][is_smooth], np.r_[0, np.cumsum(is_smooth.sum(axis=1))].astype(np.int32)
    graph = csr_array((np.ones(len(ends)), ends, starts), shape=(len(is_smooth),) * 2)
    return connected_components(graph, directed=False)[1]


def _relief(points: np.ndarray, is_pit: np.ndarray) -> Iterator[np.ndarray]:
    """Heights over what is left of the land once all that is narrower than a window is cut away."""
    cells, heights = np.floor(points[:, :2]).astype(np.intp), points[:, 2]
    cells -= cells.min(axis=0)
    at, raster = (cells[:, 0], cells[:, 1]), np.full(cells.max(axis=0) + 1, np.inf, np.float32)
    np.minimum.at(raster, at, np.where(is_pit, np.inf, heights).astype(np.float32))
    near_points = ndimage.maximum_filter(np.isfinite(raster), 3)

    def lowest(surface: np.ndarray, radius: int) -> np.ndarray:
        return ndimage.minimum_filter(surface, 2 * radius + 1)

    def opened(surface: np.ndarray, radius: int) -> np.ndarray:
        return ndimage.maximum_filter(np.where(near_points, lowest(surface, radius), -np.inf), 2 * radius + 1)

    openings = {radius: opened(raster, radius) for radius in _RADII}
    yield from (heights - opening[at] for opening in openings.values())
    yield from (heights - lowest(raster, radius)[at] for radius in (4, 16))
    for radius in (4, 12):
        yield heights + opened(np.where(near_points, -openings[2], np.inf), radius)[at]
    # On a hillside, the same with the hill taken away.
    for radius, radii in ((4, (2, 5)), (16, (3, 8, 20))):
        share, total = (
            ndimage.uniform_filter(np.where(near_points, values, 0.0), 2 * radius + 9, np.float64)
            for values in (1.0, openings[radius])
        )
        trend = (total / share.clip(min=1e-6)).astype(np.float32)
        yield from (heights - trend[at] - opened(raster - trend, window)[at] for window in radii)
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
        yield from np.sort(drops, axis=0)[:3]
    # The most that the land sinks from one window to the next wider, over that one's radius.
    abruptness, before = np.zeros(len(points)), openings[1][at]
    for radius in range(2, 19):
        after = (openings[radius] if radius in openings else opened(raster, radius))[at]
        abruptness, before = np.fmax(abruptness, (before - after) / radius), after
    yield abruptness
