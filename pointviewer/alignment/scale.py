"""Deriving the voxel size from the clouds, whatever their units and density."""

from dataclasses import dataclass

import numpy as np

from pointviewer.alignment.voxels import cell_keys, chunks
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError

# A cloud is described at the size at which it fills about this many voxels: 5 cm for a part of a room.
WANTED_VOXELS = 4000
FEWEST_POINTS = 30
SAMPLE_SIZE = 60_000


@dataclass(frozen=True)
class Extent:
    """Where a cloud is and how finely it can be described, in its file's units."""

    center: np.ndarray
    # The voxel size that suits this cloud alone.
    voxel: float
    # Below this size its voxels would hold single points; 0 where it is dense enough for that not to matter.
    finest: float


def measure_extent(cloud: PointCloud) -> Extent:
    """Refuses a cloud with too few distinct points to have a shape."""
    sample = _finite_sample(cloud)
    if len(sample) < FEWEST_POINTS:
        raise PointViewerError(
            f"{cloud.name}: too few points to align: {len(sample)}, and at least {FEWEST_POINTS} are needed"
        )
    # Scanners write beams without a return as one repeated point, which would pass for the cloud's middle.
    sample = sample[np.unique(sample @ (1.0, np.e, np.pi), return_index=True)[1]]
    if len(sample) < FEWEST_POINTS:
        cause = "all points are identical" if len(sample) == 1 else f"only {len(sample)} points are distinct"
        raise PointViewerError(f"{cloud.name}: {cause}, so there is no shape to align")
    center = np.median(sample, axis=0)
    sample = sample - center
    size = float(np.median(np.abs(sample).max(axis=1))) / 2
    filled = _filled_voxels(sample / size)
    while True:
        finer = _filled_voxels(sample / (size / np.sqrt(2)))
        if finer >= WANTED_VOXELS:
            steps = np.log(WANTED_VOXELS / filled) / np.log(max(finer / filled, 1.1))
            return Extent(center, size / np.sqrt(2) ** steps, 0.0)
        if finer <= 1.1 * filled:
            return Extent(center, size, size / np.sqrt(2))
        size, filled = size / np.sqrt(2), finer


def shared_voxel(first: Extent, second: Extent) -> float:
    """One size for both clouds: the smaller keeps its shape, and the larger stays affordable."""
    small, large = sorted((first.voxel, second.voxel))
    return float(max(min(np.sqrt(small * large), 1.5 * small), large / 4, first.finest, second.finest))


def _finite_sample(cloud: PointCloud) -> np.ndarray:
    random = np.random.default_rng(0)
    blocks = list(chunks(len(cloud)))
    counts = [len(_finite(cloud.points[block])) for block in blocks]
    share = min(1.0, SAMPLE_SIZE / max(sum(counts), 1))
    parts = [
        _finite(cloud.points[block])[random.random(count) < share]
        for block, count in zip(blocks, counts, strict=True)
    ]
    return np.concatenate([np.empty((0, 3)), *parts])


def _finite(points: np.ndarray) -> np.ndarray:
    return points if np.isfinite(points).all() else points[np.isfinite(points).all(axis=1)]


def _filled_voxels(points: np.ndarray) -> int:
    """Voxels with two points or more: stray points do not count, and the count peaks on a sparse cloud."""
    return max(1, np.count_nonzero(np.unique(cell_keys(points), return_counts=True)[1] > 1))
