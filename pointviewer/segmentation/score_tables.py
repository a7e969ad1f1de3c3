"""The scores of files, summed up or as a table."""

from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import Any

from pointviewer.formats.safe_write import write_csv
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
    rows: list[Iterable[object]] = []
    rows.append(["file", "uncertainty", "disagreement", "accuracy", "iou", *parts, "error"])
    for score in scores:
        numbers = [score.uncertainty, score.disagreement, score.accuracy, score.iou]
        numbers += score.part_ious or [None] * len(parts)
        cells = ["" if number is None else f"{100 * number:.2f}" for number in numbers]
        rows.append([as_text(score.path.name), *cells, as_text(score.error or "")])
    write_csv(path, rows)
