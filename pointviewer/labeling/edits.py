"""What each kind of edit changes. These functions only describe a change; the Project carries it out."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace

import numpy as np

from pointviewer import paging
from pointviewer.errors import PointViewerError
from pointviewer.geometry.blocks import chunks
from pointviewer.labeling.document import Document
from pointviewer.project.change import OBJECTS, Change, Edit, Reclass
from pointviewer.project.classes import ClassSet, LabelClass
from pointviewer.project.presets import ASPRS
from pointviewer.project.provenance import Author, unreviewed
from pointviewer.project.scan import Scan
from pointviewer.selection.volumes import Section


def relabel(
    scan: Scan, rows: np.ndarray, values: np.ndarray | int, authors: np.ndarray | Author
) -> list[Edit]:
    """Gives `rows` these classes. A point that is repainted leaves its object.

    Ids that came before any class stay, when a first class is given and when a model revises a model's.
    """
    edit = scan.labels.edit(rows, values, authors)
    if (objects := scan.channels.get(OBJECTS)) is None:
        return [edit]

    def leaves(part: slice) -> np.ndarray:
        before, after = edit.before.at(part), edit.after.at(part)
        leaving = (before.values != after.values) & (objects.values[rows[part]] != 0)
        leaving &= ~np.isin(before.values, scan.classes.unlabeled)
        return leaving & ((before.authors != Author.MODEL) | (after.authors != Author.MODEL))

    left = edit.where(leaves)
    return [edit, objects.edit(left.rows, 0, left.after.authors)]


def reclass(scan: Scan, name: str, classes: ClassSet) -> Change:
    return Change(name, [Reclass(scan.path, scan.classes, classes)])


def paint(document: Document, ranks: np.ndarray, value: int, only_over: int | None = None) -> Change:
    """The user gives `value` to these points. Painting a point its own label confirms it, as a hint."""
    erasing = value in document.classes.unlabeled

    def changes(rows: np.ndarray) -> np.ndarray:
        if erasing:
            return ~np.isin(document.labels[rows], document.classes.unlabeled)
        return (document.labels[rows] != value) | (document.authors[rows] != Author.USER)

    rows = paging.kept(editable_rows(document, ranks, only_over), changes)
    naming = Reclass(document.path, document.classes, document.classes.covering([value] * bool(len(rows))))
    return Change(
        "Erase" if erasing else "Paint", [naming, *relabel(document.scan, rows, value, Author.USER)]
    )


def accept_selection(document: Document, ranks: np.ndarray, only_over: int | None = None) -> Change:
    assert document.prediction is not None
    predicted = document.prediction.labels
    rows = paging.kept(
        editable_rows(document, ranks, only_over), lambda rows: document.labels[rows] != predicted[rows]
    )
    return Change("Accept", relabel(document.scan, rows, paging.take(predicted, rows), Author.MODEL))


def accept_all(document: Document, name: str = "Accept", classes: ClassSet | None = None) -> Change:
    """Copy the prediction to every editable point that the user has not painted. `classes` come with it."""
    assert document.prediction is not None
    predicted, authors, was_told = document.prediction.labels, document.authors, document.prediction.was_told

    def wanted(rows: np.ndarray) -> np.ndarray:
        stays = (document.labels[rows] == predicted[rows]) & ((authors[rows] == Author.MODEL) | was_told)
        return (authors[rows] != Author.USER) & ~stays

    rows = editable_where(document, wanted)
    naming = reclass(document.scan, name, classes or document.classes).edits
    return Change(name, naming + relabel(document.scan, rows, paging.take(predicted, rows), Author.MODEL))


def label_ground(document: Document, value: int) -> Change:
    """Gives `value` to the ground, hidden or not, where a model or nobody had labeled. It is no truth."""
    assert document.ground is not None
    shown, labels, authors = copy(document), document.labels, document.authors
    shown.hidden_ground = None
    is_ground = document.ground.mask

    def wanted(rows: np.ndarray) -> np.ndarray:
        is_blank = np.isin(labels[rows], document.classes.unlabeled) & (authors[rows] != Author.USER)
        is_open = is_blank | (authors[rows] == Author.MODEL)
        return is_open & (labels[rows] != value) & is_ground[document.ranks[rows]]

    rows = editable_where(shown, wanted)
    new = [replace(ASPRS.get(2), value=value)] if len(rows) and value not in document.classes.values else []
    naming = Reclass(document.path, document.classes, document.classes.with_class(*new))
    return Change("Label Ground", [naming, *relabel(document.scan, rows, value, Author.MODEL)])


def smart_fix(
    document: Document,
    clicked_row: int,
    hinted: np.ndarray,
    region: np.ndarray,
    classes: ClassSet | None = None,
    section: Section | None = None,
    among: np.ndarray | None = None,
) -> Change:
    """Take `hinted`, a model's labels given the click, where a model or nobody had labeled.

    Labels that a person has given or reviewed change only in `region`, a mask of the rows around the click,
    and those that the user painted not at all. A click in a profile changes only the points of its `section`.
    `hinted` and `region` are of all rows, or of the ascending rows `among`.
    """
    labels, authors = document.labels, document.authors

    def wanted(part: slice) -> np.ndarray:
        rows = np.arange(part.start, part.stop) if among is None else among[part]
        old, by, ranks = (paging.take(array, rows) for array in (labels, authors, document.ranks))
        vacant = (by == Author.MODEL) | np.isin(old, document.classes.unlabeled)
        open_to_change = (by != Author.USER) & (vacant | region[part]) & (ranks >= 0)
        changes = (open_to_change & (old != hinted[part])) | (rows == clicked_row)
        ranks = ranks[changes]
        changes[changes] = document.editable(ranks) & (
            document.visible(ranks, section=section) if section else True
        )
        return changes

    places = paging.rows_where(len(hinted), wanted)
    rows = places if among is None else paging.take(among, places)
    new_authors = paging.computed(
        len(rows),
        lambda part: np.where(rows[part] == clicked_row, Author.USER, Author.MODEL).astype(np.uint8),
    )
    naming = Reclass(document.path, document.classes, classes or document.classes)
    return Change(
        "Smart Fix", [naming, *relabel(document.scan, rows, paging.take(hinted, places), new_authors)]
    )


def carry_over(document: Document, rows: np.ndarray, labels: np.ndarray, meaning: ClassSet) -> Change:
    """Labels from an aligned cloud whose classes are `meaning`. They are computed, so no ground truth."""
    taken = document.editable(document.ranks[rows]) & (document.labels[rows] != labels)
    taken &= document.authors[rows] != Author.USER
    classes = document.classes
    for theirs in map(meaning.get, np.unique(labels[taken]).tolist()):
        ours, unnamed = classes.get(theirs.value), LabelClass.unnamed(theirs.value)
        if ours == unnamed:
            classes = classes.with_class(theirs)
        elif theirs.value in classes.unlabeled or theirs.name not in (ours.name, unnamed.name):
            clash = f"the value {ours.value} is “{ours.name}” here, but “{theirs.name}” in the other cloud"
            raise PointViewerError(f"{document.cloud.name}: {clash}; give both the same classes.json")
    naming = Reclass(document.path, document.classes, classes)
    return Change("Carry Labels", [naming, *relabel(document.scan, rows[taken], labels[taken], Author.MODEL)])


def hints(document: Document, with_file_labels: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The rows that the user painted, or that any person labeled, and their labels."""

    def is_hint(rows: slice) -> np.ndarray:
        authors = document.authors[rows]
        by_person = ~unreviewed(authors) if with_file_labels else authors == np.uint8(Author.USER)
        if not by_person.any():
            return by_person
        return (
            by_person
            & (document.ranks[rows] >= 0)
            & ~np.isin(document.labels[rows], document.classes.unlabeled)
        )

    rows = paging.rows_where(len(document.labels), is_hint)
    return rows, paging.take(document.labels, rows)


def editable_where(document: Document, wanted: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The editable rows of the whole cloud for which `wanted(rows)` is true, ascending."""

    def among(part: slice) -> np.ndarray:
        rows = part.start + np.flatnonzero(document.ranks[part] >= 0)
        rows = rows[wanted(rows)]
        return rows[document.editable(document.ranks[rows])]

    return paging.joined(map(among, chunks(len(document.ranks))), len(document.ranks), np.int32)


def editable_rows(document: Document, ranks: np.ndarray, only_over: int | None = None) -> np.ndarray:
    """Ascending. With `only_over`, just the rows of that class."""
    if paging.is_long(len(ranks)):
        is_given = paging.zeros(len(document.index), bool)
        paging.put(is_given, ranks, True)
        rows = editable_where(document, lambda rows: is_given[document.ranks[rows]])
    else:
        rows = np.sort(document.index.rows[ranks[document.editable(ranks)]])
    if only_over is None:
        return rows
    unlabeled = document.classes.unlabeled
    over = unlabeled if only_over in unlabeled else (only_over,)
    return paging.kept(rows, lambda rows: np.isin(document.labels[rows], over))
