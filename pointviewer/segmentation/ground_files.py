"""Labeling a file's ground into a new file, as pre-labeled."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from pointviewer import formats, paging
from pointviewer.errors import PointViewerError
from pointviewer.formats.backups import keep_copy
from pointviewer.progress import Progress, in_chunks, portion, silent
from pointviewer.project.class_file import find_classes, load_classes, variant_of
from pointviewer.project.classes import ClassSet
from pointviewer.project.export import LABEL_SUFFIXES
from pointviewer.project.files import label_key
from pointviewer.project.presets import ASPRS
from pointviewer.project.provenance import Author, Provenance, unreviewed
from pointviewer.project.records import OBJECT_KEY
from pointviewer.project.scan import Scan
from pointviewer.segmentation.outputs import write_prediction
from pointviewer.selection.ground.finder import find_ground

GROUND = ASPRS.get(2)


def ground_file(
    scan: Scan,
    out: Path,
    check_replaced: Callable[[Path], None],
    up: str | None = None,
    progress: Progress = silent,
) -> tuple[np.ndarray, list[str]]:
    """Returns the (N,) mask, and notes. What is not ground keeps its class, as does what a user painted."""
    cloud, provenance = scan.load(portion(progress, 0, 0.2)).as_labeled()
    old, classes, notes, variant = scan.labels, scan.classes, [], variant_of(cloud, out)
    if other := _other_meaning(load_classes(out.parent, variant=variant)):
        raise PointViewerError(
            f"{find_classes(out.parent, variant=variant)}: says that 2 is {other}; write to another folder"
        )
    labels, authors = paging.copy(old.values), paging.copy(old.authors)
    cloud.labels = labels
    replaced = [out] if out.suffix.lower() in LABEL_SUFFIXES else formats.files_replaced(out, cloud)
    for path in replaced:
        check_replaced(path)
    if other := _other_meaning(classes):
        notes.append(f"In {scan.path.name}, 2 is {other}, so {out.name} has none of its labels.")
        classes = ClassSet()
        for rows in in_chunks(len(cloud)):
            labels[rows], authors[rows] = classes.unlabeled[0], Author.FILE
    mask = find_ground(cloud, up=up, progress=portion(progress, 0.2, 1))
    changed, overruled = paging.zeros(len(cloud), bool), 0
    for rows in in_chunks(len(cloud)):
        judged = (mask[rows] | (labels[rows] == GROUND.value)) & (authors[rows] != Author.USER)
        labels[rows][judged] = np.where(mask[rows][judged], GROUND.value, classes.unlabeled[0])
        authors[rows][judged] = Author.MODEL
        changed[rows] = labels[rows] != old.values[rows]
        trusted = ~np.isin(old.values[rows], classes.unlabeled) & ~unreviewed(old.authors[rows])
        overruled += int(np.count_nonzero(changed[rows] & trusted))
    provenance[label_key(cloud)] = Provenance(authors, finished=False)
    if overruled and not other:
        notes.append(
            f"{out.name} overrules the labels that {overruled:,} points of {scan.path.name} came with."
        )
    if (ids := cloud.instances) is not None:
        by = provenance[OBJECT_KEY]
        cloud.instances = paging.computed(len(ids), lambda rows: np.where(changed[rows], 0, ids[rows]))
        left = paging.computed(
            len(ids),
            lambda rows: np.where(changed[rows] & (ids[rows] > 0), np.uint8(Author.MODEL), by.authors[rows]),
        )
        provenance[OBJECT_KEY] = Provenance(left, by.finished)
    classes = classes.with_class(classes.named().by_value.get(GROUND.value, GROUND))
    notes += [f"The old {path.name} is kept as {keep_copy(path)}" for path in replaced if path.is_file()]
    return mask, notes + write_prediction(out, cloud, provenance, classes, follows_copies=bool(changed.any()))


def _other_meaning(classes: ClassSet | None) -> str | None:
    """What the ground's value stands for in these classes, if that is something else."""
    if classes is None or GROUND.value not in (*classes.named().values, *classes.unlabeled):
        return None
    name = classes.get(GROUND.value).name
    return None if any(word in name.casefold() for word in ("ground", "floor", "terrain")) else f"“{name}”"
