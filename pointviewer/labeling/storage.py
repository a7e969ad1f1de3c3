"""Opening a document, and saving its labels, review record and classes in an order that survives a crash."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pointviewer import formats
from pointviewer.cloud import PointCloud
from pointviewer.labeling.document import Document
from pointviewer.labeling.history import History
from pointviewer.progress import Progress, portion, silent
from pointviewer.project.classes import (
    AIRPLANE,
    ASPRS,
    ClassSet,
    in_airplane_folder,
    load_classes,
    save_classes,
    stated_classes,
)
from pointviewer.project.review import Review, Status, record_first, record_path, save_review


@dataclass(frozen=True)
class ReadOptions:
    columns: tuple[str, ...] | None = None
    label_field: str | None = None


def open_document(
    path: Path, options: ReadOptions, fallback: ClassSet, progress: Progress = silent
) -> Document:
    """`fallback` serves where neither the folder nor the format states a class set."""
    cloud = formats.read(path, options.columns, options.label_field, progress=portion(progress, 0, 0.5))
    return Document(cloud, classes_for(cloud, fallback), portion(progress, 0.5, 1))


def classes_for(cloud: PointCloud, fallback: ClassSet) -> ClassSet:
    if stated := stated_classes(cloud):
        return stated
    assert cloud.source is not None
    # Labels that count from 0 are left for the user to map.
    if (
        in_airplane_folder(cloud.source.path)
        and not fallback.classes
        and cloud.labels is not None
        and np.isin(cloud.labels, AIRPLANE.values).all()
    ):
        return AIRPLANE
    return fallback


def save(history: History, progress: Progress = silent) -> None:
    document = history.document
    stated = stated_classes(document.cloud) or ClassSet()
    if history.classes_touched or document.classes.named() != stated.named():
        save_classes(document.path.parent, document.classes)

    def write_labels() -> None:
        if history.labels_touched:
            formats.save_labels(document.cloud, progress=progress)

    _with_record(document.path, document.review, write_labels)
    history.mark_saved()


def export(
    path: Path,
    cloud: PointCloud,
    review: Review,
    classes: ClassSet,
    drop_fields: bool,
    progress: Progress = silent,
) -> list[str]:
    """Write the cloud to another file, with what its labels mean and who made them. Returns notes."""
    if review.status == Status.UNLABELED and (cloud.source is None or cloud.source.label_field is None):
        cloud = replace(cloud, labels=None)
    formats.keep_backup(path)
    notes: list[str] = []
    _with_record(
        path,
        review,
        lambda: notes.extend(formats.write(path, cloud, drop_fields=drop_fields, progress=progress)),
    )
    if review.status != Status.UNLABELED:
        there = load_classes(path.parent)
        implied = ASPRS if path.suffix.lower() in (".las", ".laz") else ClassSet()
        if there is None and classes.named() != implied:
            save_classes(path.parent, classes)
        elif there and not set(classes.named().classes) <= set(there.classes):
            if cloud.source and cloud.source.path.parent == path.parent:
                save_classes(path.parent, classes)
            else:
                notes.append("The folder has a classes.json of its own, so the names and colors there apply.")
    return notes


def _with_record(path: Path, review: Review, write_labels: Callable[[], object]) -> None:
    """Whichever write a crash prevents, a model's labels must not be left looking reviewed."""
    if review.status != Status.PRELABELED:
        write_labels()
        if review.authors.any() or record_path(path).exists():
            save_review(path, review)
        return
    with record_first(path, review):
        write_labels()
