"""What was painted in a folder's other files, from which Spread carries on."""

from contextlib import suppress
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from pointviewer.errors import PointViewerError
from pointviewer.formats.datasets.companions import existing_companions
from pointviewer.progress import Progress, for_files, silent
from pointviewer.project import records
from pointviewer.project.class_file import ClassFile
from pointviewer.project.project import Project
from pointviewer.project.provenance import Author
from pointviewer.project.scan import Scan
from pointviewer.segmentation.scenes.truth import scene_truth
from pointviewer.segmentation.spread import Lesson, lesson_of

MAX_FILES = 6
# By file: its state when it was read, its class file, and what it teaches.
_known: WeakKeyDictionary[Project, dict[Path, tuple[tuple, ClassFile, Lesson | None]]] = WeakKeyDictionary()


def painted_elsewhere(project: Project, scan: Scan, progress: Progress = silent) -> list[Lesson]:
    """From the saved files with the classes of `scan` that a person has last painted or reviewed."""
    states, lessons = {}, _known.setdefault(project, {})
    for path in project.paths:
        with suppress(OSError):
            if path != scan.path and records.has_record(path, records.USUAL_KEY):
                states[path] = tuple(
                    (file.stat().st_mtime_ns, file.stat().st_size)
                    for file in (*existing_companions(path), path)
                )
    for path in lessons.keys() - states.keys():
        del lessons[path]
    # Pre-labeled files have records too, and are passed over.
    latest, found = sorted(states, key=lambda path: max(states[path]), reverse=True)[: 5 * MAX_FILES], []
    for path, of_file in zip(latest, for_files(progress, latest), strict=True):
        if path not in lessons or lessons[path][0] != states[path]:
            try:
                other = project.scan(path).load(of_file)
                lessons[path] = states[path], other.class_file, _lesson_of(other, of_file)
            except PointViewerError:
                continue
        if (lesson := lessons[path][2]) and lessons[path][1] is scan.class_file:
            found.append(lesson)
        if len(found) == MAX_FILES:
            break
    return found


def _lesson_of(scan: Scan, progress: Progress) -> Lesson | None:
    labels = scan.labels
    rows = np.flatnonzero(np.isin(labels.authors, (Author.USER, Author.APPROVED)) & scene_truth(scan).trusted)
    return lesson_of(scan.cloud, (rows, labels.values[rows]), progress) if len(rows) else None
