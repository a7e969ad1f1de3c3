"""Finds the points near a place in a large cloud, without sorting it or building a tree.

Files and the window both keep neighbors close together, so short runs of rows have small boxes.
"""

from collections.abc import Iterator

import numpy as np

from pointviewer import paging
from pointviewer.cloud import PointCloud
from pointviewer.geometry.blocks import BLOCK, PointIndex, build_index
from pointviewer.progress import in_chunks

_RUN, _CHUNK = 256, 1 << 18
_SORTING_PAYS_FROM = 1_000_000
# How many times the wanted number of points is read, since a box only bounds its points' distances.
_OVERREAD = 3


class Runs:
    """The boxes of consecutive rows."""

    def __init__(self, points: np.ndarray, index: PointIndex | None = None) -> None:
        """`index` spares the pass over the points, if they are its positions."""
        self._points, self._order = points, None
        if index is None:
            self._length, (self._low, self._high) = _RUN, _boxes(points)
            if len(points) >= _SORTING_PAYS_FROM and self._is_shuffled():
                index = build_index(PointCloud(points))
                self._order = index.rows
        if index is not None:
            origin = 0 if self._order is None else index.origin
            self._length, self._low, self._high = BLOCK, index.low + origin, index.high + origin
        self._shuffle = np.random.default_rng(0).permutation(self._length)

    def _is_shuffled(self) -> bool:
        boxes = np.c_[self._low, self._high]
        boxes = boxes[np.isfinite(boxes).all(axis=1)]
        if not len(boxes):
            return False
        whole = np.quantile(boxes[:, 3:], 0.99, axis=0) - np.quantile(boxes[:, :3], 0.01, axis=0)
        return bool(np.median(np.sort(boxes[:, 3:] - boxes[:, :3], axis=1)[:, 1]) > 0.3 * np.sort(whole)[1])

    def around(self, center: np.ndarray, count: int) -> np.ndarray:
        """About `count` rows: all that are near `center`, and as many from each doubling of the distance."""
        random = np.random.default_rng(0)
        gaps = np.maximum(np.maximum(self._low - center, center - self._high), 0)
        shares = _shares(np.einsum("ij,ij->i", gaps, gaps), _OVERREAD * count / self._length)
        counts = (shares * self._length + random.random(len(shares))).astype(np.intp)
        runs = np.repeat(np.arange(len(counts)), counts)
        within = np.arange(len(runs)) - np.repeat(counts.cumsum() - counts, counts)
        places = runs * self._length + self._shuffle[within]
        rows, taken = self._rows(places), shares[runs[places < self._count]]
        offsets = paging.take(self._points, rows) - center
        return rows[
            random.random(len(rows)) < _shares(np.einsum("ij,ij->i", offsets, offsets) * taken, count)
        ]

    def within(self, low: np.ndarray, high: np.ndarray) -> Iterator[np.ndarray]:
        """The rows of all runs that reach into a box, in chunks."""
        runs = np.flatnonzero(((self._low <= high) & (self._high >= low)).all(axis=1))
        for part in in_chunks(len(runs), _CHUNK // self._length):
            yield self._rows((runs[part, None] * self._length + np.arange(self._length)).ravel())

    @property
    def _count(self) -> int:
        return len(self._points if self._order is None else self._order)

    def _rows(self, places: np.ndarray) -> np.ndarray:
        places = places[places < self._count]
        return places if self._order is None else paging.take(self._order, places)


def _boxes(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, high = np.empty((2, -(-len(points) // _RUN), 3))
    step = 64 * _RUN  # small enough to be read from memory once for both corners
    for start in range(0, len(points), step):
        part = points[start : start + step]
        if len(part) % _RUN:
            part = np.pad(part, ((0, -len(part) % _RUN), (0, 0)), "edge")
        by_axis = np.ascontiguousarray(part.T).reshape(3, -1, _RUN)
        runs = slice(start // _RUN, (start + step) // _RUN)
        low[runs], high[runs] = np.fmin.reduce(by_axis, axis=2).T, np.fmax.reduce(by_axis, axis=2).T
    return low, high


def _shares(squares: np.ndarray, total: float) -> np.ndarray:
    """Chances that fall with the squared distance and add up to about `total`."""
    with np.errstate(divide="ignore", invalid="ignore"):
        weights = np.nan_to_num(1 / squares.astype(np.float64), nan=0, posinf=1e100)
    step = len(weights) // 8000 + 1
    sample, low, high = weights[::step], -100.0, 100.0
    for _ in range(14):
        middle = (low + high) / 2
        low, high = (
            (middle, high) if step * np.minimum(sample * 2**middle, 1).sum() < total else (low, middle)
        )
    return np.minimum(weights * 2**low, 1)
