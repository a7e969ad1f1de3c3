"""Scoring a scene model against reviewed labels: IoU over all points together, then the mean over classes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pointviewer import paging
from pointviewer.errors import PointViewerError
from pointviewer.progress import Progress, for_files, portion, silent
from pointviewer.project.classes import ClassSet
from pointviewer.project.files import may_have_labels
from pointviewer.project.presets import ASPRS, SEMANTIC_KITTI
from pointviewer.project.project import Project
from pointviewer.segmentation import scores
from pointviewer.segmentation.dataset import find_splits
from pointviewer.segmentation.label_map import translated
from pointviewer.segmentation.mapped import MappedModel
from pointviewer.segmentation.scenes.truth import OTHER, scene_truth

# SemanticKITTI's finer classes, which count as these for a model that does not have them.
KITTI_GROUPS = {252: 10, 254: 30, 44: 40, 60: 40, 71: 70, 81: 80}
_GROUND, _BUILDING = 2, 6


@dataclass
class SceneScores:
    """All from 0 to 1."""

    paths: list[Path]
    # Whether the model was trained on these files, so that the scores say nothing about others.
    is_training_data: bool
    accuracy: float
    # By name, for the classes that the truth holds.
    class_ious: dict[str, float]
    # For ASPRS codes: of ground, building and the rest, on which all producers agree. Otherwise empty.
    coarse_ious: dict[str, float]

    @property
    def iou(self) -> float:
        return float(np.mean([*self.class_ious.values()]))


def evaluate_scene(
    run: MappedModel, project: Project, progress: Progress = silent, file: Path | None = None
) -> SceneScores:
    """On the layout's validation split, or else all files; of these, on the unseen ones if there are any."""
    splits, classes = find_splits(file or project.folder), run.model.classes
    paths = list(
        filter(may_have_labels, splits.get("val") or [path for paths in splits.values() for path in paths])
    )
    found: dict[bool, list[tuple[Path, np.ndarray]]] = {False: [], True: []}
    for path, of_file in zip(paths, for_files(progress, paths), strict=True):
        scan = project.scan(path).load(portion(of_file, 0, 0.2))
        truth = scene_truth(scan, zero_is_class=0 in run.classes.values)
        if truth.cloud.labels is None or not truth.trusted.any():
            continue
        if (is_seen := run.was_trained_on(truth.cloud)) and found[False]:
            continue
        _check_names(path, truth.stated, run)
        predicted = run.predict(truth.cloud, progress=portion(of_file, 0.2, 1)).labels
        labels, predicted = (translated(array, run.mapping) for array in (truth.cloud.labels, predicted))
        if (
            matrix := scores.confusion(grouped(labels, classes), predicted, classes.values, truth.trusted)
        ).any():
            found[is_seen].append((path, matrix))
    if not (scored := found[False] or found[True]):
        raise PointViewerError(f"{project.folder}: no file has reviewed labels in the classes of {run.name}")
    matrix, coarse = np.sum([matrix for _, matrix in scored], axis=0), {}
    if _is_asprs(classes):
        three = np.eye(3, dtype=int)[[{_GROUND: 0, _BUILDING: 1}.get(value, 2) for value in classes.values]]
        coarse = _named(["ground", "building", "the rest"], three.T @ matrix @ three)
    matrix = folded(matrix, classes)
    by_class = _named([entry.name for entry in classes.classes], matrix)
    return SceneScores(
        [path for path, _ in scored], not found[False], scores.accuracy(matrix), by_class, coarse
    )


def grouped(labels: np.ndarray, classes: ClassSet) -> np.ndarray:
    """True labels, with those that a model of these classes lacks counted as the nearest that it has."""
    if _has_names_of(SEMANTIC_KITTI, classes):
        return translated(
            labels, {fine: group for fine, group in KITTI_GROUPS.items() if fine not in classes.values}
        )
    if not _is_asprs(classes):
        return labels
    return paging.computed(
        len(labels), lambda rows: np.where(np.isin(labels[rows], classes.values), labels[rows], OTHER.value)
    )


def folded(matrix: np.ndarray, classes: ClassSet) -> np.ndarray:
    """A confusion matrix in which a class that the producer does not tell apart is among their "other"."""
    if not _is_asprs(classes):
        return matrix
    into = np.where(matrix.any(axis=1), np.arange(len(matrix)), classes.values.index(OTHER.value))
    return matrix @ np.eye(len(matrix), dtype=int)[into]


def _is_asprs(classes: ClassSet) -> bool:
    return _has_names_of(ASPRS, classes.without(OTHER.value)) and OTHER.value in classes.values


def _named(names: list[str], matrix: np.ndarray) -> dict[str, float]:
    return {
        name: iou
        for name, iou in zip(names, scores.class_ious(matrix).tolist(), strict=True)
        if not np.isnan(iou)
    }


def _has_names_of(preset: ClassSet, classes: ClassSet) -> bool:
    return all(preset.get(entry.value).name == entry.name for entry in classes.classes)


def _check_names(path: Path, stated: ClassSet | None, run: MappedModel) -> None:
    for theirs in stated.named().classes if stated and not run.mapping else ():
        ours = run.model.classes.named().by_value.get(theirs.value, theirs)
        if ours.name.casefold() != theirs.name.casefold():
            raise PointViewerError(
                f"{path}: its value {theirs.value} is {theirs.name}, and the model's is {ours.name}; "
                "say which is which with --label-map"
            )
