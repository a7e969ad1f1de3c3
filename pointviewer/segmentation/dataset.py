"""Labeled folders: their categories and splits, and the labels in them that can be trusted."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pointviewer import formats
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.formats.datasets.layouts import SPLITS
from pointviewer.progress import Progress, silent
from pointviewer.project.classes import ClassSet, load_classes, stated_classes
from pointviewer.project.review import Review, load_review, trusted_mask

# With fewer files than this, none can be spared for validation.
_FEWEST_TO_SPLIT = 5


@dataclass
class Truth:
    """A cloud, and the rows whose labels may be trained on and scored against."""

    cloud: PointCloud
    trusted: np.ndarray
    # What the folder or the format says that the values mean.
    stated: ClassSet | None
    unlabeled: tuple[int, ...]
    review: Review
    # The values whose meaning matters. An unlabeled value is among them if it may be a class after all.
    values: list[int]


def classes_stated_for(cloud: PointCloud, folder: Path) -> ClassSet | None:
    """The class set beside the cloud, else that of the data set in `folder`, else that of its format."""
    assert cloud.source
    return load_classes(cloud.source.path.parent) or load_classes(folder) or stated_classes(cloud)


def read_truth(
    path: Path, folder: Path, *, zero_is_class: bool = False, progress: Progress = silent
) -> Truth:
    """`zero_is_class` counts where no class set says what 0 means."""
    cloud = formats.read(path, progress=progress)
    stated = classes_stated_for(cloud, folder)
    classes = stated or ClassSet(unlabeled=(-1,) if zero_is_class else (0, -1))
    review = load_review(cloud, classes)
    if cloud.labels is None:
        return Truth(cloud, np.zeros(len(cloud), bool), stated, classes.unlabeled, review, [])
    trusted = trusted_mask(cloud.labels, review, classes) & cloud.finite_mask()
    values = set(np.unique(cloud.labels[trusted]).tolist())
    if values and not stated and not review.authors.any() and (cloud.labels == 0).any():
        values.add(0)
    return Truth(cloud, trusted, stated, classes.unlabeled, review, sorted(values))


def find_splits(dataset: Path, category: str | None = None) -> dict[str, list[Path]]:
    """The clouds of each split that the layout names; all are in "train" where it names none."""
    if not dataset.is_dir():
        raise PointViewerError(f"{dataset}: there is no such folder")
    found = [(path, *_place_of(path.absolute())) for path in formats.list_clouds(dataset)]
    if not found:
        raise PointViewerError(f"{dataset}: holds no point clouds")
    categories = sorted({name for _, _, name in found if name})
    choices = ", ".join(categories) or "none"
    if category is None and len(categories) > 1:
        raise PointViewerError(f"{dataset}: holds several categories; choose one with --category: {choices}")
    if category is not None:
        found = [entry for entry in found if entry[2].casefold() == category.casefold()]
        if not found:
            raise PointViewerError(f"{dataset}: has no category {category}; it has {choices}")
    splits: dict[str, list[Path]] = {}
    for path, split, _ in found:
        splits.setdefault(split, []).append(path)
    return splits


def _place_of(path: Path) -> tuple[str, str]:
    """The split and the category that a cloud's folders name."""
    folder = path.parent
    for split in SPLITS:
        if folder.name == f"{split}_data":
            return split, ""
        if folder.parent.name == f"{split}_data":
            return split, folder.name
    return "train", folder.parent.name if folder.name == "points" else ""


def held_out(paths: list[Path], share: float = 0.2) -> set[Path]:
    """The files kept for validation. The draw has a seed of its own, so that scoring finds the same ones."""
    if len(paths) < _FEWEST_TO_SPLIT or not share:
        return set()
    count = min(len(paths) - 1, max(1, round(share * len(paths))))
    return {paths[index] for index in np.random.default_rng(0).permutation(len(paths))[:count]}
