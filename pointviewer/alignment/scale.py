"""Deriving the voxel size from the clouds, whatever their units and density."""

from dataclasses import dataclass

import numpy as np

from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.geometry.sampling import sample_points
from pointviewer.geometry.voxels import cell_keys

# A cloud is described at the size at which it fills about this many voxels: 5 cm for a part of a room.
WANTED_VOXELS = 4000
MIN_POINTS = 30
SAMPLE_SIZE = 60_000
STEP = 2**0.5
MAX_STEPS = 24


@dataclass(frozen=True)
class Extent:
    """Where a cloud is and how finely it can be described, in its file's units."""

    center: np.ndarray
    # The voxel size that suits this cloud alone.
    voxel: float
    # Below this size its voxels would hold single points; 0 where it is dense enough for that not to matter.
    finest: float

    def resized(self, factor: float) -> "Extent":
        return Extent(self.center * factor, self.voxel * factor, self.finest * factor)


def measure_extent(cloud: PointCloud) -> Extent:
    """Refuses a cloud with too few distinct points to have a shape."""
    sample = sample_points(cloud.points, SAMPLE_SIZE)
    if len(sample) < MIN_POINTS:
        raise PointViewerError(
            f"{cloud.name}: too few points to align: {len(sample)}, and at least {MIN_POINTS} are needed"
        )
    # Scanners write beams without a return as one repeated point, which would pass for the cloud's middle.
    sample = sample[np.unique(sample @ (1.0, np.e, np.pi), return_index=True)[1]]
    if len(sample) < MIN_POINTS:
        cause = "all points are identical" if len(sample) == 1 else f"only {len(sample)} points are distinct"
        raise PointViewerError(f"{cloud.name}: {cause}, so there is no shape to align")
    center = np.median(sample, axis=0)
    sample = sample - center
    sizes, filled = _ladder(sample)
    # The last rise counts: at coarser sizes, scattered outliers may fill voxels of their own.
    rises = np.flatnonzero((filled[:-1] < WANTED_VOXELS) & (filled[1:] >= WANTED_VOXELS))
    if not len(rises):
        size = float(sizes[np.argmax(filled >= 0.9 * filled.max())])
        return Extent(center, size, size / STEP)
    around = slice(rises[-1], rises[-1] + 2)
    size = np.exp(np.interp(np.log(WANTED_VOXELS), np.log(filled[around]), np.log(sizes[around])))
    return Extent(center, float(size), 0.0)


def shared_voxel(first: Extent, second: Extent) -> float:
    """One size for both clouds: the smaller keeps its shape, and the larger stays affordable."""
    small, large = sorted((first.voxel, second.voxel))
    affordable = max(min(large / 2.5, 2.2 * small), large / 4)
    return float(max(min(np.sqrt(small * large), 1.5 * small), affordable, first.finest, second.finest))


def _ladder(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ever finer sizes, and how many voxels hold two points or more at each: single strays do not count."""
    sizes = float(np.median(np.abs(points).max(axis=1))) / STEP ** np.arange(MAX_STEPS)
    filled: list[int] = []
    for size in sizes:
        counts = np.unique(cell_keys(points, size), return_counts=True)[1]
        filled.append(max(1, int(np.count_nonzero(counts > 1))))
        # Strays fall apart long before the surfaces do, while most points still share their voxels.
        fallen_apart = filled[-1] < 0.5 * max(filled) and len(counts) > 0.5 * len(points)
        if fallen_apart or filled[-1] > 1.5 * WANTED_VOXELS > len(counts) / 2:
            break
    return sizes[: len(filled)], np.array(filled)
