"""A model applied to all files of a folder: pre-labeling in place, and scores for review."""

import csv
import io
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from pointviewer import paging
from pointviewer.errors import PointViewerError
from pointviewer.formats.safe_write import safe_write
from pointviewer.labeling.edits import relabel
from pointviewer.progress import Progress, for_files, silent
from pointviewer.project.change import Edit, Reclass
from pointviewer.project.class_lists import as_text
from pointviewer.project.classes import ClassSet
from pointviewer.project.project import Project
from pointviewer.project.provenance import Author, Status
from pointviewer.project.scan import Scan
from pointviewer.segmentation.evaluation import FileScore, check_values, score_scan, truth_for
from pointviewer.segmentation.label_map import with_model_classes
from pointviewer.segmentation.mapped import MappedModel


def prelabel_folder(run: MappedModel, project: Project, progress: Progress = silent) -> set[Path]:
    """Labels what no person has in the files that are not reviewed, as one step. Returns those that changed.

    Unsaved work is saved first. A file that cannot be labeled does not stop the others, and is refused last.
    """
    project.save()
    step, refusals = project.change_files(
        "Pre-label Folder", project.paths, partial(_prelabel, run), progress
    )
    if refusals:
        raise PointViewerError(
            f"{refusals[0]} (files pre-labeled: {len(step.paths)}; left as they were: {len(refusals)})"
        )
    return step.paths


def _prelabel(run: MappedModel, scan: Scan, progress: Progress) -> list[Edit]:
    labels, authors, truth = scan.labels.values, scan.labels.authors, truth_for(run, scan)

    def is_vacant(rows: slice) -> np.ndarray:
        # A point that the user has erased is meant to have no label.
        blank = np.isin(labels[rows], truth.unlabeled) & (authors[rows] != Author.USER)
        vacant = blank | (authors[rows] == Author.MODEL) | (truth.cloud.labels is None)
        return vacant & np.isfinite(scan.cloud.points[rows]).all(axis=1)

    if scan.labels.status(truth.unlabeled) == Status.REVIEWED:
        return []
    if not (vacant := paging.computed(len(labels), is_vacant)).any():
        return []
    run.require_fit(scan.cloud)
    check_values(
        run, replace(truth, values=[value for value in truth.values if value not in truth.unlabeled])
    )
    values = run.classes.values
    painted = paging.rows_where(
        len(labels), lambda rows: truth.trusted[rows] & (run.is_for_scenes | np.isin(labels[rows], values))
    )
    predicted = run.predict(scan.cloud, (painted, paging.take(labels, painted)), progress=progress).labels
    changed = paging.rows_where(
        len(labels),
        lambda rows: vacant[rows] & ((labels[rows] != predicted[rows]) | (authors[rows] != Author.MODEL)),
    )
    naming = Reclass(
        scan.path, scan.classes, with_model_classes(scan.classes, run.model.classes, run.mapping)
    )
    return [naming, *relabel(scan, changed, paging.take(predicted, changed), Author.MODEL)]


def survey_folder(run: MappedModel, folder: Path, progress: Progress = silent) -> list[FileScore]:
    """How unsure the model is of each file as it is saved, and how far it differs from its trusted labels."""
    project, found = Project(folder), []
    for path, of_file in zip(project.paths, for_files(progress, project.paths), strict=True):
        try:
            found.append(score_scan(run, project.scan(path), progress=of_file))
        except PointViewerError as error:
            found.append(FileScore(path, error=str(error)))
    return found


def write_scores_csv(path: Path, scores: list[FileScore], classes: ClassSet) -> None:
    """One row a file, in percent. `classes` are the model's."""
    parts = [f"iou {part.name}" for part in classes.classes]
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(["file", "uncertainty", "disagreement", "accuracy", "iou", *parts, "error"])
    for score in scores:
        numbers = [score.uncertainty, score.disagreement, score.accuracy, score.iou]
        numbers += score.part_ious or [None] * len(parts)
        cells = ["" if number is None else f"{100 * number:.2f}" for number in numbers]
        writer.writerow([as_text(score.path.name), *cells, as_text(score.error or "")])
    with safe_write(path) as stream:
        # The byte order mark makes Excel read UTF-8.
        stream.write(table.getvalue().encode("utf-8-sig", "replace"))
