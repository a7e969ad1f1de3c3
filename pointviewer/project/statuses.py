"""How far each file of a folder has come, found without reading its points where that can be avoided."""

from pathlib import Path

from pointviewer import formats
from pointviewer.formats.datasets.companions import existing_companions
from pointviewer.formats.reading import has_own_labels
from pointviewer.progress import Progress, silent
from pointviewer.project import records
from pointviewer.project.project import Project
from pointviewer.project.provenance import Status
from pointviewer.project.records import OBJECT_KEY, USUAL_KEY
from pointviewer.project.settings import chosen_options


def status_on_disk(project: Project, path: Path, progress: Progress = silent) -> Status:
    """Raises PointViewerError for a file that cannot be read."""
    if not chosen_options(path) and not records.has_record(path, OBJECT_KEY):
        has_field, is_plain = has_own_labels(path), not records.has_record(path, USUAL_KEY)
        if not has_field and (companions := existing_companions(path)):
            labels = formats.read_label_file(companions[0])
            if len(labels) and labels.min() < labels.max():
                return records.find(path, USUAL_KEY, labels, shape="").provenance.status
        elif formats.holds_remarks(path):
            remarks = formats.read_remarks(path)
            if records.is_remarked_prelabeled(remarks):
                return Status.PRELABELED
            if is_plain:
                return Status.REVIEWED if has_field else Status.UNLABELED
        elif is_plain and not has_field:
            return Status.UNLABELED
    return project.scan(path).load(progress).status
