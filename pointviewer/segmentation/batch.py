"""A model applied to many files: writing its labels, pre-labeling in place, and scores for review."""

import csv
import io
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from pointviewer import formats
from pointviewer.errors import PointViewerError
from pointviewer.formats.safe_write import safe_write
from pointviewer.progress import Progress, portion, silent
from pointviewer.project.classes import ClassSet
from pointviewer.project.review import Author, Review, Status, record_first
from pointviewer.segmentation.evaluation import FileScore, Scorer, for_file
from pointviewer.segmentation.label_map import in_data_values, translated
from pointviewer.segmentation.parts.model import Model

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def prelabel_folder(
    model: Model,
    folder: Path,
    *,
    skip: Collection[Path] = (),
    mapping: Mapping[int, int] | None = None,
    up: str | None = None,
    forward: str | None = None,
    progress: Progress = silent,
) -> list[Path]:
    """Fills the unlabeled points of the files that are not reviewed, and returns the files that changed.

    A file that cannot be labeled does not stop the others; the refusal comes at the end.
    """
    scorer = Scorer(model, folder, mapping, up, forward)
    paths = [path for path in formats.list_clouds(folder) if path not in skip]
    labeled, refusals = [], []
    for index, path in enumerate(paths):
        try:
            if _prelabel(scorer, path, for_file(progress, path, index, len(paths))):
                labeled.append(path)
        except PointViewerError as error:
            refusals.append(error)
    if refusals:
        raise PointViewerError(f"{refusals[0]} (files pre-labeled: {len(labeled)}; failed: {len(refusals)})")
    return labeled


def _prelabel(scorer: Scorer, path: Path, progress: Progress) -> bool:
    truth = scorer.read(path, portion(progress, 0, 0.2))
    cloud, review = truth.cloud, truth.review
    if review.status == Status.REVIEWED:
        return False
    labels = np.full(len(cloud), truth.unlabeled[0], np.int32) if cloud.labels is None else cloud.labels
    # A point that the user has erased is meant to have no label.
    vacant = np.isin(labels, truth.unlabeled) & cloud.finite_mask() & (review.authors != Author.USER)
    if not vacant.any():
        return False
    scorer.check(replace(truth, values=[value for value in truth.values if value not in truth.unlabeled]))
    painted = np.flatnonzero(
        truth.trusted & np.isin(labels, list(scorer.mapping or scorer.model.classes.values))
    )
    hints = painted, translated(labels[painted], scorer.mapping)
    predicted = scorer.predict(truth, hints, portion(progress, 0.2, 0.8)).labels
    cloud.labels = np.where(vacant, in_data_values(predicted, scorer.mapping), labels)
    review.authors[vacant] = Author.MODEL
    with record_first(path, Review(Status.PRELABELED, review.authors)):
        formats.save_labels(cloud, progress=portion(progress, 0.8, 1))
    return True


def survey_folder(
    model: Model,
    folder: Path,
    *,
    mapping: Mapping[int, int] | None = None,
    up: str | None = None,
    forward: str | None = None,
    progress: Progress = silent,
) -> list[FileScore]:
    """How unsure the model is of each file, and how far it differs from the file's trusted labels."""
    scorer, paths = Scorer(model, folder, mapping, up, forward), formats.list_clouds(folder)
    found = []
    for index, path in enumerate(paths):
        try:
            found.append(scorer.score(path, progress=for_file(progress, path, index, len(paths))))
        except PointViewerError as error:
            found.append(FileScore(path, error=str(error)))
    return found


def write_scores_csv(path: Path, scores: list[FileScore], classes: ClassSet) -> None:
    """One row a file, in percent. `classes` are the model's."""
    parts = [f"iou {each.name}" for each in classes.classes]
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(["file", "uncertainty", "disagreement", "accuracy", "iou", *parts, "error"])
    for score in scores:
        numbers = [score.uncertainty, score.disagreement, score.accuracy, score.iou]
        numbers += score.part_ious or [None] * len(parts)
        cells = ["" if number is None else f"{100 * number:.2f}" for number in numbers]
        writer.writerow([_as_text(score.path.name), *cells, _as_text(score.error or "")])
    with safe_write(path) as stream:
        # The byte order mark makes Excel read UTF-8.
        stream.write(table.getvalue().encode("utf-8-sig", "replace"))


def _as_text(cell: str) -> str:
    """Keeps a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell
