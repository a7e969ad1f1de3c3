"""Smart fix: one click on a wrong region, and the model repairs all of it."""

import numpy as np

from pointviewer.labeling import edits
from pointviewer.labeling.document import Document
from pointviewer.progress import Progress, silent
from pointviewer.project.provenance import Author
from pointviewer.segmentation.segmenter import Segmenter
from pointviewer.selection.regions import Shape


def repair(
    document: Document,
    segmenter: Segmenter,
    rank: int,
    value: int,
    progress: Progress = silent,
    in_a_scene: bool = False,
) -> tuple[int, np.ndarray, np.ndarray]:
    """The arguments of `edits.smart_fix`, for a click that says that the point at `rank` is a `value`.

    `in_a_scene`, hints may have any class, and only what they change is taken: the rest may be Spread's work.
    """
    clicked = int(document.index.rows[rank])
    rows, labels = edits.hints(document)
    usable = (in_a_scene | np.isin(labels, segmenter.classes.values)) & (rows != clicked)
    hints = np.append(rows[usable], clicked), np.append(labels[usable], value)
    hinted = segmenter.predict(document.cloud, hints, progress=progress).labels
    plain = segmenter.predict(document.cloud, progress=progress).labels if in_a_scene else document.labels
    region, was = np.zeros(len(hinted), bool), document.labels[clicked]
    if was != value and (
        document.authors[clicked] not in (Author.MODEL, Author.USER) or was != plain[clicked]
    ):
        # These labels are not the model's: only the wrong patch under the click gives way.
        wrong = (document.labels == was) & (hinted == value)
        patch = document.regions(progress).grow(rank, Shape.PIECE, wrong[document.index.rows]).at(0.5)
        region[document.index.rows[patch]] = True
    if in_a_scene:
        region[clicked] = True
        hinted = np.where(region | (hinted != plain), hinted, document.labels)
    return clicked, hinted, region
