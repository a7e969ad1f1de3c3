"""What each kind of edit changes. These functions only describe a change; a History carries it out."""

from collections.abc import Callable

import numpy as np

from pointviewer.errors import PointViewerError
from pointviewer.geometry.blocks import chunks
from pointviewer.labeling.document import Document
from pointviewer.project.change import Change
from pointviewer.project.classes import ClassSet, LabelClass
from pointviewer.project.review import Author, Status


def paint(document: Document, ranks: np.ndarray, value: int, only_over: int | None = None) -> Change:
    """The user gives `value` to these points. Painting a point its own label confirms it, as a hint."""
    erasing = value in document.classes.unlabeled
    rows = _editable_rows(document, ranks, only_over)
    if erasing:
        rows = rows[~np.isin(document.labels[rows], document.classes.unlabeled)]
    else:
        rows = rows[(document.labels[rows] != value) | (document.review.authors[rows] != Author.USER)]
    return _labeling(document, "Erase" if erasing else "Paint", rows, _repeated(value, rows), Author.USER)


def accept_selection(document: Document, ranks: np.ndarray, only_over: int | None = None) -> Change:
    assert document.prediction is not None
    rows = _editable_rows(document, ranks, only_over)
    rows = rows[document.labels[rows] != document.prediction.labels[rows]]
    return _labeling(document, "Accept", rows, document.prediction.labels[rows], Author.MODEL)


def accept_all(document: Document, name: str = "Accept") -> Change:
    """Copy the prediction to every editable point that the user has not painted."""
    assert document.prediction is not None
    predicted, authors = document.prediction.labels, document.review.authors

    def wanted(rows: np.ndarray) -> np.ndarray:
        return (authors[rows] == Author.FILE) | (
            (authors[rows] == Author.MODEL) & (document.labels[rows] != predicted[rows])
        )

    rows = rows_where(document, wanted)
    return _labeling(document, name, rows, predicted[rows], Author.MODEL)


def smart_fix(document: Document, clicked_row: int, hinted: np.ndarray, region: np.ndarray) -> Change:
    """Take `hinted`, a model's labels given the click, where a model or nobody had labeled.

    Labels that came with the file change only in `region`, a mask of the rows around the click.
    """
    labels, authors = document.labels, document.review.authors

    def wanted(rows: np.ndarray) -> np.ndarray:
        from_file = (authors[rows] == Author.FILE) & (
            region[rows] | np.isin(labels[rows], document.classes.unlabeled)
        )
        open_to_change = (authors[rows] == Author.MODEL) | from_file
        return (open_to_change & (labels[rows] != hinted[rows])) | (rows == clicked_row)

    rows = rows_where(document, wanted)
    change = _labeling(document, "Smart Fix", rows, hinted[rows], Author.MODEL)
    change.authors[rows == clicked_row] = Author.USER
    return change


def carry_over(document: Document, rows: np.ndarray, labels: np.ndarray, meaning: ClassSet) -> Change:
    """Labels from an aligned cloud whose classes are `meaning`. They are computed, so no ground truth."""
    taken = document.editable(document.ranks[rows]) & (document.labels[rows] != labels)
    taken &= document.review.authors[rows] != Author.USER
    change = _labeling(document, "Carry Labels", rows[taken].astype(np.int32), labels[taken], Author.MODEL)
    classes = document.classes
    for theirs in map(meaning.get, np.unique(change.labels).tolist()):
        ours, unnamed = classes.get(theirs.value), LabelClass.unnamed(theirs.value)
        if ours == unnamed:
            classes = classes.with_class(theirs)
        elif theirs.value in classes.unlabeled or theirs.name not in (ours.name, unnamed.name):
            clash = f"the value {ours.value} is “{ours.name}” here, but “{theirs.name}” in the other cloud"
            raise PointViewerError(f"{document.cloud.name}: {clash}; give both the same classes.json")
    change.classes = classes if classes != document.classes else None
    return change


def merge_class(document: Document, value: int, into: int) -> Change:
    """Remove a class, and give all its points, wherever they are, to another or to "unlabeled"."""
    rows = np.flatnonzero(document.labels == value).astype(np.int32)
    classes = document.classes.without(value)
    return Change("Merge Classes", rows, _repeated(into, rows), document.review.authors[rows], classes)


def hints(document: Document, with_file_labels: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The rows that the user painted, or that any person labeled, and their labels."""
    authors = document.review.authors
    by_person = authors != Author.MODEL if with_file_labels else authors == Author.USER
    rows = np.flatnonzero(
        by_person & (document.ranks >= 0) & ~np.isin(document.labels, document.classes.unlabeled)
    )
    return rows, document.labels[rows]


def rows_where(document: Document, wanted: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The editable rows of the whole cloud for which `wanted(rows)` is true."""
    found = [np.empty(0, np.int32)]
    for part in chunks(len(document.index)):
        rows = _editable_rows(document, np.arange(part.start, part.stop), None)
        found.append(rows[wanted(rows)])
    return np.concatenate(found)


def _editable_rows(document: Document, ranks: np.ndarray, only_over: int | None) -> np.ndarray:
    rows = document.index.rows[ranks[document.editable(ranks)]]
    if only_over is None:
        return rows
    unlabeled = document.classes.unlabeled
    return rows[np.isin(document.labels[rows], unlabeled if only_over in unlabeled else only_over)]


def _repeated(value: int, rows: np.ndarray) -> np.ndarray:
    return np.full(len(rows), value, np.int32 if abs(value) < 2**31 else np.int64)


def _labeling(document: Document, name: str, rows: np.ndarray, labels: np.ndarray, author: Author) -> Change:
    """A reviewed file stays so under a person's edits, but not once a model has written to it."""
    status = document.review.status
    in_progress = status == Status.UNLABELED or (status == Status.REVIEWED and author == Author.MODEL)
    authors = np.full(len(rows), author, np.uint8)
    return Change(
        name, rows, labels, authors, status=Status.PRELABELED if len(rows) and in_progress else None
    )
