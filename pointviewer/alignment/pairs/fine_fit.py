"""The last fit, on the scans' own points, so that the voxel size does not limit it.

Around many places, the nearest points of both scans form a patch. Its height is how far their two centroids
lie apart across their common plane. Noise averages out in that, and curvature cancels.
"""

from typing import NamedTuple

import numpy as np

from pointviewer.alignment.pairs.icp import Freedom, plane_step
from pointviewer.alignment.surface import INLIER_DISTANCE, Surface, facing_cosines
from pointviewer.geometry.neighbors import nearest
from pointviewer.geometry.rigid import move
from pointviewer.progress import Progress, silent

PATCH_POINTS = 6
FEW_PATCHES = 800
MANY_PATCHES = 20_000
# Heights up to this many voxels count in full, round by round; in the end only those within the noise do.
SLACKS = (0.3, 0.1, 0.03, 0.01, 0.0, 0.0, 0.0, 0.0)
# A patch is no surface where its variance across its plane is more than this share of the least along it.
FLAT = 0.1


class Heights(NamedTuple):
    """Of the patches that both scans cover, in the target's coordinates."""

    centers: np.ndarray
    normals: np.ndarray
    heights: np.ndarray
    # What the patch's own roughness leaves open of its height.
    variances: np.ndarray
    flat: np.ndarray

    @property
    def rms(self) -> float:
        """The distance between the surfaces, or 0 where they do not meet."""
        heights = self.heights[self.flat] if self.flat.any() else self.heights
        return float(np.sqrt(np.mean(heights**2))) if len(heights) else 0.0

    @property
    def gap(self) -> float:
        """A distance between the surfaces that a few wrong partners do not change."""
        return float(np.quantile(np.abs(self.heights), 0.7)) if len(self.heights) else np.inf

    def weights(self, slack: float = 0.0) -> np.ndarray:
        """Smooth patches count most, and heights far beyond the noise hardly at all."""
        squares = self.heights**2
        tolerances = 12 * np.median(squares / self.variances) * self.variances + slack**2 + 1e-24
        return 1 / self.variances / (1 + squares / tolerances)

    def lifts(self, motion: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->i", move(self.centers, motion) - self.centers, self.normals)

    def significance(self, motion: np.ndarray) -> float:
        """How clearly the patches tell their pose from one that is `motion` away: a chi-square."""
        if not len(self.heights):
            return 0.0
        weights = self.weights()
        return float(weights @ self.lifts(motion) ** 2 / (np.mean(weights * self.heights**2) + 1e-24))


class Patches:
    """Up to `count` places where the source meets the target, spread by surface and not by points."""

    def __init__(self, source: Surface, target: Surface, pose: np.ndarray, count: int) -> None:
        distances, partners = target.tree.query(
            move(source.points, pose), distance_upper_bound=INLIER_DISTANCE
        )
        voxels = np.flatnonzero(np.isfinite(distances))
        # The two faces of a thin wall are not one surface.
        voxels = voxels[facing_cosines(source, voxels, target, partners[voxels], pose) > 0]
        rows = source.spread_rows(np.flatnonzero(np.isin(source.owners, voxels)), count)
        self._target, self._places = target, source.detail[rows]
        self._voxel_normals = source.normals[source.owners[rows]]
        self._centers, self._scatter = _moments(source, self._places)

    def measure(self, pose: np.ndarray) -> Heights:
        linear = pose[:3, :3]
        centers, voxel_normals = move(self._centers, pose), self._voxel_normals @ linear.T
        other_centers, scatter = _moments(self._target, move(self._places, pose))
        scatter = (scatter + linear @ self._scatter @ linear.T) / 2
        # Points along one scan line span no plane, so the voxel's plane has a small say.
        plane = np.eye(3) - voxel_normals[:, :, None] * voxel_normals[:, None] / np.sum(linear[0] ** 2)
        spreads, axes = np.linalg.eigh(scatter + 0.01 * np.einsum("nii->n", scatter)[:, None, None] * plane)
        normals, spreads = axes[:, :, 0], np.abs(spreads) + 1e-18
        offsets = np.einsum("ni,nij->nj", other_centers - centers, axes)
        roughness = np.abs(np.einsum("ni,nij,nj->n", normals, scatter, normals))
        # Past the other scan's rim, its nearest points lie to one side.
        aside = (offsets[:, 1:] ** 2 / spreads[:, 1:]).sum(axis=1)
        kept = (aside < 9) & (np.abs(offsets[:, 0]) < INLIER_DISTANCE)
        # A few points can be flat by chance.
        least = np.quantile(roughness[kept], 0.25) if kept.any() else 0
        variances = (roughness + least + 1e-18) * (1 + aside / 2)
        found = centers, normals, offsets[:, 0], variances, roughness < FLAT * spreads[:, 1]
        return Heights(*(values[kept] for values in found))


def fit_patches(
    source: Surface,
    target: Surface,
    pose: np.ndarray,
    freedom: Freedom,
    count: int = FEW_PATCHES,
    progress: Progress = silent,
) -> tuple[np.ndarray, Heights]:
    """The refined pose, and what remains between the surfaces. A few patches find it; `count` finish it."""
    stages = [(FEW_PATCHES, SLACKS), (count, SLACKS[2:])][: 1 + (count > FEW_PATCHES)]
    for stage, (stage_count, slacks) in enumerate(stages):
        patches = Patches(source, target, pose, stage_count)
        for index, slack in enumerate(slacks):
            progress("Refining", (stage + index / len(slacks)) / len(stages))
            step, remaining, length = lift(patches.measure(pose), slack, freedom)
            pose = step @ pose
            if slack < SLACKS[1] and length <= 3 * remaining.rms / np.sqrt(stage_count):
                break
    return pose, remaining


def lift(found: Heights, slack: float, freedom: Freedom) -> tuple[np.ndarray, Heights, float]:
    """The motion that takes most of the heights away, what it leaves, and about how far it moves."""
    motion, length = np.eye(4), 0.0
    for _ in range(2 if len(found.heights) else 0):
        step, stride = plane_step(
            found.centers, found.normals, found.heights, found.weights(slack), freedom, 1e-6
        )
        found = found._replace(centers=move(found.centers, step), heights=found.heights - found.lifts(step))
        motion, length = step @ motion, length + stride
    return motion, found, length


def _moments(surface: Surface, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centroid (N, 3) and the covariance (N, 3, 3) of the surface's points around each place."""
    if not len(places):
        return places, np.empty((0, 3, 3))
    points = surface.detail_tree.data[nearest(surface.detail_tree, places, PATCH_POINTS)[1]]
    centers = points.mean(axis=1)
    points -= centers[:, None]
    return centers, points.mT @ points / PATCH_POINTS
