"""Labeling a file's ground into a new file, as pre-labeled."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from pointviewer import formats
from pointviewer.errors import PointViewerError
from pointviewer.formats.backups import keep_copy
from pointviewer.progress import Progress, portion, silent
from pointviewer.project.class_file import find_classes, load_classes, variant_of
from pointviewer.project.classes import ClassSet
from pointviewer.project.export import LABEL_SUFFIXES
from pointviewer.project.files import label_key
from pointviewer.project.presets import ASPRS
from pointviewer.project.provenance import Author, Provenance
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
    cloud.labels, authors = old.values.copy(), old.authors.copy()
    replaced = [out] if out.suffix.lower() in LABEL_SUFFIXES else formats.files_replaced(out, cloud)
    for path in replaced:
        check_replaced(path)
    if other := _other_meaning(classes):
        notes.append(f"In {scan.path.name}, 2 is {other}, so {out.name} has none of its labels.")
        classes = ClassSet()
        cloud.labels[:], authors[:] = classes.unlabeled[0], Author.FILE
    mask = find_ground(cloud, up=up, progress=portion(progress, 0.2, 1))
    judged = (mask | (cloud.labels == GROUND.value)) & (authors != Author.USER)
    cloud.labels[judged] = np.where(mask[judged], GROUND.value, classes.unlabeled[0])
    authors[judged] = Author.MODEL
    provenance[label_key(cloud)] = Provenance(authors, finished=False)
    changed = cloud.labels != old.values
    if not other and (overruled := np.count_nonzero(changed & old.trusted(classes.unlabeled))):
        notes.append(
            f"{out.name} overrules the labels that {overruled:,} points of {scan.path.name} came with."
        )
    if (ids := cloud.instances) is not None:
        cloud.instances, by = np.where(changed, 0, ids), provenance[OBJECT_KEY]
        left = np.where(changed & (ids > 0), np.uint8(Author.MODEL), by.authors)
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
