"""Whether a file's labels can be trusted, and who made each of them.

A model's output must never pass for ground truth, so a record in the side folder says which points a model
labeled and which the user painted. A labeled file without a record came from elsewhere, and is reviewed.
"""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum, StrEnum
from pathlib import Path

import numpy as np

from pointviewer.cloud import PointCloud
from pointviewer.errors import Canceled, PointViewerError
from pointviewer.formats.safe_write import SIDE_FOLDER, check_writable, safe_write
from pointviewer.project.classes import ClassSet, stated_classes

FORMAT_VERSION = 1


class Status(StrEnum):
    UNLABELED = "unlabeled"
    PRELABELED = "pre-labeled"
    REVIEWED = "reviewed"


class Author(IntEnum):
    FILE = 0  # the label, or its absence, came with the file
    MODEL = 1
    USER = 2


@dataclass
class Review:
    status: Status
    authors: np.ndarray  # (N,) uint8 of Author


def record_path(cloud_path: Path) -> Path:
    return cloud_path.parent / SIDE_FOLDER / f"{cloud_path.name}.review.npz"


def _read_entry(cloud_path: Path, name: str) -> np.ndarray | None:
    path = record_path(cloud_path)
    if not path.exists():
        return None
    try:
        with np.load(path) as record:
            if record["version"] != FORMAT_VERSION:
                raise ValueError(f"format version {record['version']} needs a newer PointViewer")
            return record[name]
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise PointViewerError(f"{path}: the review record cannot be read: {error}") from error


def recorded_status(cloud_path: Path) -> Status | None:
    """The status in the file's record, without reading the cloud; None if it has no record."""
    status = _read_entry(cloud_path, "status")
    return None if status is None else Status(str(status))


def load_review(cloud: PointCloud, classes: ClassSet) -> Review:
    from_file = np.zeros(len(cloud), np.uint8)
    if cloud.labels is None or np.isin(cloud.labels, classes.unlabeled).all():
        return Review(Status.UNLABELED, from_file)
    if cloud.source:
        status, authors = recorded_status(cloud.source.path), _read_entry(cloud.source.path, "authors")
        # A record of another length, or one that knows no labels, describes a file that has been replaced.
        if status and status != Status.UNLABELED and authors is not None and len(authors) == len(cloud):
            return Review(status, authors)
    return Review(Status.REVIEWED, from_file)


def save_review(cloud_path: Path, review: Review) -> None:
    path = record_path(cloud_path)
    try:
        path.parent.mkdir(exist_ok=True)
    except OSError as error:
        raise PointViewerError(f"{path.parent}: cannot be created: {error.strerror}") from error
    with safe_write(path) as stream:
        np.savez_compressed(stream, version=FORMAT_VERSION, status=str(review.status), authors=review.authors)


@contextmanager
def record_first(cloud_path: Path, review: Review) -> Iterator[None]:
    """Save the record ahead of the labels that it describes, and take it back if they are not written."""
    path = record_path(cloud_path)
    before = path.read_bytes() if path.is_file() else None
    save_review(cloud_path, review)
    try:
        yield
    except (PointViewerError, Canceled):
        if before is None:
            path.unlink()
        else:
            with safe_write(path) as stream:
                stream.write(before)
        raise


@contextmanager
def record_follows(cloud: PointCloud, copy_path: Path) -> Iterator[None]:
    """Around the writing of a copy of `cloud`, whose labels must be trusted no more than the original's."""
    if cloud.source is None or recorded_status(cloud.source.path) is None:
        yield
        return
    check_writable(copy_path)
    with record_first(copy_path, load_review(cloud, stated_classes(cloud) or ClassSet())):
        yield


def trusted_mask(labels: np.ndarray, review: Review, classes: ClassSet) -> np.ndarray:
    """(N,) bool: the points whose labels may be scored against and trained on."""
    labeled = ~np.isin(labels, classes.unlabeled)
    return labeled if review.status == Status.REVIEWED else labeled & (review.authors != Author.MODEL)
