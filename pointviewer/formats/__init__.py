"""Reading and writing point cloud files. docs/formats.md describes each format."""

from pointviewer.formats.backups import keep_backup
from pointviewer.formats.datasets.folders import is_cloud, is_folder, list_clouds
from pointviewer.formats.label_files import read_label_file
from pointviewer.formats.reading import (
    class_names,
    cloud_path,
    has_labels,
    holds_remarks,
    label_candidates,
    normal_fields,
    possible_columns,
    preview_columns,
    read,
    read_remarks,
    skim_points,
)
from pointviewer.formats.refusals import MAX_POINTS, ColumnsUnclear, FieldsNotHeld
from pointviewer.formats.registry import FORMATS, READ_SUFFIXES, WRITE_SUFFIXES, Format, is_las
from pointviewer.formats.roles import COLUMN_ROLES
from pointviewer.formats.saving import (
    changed_on_disk,
    instance_range,
    label_range,
    save_labels,
)
from pointviewer.formats.writing import files_replaced, write

__all__ = [
    "COLUMN_ROLES",
    "FORMATS",
    "MAX_POINTS",
    "READ_SUFFIXES",
    "WRITE_SUFFIXES",
    "ColumnsUnclear",
    "FieldsNotHeld",
    "Format",
    "changed_on_disk",
    "class_names",
    "cloud_path",
    "files_replaced",
    "has_labels",
    "holds_remarks",
    "instance_range",
    "is_cloud",
    "is_folder",
    "is_las",
    "keep_backup",
    "label_candidates",
    "label_range",
    "list_clouds",
    "normal_fields",
    "possible_columns",
    "preview_columns",
    "read",
    "read_label_file",
    "read_remarks",
    "save_labels",
    "skim_points",
    "write",
]
