"""A data set read into memory for training: a sample of each file, with its trusted labels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pointviewer.errors import PointViewerError
from pointviewer.geometry.meters import in_meters
from pointviewer.progress import Progress, portion
from pointviewer.project.classes import ClassSet
from pointviewer.project.files import may_have_labels
from pointviewer.segmentation.catalog import MOST_CLASSES
from pointviewer.segmentation.dataset import find_splits, held_out, read_truth
from pointviewer.segmentation.parts.settings import TrainingSettings
from pointviewer.segmentation.parts.shapes import SHAPE_POINTS, Frame, Shape, distinct_rows
from pointviewer.segmentation.scores import class_indices


@dataclass
class Sample:
    path: Path
    points: np.ndarray
    labels: np.ndarray
    trusted: np.ndarray

    def shape(self, classes: ClassSet, turn: np.ndarray) -> Shape:
        parts = np.where(self.trusted, class_indices(self.labels, classes.values), -1)
        return Shape(self.points @ turn, parts.astype(np.int16))


@dataclass
class TrainingData:
    train: list[Sample]
    validation: list[Sample]
    # The classes that occur in `train`.
    classes: ClassSet
    # The names of the validation files, where they were drawn and not given by the layout.
    drawn_for_validation: list[str]
    # Whether 0 was taken for "unlabeled" in files from elsewhere, with no class set to say so.
    ignores_zero: bool


def read_training_data(
    dataset: Path, settings: TrainingSettings, progress: Progress, kept_back_before: list[str] | None = None
) -> TrainingData:
    """`kept_back_before` holds a resumed run to its validation files, whatever has been labeled since."""
    splits = find_splits(dataset, settings.category)
    if "train" not in splits:  # someone is labeling just this part of a data set
        splits = {"train": [path for paths in splits.values() for path in paths]}
    paths = [*splits["train"], *splits.get("val", [])]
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
        if truth.trusted[rows].any():
            points = frame.normalize(cloud.points[rows])
            samples.append(Sample(path, points, truth.cloud.labels[rows], truth.trusted[rows]))
            stated = stated or truth.stated
            ignores_zero |= 0 in truth.values and 0 in truth.unlabeled
    if "val" in splits:
        kept_back = set(splits["val"])
    elif kept_back_before is not None:
        kept_back = {path for path in paths if path.name in kept_back_before}
    else:
        kept_back = held_out([each.path for each in samples], settings.holdout)
    train = [each for each in samples if each.path not in kept_back]
    if not train:
        raise PointViewerError(f"{dataset}: no file has labels to train on; a model's own do not count")
    values = np.unique(np.concatenate([each.labels[each.trusted] for each in train])).tolist()
    if not 2 <= len(values) <= MOST_CLASSES:
        raise PointViewerError(
            f"{dataset}: training needs 2 to {MOST_CLASSES} labeled classes, and it has {len(values)}"
        )
    named = stated or ClassSet(unlabeled=(-1,) if 0 in values else (0,))
    classes = ClassSet(tuple(named.get(value) for value in values), named.unlabeled)
    drawn = [] if "val" in splits else sorted(path.name for path in kept_back)
    return TrainingData(
        train, [each for each in samples if each.path in kept_back], classes, drawn, ignores_zero
    )
