"""Reading a cloud as was chosen for its folder, and writing one with the provenance of its labels."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from pointviewer import formats, paging
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.formats import roles
from pointviewer.formats.datasets.layouts import in_layout
from pointviewer.formats.registry import format_of
from pointviewer.progress import Progress, silent
from pointviewer.project import records
from pointviewer.project.presets import has_asprs_field
from pointviewer.project.provenance import Provenance, shape_digest
from pointviewer.project.records import OBJECT_KEY, USUAL_KEY, Record
from pointviewer.project.settings import ReadOptions, chosen_options


def read_cloud(path: Path, options: ReadOptions | None = None, progress: Progress = silent) -> PointCloud:
    """By `options`, or else as was chosen for the folder. A file that lacks a chosen field is unlabeled."""
    if options is not None:
        return formats.read(path, options.columns, options.label_field, progress=progress)
    for chosen, names in chosen_options(path):
        if not chosen.columns:
            return formats.read(path, None, chosen.label_field, may_be_new=True, progress=progress)
        with suppress(PointViewerError):  # those columns are not this file's
            cloud = formats.read(path, chosen.columns, progress=progress)
            if cloud.source and [name for name, _ in cloud.source.columns] == names:
                return cloud
    return formats.read(path, progress=progress)


def may_have_labels(path: Path) -> bool:
    """Without reading its points. A LAS file's classes may be in use anywhere in it."""
    return bool(chosen_options(path)) or formats.is_las(path) or formats.has_labels(path)


def label_key(cloud: PointCloud) -> str:
    """Tells the cloud's label field from its others. The usual one has no name before its first save."""
    field = cloud.source and cloud.source.label_field
    if not field or has_asprs_field(cloud):
        return USUAL_KEY
    usual = "classification" not in cloud.fields or bool(cloud.source and cloud.source.format != "las")
    return USUAL_KEY if usual and roles.label_names([field, *cloud.fields])[:1] == [field] else field


def write_cloud(
    path: Path,
    cloud: PointCloud,
    provenance: Mapping[str, Provenance],
    drop_fields: bool = False,
    progress: Progress = silent,
    follows_copies: bool = True,
) -> list[str]:
    """`provenance` has an entry for the labels, under their `label_key`, one for any object ids, and
    may have more for other fields.
    """
    path = in_layout(path)
    source, kept, file_format = cloud.source, {}, format_of(path, writing=True)
    shape = shape_digest(cloud.points)
    same_format = source is not None and source.format == file_format.name
    for name in (provenance.keys() & cloud.fields.keys()) - {label_key(cloud)}:
        kept[name] = Record.of(as_values(cloud.fields[name]), shape, provenance[name])
    for key, values in label_arrays(cloud).items():
        record = Record.of(values, shape, provenance[key], follows_copies)
        kept[key if same_format or key == OBJECT_KEY else USUAL_KEY] = record
    written: dict[str, Record | None] = {label_key(cloud): None, OBJECT_KEY: None, **kept}
    remarks = records.as_remarks(written, shape, source.remarks if source else ())
    with recorded(path, kept):
        return formats.write(path, cloud, drop_fields=drop_fields, remarks=remarks, progress=progress)


@contextmanager
def recorded(path: Path, kept: Mapping[str, Record]) -> Iterator[None]:
    """Around the writing of labels that the cloud at `path` will read."""
    records.keep_by_content(path.parent, kept.values())
    yield
    records.keep_by_name(path, kept)


def as_values(field: np.ndarray) -> np.ndarray:
    """A field of whole numbers, as a channel holds it."""
    return paging.computed(len(field), lambda rows: np.nan_to_num(field[rows]).astype(np.int64))


def label_arrays(cloud: PointCloud) -> dict[str, np.ndarray]:
    """The labels and the object ids that the cloud has, by their keys."""
    arrays = {label_key(cloud): cloud.labels, OBJECT_KEY: cloud.instances}
    return {key: values for key, values in arrays.items() if values is not None}
