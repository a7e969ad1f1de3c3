"""A cloud made ready for alignment: centered, in units of the voxel, evenly thinned, with normals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from pointviewer import paging
from pointviewer.alignment.station import Station, find_place, likely_places
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.geometry.neighbors import flattest_axes, kd_tree
from pointviewer.geometry.rigid import compose
from pointviewer.geometry.sampling import finite_chunks
from pointviewer.geometry.voxels import cell_keys, cell_means, cell_numbers, central_rows, first_rows
from pointviewer.progress import Progress, silent

# Lengths here and in the later steps are in voxels.
KEYPOINT_SPACING = 1.6
INLIER_DISTANCE = 1.5
PROBE_SPACING = 0.4
# A voxel whose third neighbor is farther than this is a stray point, and no part of a surface.
STRAY_DISTANCE = 3.0
NORMAL_NEIGHBORS = 10
# A neighborhood is no surface where its least spread is more than this share of its greatest.
SCATTERED = 0.4
DENSE_VOXEL = 6
MIN_VOXELS = 12
MAX_VOXELS = 200_000
# A cloud keeps one point in each cell of a grid this much finer than the voxels. Up to MAX_DETAIL points,
# that drops little but repeats; a larger cloud gets the second, coarser grid.
DETAIL_STEPS = (64, 8)
MAX_DETAIL = 400_000
# Points more cells than this from the middle are damage.
_REACH = 2**20 - 1


@dataclass(eq=False)
class Surface:
    """One centroid a voxel, for describing and judging, and the cloud's own points, for the final fit."""

    cloud: PointCloud
    center: np.ndarray
    voxel: float
    points: np.ndarray
    # Unit normals of either sign.
    normals: np.ndarray
    # (N, 2): the least and the middle spread of each neighborhood, against its greatest.
    spreads: np.ndarray
    # In 0 to 1.
    colors: np.ndarray | None
    detail: np.ndarray
    # For each row of `detail`, the row of `points` whose voxel it is in; -1 for a stray point.
    owners: np.ndarray

    @cached_property
    def tree(self) -> KDTree:
        return kd_tree(self.points)

    @cached_property
    def detail_tree(self) -> KDTree:
        return kd_tree(self.detail[self.owners >= 0])

    @cached_property
    def keypoints(self) -> np.ndarray:
        """The rows of `points` that get a descriptor."""
        return central_rows(self.points / KEYPOINT_SPACING)

    def coarsened(self, factor: float) -> "Surface":
        """The same surface in voxels that are `factor` times as large. It has no points of its own."""
        cells, weights = cell_numbers(self.points, factor), np.bincount(self.owners[self.owners >= 0])
        points = cell_means(self.points, cells, weights) / factor
        colors = None if self.colors is None else cell_means(self.colors, cells, weights)
        normals, spreads, _ = _fit_planes(points, self.cloud)
        rows = np.arange(len(points))
        return Surface(
            self.cloud, self.center, self.voxel * factor, points, normals, spreads, colors, points, rows
        )

    @cached_property
    def probes(self) -> np.ndarray:
        """Scanned points, spread evenly over the surface. In a corner, a centroid would hang in the air."""
        points = self.detail[self.owners >= 0]
        return points[first_rows(points, PROBE_SPACING)]

    @cached_property
    def station(self) -> Station | None:
        """Where the scanner stood, if this is one scan taken all around it."""
        kept, stated = self.owners >= 0, self.cloud.source and self.cloud.source.stations
        counts, origin = np.bincount(self.owners[kept]), -self.center / self.voxel

        def found(*places: np.ndarray | None) -> np.ndarray | None:
            if self.scattered or all(place is None for place in places):
                return None
            return find_place(self.detail[kept], self.normals[self.owners[kept]], *places)

        place = None
        # Zeros are what writers state who do not know, and points may have been moved without their station.
        if isinstance(stated, np.ndarray) and len(stated) == 1 and stated.any() and np.isfinite(stated).all():
            place = found(likely_places(self.detail, counts, origin + stated[0] / self.voxel)[0], None)
        if place is None:
            place = found(*likely_places(self.detail, counts, origin))
        return None if place is None else Station(place, self.detail, kept)

    @cached_property
    def fronts(self) -> np.ndarray:
        """The normals, turned toward the station."""
        assert self.station is not None
        toward = np.einsum("ij,ij->i", self.station.place - self.points, self.normals)
        return np.where(toward[:, None] < 0, -self.normals, self.normals)

    @cached_property
    def scattered(self) -> bool:
        return bool(np.median(self.spreads[:, 0]) > SCATTERED)

    def spread_rows(self, rows: np.ndarray, count: int) -> np.ndarray:
        """At most `count` of these rows of `detail`, spread by surface and not by points."""
        crowding = np.bincount(self.owners[rows])[self.owners[rows]]
        return np.sort(rows[np.argsort(np.random.default_rng(0).random(len(rows)) * crowding)[:count]])

    @property
    def to_file(self) -> np.ndarray:
        """(4, 4) from these coordinates to the file's."""
        return compose(np.eye(3) * self.voxel, self.center)

    @property
    def from_file(self) -> np.ndarray:
        return compose(np.eye(3) / self.voxel, -self.center / self.voxel)


