"""A carry's labels into the sequence's own files, or into a folder of SemanticKITTI's label files."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.formats.datasets.companions import KITTI_LABEL, layout_folder
from pointviewer.formats.label_files import KITTI_RANGE, write_labels
from pointviewer.formats.refusals import naming
from pointviewer.formats.safe_write import make_folder, safe_write
from pointviewer.progress import Progress, portion, silent
from pointviewer.project import records
from pointviewer.project.change import OBJECTS, Relabel
from pointviewer.project.history import Step
from pointviewer.project.provenance import Author, Status, shape_digest
from pointviewer.project.scan import Scan
from pointviewer.project.sequence import Sequence
from pointviewer.sequences.carrying import Carried, Carrier
from pointviewer.sequences.given import Given, Inventory, remember_carried, take_inventory
from pointviewer.sequences.odometry import find_poses

CARRY = "Carry"
_PREPARING_SHARE = 0.03


@dataclass
class Outcome:
    """The frames that were started from, those that got labels, and why some could not."""

    keys: list[int]
    changed: list[int] = field(default_factory=list)
    refusals: list[PointViewerError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def carry(sequence: Sequence, progress: Progress = silent) -> Outcome:
    """Labels what no person has, and saves frame by frame, as one undo step. Unsaved work is saved first."""
    sequence.project.save()
    found, outcome = _prepare(sequence, portion(progress, 0, _PREPARING_SHARE))
    step = Step(CARRY, stored=True)
    for carried in Carrier(sequence, found).carry(portion(progress, _PREPARING_SHARE, 1)):

        def describe(scan: Scan, _: Progress, carried: Carried = carried) -> list[Relabel]:
            if any(edits := _edits(scan, carried, found)):
                scan.true_digests |= found.true_digests
                remember_carried(scan, carried.values, carried.ids)
            return edits

        path = sequence.paths[carried.frame]
        outcome.refusals += sequence.project.change_files(CARRY, [path], describe, step=step)[1]
        outcome.changed += [carried.frame] * (path in step.paths)
    outcome.changed.sort()
    return outcome


def carry_into(
    sequence: Sequence, out: Path, check_replaced: Callable[[Path], None], progress: Progress = silent
) -> Outcome:
    """Writes `out`/labels/NAME.label for every frame. `check_replaced` may refuse a file that exists."""
    folder = out / "labels"
    targets = [folder / (path.stem + KITTI_LABEL) for path in sequence.paths]
    if len(set(targets)) < len(targets):
        raise PointViewerError(f"{sequence.folder}: holds frames whose names differ only in their extension")
    if (own := layout_folder(sequence.folder)) and own.resolve() == folder.resolve():
        for frame, target in enumerate(targets):
            if target.exists() and sequence.status(frame) == Status.PRELABELED:
                check_replaced(target)
        return carry(sequence, progress)  # which replaces nothing but a model's work
    for target in targets:
        check_replaced(target)
    found, outcome = _prepare(sequence, portion(progress, 0, _PREPARING_SHARE))
    carrier = Carrier(sequence, found)
    for frame in found.keys:  # first, since they show whether the classes fit the format
        _write(sequence.project.scan(sequence.paths[frame]).load(), targets[frame], found)
    for carried in carrier.carry(portion(progress, _PREPARING_SHARE, 1)):
        scan = sequence.project.scan(sequence.paths[carried.frame]).load()
        edits = [scan.channel(edit.channel).apply(edit) for edit in _edits(scan, carried, found)]
        outcome.changed += [carried.frame] * any(edits)
        _write(scan, targets[carried.frame], found)
    outcome.changed.sort()
    return outcome


def _prepare(sequence: Sequence, progress: Progress) -> tuple[Inventory, Outcome]:
    found = take_inventory(sequence, portion(progress, 0, 0.5))
    if not found.keys:
        raise next(
            iter(found.refusals), PointViewerError(f"{sequence.folder}: no frame is labeled; label one first")
        )
    outcome = Outcome([*found.keys], refusals=found.refusals)
    if not sequence.has_poses:
        odometry = find_poses(sequence, portion(progress, 0.5, 1))
        sequence.use_found_poses(odometry.poses)
        outcome.notes += ["The sequence has no poses, so they were found from its frames."]
        outcome.notes += filter(None, [odometry.note(sequence)])
    return found, outcome


def _edits(scan: Scan, carried: Carried, found: Inventory) -> list[Relabel]:
    given = Given.of(scan, carried.frame in found.keys)
    classes, objects = scan.labels, scan.channel(OBJECTS)
    is_new = given.open_value & carried.is_labeled
    # An earlier carry's labels go where this one has none.
    values = np.where(
        is_new, carried.values, np.where(given.open_value, scan.classes.unlabeled[0], given.values)
    )
    ids = np.where(carried.is_labeled & (values == carried.values), carried.ids, 0)
    rows = np.flatnonzero(
        given.open_value & ((values != given.values) | (is_new != (classes.authors == Author.MODEL)))
    )
    id_rows = np.flatnonzero(given.open_id & (ids != given.ids))
    return [
        classes.edit(rows, values[rows], np.where(is_new[rows], Author.MODEL, Author.FILE)),
        objects.edit(id_rows, ids[id_rows], np.where(ids[id_rows] != 0, Author.MODEL, Author.FILE)),
    ]


def _write(scan: Scan, target: Path, found: Inventory) -> None:
    """The records go beside the folder of labels, in which SemanticKITTI's tools allow nothing else."""
    classes, objects = scan.labels, scan.channel(OBJECTS)
    is_blank = np.isin(classes.values, scan.classes.unlabeled) & (classes.values < 0)
    if is_blank.any() and 0 in classes.counts and 0 not in scan.classes.unlabeled:
        raise PointViewerError(f"{scan.path}: has a class 0, which in a .label file means unlabeled")
    if objects.values.max(initial=0) > KITTI_RANGE[1]:
        raise PointViewerError(
            f"{scan.path}: has object ids above {KITTI_RANGE[1]:,}, the most in a .label file"
        )
    values, shape = np.where(is_blank, 0, classes.values), shape_digest(scan.cloud.points)
    kept = [records.Record.of(values, shape, classes.provenance)]
    kept += [records.Record.of(objects.values, shape, objects.provenance)] * bool(objects.values.any())
    make_folder(target.parent)
    records.keep_by_content(
        target.parent.parent, [record for record in kept if record.digest not in found.true_digests]
    )
    with naming(target), safe_write(target) as stream:
        write_labels(
            stream,
            target,
            PointCloud(scan.cloud.points, labels=values, instances=objects.values),
            values,
            silent,
        )
