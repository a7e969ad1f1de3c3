"""Smart fix: one click on a wrong region, and the model repairs all of it."""

import numpy as np

from pointviewer.labeling import edits
from pointviewer.labeling.document import Document
from pointviewer.progress import Progress, silent
from pointviewer.project.provenance import Author
from pointviewer.segmentation.segmenter import Segmenter
from pointviewer.selection.regions import Shape


def repair(
    document: Document, segmenter: Segmenter, rank: int, value: int, progress: Progress = silent
) -> tuple[int, np.ndarray, np.ndarray]:
    """The arguments of `edits.smart_fix`, for a click that says that the point at `rank` is a `value`."""
    clicked = int(document.index.rows[rank])
    rows, labels = edits.hints(document)
    usable = np.isin(labels, segmenter.classes.values) & (rows != clicked)
    hints = np.append(rows[usable], clicked), np.append(labels[usable], value)
    hinted = segmenter.predict(document.cloud, hints, progress=progress).labels
    region = np.zeros(len(hinted), bool)
    if document.authors[clicked] not in (Author.MODEL, Author.USER) and document.labels[clicked] != value:
        # The file's own labels are someone's work: only the wrong patch under the click gives way.
        wrong = (document.labels == document.labels[clicked]) & (hinted == value)
        patch = document.regions(progress).grow(rank, Shape.PIECE, wrong[document.index.rows]).at(0.5)
        region[document.index.rows[patch]] = True
    return clicked, hinted, region
