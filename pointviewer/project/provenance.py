"""Who gave each label, and the digests by which that follows the labels wherever they go."""

import hashlib
from base64 import b64decode, b64encode
from dataclasses import dataclass
from enum import IntEnum, StrEnum
from typing import Any

import numpy as np

from pointviewer import paging
from pointviewer.progress import in_chunks
from pointviewer.project.packing import pack, unpack

FORMAT_VERSION = 2


class Status(StrEnum):
    """How far the labeling of a file has come."""

    UNLABELED = "unlabeled"
    BEGUN = "begun"  # by hand alone, and not yet marked reviewed
    PRELABELED = "pre-labeled"  # it holds labels of a model's that nobody has reviewed
    REVIEWED = "reviewed"


class Author(IntEnum):
    """Who gave a point its label."""

    FILE = 0  # the label, or its absence, came from elsewhere
    MODEL = 1
    USER = 2
    APPROVED = 3  # a model, and a person has reviewed it
    UNKNOWN = 4  # perhaps a model: the label is neither trusted nor replaced unasked


def unreviewed(authors: np.ndarray) -> np.ndarray:
    """(N,) bool: the labels that must not pass for ground truth."""
    return (authors == np.uint8(Author.MODEL)) | (authors == np.uint8(Author.UNKNOWN))


@dataclass(eq=False)
class Provenance:
    """The history of one label field: `authors` (N,) uint8, and whether a person has called it finished."""

    authors: np.ndarray
    finished: bool

    @classmethod
    def all_by(cls, author: Author, count: int) -> "Provenance":
        authors = paging.full(count, author, np.uint8)
        return cls(authors, finished=author == Author.FILE)

    @property
    def status(self) -> Status:
        """Given that there are labels at all."""
        if paging.anywhere(len(self.authors), lambda rows: unreviewed(self.authors[rows])):
            return Status.PRELABELED
        return Status.REVIEWED if self.finished else Status.BEGUN

    @property
    def involves_a_model(self) -> bool:
        parts = (self.authors[rows] for rows in in_chunks(len(self.authors)))
        return any(
            ((part != np.uint8(Author.FILE)) & (part != np.uint8(Author.USER))).any() for part in parts
        )

    @property
    def is_from_elsewhere(self) -> bool:
        """Whether neither a model nor the user has had a part in it."""
        return not paging.anywhere(len(self.authors), self.authors.__getitem__)

    def to_json(self, digest: str) -> dict[str, Any]:
        about = {
            "version": FORMAT_VERSION,
            "status": self.status,
            "finished": self.finished,
            "labels": digest,
        }
        return about | {"authors": b64encode(pack(self.authors)).decode()}

    @classmethod
    def from_json(cls, record: dict[str, Any], count: int) -> "Provenance":
        """Raises ValueError, KeyError or TypeError for a record that is damaged or too new."""
        if record["version"] != FORMAT_VERSION:
            raise ValueError(f"format version {record['version']} needs a newer PointViewer")
        return cls(unpack(b64decode(record["authors"]), count, np.uint8), bool(record["finished"]))


def label_digest(labels: np.ndarray, shape: str) -> str:
    """The same for the same labels, in any type, format and file name.

    One value throughout could belong to any cloud of that size, so then its `shape_digest` counts too.
    """
    low, high = paging.extremes(labels)
    digest = hashlib.sha256(shape.encode() if low == high else b"")
    dtype = "<i4" if low >= -(2**31) and high < 2**31 else "<i8"
    for rows in in_chunks(len(labels)):
        digest.update(np.ascontiguousarray(labels[rows], dtype).data)
    return digest.hexdigest()[:32]


def sample_step(count: int) -> int:
    """Every so many labels stand for all, where they are compared with others that are nearly the same."""
    return count // 1024 + 1


def label_sample(labels: np.ndarray) -> np.ndarray:
    return paging.every(labels, sample_step(len(labels)))


def follows_from(old: np.ndarray, new: np.ndarray) -> bool:
    """Whether 99% of the `new` labels are just the `old` ones of the same points, perhaps renumbered."""
    (values, _), counts = np.unique([old, new], axis=1, return_counts=True)
    agreeing = sum(counts[values == value].max() for value in np.unique(values))
    return bool(agreeing >= 0.99 * len(old) and (len(np.unique(new)) > 1 or np.array_equal(old, new)))


def shape_digest(points: np.ndarray) -> str:
    """Changes when points are dropped or reordered, but not when they are moved together or rounded."""
    sample = paging.every(points, len(points) // 32 + 1)
    sample = sample[np.isfinite(sample).all(axis=1)].clip(-1e18, 1e18)
    distances = np.linalg.norm(sample - sample[:1], axis=1)
    return f"{len(points)}-{np.packbits(distances * len(sample) > 1.01 * distances.sum()).tobytes().hex()}"


def points_digest(points: np.ndarray) -> str:
    """Tells one cloud's points from any other's, so that edits are never replayed onto the wrong ones."""
    sample = paging.every(points, max(1, len(points) // 10_000))
    return hashlib.sha256(f"{len(points)} ".encode() + sample.tobytes()).hexdigest()[:32]
