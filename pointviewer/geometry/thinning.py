"""Leaving points out: those that crowd, and those that stray."""

import numpy as np

from pointviewer.geometry.neighbors import QUERY_CHUNK, kd_tree, nearest
from pointviewer.geometry.sampling import robust_extent
from pointviewer.geometry.voxels import cell_keys, central_rows
from pointviewer.progress import Progress, in_chunks, portion, silent

_STAGE = "Finding strays"
# A point's reach is the distance to its sixth neighbor, so up to six that stray together are found.
_REACH_NEIGHBORS, _COMPARED_NEIGHBORS, _MAX_REACH_RATIO = 6, 16, 4.0


def thinned_rows(points: np.ndarray, spacing: float) -> np.ndarray:
    """Of finite (N, 3) points, ascending: in each cube of this size, the one nearest to their centroid."""
    return np.sort(central_rows((points - np.median(points[:: len(points) // 1000 + 1], axis=0)) / spacing))


def strays(points: np.ndarray, progress: Progress = silent) -> np.ndarray:
    """(N,) bool: the finite points that are far more alone than their neighbors are.

    Nothing is compared with the whole cloud, so the thin far parts of a scan stay.
    """
    grain = 1e-7 * robust_extent(points[:: len(points) // 10_000 + 1])
    # Points in one place count as one.
    _, first, places = np.unique(cell_keys(points - points[0], grain), return_index=True, return_inverse=True)
    if len(first) <= _COMPARED_NEIGHBORS:
        return np.zeros(len(points), bool)
    tree, reach, is_stray = kd_tree(points[first]), np.empty(len(first)), np.zeros(len(first), bool)
    for part in in_chunks(tree.n, QUERY_CHUNK, portion(progress, 0, 0.8), _STAGE):
        rows = tree.indices[part]  # in the tree's order, searches are several times as fast
        reach[rows] = nearest(tree, tree.data[rows], _REACH_NEIGHBORS + 1)[0][:, -1]
    suspects = tree.indices[reach[tree.indices] > _MAX_REACH_RATIO * np.quantile(reach, 0.001)]
    for part in in_chunks(len(suspects), QUERY_CHUNK, portion(progress, 0.8, 1), _STAGE):
        rows = suspects[part]
        usual = np.median(reach[nearest(tree, tree.data[rows], _COMPARED_NEIGHBORS + 1)[1]], axis=1)
        is_stray[rows] = reach[rows] > _MAX_REACH_RATIO * usual
    return is_stray[places]
