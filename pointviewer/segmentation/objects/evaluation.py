"""Scores object selection with a simulated user, on clouds whose objects are known."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pointviewer import formats
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.formats.datasets.companions import KITTI_LABEL
from pointviewer.geometry.meters import in_meters
from pointviewer.geometry.sampling import are_placed
from pointviewer.progress import Progress, for_files, silent
from pointviewer.project.change import OBJECTS
from pointviewer.project.project import Project
from pointviewer.project.provenance import unreviewed
from pointviewer.project.scan import Scan
from pointviewer.segmentation.objects.finder import ObjectFinder
from pointviewer.segmentation.scores import next_click

# Data sets of rooms give these ids too.
_NO_OBJECTS = ("wall", "floor", "ceiling")


@dataclass
class ObjectScore:
    """One object's IoU, 0 to 1, after each click."""

    path: Path
    id: int
    points: int
    ious: list[float]


def evaluate_objects(
    dataset: Path, clicks: int, min_points: int, per_cloud: int, progress: Progress = silent
) -> list[ObjectScore]:
    """Of a folder of clouds, a sequence or a folder of sequences. The objects drawn never vary."""
    paths, scores = _clouds_in(dataset), []
    for path, of_file in zip(paths, for_files(progress, paths), strict=True):
        scan = Project(path.parent).scan(path).load()
        objects = [*_true_objects(scan, min_points)]
        drawn = np.sort(np.random.default_rng(0).permutation(len(objects))[:per_cloud])
        cloud = in_meters(scan.cloud)
        finder = ObjectFinder(cloud.points, cloud.colors)
        for done, (object_id, rows) in enumerate(objects[at] for at in drawn):
            of_file("Clicking", done / len(drawn))
            scores.append(ObjectScore(path, object_id, len(rows), _ious(finder, cloud, rows, clicks)))
    if not scores:
        raise PointViewerError(f"{dataset}: holds no reviewed object of {min_points} points or more")
    return scores


def _clouds_in(dataset: Path) -> list[Path]:
    if dataset.is_file():
        return [dataset]
    if not dataset.is_dir():
        raise PointViewerError(f"{dataset}: there is no such folder")
    paths = formats.list_clouds(dataset) or [
        path for sequence in sorted(dataset.glob("*/velodyne")) for path in formats.list_clouds(sequence)
    ]
    if not paths:
        raise PointViewerError(f"{dataset}: holds no point clouds")
    return paths


def _true_objects(scan: Scan, min_points: int) -> Iterator[tuple[int, np.ndarray]]:
    """The ids and rows of the objects in which no model has had an unreviewed part."""
    ids, classes = scan.channel(OBJECTS), scan.labels.values
    rows = np.flatnonzero((ids.values > 0) & are_placed(scan.cloud.points))
    keys = ids.values[rows].astype(np.int64)
    if (label_path := scan.source.label_path) and label_path.suffix.lower() == KITTI_LABEL:
        keys = keys << 16 | classes[rows]  # there, each class numbers its own objects
    order = np.argsort(keys, kind="stable")
    structure = [kind.value for kind in scan.classes.classes if kind.name.casefold() in _NO_OBJECTS]
    for members in np.split(rows[order], np.flatnonzero(np.diff(keys[order])) + 1):
        is_known = len(members) >= min_points and not unreviewed(ids.authors[members]).any()
        if is_known and np.isin(classes[members], structure).mean() < 0.5:
            yield int(ids.values[members[0]]), members


def _ious(finder: ObjectFinder, cloud: PointCloud, members: np.ndarray, clicks: int) -> list[float]:
    body = cloud.points[members]
    inside = [int(members[np.linalg.norm(body - body.mean(axis=0), axis=1).argmin()])]
    outside: list[int] = []
    ious: list[float] = []
    placed = np.flatnonzero(are_placed(cloud.points))
    while True:
        found = finder.find(inside, outside)
        wrong = np.setxor1d(found, members, assume_unique=True)
        ious.append(1 - len(wrong) / len(np.union1d(found, members)))
        if (
            len(ious) == clicks
            or (place := next_click(cloud.points[placed], ~np.isin(placed, wrong))) is None
        ):
            return ious + ious[-1:] * (clicks - len(ious))
        click = int(placed[place])
        (inside if click in members else outside).append(click)
