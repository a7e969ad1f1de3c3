"""How many points a frame may draw on this machine, and which."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from pointviewer import paging
from pointviewer.selection.projection import BlockFootprints

LEAST_MOVING_POINTS = 200_000
_GREATEST_MOVING_POINTS = 6_000_000  # the GPU holds at most four times as many, in 480 MB
_TELLING_POINTS = 20_000  # a smaller draw measures the overhead, not the machine
_FRAME_SECONDS = 0.012
_BATCH_POINTS = 65_536  # their temporaries stay in the processor's cache
_BATCH_BLOCKS = 1024  # each may have to be read from the disk


class Budget:
    """Learns how many points this machine draws in a frame."""

    def __init__(self) -> None:
        self._points_per_second = LEAST_MOVING_POINTS / _FRAME_SECONDS

    def points(self) -> int:
        return int(
            np.clip(self._points_per_second * _FRAME_SECONDS, LEAST_MOVING_POINTS, _GREATEST_MOVING_POINTS)
        )

    def learn(self, points: int, seconds: float) -> None:
        if points >= _TELLING_POINTS:
            self._points_per_second = (self._points_per_second * points / max(seconds, 1e-4)) ** 0.5


def share_out(wanted: np.ndarray, footprints: BlockFootprints, screen: np.ndarray, budget: int) -> np.ndarray:
    """(blocks,) points to draw: at most `wanted`, about `budget` in all, most where a block looks largest."""
    if wanted.sum() <= budget:
        return wanted
    # The size rather than the area: a few scattered blocks span the screen, and must not starve the others.
    weight = (np.hypot(*footprints.extents(screen)) + 1) * (wanted > 0)
    rate = budget / weight.sum()
    for _ in range(4):
        full = rate * weight >= wanted
        rate = (budget - wanted[full].sum()) / max(weight[~full].sum(), 1)
    return np.minimum(wanted, np.ceil(rate * weight)).astype(np.int64)


def runs(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For each start, `counts` numbers in a row from it on."""
    return np.repeat(starts - (counts.cumsum() - counts), counts) + np.arange(counts.sum())


def batches(blocks: np.ndarray, counts: np.ndarray) -> Iterator[np.ndarray]:
    """`blocks` a few at a time, so that `counts[block]` points of each are a millisecond's work."""
    load = np.maximum(counts[blocks], _BATCH_POINTS // _BATCH_BLOCKS).cumsum() - 1
    edges = [*np.flatnonzero(np.diff(load // _BATCH_POINTS, prepend=-1)).tolist(), len(blocks)]
    for first, last in pairwise(edges):
        paging.trim()
        yield blocks[first:last]
