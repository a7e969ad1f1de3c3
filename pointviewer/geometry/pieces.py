"""Parting points into the pieces that gaps separate, with the width of a gap found from the points."""

from collections.abc import Iterator

import numpy as np

from pointviewer.geometry.cells import for_rows
from pointviewer.geometry.neighbors import kd_tree, typical_spacing
from pointviewer.geometry.sampling import voxel_sample
from pointviewer.geometry.voxels import cell_means, cell_numbers
from pointviewer.progress import Progress, portion, silent

_SAMPLE = 400_000
# Pieces count as whole once bridging gaps twice as wide changes their entropy by less than this, in nats.
_STILL = 0.1
_FEWEST_POINTS = 8


def find_pieces(points: np.ndarray, at_least_two: bool = False, progress: Progress = silent) -> np.ndarray:
    """(N,): each of the finite (N, 3) points' piece, from 0, or -1 for a crumb that lies apart.

    Ever wider gaps are bridged. At first that joins fragments, such as a scanner's rings, and later it joins
    neighbors; the pieces are those in the middle of the first pause in between.
    """
    sample = voxel_sample(points, _SAMPLE, portion(progress, 0, 0.3))
    levels: list[tuple[np.ndarray, float, float]] = []
    for pieces, gap in _ever_coarser(sample.points):
        progress("Finding the gaps", 0.3 + 0.7 * (1 - 0.8 ** len(levels)))
        shares = np.bincount(pieces) / len(pieces)
        levels.append((pieces, gap, float(-shares @ np.log(shares))))
        if len(levels) > 2 and levels[-3][2] - levels[-1][2] < _STILL:
            del levels[-1]
            break
    while at_least_two and len(levels) > 1 and levels[-1][2] < 2 * _STILL:
        levels.pop()
    return for_rows(_without_crumbs(sample.points, *levels[-1][:2]), sample.owner, -1)


def _ever_coarser(points: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    gap = 2 * typical_spacing(kd_tree(points))
    for _ in range(80):
        cells = cell_numbers(points, gap / 3)
        centers = cell_means(points, cells)
        pairs = kd_tree(centers).query_pairs(gap, output_type="ndarray")
        links = coo_array((np.ones(len(pairs), bool), pairs.T), shape=(len(centers), len(centers)))
        yield connected_components(links, directed=False)[1][cells], gap
        gap *= 2**0.5


def _without_crumbs(points: np.ndarray, pieces: np.ndarray, gap: float) -> np.ndarray:
    """A piece that is tiny beside the usual one joins a larger one nearby. Alone, it needs some points."""
    sizes = np.bincount(pieces)[pieces]
    small = sizes < np.median(sizes) / 20
    distances, nearest = kd_tree(points[~small]).query(points[small], distance_upper_bound=3 * gap)
    near = np.isfinite(distances)
    pieces[np.flatnonzero(small)[near]] = pieces[~small][nearest[near]]
    sizes = np.bincount(pieces)
    kept = sizes >= min(_FEWEST_POINTS, sizes.max())
    return np.where(kept, np.cumsum(kept) - 1, -1)[pieces]
