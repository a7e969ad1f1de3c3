"""What all that predicts labels has in common: part networks, Spread, and whatever joins them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pointviewer import paging
from pointviewer.cloud import PointCloud
from pointviewer.progress import Progress, for_files, silent
from pointviewer.project.classes import ClassSet
from pointviewer.project.scan import Scan

# Point index -> the label that it must have, or the indices and the labels as two arrays.
GivenHints = Mapping[int, int] | tuple[np.ndarray, np.ndarray]


@dataclass(eq=False)
class Prediction:
    """labels (N,) int32 and confidence (N,) float32 from 0 to 1, in the cloud's order.

    Rows that are not finite have the unlabeled value and confidence 0.
    """

    labels: np.ndarray
    confidence: np.ndarray


class Segmenter(Protocol):
    """Anything that predicts a channel for a cloud, with or without hints."""

    @property
    def name(self) -> str: ...

    @property
    def classes(self) -> ClassSet:
        """What the predicted values mean."""

    def misfit(self, cloud: PointCloud) -> str | None:
        """Why the cloud is unlike those that this was made for, as a clause for the user; None if it fits."""

    def predict(
        self, cloud: PointCloud, hints: GivenHints | None = None, *, progress: Progress = silent
    ) -> Prediction:
        """Runs on any cloud, whether it fits or not. Hinted points keep their labels."""


def predict_frames(segmenter: Segmenter, scan: Scan, progress: Progress = silent) -> Prediction:
    """For frames that are shown together, one by one: a model knows them as the sensor saw them."""
    if len(scan.frames) == 1:
        return segmenter.predict(scan.cloud, progress=progress)
    each = for_files(progress, [frame.path for frame in scan.frames])
    parts = [
        segmenter.predict(frame.cloud, progress=of_file)
        for frame, of_file in zip(scan.frames, each, strict=True)
    ]
    return Prediction(
        paging.joined((part.labels for part in parts), len(scan.cloud), np.int32),
        paging.joined((part.confidence for part in parts), len(scan.cloud), np.float32),
    )
