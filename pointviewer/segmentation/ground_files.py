"""Labeling a file's ground into a new file, as pre-labeled."""

from pathlib import Path

import numpy as np

from pointviewer import paging
from pointviewer.errors import PointViewerError
from pointviewer.progress import in_chunks
from pointviewer.project.class_file import find_classes, load_classes, variant_of
from pointviewer.project.classes import ClassSet
from pointviewer.project.export import Target, write_prediction
from pointviewer.project.files import label_key
from pointviewer.project.presets import ASPRS
from pointviewer.project.provenance import Author, Provenance
from pointviewer.project.records import OBJECT_KEY
from pointviewer.project.scan import Scan

GROUND = ASPRS.get(2)


def ground_classes(scan: Scan, out: Path) -> ClassSet:
    """The scan's own with the ground, unless its value means something else in them."""
    variant = variant_of(scan.cloud, out)
    if other := _other_meaning(load_classes(out.parent, variant=variant)):
        raise PointViewerError(
            f"{find_classes(out.parent, variant=variant)}: says that 2 is {other}; write to another folder"
        )
    classes = ClassSet() if _other_meaning(scan.classes) else scan.classes
    return classes.with_class(classes.named().by_value.get(GROUND.value, GROUND))


def ground_file(scan: Scan, mask: np.ndarray, target: Target) -> list[str]:
    """Returns notes. What is not in the (N,) `mask` keeps its class, as does what a user painted."""
    (cloud, provenance), old, out, notes = scan.as_labeled(), scan.labels, target.path, []
    labels, authors = paging.copy(old.values), paging.copy(old.authors)
    cloud.labels, classes = labels, ground_classes(scan, out)
    if other := _other_meaning(scan.classes):
        notes.append(f"In {scan.path.name}, 2 is {other}, so {out.name} has none of its labels.")
        for rows in in_chunks(len(cloud)):
            labels[rows], authors[rows] = classes.unlabeled[0], Author.FILE
    changed, trusted, overruled = paging.zeros(len(cloud), bool), old.trusted(classes.unlabeled), 0
    for rows in in_chunks(len(cloud)):
        judged = (mask[rows] | (labels[rows] == GROUND.value)) & (authors[rows] != Author.USER)
        labels[rows][judged] = np.where(mask[rows][judged], GROUND.value, classes.unlabeled[0])
        authors[rows][judged] = Author.MODEL
        changed[rows] = labels[rows] != old.values[rows]
        overruled += int(np.count_nonzero(changed[rows] & trusted[rows]))
    provenance[label_key(cloud)] = Provenance(authors, finished=False)
    if overruled and not other:
        notes.append(
            f"{scan.path.name}: {overruled:,} points that came with a label have another one in the new file."
        )
    if (ids := cloud.instances) is not None:
        by = provenance[OBJECT_KEY]
        cloud.instances = paging.computed(len(ids), lambda rows: np.where(changed[rows], 0, ids[rows]))
        left = paging.computed(
            len(ids),
            lambda rows: np.where(changed[rows] & (ids[rows] > 0), np.uint8(Author.MODEL), by.authors[rows]),
        )
        provenance[OBJECT_KEY] = Provenance(left, by.finished)
    notes += target.make_way(cloud)
    return notes + write_prediction(target, cloud, provenance, classes, follows_copies=bool(changed.any()))


def _other_meaning(classes: ClassSet | None) -> str | None:
    """What the ground's value stands for in these classes, if that is something else."""
    if classes is None or GROUND.value not in (*classes.named().values, *classes.unlabeled):
        return None
    name = classes.get(GROUND.value).name
    return None if any(word in name.casefold() for word in ("ground", "floor", "terrain")) else f"“{name}”"