def facing_cosines(
    mover: Surface, rows: np.ndarray, fixed: Surface, partners: np.ndarray, pose: np.ndarray
) -> np.ndarray:
    """The cosines between paired normals; 0 where two stations saw them from opposite sides."""
    turn = pose[:3, :3].T / np.linalg.norm(pose[0, :3])
    if mover.station and fixed.station:
        return np.maximum(np.einsum("ij,ij->i", mover.fronts[rows] @ turn, fixed.fronts[partners]), 0)
    return np.abs(np.einsum("ij,ij->i", mover.normals[rows] @ turn, fixed.normals[partners]))


def prepare(cloud: PointCloud, center: np.ndarray, voxel: float, progress: Progress = silent) -> Surface:
    rows = _detail_rows(cloud, center, voxel, progress)
    detail = (paging.take(cloud.points, rows) - center) / voxel
    cells = cell_numbers(detail)
    points = cell_means(detail, cells) if len(detail) else detail
    # In a dense scan, a lone point among others that lie on no plane is an outlier.
    counts = np.bincount(cells)
    lone = counts <= min(2, np.median(counts[cells]) / DENSE_VOXEL if len(cells) else 0)
    kept = ~lone if len(points) > MAX_VOXELS else np.ones(len(points), bool)
    if kept.sum() > MAX_VOXELS:
        raise too_fine(cloud)
    normals, spreads, isolated = _fit_planes(points[kept], cloud)
    solid = ~(isolated | (lone[kept] & (spreads[:, 0] > SCATTERED)))
    kept[np.flatnonzero(kept)], normals, spreads = solid, normals[solid], spreads[solid]
    if solid.mean() < 0.95:
        normals, spreads, _ = _fit_planes(points[kept], cloud)
    colors = None if cloud.colors is None else cell_means(paging.take(cloud.colors, rows), cells)[kept] / 255
    owners = np.where(kept, np.cumsum(kept) - 1, -1)[cells]
    return Surface(cloud, center, voxel, points[kept], normals, spreads, colors, detail, owners)


def _detail_rows(cloud: PointCloud, center: np.ndarray, voxel: float, progress: Progress) -> np.ndarray:
    """The rows that are finite and within the grid's reach, one for each fine cell."""
    rows, keys = np.empty(0, np.intp), np.empty(0, np.int64)
    steps = DETAIL_STEPS[len(cloud) > MAX_DETAIL]
    for finite, points in finite_chunks(cloud.points, progress, "Thinning the clouds"):
        fine = (points - center) * (steps / voxel)
        x, y, z = (np.abs(fine) < _REACH).T
        usable = np.flatnonzero(x & y & z)
        found, first = np.unique(cell_keys(fine[usable]), return_index=True)
        places = np.searchsorted(keys, found)
        new = np.append(keys, np.iinfo(np.int64).max)[places] != found
        keys = np.insert(keys, places[new], found[new])
        rows = np.insert(rows, places[new], finite[usable[first[new]]])
        if len(rows) > MAX_VOXELS * 30:
            raise too_fine(cloud)
    return rows


def _fit_planes(points: np.ndarray, cloud: PointCloud) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's normal and spreads, from neighbors that weigh more the nearer they are; and the strays."""
    if len(points) < MIN_VOXELS:
        raise PointViewerError(
            f"{cloud.name}: forms no surface at this voxel size; check it, and that the clouds share a unit"
        )
    distances, neighbors = kd_tree(points).query(points, NORMAL_NEIGHBORS, workers=-1)
    weights = np.exp(-((distances / distances[:, -1:]) ** 2))[:, None]
    weights /= weights.sum(axis=2, keepdims=True)
    offsets = points.take(neighbors, axis=0)
    offsets -= weights @ offsets
    deviations, normals = flattest_axes((offsets.mT * weights) @ offsets)
    return normals, deviations[:, :2] / deviations[:, 2:], distances[:, 3] > STRAY_DISTANCE


def too_fine(cloud: PointCloud) -> PointViewerError:
    return PointViewerError(f"{cloud.name}: fills too many voxels at this voxel size; choose a larger one")
