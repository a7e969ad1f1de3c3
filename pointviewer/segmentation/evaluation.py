"""Scoring a model against trusted labels: one file, a folder for review, or a data set's split."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pointviewer import paging
from pointviewer.errors import PointViewerError
from pointviewer.formats.datasets.layouts import SPLITS
from pointviewer.progress import Progress, for_files, in_chunks, portion, silent
from pointviewer.project.files import may_have_labels
from pointviewer.project.project import Project
from pointviewer.project.scan import Scan
from pointviewer.segmentation import scores
from pointviewer.segmentation.dataset import Truth, find_splits, held_out, truth_of
from pointviewer.segmentation.label_map import check_mapping, translated
from pointviewer.segmentation.mapped import MappedModel
from pointviewer.segmentation.scenes.evaluation import folded, grouped
from pointviewer.segmentation.scenes.truth import scene_truth
from pointviewer.segmentation.segmenter import Prediction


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


def truth_for(run: MappedModel, scan: Scan) -> Truth:
    return (scene_truth if run.is_for_scenes else truth_of)(scan, zero_is_class=0 in run.classes.values)


def check_values(run: MappedModel, truth: Truth) -> None:
    """Refuses a file whose values may not be the model's."""
    check_mapping(truth.cloud.name, truth.values, truth.stated, run.model.classes, run.mapping)


def score_scan(run: MappedModel, scan: Scan, clicks: int = 0, progress: Progress = silent) -> FileScore:
    check_values(run, truth := truth_for(run, scan.load(portion(progress, 0, 0.3))))
    return compare(run, truth, run.predict(truth.cloud, progress=portion(progress, 0.3, 1)), clicks)


def compare(run: MappedModel, truth: Truth, prediction: Prediction, clicks: int = 0) -> FileScore:
    cloud, values = truth.cloud, run.model.classes.values
    assert cloud.source
    finite_count, total = 0, 0.0
    for rows in in_chunks(len(cloud)):
        finite_count += int(np.count_nonzero(prediction.confidence[rows]))
        total += float(prediction.confidence[rows].sum(dtype=float))
    uncertainty = 1 - total / finite_count if finite_count else 0.0
    score = FileScore(cloud.source.path, uncertainty)
    if cloud.labels is None:
        return score
    given = grouped(cloud.labels, run.classes) if run.is_for_scenes else cloud.labels
    known = paging.computed(
        len(given), lambda rows: truth.trusted[rows] & np.isin(given[rows], run.classes.values)
    )
    if not paging.anywhere(len(known), known.__getitem__):
        return score
    labels, predicted = (translated(array, run.mapping) for array in (given, prediction.labels))

    def scored(predicted: np.ndarray) -> tuple[np.ndarray, float]:
        matrix = scores.confusion(labels, predicted, values, known)
        if run.is_for_scenes:
            return (matrix := folded(matrix, run.model.classes)), scores.scene_iou(matrix)
        return matrix, scores.shape_iou(matrix)

    matrix, score.iou = scored(predicted)
    score.accuracy, score.part_ious = scores.accuracy(matrix), scores.part_ious(matrix).tolist()
    hints: dict[int, int] = {}
    for _ in range(clicks):
        if (click := scores.next_click(cloud.points[known], (predicted == labels)[known])) is not None:
            row = int(np.flatnonzero(known)[click])
            hints[row] = int(given[row])
            predicted = translated(run.predict(cloud, hints).labels, run.mapping)
        score.click_ious.append(scored(predicted)[1])
    return score


def evaluate_parts(
    run: MappedModel,
    project: Project,
    split: str = "val",
    category: str | None = None,
    clicks: int = 0,
    progress: Progress = silent,
) -> list[FileScore]:
    """The scores of the split's files that have trusted labels. `split` may also be "all"."""
    paths = _files_of_split(run, project.folder, split, category)
    found, seen = [], 0
    for path, of_file in zip(paths, for_files(progress, paths), strict=True):
        scan = project.scan(path).load(portion(of_file, 0, 0.3))
        if split in ("val", "test") and run.was_trained_on(scan.cloud):
            seen += 1
        elif (score := score_scan(run, scan, clicks, of_file)).iou is not None:
            found.append(score)
    if seen and not found:
        raise PointViewerError(
            f"{project.folder}: {run.name} was trained on these files, so they are no validation; "
            "label others, or score them with --split all"
        )
    if not found:
        raise PointViewerError(
            f"{project.folder}: no file of the split {split} has reviewed labels to score against"
        )
    return found


def _files_of_split(run: MappedModel, folder: Path, split: str, category: str | None) -> list[Path]:
    if split not in (*SPLITS, "all"):
        raise PointViewerError(f"there is no split called {split}; choose {', '.join(SPLITS)} or all")
    splits = find_splits(folder, category)
    if split == "all":
        return [path for paths in splits.values() for path in paths]
    # A model that was trained here knows which files it has not seen, whatever has been labeled since.
    unseen = run.model.info.validation_files
    if split == "test" or "val" in splits:
        paths = splits.get(split, [])
        return [path for path in paths if path.name in unseen] or paths
    paths = list(filter(may_have_labels, splits.get("train", [])))
    kept_back = {path for path in paths if path.name in unseen} or held_out(paths) or set(paths)
    return [path for path in paths if (path in kept_back) == (split == "val")]
