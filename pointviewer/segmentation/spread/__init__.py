"""Spread: labels for a whole cloud from a few painted points, without a model."""

import zlib
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np

from pointviewer.cloud import PointCloud, require_clouds
from pointviewer.errors import PointViewerError
from pointviewer.geometry.meters import in_meters
from pointviewer.geometry.neighbors import QUERY_CHUNK
from pointviewer.geometry.sampling import voxel_sample
from pointviewer.progress import Progress, in_chunks, portion, silent
from pointviewer.project.classes import ClassSet
from pointviewer.segmentation.hints import Hints
from pointviewer.segmentation.segmenter import GivenHints, Prediction
from pointviewer.segmentation.spread.features import Features, describe
from pointviewer.segmentation.spread.fields import measured_fields, measurements
from pointviewer.segmentation.spread.learning import learn

MAX_VOXELS = 300_000
MOST_CLASSES = 256


@dataclass
class _Described:
    checksum: int
    owner: np.ndarray
    features: Features


_described: WeakKeyDictionary[PointCloud, _Described] = WeakKeyDictionary()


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
    indices, labels = given.rows, given.labels
    if not len(indices):
        raise PointViewerError(f"{cloud.name}: nothing to spread; paint a few points of each class first")
    described = _describe(cloud, portion(progress, 0, 0.7))
    values, hinted = _hinted_sites(cloud, described, indices, labels)
    forest = learn(described.features, hinted, portion(progress, 0.7, 0.8))

    # One more entry than there are sites: owner -1, a row that is not finite, reads it.
    site_labels = np.zeros(len(hinted) + 1, dtype=np.int32)
    site_confidence = np.zeros(len(hinted) + 1, dtype=np.float32)
    for chunk in in_chunks(len(hinted), QUERY_CHUNK):
        progress("Spreading", 0.8 + 0.15 * chunk.start / len(hinted))
        votes = forest.votes(described.features.of(chunk))
        site_labels[chunk], site_confidence[chunk] = values[votes.argmax(axis=1)], votes.max(axis=1)

    prediction = Prediction(np.empty(len(cloud), np.int32), np.empty(len(cloud), np.float32))
    for chunk in in_chunks(len(cloud)):
        progress("Spreading", 0.95 + 0.05 * chunk.start / len(cloud))
        owners = described.owner[chunk]
        prediction.labels[chunk], prediction.confidence[chunk] = site_labels[owners], site_confidence[owners]
    for chunk in in_chunks(len(indices)):
        prediction.labels[indices[chunk]], prediction.confidence[indices[chunk]] = labels[chunk], 1
    return prediction


def _describe(cloud: PointCloud, progress: Progress) -> _Described:
    fields = measured_fields(cloud)
    checksum = 0
    for array in (cloud.points, np.empty(0) if cloud.colors is None else cloud.colors, *fields.values()):
        for chunk in in_chunks(len(array)):
            progress("Sampling", 0.0)
            checksum = zlib.crc32(np.ascontiguousarray(array[chunk]).data, checksum)
    known = _described.get(cloud)
    if known is None or known.checksum != checksum:
        sites = voxel_sample(in_meters(cloud).points, MAX_VOXELS, portion(progress, 0, 0.2))
        if not len(sites):
            raise PointViewerError(f"{cloud.name}: no point has finite coordinates")
        measured = measurements(cloud.colors, fields, sites.rows)
        features = describe(sites.points, measured, portion(progress, 0.2, 1))
        known = _described[cloud] = _Described(checksum, sites.owner, features)
    return known


def _hinted_sites(
    cloud: PointCloud, described: _Described, indices: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The hinted labels (C,), and for each site (M,) the place of its label among them, or -1."""
    unhinted = np.iinfo(np.int64).max
    site_labels = np.full(len(described.features) + 1, unhinted)
    for chunk in in_chunks(len(indices)):
        site_labels[described.owner[indices[chunk]]] = labels[chunk]
    site_labels = site_labels[:-1]
    values = np.unique(site_labels[site_labels != unhinted])
    if not len(values):
        raise PointViewerError(f"{cloud.name}: no hinted point has finite coordinates")
    if len(values) > MOST_CLASSES:
        raise PointViewerError(
            f"{cloud.name}: {len(values):,} classes are hinted; Spread takes {MOST_CLASSES}"
        )
    return values, np.where(site_labels == unhinted, -1, np.searchsorted(values, site_labels))
