"""A sample of a large file to look at while it is read: first from all over it, then filling in."""

import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from pointviewer import formats
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.geometry.blocks import PointIndex, build_index

_POINTS, _SKIMMED_POINTS, _SKIM_SECONDS = 600_000, 400_000, 0.25
_PAUSE_RATIO = 25  # reading goes on this many times as long as it took to prepare the last picture


class Glimpse:
    """The reader's thread calls `add`, and any other may look at `index`."""

    def __init__(self, path: Path) -> None:
        self.index: PointIndex | None = None
        self._runs, self._random = formats.skim_points(path), np.random.default_rng(0)
        self._parts: list[np.ndarray] = []
        self._read, self._skimmed, self._due = 0, 0, 0.0

    def add(self, points: np.ndarray, total: int) -> None:
        self._parts.append(points[self._random.random(len(points)) < _POINTS / total])
        self._read += len(points)
        if time.monotonic() >= self._due or self._read == total:
            self._skim(_SKIM_SECONDS * (self._read < total))
            now = time.monotonic()
            self.index = build_index(PointCloud(np.concatenate(self._parts)))
            self._due = now + max(0.5, _PAUSE_RATIO * (time.monotonic() - now))

    def _skim(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        with suppress(PointViewerError):  # the reader will come to the fault, and say what it is
            while self._skimmed < _SKIMMED_POINTS and (run := next(self._runs, None)) is not None:
                self._parts.append(run)
                self._skimmed += len(run)
                if time.monotonic() > deadline:
                    return
