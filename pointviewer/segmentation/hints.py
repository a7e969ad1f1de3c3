"""The points that the user has labeled, checked for Spread and Smart fix, and thinned for the latter."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pointviewer import paging
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.progress import Progress, in_chunks, portion
from pointviewer.project.scripts import remember_prediction
from pointviewer.segmentation.scores import class_indices
from pointviewer.segmentation.segmenter import GivenHints, Prediction

if TYPE_CHECKING:
    from pointviewer.segmentation.parts.shapes import Frame

_MAX_CANDIDATES = 4096
_CELLS_PER_RADIUS = 48


@dataclass(eq=False)
class Hints:
    """Point indices (H,), and the labels (H,) that they must have."""

    rows: np.ndarray
    labels: np.ndarray

    @classmethod
    def checked(cls, given: GivenHints | None, cloud: PointCloud) -> "Hints":
        pair = (list(given), list(given.values())) if isinstance(given, Mapping) else given or ([], [])
        rows, labels = map(np.asarray, pair)
        if not rows.size and not labels.size:
            return cls(np.empty(0, np.intp), np.empty(0, np.int32))
        if rows.ndim != 1 or rows.shape != labels.shape:
            raise PointViewerError(f"{cloud.name}: hints need one label for each point index")
        if rows.dtype.kind not in "iu" or labels.dtype.kind not in "iu":
            raise PointViewerError(f"{cloud.name}: the point indices and labels of hints must be integers")
        for row in paging.extremes(rows):
            if not 0 <= row < len(cloud):
                raise PointViewerError(f"{cloud.name}: a hint names point {row}, of {len(cloud):,} points")
        for label in paging.extremes(labels):
            if not -(2**31) <= label < 2**31:
                raise PointViewerError(f"{cloud.name}: the hinted label {label} does not fit 32 bits")
        return cls(rows, labels)

    def values(self) -> list[int]:
        """The labels that occur, ascending."""
        return sorted(paging.tally(len(self.labels), self.labels.__getitem__))

    def prediction(self, cloud: PointCloud, labels: np.ndarray, confidence: np.ndarray) -> Prediction:
        """Of these arrays, in which the hinted points get their labels. It is remembered as a model's."""
        paging.put(labels, self.rows, self.labels)
        paging.put(confidence, self.rows, 1)
        remember_prediction(cloud, labels)
        return Prediction(labels, confidence)

    def thinned(
        self, points: np.ndarray, frame: "Frame", values: list[int], progress: Progress
    ) -> tuple[np.ndarray, np.ndarray]:
        """The normalized places and class indices of one hint for each class in each cell of a grid.

        So one click counts beside a million painted points. Hints outside `values` are left out.
        """
        places, parts = np.empty((0, 3), np.float32), np.empty(0, np.intp)
        cells = _CELLS_PER_RADIUS
        for chunk in in_chunks(len(self.rows), 1 << 17, portion(progress, 0, 0), "Reading the hints"):
            new_points, new_parts = (
                paging.take(points, self.rows[chunk]),
                class_indices(self.labels[chunk], values),
            )
            usable = (new_parts >= 0) & np.isfinite(new_points).all(axis=1)
            places = np.concatenate([places, frame.normalize(new_points[usable])])
            parts = np.concatenate([parts, new_parts[usable]])
            while len(parts) > _MAX_CANDIDATES:
                side = 2 * cells + 2
                keys = ((places + 1) * cells).astype(np.int64) @ (1, side, side**2) + parts * side**3
                kept = np.unique(keys, return_index=True)[1]
                places, parts = places[kept], parts[kept]
                if len(parts) > _MAX_CANDIDATES:
                    cells = cells * 2 // 3
        return places, parts
