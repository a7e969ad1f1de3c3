"""Spread: labels for a whole cloud from a few painted points."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from pointviewer import paging
from pointviewer.cloud import PointCloud, require_clouds
from pointviewer.errors import PointViewerError
from pointviewer.geometry.cells import for_rows
from pointviewer.geometry.meters import in_meters
from pointviewer.geometry.sampling import VoxelSample, evenly, voxel_sample
from pointviewer.progress import Progress, in_chunks, portion, silent
from pointviewer.project.classes import ClassSet
from pointviewer.segmentation.hints import Hints
from pointviewer.segmentation.scenes.correction import FEATURE_STEP
from pointviewer.segmentation.scenes.design import MAX_CLASSES
from pointviewer.segmentation.scenes.kinds import AIRBORNE, STREET
from pointviewer.segmentation.segmenter import GivenHints, Prediction
from pointviewer.segmentation.spread.exemplars import UNHINTED, Exemplars
from pointviewer.segmentation.spread.features import describe
from pointviewer.segmentation.spread.fields import measured_fields, measurements
from pointviewer.segmentation.spread.learned import learned_features
from pointviewer.segmentation.spread.learning import MAX_EXAMPLES_PER_CLASS, classify
from pointviewer.segmentation.spread.patches import Patches, patches_of
from pointviewer.segmentation.spread.wide import WideMap

MAX_VOXELS = 300_000


class Description(NamedTuple):
    owner: np.ndarray  # (N,) the voxel that stands for each row, or -1
    patches: Patches
    kind: str
    exemplars: Exemplars | None = None  # on a wide map, where they take the place of the voxels


# For each cloud, with the checksum of what was described.
_described: WeakKeyDictionary[PointCloud, tuple[int, Description]] = WeakKeyDictionary()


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
        for rows in in_chunks(len(cloud)):
            prediction.labels[rows][prediction.confidence[rows] == 0] = self.classes.unlabeled[0]
        return prediction


@dataclass(eq=False)
class Lesson:
    """What was painted in one cloud, in terms that hold for other clouds of its `kind`."""

    kind: str
    examples: dict[int, np.ndarray]  # label -> (n, L) learned features


def spread(
    cloud: PointCloud, hints: GivenHints, *, lessons: Sequence[Lesson] = (), progress: Progress = silent
) -> Prediction:
    """Predict every point's label from `hints`: point index -> label, or arrays of indices and of labels.

    Hinted points keep their label, with confidence 1. The cloud's own labels are not looked at. The first
    call on a cloud computes its features, which are kept for as long as the cloud lives and is unchanged.
    """
    require_clouds(cloud)
    given = Hints.checked(hints, cloud)
    if not len(given.rows) and not lessons:
        raise PointViewerError(f"{cloud.name}: nothing to spread; paint a few points of each class first")
    owner, patches, kind, exemplars = described(cloud, portion(progress, 0, 0.8))
    lessons = [lesson for lesson in lessons if (lesson.kind == AIRBORNE) == (kind == AIRBORNE)]
    taught = [label for lesson in lessons for label in lesson.examples]
    if not len(given.rows) and not taught:
        raise PointViewerError(
            f"{cloud.name}: it is unlike the files that you have painted; paint a few points of each class"
        )
    if exemplars:
        patches, painted = exemplars.with_dabs(cloud, owner, patches, given)
    else:
        painted = _labels_of_voxels(given, owner, len(patches.features))
    values, hinted = _numbered(cloud, painted, taught)
    none = patches.learned_of(np.empty(0, np.intp))
    elsewhere = [
        np.vstack([none, *(lesson.examples.get(value, none) for lesson in lessons)]) for value in values
    ]
    chances = classify(patches, hinted, elsewhere, portion(progress, 0.8, 0.95))
    labels, confidence = np.zeros(len(hinted), np.int32), np.zeros(len(hinted), np.float32)
    for chunk in in_chunks(len(hinted), 50_000):
        votes = patches.shares[chunk] @ chances
        labels[chunk], confidence[chunk] = values[votes.argmax(axis=1)], votes.max(axis=1).clip(max=1)
    labels[hinted >= 0] = values[hinted[hinted >= 0]]
    progress("Spreading", 0.95)
    return given.prediction(cloud, for_rows(labels, owner, 0), for_rows(confidence, owner, 0))


def lesson_of(cloud: PointCloud, hints: GivenHints, progress: Progress = silent) -> Lesson:
    """What `hints` on this cloud say about others."""
    given = Hints.checked(hints, cloud)

    def hinted_by_class(owner: np.ndarray, count: int, most: int) -> tuple[list[int], list[np.ndarray]]:
        values, hinted = _numbered(cloud, _labels_of_voxels(given, owner, count), [])
        return values.tolist(), [
            evenly(np.flatnonzero(hinted == place), most) for place in range(len(values))
        ]

    if wide := WideMap.of(cloud, MAX_VOXELS, portion(progress, 0, 0.2)):
        # More are offered, since only some tiles are looked at.
        values, voxels = hinted_by_class(wide.voxels, len(wide.scene), 20 * MAX_EXAMPLES_PER_CLASS)
        kind, examples = wide.kind, wide.examples(voxels, portion(progress, 0.2, 1))
    else:
        sample = _sampled(cloud, portion(progress, 0.2, 0.3))
        learned, kind = learned_features(cloud, sample, portion(progress, 0.3, 1))
        values, voxels = hinted_by_class(sample.owner, len(sample), MAX_EXAMPLES_PER_CLASS)
        examples = [learned[own] for own in voxels]
    examples = [evenly(rows, MAX_EXAMPLES_PER_CLASS) * np.float32(FEATURE_STEP) for rows in examples]
    return Lesson(kind, dict(zip(values, examples, strict=True)))


def described(cloud: PointCloud, progress: Progress = silent) -> Description:
    fields, checksum = measured_fields(cloud), 0
    for array in (cloud.points, np.empty(0) if cloud.colors is None else cloud.colors, *fields.values()):
        if paging.is_paged(array) and not array.flags.writeable:  # it cannot change
            array = paging.every(array, len(array) // 1000 + 1)
        for chunk in in_chunks(len(array), progress=portion(progress, 0, 0), stage="Sampling"):
            checksum = zlib.crc32(np.ascontiguousarray(array[chunk]).data, checksum)
    if cloud not in _described or _described[cloud][0] != checksum:
        _described[cloud] = checksum, _describe(cloud, fields, progress)
    return _described[cloud][1]


def _describe(cloud: PointCloud, fields: dict[str, np.ndarray], progress: Progress) -> Description:
    if wide := WideMap.of(cloud, MAX_VOXELS, portion(progress, 0, 0.1)):
        exemplars, owner = wide.exemplars(MAX_VOXELS, portion(progress, 0.1, 0.95))
        (features, learned), kind = exemplars.describe(cloud, exemplars.rows), wide.kind
    else:
        sample = _sampled(cloud, portion(progress, 0.1, 0.2))
        exemplars, owner, measured = None, sample.owner, measurements(cloud.colors, fields, sample.rows)
        features = describe(sample.points, measured, portion(progress, 0.2, 0.65))
        learned, kind = learned_features(cloud, sample, portion(progress, 0.65, 0.95))
    patches = patches_of(
        features, learned, kind in (AIRBORNE, STREET), bool(wide), portion(progress, 0.95, 1)
    )
    return Description(owner, patches, kind, exemplars)


def _sampled(cloud: PointCloud, progress: Progress) -> VoxelSample:
    if not len(sample := voxel_sample(in_meters(cloud).points, MAX_VOXELS, progress)):
        raise PointViewerError(f"{cloud.name}: no point has finite coordinates")
    return sample


def _labels_of_voxels(given: Hints, owner: np.ndarray, count: int) -> np.ndarray:
    labels = np.full(count + 1, UNHINTED)
    for chunk in in_chunks(len(given.rows)):
        labels[paging.take(owner, given.rows[chunk])] = given.labels[chunk]
    return labels[:-1]


def _numbered(cloud: PointCloud, labels: np.ndarray, taught: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The hinted and taught labels (C,), and for each voxel the place of its label among them, or -1."""
    values = np.union1d(labels[labels != UNHINTED], np.array(taught, np.int64))
    if not len(values):
        raise PointViewerError(f"{cloud.name}: no hinted point has finite coordinates")
    if len(values) > MAX_CLASSES:
        raise PointViewerError(
            f"{cloud.name}: {len(values):,} classes are hinted; Spread takes {MAX_CLASSES}"
        )
    return values, np.where(labels == UNHINTED, -1, np.searchsorted(values, labels))
