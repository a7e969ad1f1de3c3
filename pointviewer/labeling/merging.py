"""Removing a class from a whole folder, by giving its points to another class or to none."""

from pathlib import Path

import numpy as np

from pointviewer import formats, paging
from pointviewer.errors import PointViewerError
from pointviewer.formats.datasets.layouts import place_of
from pointviewer.progress import Progress, silent
from pointviewer.project.change import OBJECTS, Change, Edit, Reclass
from pointviewer.project.class_file import find_classes
from pointviewer.project.files import may_have_labels
from pointviewer.project.project import Project
from pointviewer.project.provenance import Author
from pointviewer.project.scan import Scan


def files_sharing_classes(project: Project, scan: Scan) -> list[Path]:
    """The other labeled files that the scan's class set speaks for, in all splits of a data set."""
    paths = dict.fromkeys([*project.paths, *formats.list_clouds(place_of(scan.path.parent).root)])
    homes = {
        folder: find_classes(folder, project.folder)
        for folder in {scan.path.parent, *(path.parent for path in paths)}
    }
    sharing = (path for path in paths if homes[path.parent] == homes[scan.path.parent])
    others = (path for path in sharing if path.absolute() != scan.path.absolute())
    return [path for path in others if path in project.open_scans or may_have_labels(path)]


def merge_class(project: Project, scan: Scan, value: int, into: int, progress: Progress = silent) -> int:
    """One step. If other files have the class, it is saved at once, in `scan` too. Returns how many do.

    The class goes last, so that neither a crash nor a refusal leaves a file with a value that has no class.
    """
    scan = scan.frames[0]
    name = "Delete Class" if into in scan.classes.unlabeled else "Merge Classes"

    def merged(other: Scan, _: Progress = silent) -> list[Edit]:
        ours, theirs = scan.class_file, other.class_file
        shares_file = (
            ours.has_file
            and ours.path == theirs.path
            and not (ours.is_second_field or theirs.is_second_field)
        )
        return _merged(other, value, into) if theirs is ours or shares_file else []

    def removed(_: Scan, __: Progress = silent) -> list[Edit]:
        return [Reclass(scan.path, scan.classes, scan.classes.without(value))]

    others = files_sharing_classes(project, scan) if value in scan.class_file.saved_values else []
    if others:
        scan.require_unchanged()
        least, most = formats.label_range(scan.cloud)
        if value in scan.labels.counts and not (scan.source.label_path and least <= into <= most):
            raise PointViewerError(
                f"{scan.path}: cannot hold the change, so no file was changed; use Save As first"
            )
    step, refusals = project.change_files(name, others, merged, progress)
    if not (count := len(step.parts)) and not refusals:
        edits = [edit for other in project.open_scans.values() for edit in merged(other)]
        project.do(Change(name, edits + removed(scan)))
        return 0
    for describe in (merged, removed):
        if describe is merged or not refusals:
            refusals += project.change_files(name, [scan.path], describe, step=step)[1]
    if refusals:
        raise PointViewerError(
            f"{refusals[0]}. Files changed: {len(step.paths):,}, which Undo takes back. "
            f"“{scan.classes.get(value).name}” stays in the list for those that were not: {len(refusals):,}."
        )
    return count


def _merged(scan: Scan, value: int, into: int) -> list[Edit]:
    labels = scan.labels
    rows = paging.rows_where(len(labels.values), lambda part: labels.values[part] == value)
    edit = labels.edit(rows, into, paging.take(labels.authors, rows))
    if (objects := scan.channels.get(OBJECTS)) is None:
        return [edit]
    ids = objects.values
    if into in scan.classes.unlabeled:
        return [edit, objects.edit(paging.kept(rows, lambda rows: ids[rows] != 0), 0, Author.USER)]
    # An object is a class and an id together, so one whose id the other class has too needs a new one.
    taken = [*paging.tally(len(ids), lambda part: ids[part][labels.values[part] == into]).keys() - {0}]
    clash = paging.kept(rows, lambda rows: np.isin(ids[rows], taken))
    old_ids = sorted(paging.tally(len(clash), lambda part: ids[clash[part]]))
    first = max(objects.counts) + 1
    new_ids = paging.computed(len(clash), lambda part: first + np.searchsorted(old_ids, ids[clash[part]]))
    return [edit, objects.edit(clash, new_ids, paging.take(objects.authors, clash))]
