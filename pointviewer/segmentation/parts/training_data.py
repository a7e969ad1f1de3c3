"""A data set read into memory for training: a sample of each file, with its trusted labels."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pointviewer import paging
from pointviewer.geometry.meters import in_meters
from pointviewer.progress import Progress, portion
from pointviewer.project.classes import ClassSet
from pointviewer.project.files import may_have_labels
from pointviewer.segmentation.catalog import MAX_CLASSES
from pointviewer.segmentation.dataset import (
    held_out,
    joined_classes,
    names_for_training,
    read_truth,
    training_files,
)
from pointviewer.segmentation.parts.axes import turn_from
from pointviewer.segmentation.parts.settings import TrainingSettings
from pointviewer.segmentation.parts.shapes import SHAPE_POINTS, Frame, Shape, distinct_rows, shape_checksum
from pointviewer.segmentation.scores import class_indices


class _Sample(NamedTuple):
    path: Path
    digest: int
    points: np.ndarray
    labels: np.ndarray
    trusted: np.ndarray


@dataclass
class TrainingData:
    """Shapes in the network's pose. None of `validation` was ever trained on."""

    train: list[Shape]
    validation: list[Shape]
    # The classes that occur in `train`.
    classes: ClassSet
    # Digests of the clouds in `train`, and of those that the starting weights were trained on.
    trained_on: frozenset[int]
    # The names of the validation files, where they were drawn and not given by the layout.
    drawn_for_validation: list[str]
    # Whether 0 was taken for "unlabeled" in files from elsewhere, with no class set to say so.
    ignores_zero: bool


def read_training_data(
    dataset: Path,
    settings: TrainingSettings,
    axes: tuple[str, str],
    progress: Progress,
    trained_on: frozenset[int] = frozenset(),
    kept_back_before: tuple[str, ...] | None = None,
) -> TrainingData:
    """`kept_back_before` holds a resumed run to its validation files, whatever has been labeled since."""
    paths, given_split = training_files(dataset, settings.category)
    samples, stated, ignores_zero = [], None, False
    for path in paths:
        progress("Reading the labeled files", 0)
        if not may_have_labels(path):
            continue
        truth = read_truth(
            path, dataset, zero_is_class=settings.zero_is_class, progress=portion(progress, 0, 0)
        )
        if truth.cloud.labels is None or not truth.trusted.any():
            continue
        cloud = in_meters(truth.cloud)
        frame = Frame.around(cloud)
        rows = distinct_rows(cloud.points, SHAPE_POINTS)
        if (trusted := paging.take(truth.trusted, rows)).any():
            points = frame.normalize(paging.take(cloud.points, rows))
            digest = shape_checksum(truth.cloud)
            samples.append(_Sample(path, digest, points, paging.take(truth.cloud.labels, rows), trusted))
            stated = joined_classes(stated, truth)
            ignores_zero |= 0 in truth.values and 0 in truth.unlabeled
    if given_split:
        kept_back = given_split
    elif kept_back_before is not None:
        kept_back = {path for path in paths if path.name in kept_back_before}
    else:
        kept_back = held_out(
            [sample.path for sample in samples if sample.digest not in trained_on], settings.holdout
        )
    train = [sample for sample in samples if sample.path not in kept_back]
    values = sorted(
        {value for sample in train for value in np.unique(sample.labels[sample.trusted]).tolist()}
    )
    named = names_for_training(values, stated, dataset, MAX_CLASSES)
    classes = ClassSet(tuple(named.get(value) for value in values), named.unlabeled)
    # A copy of a training file is no validation, whatever its name.
    trained_on |= {sample.digest for sample in train}
    validation = [sample for sample in samples if sample.digest not in trained_on]
    drawn = [] if given_split else sorted(sample.path.name for sample in validation)

    def shape(sample: _Sample) -> Shape:
        progress("Preparing the shapes", 0)
        parts = np.where(sample.trusted, class_indices(sample.labels, values), -1)
        return Shape(sample.points @ turn_from(*axes), parts.astype(np.int16))

    return TrainingData(
        [*map(shape, train)], [*map(shape, validation)], classes, trained_on, drawn, ignores_zero
    )
