"""Levels of detail: a size for each point, such that the points above any size are an even sample."""

import numpy as np

from pointviewer.geometry.voxels import spread_bits

_BITS = 21
# The finest cell, as a share of the distance within which most points lie.
_FINEST = 2.0**-15


def point_sizes(points: np.ndarray) -> np.ndarray:
    """(N,) float32 for finite (N, 3) points around the origin. Duplicates get 0.

    In each cell of an octree the point nearest to the middle stands for the others, and a point's size is
    its distance from the one that replaces it.
    """
    extent = float(np.quantile(abs(points[:: len(points) // 2000 + 1]).max(axis=1), 0.9))
    finest = (extent or float(abs(points).max()) or 1.0) * _FINEST
    # A third of the range, so that flat ground through the origin lies on no border of large cells.
    places = (points.astype(np.float64) / finest + (1 << _BITS) / 3).clip(0, (1 << _BITS) - 1)
    codes = _morton_codes(places.astype(np.int64))
    rows = np.argsort(codes)
    codes, places = codes[rows], places.take(rows, axis=0)
    sizes = np.full(len(points), finest * 2.0**_BITS, np.float32)
    for level in range(_BITS + 1):
        cells = codes >> min(3 * level, 63)
        is_first = np.r_[True, cells[1:] != cells[:-1]]
        if is_first.mean() > 0.8 and level < _BITS - 4:
            continue
        off_middle = places / 2**level
        off_middle -= np.floor(off_middle) + 0.5
        ranks = (np.einsum("ij,ij->i", off_middle, off_middle) * 2**20).astype(np.int64)
        kept = np.minimum.reduceat(ranks << 32 | np.arange(len(rows)), np.flatnonzero(is_first)) & 0xFFFFFFFF
        gaps = places - places.take(kept[is_first.cumsum() - 1], axis=0)
        distances = finest * np.sqrt(np.einsum("ij,ij->i", gaps, gaps))
        distances[kept] = finest * 2.0**_BITS
        sizes[rows] = distances
        rows, codes, places = rows[kept], codes[kept], places.take(kept, axis=0)
    sizes[rows] = 2 * extent or finest
    return sizes


def _morton_codes(cells: np.ndarray) -> np.ndarray:
    spread = spread_bits(11).view(np.int64)
    x, y, z = (spread[cells & 0x7FF] | spread[cells >> 11] << 33).T
    return x | y << 1 | z << 2
