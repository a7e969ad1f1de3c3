"""Scoring a model against trusted labels: one file, a folder for review, or a data set's split."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pointviewer import formats
from pointviewer.errors import PointViewerError
from pointviewer.formats.datasets.layouts import SPLITS
from pointviewer.progress import Progress, portion, silent
from pointviewer.segmentation import scores
from pointviewer.segmentation.dataset import Truth, find_splits, held_out, read_truth
from pointviewer.segmentation.label_map import check_mapping, translated
from pointviewer.segmentation.parts.clicks import next_click
from pointviewer.segmentation.parts.model import Model
from pointviewer.segmentation.segmenter import GivenHints, Prediction


@dataclass
class FileScore:
    """All from 0 to 1. What needs trusted labels is None in a file without any; with an `error`, all is."""

    path: Path
    # One minus the mean confidence.
    uncertainty: float | None = None
    accuracy: float | None = None
    iou: float | None = None
    # In the order of the model's classes.
    part_ious: list[float] = field(default_factory=list)
    # The IoU after each simulated click.
    click_ious: list[float] = field(default_factory=list)
    error: str | None = None

    @property
    def disagreement(self) -> float | None:
        return None if self.accuracy is None else 1 - self.accuracy


@dataclass(frozen=True)
class Scorer:
    """A model as it applies to the files of one folder. `mapping` leads from their values to the model's."""

    model: Model
    folder: Path
    mapping: Mapping[int, int] | None = None
    up: str | None = None
    forward: str | None = None

    def read(self, path: Path, progress: Progress = silent) -> Truth:
        zero_is_class = 0 in (self.mapping or self.model.classes.values)
        return read_truth(path, self.folder, zero_is_class=zero_is_class, progress=progress)

    def predict(
        self, truth: Truth, hints: GivenHints | None = None, progress: Progress = silent
    ) -> Prediction:
        return self.model.predict(truth.cloud, hints, up=self.up, forward=self.forward, progress=progress)

    def check(self, truth: Truth) -> None:
        """Refuses a file whose values may not be the model's."""
        check_mapping(truth.cloud.name, truth.values, truth.stated, self.model.classes, self.mapping)

    def score(self, path: Path, clicks: int = 0, progress: Progress = silent) -> FileScore:
        truth = self.read(path, portion(progress, 0, 0.3))
        self.check(truth)
        return self.compare(truth, self.predict(truth, progress=portion(progress, 0.3, 1)), clicks)

    def compare(self, truth: Truth, prediction: Prediction, clicks: int = 0) -> FileScore:
        cloud, values = truth.cloud, self.model.classes.values
        assert cloud.source
        finite_count = np.count_nonzero(prediction.confidence)
        uncertainty = (
            1 - float(prediction.confidence.sum(dtype=float)) / finite_count if finite_count else 0.0
        )
        score = FileScore(cloud.source.path, uncertainty)
        if cloud.labels is None:
            return score
        known = truth.trusted & np.isin(cloud.labels, list(self.mapping or values))
        if not known.any():
            return score
        labels = translated(cloud.labels[known], self.mapping)
        matrix = scores.confusion(labels, prediction.labels[known], values)
        score.accuracy, score.iou = scores.accuracy(matrix), scores.shape_iou(matrix)
        score.part_ious = scores.part_ious(matrix).tolist()
        hints: dict[int, int] = {}
        for _ in range(clicks):
            click = next_click(cloud.points[known], prediction.labels[known] == labels)
            if click is not None:
                hints[int(np.flatnonzero(known)[click])] = int(labels[click])
                prediction = self.predict(truth, hints)
            score.click_ious.append(
                scores.shape_iou(scores.confusion(labels, prediction.labels[known], values))
            )
        return score


def for_file(progress: Progress, path: Path, index: int, count: int) -> Progress:
    """The callback for one of `count` files, which names it as the stage."""
    return lambda _, done: progress(path.name, (index + done) / count)


def evaluate_parts(
    scorer: Scorer,
    split: str = "val",
    category: str | None = None,
    clicks: int = 0,
    progress: Progress = silent,
) -> list[FileScore]:
    """The scores of the split's files that have trusted labels. `split` may also be "all"."""
    paths = _files_of_split(scorer, split, category)
    found = [
        scorer.score(path, clicks, for_file(progress, path, index, len(paths)))
        for index, path in enumerate(paths)
    ]
    found = [each for each in found if each.iou is not None]
    if not found:
        raise PointViewerError(
            f"{scorer.folder}: no file of the split {split} has reviewed labels to score against"
        )
    return found


def _files_of_split(scorer: Scorer, split: str, category: str | None) -> list[Path]:
    if split not in (*SPLITS, "all"):
        raise PointViewerError(f"there is no split called {split}; choose {', '.join(SPLITS)} or all")
    splits = find_splits(scorer.folder, category)
    if split == "all":
        return [path for paths in splits.values() for path in paths]
    # A model that was trained here knows which files it has not seen, whatever has been labeled since.
    unseen = scorer.model.info.validation_files
    if split == "test" or "val" in splits:
        paths = splits.get(split, [])
        return [path for path in paths if path.name in unseen] or paths
    paths = list(filter(formats.has_labels, splits.get("train", [])))
    kept_back = {path for path in paths if path.name in unseen} or held_out(paths) or set(paths)
    return [path for path in paths if (path in kept_back) == (split == "val")]
