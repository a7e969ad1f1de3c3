"""Leaving points out: those that crowd, and those that stray."""

from collections.abc import Iterator

import numpy as np

from pointviewer import paging
from pointviewer.geometry.cells import for_rows, occupied_cells
from pointviewer.geometry.neighbors import QUERY_CHUNK, kd_tree, nearest
from pointviewer.geometry.sampling import robust_extent
from pointviewer.geometry.tiles import Tiling, are_within, each_tile
from pointviewer.progress import Progress, in_chunks, portion, silent

_STAGE = "Finding strays"
# A point's reach is the distance to its sixth neighbor, so up to six that stray together are found.
_REACH_NEIGHBORS, _COMPARED_NEIGHBORS, _MAX_REACH_RATIO = 6, 16, 4.0
_TILE_POINTS, _MARGIN_SPACINGS, _LEAST_COMPANY = 400_000, 30, 20_000


def thinned_rows(points: np.ndarray, spacing: float) -> np.ndarray:
    """Of finite (N, 3) points, ascending: in each cube of this size, the one nearest to their centroid."""
    middle = np.median(paging.every(points, len(points) // 1000 + 1), axis=0)
    cells = occupied_cells(points, lambda some: (some - middle) / spacing, 1)
    long = paging.is_long(len(points))
    sums, counts, least = (paging.zeros((len(cells.rows), *shape), long=long) for shape in ((3,), (), ()))

    def pieces() -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        for part in in_chunks(len(points), 1 << 16):
            yield part, cells.owner[part], (points[part] - middle) / spacing

    for _, owners, placed in pieces():
        own, places = np.unique(owners, return_inverse=True)
        added = np.column_stack([np.bincount(places, axis) for axis in placed.T])
        paging.put(sums, own, paging.take(sums, own) + added)
        paging.put(counts, own, paging.take(counts, own) + np.bincount(places))
        paging.put(least, own, np.inf)
    for part, owners, placed in pieces():
        offsets = placed - paging.take(sums, owners) / paging.take(counts, owners)[:, None]
        order = np.argsort(squares := np.einsum("ij,ij->i", offsets, offsets), kind="stable")
        best = order[np.unique(owners[order], return_index=True)[1]]
        best = best[squares[best] < paging.take(least, owners[best])]
        paging.put(least, owners[best], squares[best])
        paging.put(cells.rows, owners[best], part.start + best)
    return paging.rows_where(
        len(points),
        lambda part: paging.take(cells.rows, cells.owner[part]) == np.arange(part.start, part.stop),
    )


def strays(points: np.ndarray, progress: Progress = silent) -> np.ndarray:
    """(N,) bool: the finite points that are far more alone than their neighbors are.

    Nothing is compared with the whole cloud, so the thin far parts of a scan stay.
    """
    extent, first = robust_extent(paging.every(points, len(points) // 10_000 + 1)), np.array(points[0])
    # Points in one place count as one.
    places = occupied_cells(
        points, lambda some: some - first, 1e-7 * extent, progress=portion(progress, 0, 0.2)
    )
    tiling, count = Tiling(places.points), len(places.points)
    is_stray, margin = paging.zeros(count, bool), _MARGIN_SPACINGS * extent / count**0.5
    tiles = tiling.tiles(_TILE_POINTS, margin, np.inf) if count > _COMPARED_NEIGHBORS else []
    for tile, of_tile in each_tile(tiles, portion(progress, 0.2, 1)):
        rows, around = tiling.within(tile.widened(tile.margin))
        if len(rows) < min(_LEAST_COMPANY, count):  # it may hold nothing but strays
            rows = np.union1d(rows, tiling.nearest(around[0], _LEAST_COMPANY)[1])
            around = paging.take(places.points, rows)
        is_stray[rows[_are_alone(around, of_tile) & are_within(around, tile.box)]] = True
    return for_rows(is_stray, places.owner, False)


def _are_alone(points: np.ndarray, progress: Progress) -> np.ndarray:
    tree, reach, is_alone = kd_tree(points), np.empty(len(points)), np.zeros(len(points), bool)
    for part in in_chunks(tree.n, QUERY_CHUNK, portion(progress, 0, 0.8), _STAGE):
        rows = tree.indices[part]  # in the tree's order, searches are several times as fast
        reach[rows] = nearest(tree, tree.data[rows], _REACH_NEIGHBORS + 1)[0][:, -1]
    suspects = tree.indices[reach[tree.indices] > _MAX_REACH_RATIO * np.quantile(reach, 0.001)]
    for part in in_chunks(len(suspects), QUERY_CHUNK, portion(progress, 0.8, 1), _STAGE):
        rows = suspects[part]
        usual = np.median(reach[nearest(tree, tree.data[rows], _COMPARED_NEIGHBORS + 1)[1]], axis=1)
        is_alone[rows] = reach[rows] > _MAX_REACH_RATIO * usual
    return is_alone
