"""What was painted in a folder's other files, from which Spread carries on."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from pointviewer import paging
from pointviewer.errors import PointViewerError
from pointviewer.formats.datasets.companions import existing_companions
from pointviewer.progress import Progress, portion, silent
from pointviewer.project import records
from pointviewer.project.class_file import ClassFile
from pointviewer.project.project import Project
from pointviewer.project.provenance import Author
from pointviewer.project.scan import Scan
from pointviewer.segmentation.scenes.truth import scene_truth
from pointviewer.segmentation.spread import Lesson, lesson_of

MAX_FILES = 6
# Once so many points have been read, no further file is.
MAX_POINTS = 20_000_000
_PERSON = (Author.USER, Author.APPROVED)


@dataclass
class _Read:
    """What a file of `count` points teaches, in the classes of its `class_file`."""

    class_file: ClassFile
    count: int
    lesson: Lesson | None


# By file: its state when it was looked at, and what was read; None if no person has labeled in it.
_known: WeakKeyDictionary[Project, dict[Path, tuple[tuple, _Read | None]]] = WeakKeyDictionary()


def painted_elsewhere(project: Project, scan: Scan, progress: Progress = silent) -> list[Lesson]:
    """From the saved files with the classes of `scan` that a person has last painted or reviewed."""
    states, known = {}, _known.setdefault(project, {})
    for path in project.paths:
        with suppress(OSError):
            if path != scan.path and records.has_record(path, records.USUAL_KEY):
                states[path] = tuple(
                    (file.stat().st_mtime_ns, file.stat().st_size)
                    for file in (*existing_companions(path), path)
                )
    for path in known.keys() - states.keys():
        del known[path]
    found: list[Lesson] = []
    files = points = 0
    for path in sorted(states, key=lambda path: max(states[path]), reverse=True):
        done = len(found) / MAX_FILES
        progress(path.name, done)
        if path not in known or known[path][0] != states[path]:
            try:
                known[path] = (
                    states[path],
                    _read(project, path, portion(progress, done, done + 1 / MAX_FILES)),
                )
            except PointViewerError:
                continue
        if read := known[path][1]:
            files, points = files + 1, points + read.count
            found += [read.lesson] if read.lesson and read.class_file is scan.class_file else []
        if len(found) == MAX_FILES or files == 5 * MAX_FILES or points >= MAX_POINTS:
            break
    return found


def _read(project: Project, path: Path, progress: Progress) -> _Read | None:
    if not records.may_name(path, _PERSON):
        return None
    scan = project.scan(path).load(portion(progress, 0, 0.3))
    labels, trusted, count = scan.labels, scene_truth(scan).trusted, len(scan.cloud)
    rows = paging.rows_where(count, lambda part: np.isin(labels.authors[part], _PERSON) & trusted[part])
    hints = rows, paging.take(labels.values, rows)
    return _Read(
        scan.class_file, count, lesson_of(scan.cloud, hints, portion(progress, 0.3, 1)) if len(rows) else None
    )
