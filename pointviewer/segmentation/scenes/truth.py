"""Which labels of a scene are known, where "unclassified" can be a class of its own."""

import numpy as np

from pointviewer import paging
from pointviewer.cloud import are_finite
from pointviewer.progress import in_chunks
from pointviewer.project.classes import UNLABELED_COLOR, LabelClass
from pointviewer.project.presets import ASPRS
from pointviewer.project.provenance import Author, Status
from pointviewer.project.scan import Scan
from pointviewer.segmentation.dataset import Truth, truth_of

OTHER = LabelClass(1, "other", UNLABELED_COLOR)


def scene_truth(scan: Scan, zero_is_class: bool = False) -> Truth:
    """In a finished file with ASPRS codes, 1 is what is of no other class. Elsewhere it is unknown."""
    truth, labels = truth_of(scan, zero_is_class), scan.labels
    if truth.unlabeled != ASPRS.unlabeled or labels.status(truth.unlabeled) != Status.REVIEWED:
        return truth

    def values_by(author: Author) -> set[int]:
        def given(rows: slice) -> np.ndarray:
            return labels.values[rows][truth.trusted[rows] & (labels.authors[rows] == author)]

        return set(paging.tally(len(truth.trusted), given))

    given, painted = values_by(Author.FILE), values_by(Author.USER)
    # Dabs of a class that the file's maker did not tell apart: the rest of that class is still among the 1s.
    if not (given and painted - given):
        for rows in in_chunks(len(truth.trusted)):
            truth.trusted[rows] |= (labels.values[rows] == OTHER.value) & are_finite(truth.cloud.points[rows])
    return truth
