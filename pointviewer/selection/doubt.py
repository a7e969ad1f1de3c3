"""Where a reviewer should look next: the places at which doubtful points gather."""

import numpy as np

from pointviewer.geometry.neighbors import kd_tree, typical_spacing
from pointviewer.geometry.sampling import robust_extent, sample_rows
from pointviewer.geometry.voxels import cell_means, cell_numbers

MAX_SAMPLED = 100_000
# A region is this share of the cloud's extent in radius, unless that would hold too few points.
_RADIUS = 0.03


def doubtful_regions(
    points: np.ndarray, doubt: np.ndarray, limit: int = 30
) -> list[tuple[np.ndarray, float]]:
    """Up to `limit` balls (center, radius) that do not overlap, the worst first.

    points (N, 3); doubt (N,) from 0 to 1. Centers are in the coordinates of `points`.
    """
    # Sampled apart from the rest, so that ten wrong points among millions are still found.
    least = np.fmax.reduce(doubt, initial=0) / 4
    doubtful = sample_rows(points, MAX_SAMPLED, among=doubt > least)
    if not len(doubtful):
        return []
    everything = points[sample_rows(points, MAX_SAMPLED // 5)].astype(np.float64)
    spacing = typical_spacing(kd_tree(np.unique(everything, axis=0)))
    radius = max(_RADIUS * robust_extent(everything), 3 * spacing)

    # Squared, so that a few very doubtful points outweigh many mildly doubtful ones.
    weights = doubt[doubtful].astype(np.float64) ** 2
    places = points[doubtful].astype(np.float64)
    cells = cell_numbers(places, radius / 2)
    masses, centers = np.bincount(cells, weights), cell_means(places, cells, weights)
    tree = kd_tree(centers)
    distances, around = tree.query(centers, 32, distance_upper_bound=radius)
    gathered = (np.append(masses, 0)[around] * (1 - distances / (2 * radius)).clip(0)).sum(axis=1)

    regions: list[tuple[np.ndarray, float]] = []
    while len(regions) < limit and gathered.any():
        center = centers[gathered.argmax()]
        regions.append((center, radius))
        gathered[tree.query_ball_point(center, 2 * radius)] = 0
    return regions
