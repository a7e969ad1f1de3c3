"""How far each file of a folder has come, found without reading its points where that can be avoided."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from pointviewer import formats
from pointviewer.errors import PointViewerError
from pointviewer.formats.datasets.companions import existing_companions
from pointviewer.formats.label_files import is_kitti
from pointviewer.formats.reading import has_own_labels
from pointviewer.progress import Progress, silent
from pointviewer.project import records
from pointviewer.project.class_file import ClassFile
from pointviewer.project.files import may_have_labels
from pointviewer.project.project import Project
from pointviewer.project.provenance import Status
from pointviewer.project.records import OBJECT_KEY, USUAL_KEY
from pointviewer.project.settings import chosen_options

_SURVEYED_FILES, _SURVEYED_BYTES = 300, 64 << 20
_MAX_CLASSES = 256  # a file with more values holds ids


def status_on_disk(project: Project, path: Path, progress: Progress = silent) -> Status:
    """Raises PointViewerError for a file that cannot be read."""
    if not chosen_options(path) and not records.has_record(path, OBJECT_KEY):
        has_field, is_plain = has_own_labels(path), not records.has_record(path, USUAL_KEY)
        if not has_field and (companions := existing_companions(path)):
            labels = formats.read_label_file(companions[0])
            if len(labels) and labels.min() < labels.max():
                return records.find(path, USUAL_KEY, labels, shape="").provenance.status
            if is_plain and is_kitti(companions[0]) and not labels.any():
                return Status.UNLABELED
        elif formats.holds_remarks(path):
            remarks = formats.read_remarks(path)
            if records.is_remarked_prelabeled(remarks):
                return Status.PRELABELED
            if is_plain:
                return Status.REVIEWED if has_field else Status.UNLABELED
            if path.stat().st_size > _SURVEYED_BYTES and (stated := records.stated_status(path, USUAL_KEY)):
                return stated
        elif is_plain and not has_field:
            return Status.UNLABELED
    return project.scan(path).load(progress).status


def values_in_folder(project: Project, progress: Progress = silent) -> dict[ClassFile, set[int]]:
    """The label values of the files, so that a new class gets none of them. Large folders are sampled."""
    paths, budget, found = project.paths, _SURVEYED_BYTES, dict[ClassFile, set[int]]()
    for place in np.random.default_rng(0).permutation(len(paths))[:_SURVEYED_FILES]:
        progress("Reading the folder", 1)
        with suppress(PointViewerError, OSError):
            if (size := paths[place].stat().st_size) <= budget and may_have_labels(paths[place]):
                budget -= size
                scan = project.scan(paths[place]).load()
                if len(scan.labels.counts) <= _MAX_CLASSES:
                    found.setdefault(scan.class_file, set()).update(scan.labels.counts)
    return found
