"""One frame as the algorithms see it: thinned, in the world, with its ground and the space it saw empty."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pointviewer.geometry.neighbors import kd_tree, nearest
from pointviewer.geometry.rigid import move
from pointviewer.geometry.sampling import are_placed
from pointviewer.geometry.voxels import cell_keys
from pointviewer.sequences.range_image import RangeImage, scanner_place

if TYPE_CHECKING:
    from scipy.spatial import KDTree

# In meters, as all lengths in this package.
VOXEL, NODE = 0.08, 0.24
_UP = np.array([0.0, 0.0, 1.0])
_MAX_RANGE = 10_000
_SURE_GROUND_RANGE = 25  # farther off, a car's lowest ring is often taken for the ground


def thinned(points: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    """The row of each occupied cell's first point, and each point's cell."""
    return np.unique(cell_keys(points, size), return_index=True, return_inverse=True)[1:]


def surface_tolerance(ranges: np.ndarray) -> np.ndarray:
    """How far apart two frames' points of one surface lie."""
    return 0.12 + 0.004 * ranges


class Sweep:
    """The (M, 3) `points` are one for each voxel, at `rows` of the file; `owner` (N,) leads back to them.

    `pose` takes the file's coordinates to meters with z up, in which the sensor is at `origin`.
    `measurements` (N, F) are intensity and the like.
    """

    def __init__(
        self,
        points: np.ndarray,
        pose: np.ndarray,
        origin: np.ndarray | None = None,
        measurements: np.ndarray | None = None,
    ) -> None:
        # Rows of zeros are beams without a return.
        rows = np.flatnonzero(are_placed(points) & points.any(axis=1))
        placed = move(points[rows], pose)
        self.scanner = scanner_place(placed, pose[:3, 3] if origin is None else origin)
        inside = (np.abs(placed - self.scanner) < _MAX_RANGE).all(axis=1)
        rows, placed = rows[inside], placed[inside]
        first, cells = thinned(placed, VOXEL)
        self.points, self.rows = placed[first], rows[first]
        self.owner = np.full(len(points), -1, np.int32)
        self.owner[rows] = cells
        self.measurements = np.empty((len(first), 0)) if measurements is None else measurements[self.rows]
        self.ranges = np.linalg.norm(self.points - self.scanner, axis=1)

    def __len__(self) -> int:
        return len(self.points)

    def at_rows(self, values: np.ndarray, blank: int = 0) -> np.ndarray:
        """(M,) values for each of the file's N rows; `blank` for those that are no point."""
        return np.append(values, np.array(blank, values.dtype))[self.owner]

    @cached_property
    def tree(self) -> "KDTree":
        return kd_tree(self.points)

    @cached_property
    def image(self) -> RangeImage:
        return RangeImage(self.points, self.is_ground, self.scanner, len(self.owner))

    @cached_property
    def _ground(self) -> tuple[np.ndarray, np.ndarray]:
        from pointviewer.selection.ground.finder import ground_of

        ground = ground_of(self.points, np.ones(3), _UP)
        return ground.mask, ground.heights

    @property
    def is_ground(self) -> np.ndarray:
        return self._ground[0]

    @property
    def heights(self) -> np.ndarray:
        """(M,) above the ground."""
        return self._ground[1]

    @cached_property
    def clusters(self) -> np.ndarray:
        """(M,): the connected piece that each point above the ground is in, from 1, and 0 for the ground."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        clusters, above = np.zeros(len(self), np.int32), np.flatnonzero(~self.is_ground)
        if len(above):
            first, node_of = thinned(self.points[above], NODE)
            nodes = self.points[above[first]] * (1, 1, 0.6)  # a scanner's rings lie farther apart
            gaps, around = nearest(kd_tree(nodes), nodes, 8)
            starts, places = np.nonzero(gaps < 0.35 + 0.01 * self.ranges[above[first], None])
            links = coo_array(
                (np.ones(len(starts), bool), (starts, around[starts, places])), (len(nodes),) * 2
            )
            clusters[above] = 1 + connected_components(links, directed=False)[1][node_of]
        return clusters

    def cluster_shares(self, values: np.ndarray) -> np.ndarray:
        """(M,): the mean of (M,) values over each point's cluster."""
        return (np.bincount(self.clusters, values) / np.bincount(self.clusters).clip(1))[self.clusters]

    def feet_of(self, voxels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Wheels and feet: the ground's voxels that lie right under some of these, and the one above each."""
        beyond = (self.ranges - _SURE_GROUND_RANGE).clip(0)
        low, flattened = np.flatnonzero(self.is_ground & ((self.heights > 0.06) | (beyond > 0))), (1, 1, 0.3)
        tree = kd_tree(self.points[voxels] * flattened)
        gaps, above = tree.query(self.points[low] * flattened, distance_upper_bound=0.3)
        near = gaps < 0.1 + 0.003 * beyond[low]
        return low[near], voxels[above[near]]

    def sees_through(self, points: np.ndarray) -> np.ndarray:
        """(K,) bool: whether the beams passed these places, and hit nothing near them."""
        passed = self.image.passes(points)
        # Poses are some centimeters off, which is all of a pole's width.
        passed[passed] = np.isinf(self.tree.query(points[passed], distance_upper_bound=0.25)[0])
        return passed
