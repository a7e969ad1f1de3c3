"""What pre-labeling changes in a file: the points that no person has labeled."""

from dataclasses import replace

import numpy as np

from pointviewer import paging
from pointviewer.cloud import are_finite
from pointviewer.labeling.edits import relabel
from pointviewer.project.change import Edit, Reclass
from pointviewer.project.provenance import Author, Status
from pointviewer.project.scan import Scan
from pointviewer.segmentation.dataset import Truth
from pointviewer.segmentation.evaluation import check_values, truth_for
from pointviewer.segmentation.label_map import with_model_classes
from pointviewer.segmentation.mapped import MappedModel


def vacant_rows(run: MappedModel, scan: Scan, truth: Truth) -> np.ndarray | None:
    """(N,) bool: the points that a model may label, or None if none. Refuses values not the model's."""
    labels, authors = scan.labels.values, scan.labels.authors

    def is_vacant(rows: slice) -> np.ndarray:
        # A point that the user has erased is meant to have no label.
        blank = np.isin(labels[rows], truth.unlabeled) & (authors[rows] != Author.USER)
        vacant = blank | (authors[rows] == Author.MODEL) | (truth.cloud.labels is None)
        return vacant & are_finite(scan.cloud.points[rows])

    if scan.labels.status(truth.unlabeled) == Status.REVIEWED:
        return None
    if not (vacant := paging.computed(len(labels), is_vacant)).any():
        return None
    check_values(
        run, replace(truth, values=[value for value in truth.values if value not in truth.unlabeled])
    )
    return vacant


def hints_for(run: MappedModel, scan: Scan, truth: Truth) -> tuple[np.ndarray, np.ndarray]:
    """The rows that people have labeled in classes that the model can take, and their labels."""
    labels, trusted, values = scan.labels.values, truth.trusted, run.classes.values
    painted = paging.rows_where(
        len(labels), lambda rows: trusted[rows] & (run.is_for_scenes | np.isin(labels[rows], values))
    )
    return painted, paging.take(labels, painted)


def prelabel_edits(run: MappedModel, scan: Scan, predicted: np.ndarray) -> list[Edit]:
    if (vacant := vacant_rows(run, scan, truth_for(run, scan))) is None:
        return []
    labels, authors = scan.labels.values, scan.labels.authors
    changed = paging.rows_where(
        len(labels),
        lambda rows: vacant[rows] & ((labels[rows] != predicted[rows]) | (authors[rows] != Author.MODEL)),
    )
    naming = Reclass(
        scan.path, scan.classes, with_model_classes(scan.classes, run.model.classes, run.mapping)
    )
    return [naming, *relabel(scan, changed, paging.take(predicted, changed), Author.MODEL)]
