"""Undo and Redo go on in the file that Save As has written."""

from dataclasses import replace

import numpy as np

from pointviewer.progress import in_chunks
from pointviewer.project.change import Change, Reclass
from pointviewer.project.history import History, Step
from pointviewer.project.scan import Scan
from pointviewer.project.side_folder import classes_path


def copy_steps(steps: History, scan: Scan, copy: Scan, history: History) -> None:
    """Adds the latest `steps` of a scan to the `history` of its copy, if that holds the very same labels.

    They end before one that touches another file, or the classes of another folder.
    """
    if not _has_same_labels(scan, copy):
        return
    shares_classes = classes_path(scan.path.parent) == classes_path(copy.path.parent)
    for old_steps, new_steps in ((steps.undoable, history.undoable), (steps.redoable, history.redoable)):
        end = len(new_steps)
        for old in reversed(old_steps):
            if old.stored or old.paths != {scan.path}:
                break
            edits = Change.from_bytes(old.parts[0].packed).edits
            if not shares_classes and any(isinstance(edit, Reclass) for edit in edits):
                break
            new_steps.insert(end, step := Step(old.name))
            step.add(Change(old.name, [replace(edit, path=copy.path) for edit in edits]))


def _has_same_labels(scan: Scan, copy: Scan) -> bool:
    if len(scan.cloud) != len(copy.cloud) or scan.classes.unlabeled != copy.classes.unlabeled:
        return False
    return all(
        np.array_equal(channel.values[part], copy.channel(name).values[part])
        for name, channel in scan.channels.items()
        for part in in_chunks(len(scan.cloud))
    )
