"""Opening a cloud of any format, and what can be learned about a file or a cloud short of that."""

import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.formats import roles
from pointviewer.formats.chunks import is_scalar
from pointviewer.formats.datasets.companions import companion_for, existing_companions, fields_file_for
from pointviewer.formats.datasets.layouts import SCENE_POINTS, in_layout, is_scene
from pointviewer.formats.fields_file import attach_fields
from pointviewer.formats.label_files import attach_labels
from pointviewer.formats.refusals import Refusal, naming
from pointviewer.formats.registry import FORMATS, SCENE, Format, format_of
from pointviewer.formats.table import could_be_labels
from pointviewer.progress import Progress, portion, silent


def stamp(path: Path) -> tuple[int, ...] | None:
    """What changes whenever a file is written; None if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ino


def readable_format(path: Path) -> Format:
    if is_scene(path):
        return SCENE
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise Refusal("is a folder, not a cloud" if path.is_dir() else "is not a regular file")
    file_format = format_of(path)
    if status.st_size == 0:
        raise Refusal("is empty")
    return file_format


def split_roles(columns: str | Sequence[str] | None) -> list[str] | None:
    return (
        [role.strip() for role in (columns.split(",") if isinstance(columns, str) else columns)]
        if columns
        else None
    )


def cloud_path(path: str | Path) -> Path:
    """The path by which a cloud is known: a Pointcept scene's is its folder, also given its coord.npy."""
    path = in_layout(Path(path))
    if path.name == SCENE_POINTS and is_scene(path.parent):
        return path.parent if path.parent.name else path.parent.absolute()
    return path


def read(
    path: str | Path,
    columns: str | Sequence[str] | None = None,
    label_field: str | None = None,
    *,
    may_be_new: bool = False,
    progress: Progress = silent,
) -> PointCloud:
    """Read a cloud with its labels, from a field of its own or else from its label file.

    `columns` gives each column of a text file or an array its role; `label_field` names the labels' field.
    With `may_be_new`, a file that lacks that field has no labels, and saving them creates it.
    """
    path, stated = cloud_path(path), split_roles(columns)
    with naming(path):
        file_format = readable_format(path)
        if stated and not file_format.free_columns:
            raise Refusal(
                "names its own fields, so it takes no column roles; only the label field can be chosen"
            )
        # Stamped first, so that a change in the middle of reading counts as a change.
        files = path.glob("[!.]*.npy") if file_format is SCENE else [path]
        stamps = {file: stamp(file) for file in files}
        table = file_format.module.read(path, stated, portion(progress, 0, 0.9))
        cloud = table.to_cloud(path, file_format.name, label_field, may_be_new)
        companions = existing_companions(path) if cloud.labels is None and not label_field else []
    source = cloud.source
    assert source is not None
    if companions:
        source.label_path = companions[0]
    elif source.label_field is None and not file_format.labels_inside:
        source.label_path = companion_for(path)
    elif file_format is SCENE:
        with naming(path):
            source.label_path = file_format.module.array_of(path, source.label_field)
    elif not table.layout.frozen and (file_format.writable or file_format.free_columns):
        source.label_path = path
    if source.label_path not in (None, path):
        stamps[source.label_path] = stamp(source.label_path)
    if file_format.has_fields_file and (fields_stamp := stamp(fields_file := fields_file_for(path))):
        stamps[fields_file] = fields_stamp
        with naming(fields_file):
            attach_fields(cloud, fields_file)
    if companions:
        with naming(companions[0]):
            attach_labels(cloud, companions[0], portion(progress, 0.9, 1))
    table.layout.stamps = stamps
    return cloud


def skim_points(path: Path) -> Iterator[np.ndarray]:
    """(n, 3) runs of points from all over a file, each quick to read; none in some formats."""
    with naming(path):
        if skim := getattr(readable_format(path).module, "skim_points", None):
            yield from skim(path)


def has_own_labels(path: Path) -> bool:
    """Whether the top of the file announces a label field. A file that cannot be read has none."""
    try:
        with naming(path):
            return bool(readable_format(path).module.has_label_field(path))
    except PointViewerError:
        return False


def has_labels(path: Path) -> bool:
    """Whether the file has a companion or a label field, without reading its points."""
    return bool(existing_companions(path := cloud_path(path))) or has_own_labels(path)


def holds_remarks(path: str | Path) -> bool:
    """Whether files of this extension have room for remarks."""
    return any(known.holds_remarks and Path(path).suffix.lower() in known.suffixes for known in FORMATS)


def read_remarks(path: str | Path) -> list[str]:
    """PointViewer's own lines in a file, from its header alone."""
    path = Path(path)
    with naming(path):
        return readable_format(path).module.read_remarks(path) if holds_remarks(path) else []


def preview_columns(
    path: str | Path, rows: int = 20, columns: str | Sequence[str] | None = None
) -> tuple[list[str], list[list[str]]] | None:
    """The roles as guessed and the first rows as text; None for a format that fixes its columns.

    Raw records are shown as `columns` says, or else in the first of their `possible_columns`.
    """
    with naming(path := cloud_path(path)):
        preview = getattr(readable_format(path).module, "preview", None)
        return preview(path, rows, split_roles(columns)) if preview else None


def possible_columns(path: str | Path) -> list[list[str]]:
    """For raw records, values of `columns` that the file allows: a number type, and then the roles."""
    with naming(path := cloud_path(path)):
        readings = getattr(readable_format(path).module, "possible_columns", None)
        return readings(path) if readings else []


def class_names(cloud: PointCloud) -> dict[int, str]:
    """The names that the cloud's file gives its labels: a LAS classification lookup."""
    source = cloud.source
    if source is None or source.format != "las" or source.label_field != "classification":
        return {}
    from pointviewer.formats.las.records import class_names_in

    return class_names_in(source.details.header)


def label_candidates(cloud: PointCloud) -> list[str]:
    """The fields that could hold the labels, that which does now first."""
    present = [cloud.source.label_field] if cloud.source and cloud.source.label_field else []
    in_file = cloud.source.details.types if cloud.source and cloud.source.details else cloud.fields
    return present + [
        name for name, values in cloud.fields.items() if name in in_file and could_be_labels(values)
    ]


def normal_fields(cloud: PointCloud) -> roles.Triple | None:
    """The names of the three fields that hold the normals."""
    return roles.normal_names(name for name, values in cloud.fields.items() if is_scalar(values))
