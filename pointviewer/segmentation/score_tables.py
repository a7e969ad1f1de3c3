"""The scores of files, summed up or as a table."""

import csv
import io
from pathlib import Path
from statistics import fmean
from typing import Any

from pointviewer.formats.safe_write import safe_write
from pointviewer.project.class_lists import as_text
from pointviewer.project.classes import ClassSet
from pointviewer.segmentation.evaluation import FileScore


def mean_scores(scores: list[FileScore], classes: ClassSet) -> dict[str, Any]:
    """In percent. `classes` are the model's."""
    return {
        "iou": 100 * fmean(score.iou or 0 for score in scores),
        "accuracy": 100 * fmean(score.accuracy or 0 for score in scores),
        "part_iou": {
            part.name: 100 * fmean(score.part_ious[place] for score in scores)
            for place, part in enumerate(classes.classes)
        },
    }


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
