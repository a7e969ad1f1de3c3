"""Spread: labels for a whole cloud from a few painted points, without a model."""

import zlib
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np

from pointviewer.cloud import PointCloud, require_clouds
from pointviewer.errors import PointViewerError
from pointviewer.geometry.meters import in_meters
from pointviewer.geometry.sampling import voxel_sample
from pointviewer.progress import Progress, in_chunks, portion, silent
from pointviewer.project.classes import ClassSet
from pointviewer.project.scripts import remember_prediction
from pointviewer.segmentation.hints import Hints
from pointviewer.segmentation.segmenter import GivenHints, Prediction
from pointviewer.segmentation.spread.features import Features, describe
from pointviewer.segmentation.spread.fields import measured_fields, measurements
from pointviewer.segmentation.spread.learning import classify

MAX_VOXELS = 300_000
MAX_CLASSES = 256

# For each cloud: the checksum of what was described, the voxel that owns each row, and the voxels' features.
_described: WeakKeyDictionary[PointCloud, tuple[int, np.ndarray, Features]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Spread:
    """`spread` as a Segmenter. It learns from the hints alone, so every cloud fits."""

    classes: ClassSet = field(default_factory=ClassSet)
    name: str = "Spread"

    def misfit(self, cloud: PointCloud) -> None:
        return None

    def predict(
        self, cloud: PointCloud, hints: GivenHints | None = None, *, progress: Progress = silent
    ) -> Prediction:
        prediction = spread(cloud, hints or {}, progress=progress)
        prediction.labels[prediction.confidence == 0] = self.classes.unlabeled[0]
        return prediction


def spread(cloud: PointCloud, hints: GivenHints, *, progress: Progress = silent) -> Prediction:
    """Predict every point's label from `hints`: point index -> label, or arrays of indices and of labels.

    Hinted points keep their label, with confidence 1. The cloud's own labels are not looked at. The first
    call on a cloud computes its features, which are kept for as long as the cloud lives and is unchanged.
    """
    require_clouds(cloud)
    given = Hints.checked(hints, cloud)
    if not len(given.rows):
        raise PointViewerError(f"{cloud.name}: nothing to spread; paint a few points of each class first")
    owner, features = _describe(cloud, portion(progress, 0, 0.7))
    values, hinted = _hinted_voxels(cloud, given, owner, len(features))
    # One more entry than there are voxels: owner -1, a row that is not finite, reads it.
    labels, confidence = np.zeros(len(hinted) + 1, np.int32), np.zeros(len(hinted) + 1, np.float32)
    for chunk, votes in classify(features, hinted, portion(progress, 0.7, 0.95)):
        labels[chunk], confidence[chunk] = values[votes.argmax(axis=1)], votes.max(axis=1)
    prediction = Prediction(np.empty(len(cloud), np.int32), np.empty(len(cloud), np.float32))
    for chunk in in_chunks(len(cloud), progress=portion(progress, 0.95, 1), stage="Spreading"):
        prediction.labels[chunk], prediction.confidence[chunk] = (
            labels[owner[chunk]],
            confidence[owner[chunk]],
        )
    for chunk in in_chunks(len(given.rows)):
        rows = given.rows[chunk]
        prediction.labels[rows], prediction.confidence[rows] = given.labels[chunk], 1
    remember_prediction(cloud, prediction.labels)
    return prediction


def _describe(cloud: PointCloud, progress: Progress) -> tuple[np.ndarray, Features]:
    fields, checksum = measured_fields(cloud), 0
    for array in (cloud.points, np.empty(0) if cloud.colors is None else cloud.colors, *fields.values()):
        for chunk in in_chunks(len(array), progress=portion(progress, 0, 0), stage="Sampling"):
            checksum = zlib.crc32(np.ascontiguousarray(array[chunk]).data, checksum)
    if cloud not in _described or _described[cloud][0] != checksum:
        sample = voxel_sample(in_meters(cloud).points, MAX_VOXELS, portion(progress, 0, 0.2))
        if not len(sample):
            raise PointViewerError(f"{cloud.name}: no point has finite coordinates")
        measured = measurements(cloud.colors, fields, sample.rows)
        _described[cloud] = (
            checksum,
            sample.owner,
            describe(sample.points, measured, portion(progress, 0.2, 1)),
        )
    return _described[cloud][1:]


def _hinted_voxels(
    cloud: PointCloud, given: Hints, owner: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The hinted labels (C,), and for each voxel the place of its label among them, or -1."""
    unhinted = np.iinfo(np.int64).max
    labels = np.full(count + 1, unhinted)
    for chunk in in_chunks(len(given.rows)):
        labels[owner[given.rows[chunk]]] = given.labels[chunk]
    labels = labels[:-1]
    values = np.unique(labels[labels != unhinted])
    if not len(values):
        raise PointViewerError(f"{cloud.name}: no hinted point has finite coordinates")
    if len(values) > MAX_CLASSES:
        raise PointViewerError(
            f"{cloud.name}: {len(values):,} classes are hinted; Spread takes {MAX_CLASSES}"
        )
    return values, np.where(labels == unhinted, -1, np.searchsorted(values, labels))
