"""Labeled folders: their categories and splits, and the labels in them that can be trusted."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pointviewer import formats, paging
from pointviewer.cloud import PointCloud, are_finite
from pointviewer.errors import PointViewerError
from pointviewer.formats.datasets.layouts import place_of
from pointviewer.progress import Progress, in_chunks, silent
from pointviewer.project.classes import ClassSet
from pointviewer.project.project import Project
from pointviewer.project.scan import Scan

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
    # The values whose meaning matters. An unlabeled value is among them if it may be a class after all.
    values: list[int]


def truth_of(scan: Scan, zero_is_class: bool = False) -> Truth:
    """`zero_is_class` counts where no class set says what 0 means."""
    cloud, stated, labels = scan.as_labeled()[0], scan.class_file.stated, scan.labels
    unlabeled = stated.unlabeled if stated else (-1,) if zero_is_class else (0, -1)
    if cloud.labels is None:
        return Truth(cloud, paging.zeros(len(cloud), bool), stated, unlabeled, [])
    trusted = labels.trusted(unlabeled)
    for rows in in_chunks(len(cloud)):
        trusted[rows] &= are_finite(cloud.points[rows])
    values = set(paging.tally(len(cloud), lambda rows: labels.values[rows][trusted[rows]]))
    if values and not stated and not labels.authors.any() and 0 in labels.counts:
        values.add(0)
    return Truth(cloud, trusted, stated, unlabeled, sorted(values))


def read_truth(
    path: Path, folder: Path, *, zero_is_class: bool = False, progress: Progress = silent
) -> Truth:
    """Of a file of the data set in `folder`, read as was chosen for it."""
    return truth_of(Project(folder).scan(path).load(progress), zero_is_class)


def joined_classes(earlier: ClassSet | None, truth: Truth) -> ClassSet | None:
    """What the files so far say that the values mean, and now this one. Refuses one that says otherwise."""
    if not (earlier and truth.stated):
        return earlier or truth.stated
    named = truth.stated.named().by_value
    for entry in filter(None, map(named.get, truth.values)):
        if entry.value in (*earlier.named().values, *earlier.unlabeled):
            if (other := earlier.get(entry.value).name).casefold() != entry.name.casefold():
                raise PointViewerError(
                    f"{truth.cloud.name}: its value {entry.value} is {entry.name}, but in the others "
                    f"{other}; train on files with the same classes"
                )
        else:
            earlier = earlier.with_class(entry)
    return earlier


def find_splits(dataset: Path, category: str | None = None) -> dict[str, list[Path]]:
    """The clouds of each split that the layout names; all are in "train" where it names none, or one file."""
    if dataset.is_file():
        return {"train": [dataset]}
    if not dataset.is_dir():
        raise PointViewerError(f"{dataset}: there is no such folder")
    places = {path: place_of(path.parent) for path in formats.list_clouds(dataset)}
    found = [(path, place.split or "train", place.category) for path, place in places.items()]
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


def training_files(dataset: Path, category: str | None) -> tuple[list[Path], set[Path]]:
    """The files that a run reads, and those of them that the layout keeps for validation."""
    splits = find_splits(dataset, category)
    if "train" not in splits:  # someone is labeling just this part of a data set
        return [path for paths in splits.values() for path in paths], set()
    return [*splits["train"], *splits.get("val", [])], {*splits.get("val", [])}


def nothing_to_train_on(subject: Path | str) -> PointViewerError:
    return PointViewerError(f"{subject}: no file has labels to train on; a model's own do not count")


def names_for_training(
    values: list[int], stated: ClassSet | None, subject: Path | str, limit: int
) -> ClassSet:
    """What names the `values` that occur in the labels. Refuses too few of them, and more than `limit`."""
    if not values:
        raise nothing_to_train_on(subject)
    if not 2 <= len(values) <= limit:
        raise PointViewerError(
            f"{subject}: training needs 2 to {limit} labeled classes, and it has {len(values)}"
        )
    return stated or ClassSet(unlabeled=(-1,) if 0 in values else (0,))


def held_out(paths: list[Path], share: float = 0.2) -> set[Path]:
    """The files kept for validation. The draw has a seed of its own, so that scoring finds the same ones."""
    if len(paths) < _FEWEST_TO_SPLIT or not share:
        return set()
    count = min(len(paths) - 1, max(1, round(share * len(paths))))
    return {paths[index] for index in np.random.default_rng(0).permutation(len(paths))[:count]}
