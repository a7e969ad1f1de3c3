"""Reading and writing point cloud files. docs/formats.md describes each format."""

from pointviewer.formats.backups import keep_backup
from pointviewer.formats.datasets.folders import list_clouds
from pointviewer.formats.reading import (
    class_names,
    has_labels,
    holds_remarks,
    label_candidates,
    normal_fields,
    preview_columns,
    read,
    read_remarks,
)
from pointviewer.formats.refusals import MAX_POINTS, FieldsNotHeld
from pointviewer.formats.registry import FORMATS, READ_SUFFIXES, WRITE_SUFFIXES, Format
from pointviewer.formats.roles import COLUMN_ROLES
from pointviewer.formats.saving import changed_on_disk, label_range, save_labels
from pointviewer.formats.writing import files_replaced, write

__all__ = [
    "COLUMN_ROLES",
    "FORMATS",
    "MAX_POINTS",
    "READ_SUFFIXES",
    "WRITE_SUFFIXES",
    "FieldsNotHeld",
    "Format",
    "changed_on_disk",
    "class_names",
    "files_replaced",
    "has_labels",
    "holds_remarks",
    "keep_backup",
    "label_candidates",
    "label_range",
    "list_clouds",
    "normal_fields",
    "preview_columns",
    "read",
    "read_remarks",
    "save_labels",
    "write",
]
