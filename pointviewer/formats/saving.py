"""Saving a cloud's labels where they came from, with nothing else changed."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from pointviewer.cloud import PointCloud, Source
from pointviewer.errors import PointViewerError
from pointviewer.formats.backups import keep_backup
from pointviewer.formats.chunks import LARGEST_EXACT
from pointviewer.formats.export import Export, check_labels, layout_of
from pointviewer.formats.label_files import KITTI_RANGE, is_kitti, write_labels
from pointviewer.formats.reading import read, stamp
from pointviewer.formats.refusals import Refusal, naming
from pointviewer.formats.registry import format_of
from pointviewer.formats.remarks import check_remarks
from pointviewer.formats.safe_write import safe_write, sync
from pointviewer.formats.table import Layout, could_be_labels
from pointviewer.formats.writing import checked
from pointviewer.progress import Progress, portion, silent


def changed_on_disk(cloud: PointCloud) -> bool:
    """Whether the cloud's file or its label file changed or vanished since it was read or last saved."""
    layout = layout_of(cloud)
    return layout is not None and any(stamp(path) != known for path, known in layout.stamps.items())


def label_range(cloud: PointCloud) -> tuple[int, int]:
    """The least and the greatest label that `save_labels` can hold. A narrow field in the file is widened."""
    source, layout = cloud.source, layout_of(cloud)
    if source and layout and source.label_path:
        if is_kitti(source.label_path):
            return KITTI_RANGE
        if source.format == "las":
            return format_of(source.path).module.label_range(layout, source.label_field)
        if source.format in ("pcd", "npy") or source.label_path != source.path:
            return int(np.iinfo(np.int64).min), int(np.iinfo(np.int64).max)
    return -LARGEST_EXACT, LARGEST_EXACT


def save_labels(
    cloud: PointCloud, *, fields: Sequence[str] = (), remarks: Sequence[str] = (), progress: Progress = silent
) -> Path:
    """Write the labels to `source.label_path`, and return it. The first save keeps a backup.

    `fields` names entries of `cloud.fields`, whole numbers, that are changed in the file or added to it.
    `remarks` take the place of the file's, in a format that holds them.
    """
    source, layout = cloud.source, layout_of(cloud)
    if source is None or layout is None or source.label_path is None:
        raise PointViewerError(f"{cloud.name}: has no place for labels; save it under another name or format")
    target, remarks = source.label_path, list(remarks) if format_of(source.path).holds_remarks else []
    with naming(target), ExitStack() as drafts:
        cloud = checked(cloud)
        check_remarks(remarks)
        _check_fields(cloud, source, layout, fields)
        changes_more = bool(fields) or remarks != source.remarks
        if cloud.labels is None and not changes_more:
            raise Refusal("there are no labels to save")
        if not layout.describes(cloud):
            raise Refusal(f"the points are no longer those of {source.path.name}; save under another name")
        if cloud.labels is not None:
            check_labels(cloud.labels, label_range(cloud), "this file")
        # Both drafts are complete before either replaces a file.
        if cloud.labels is not None and target != source.path:
            keep_backup(target, progress=portion(progress, 0, 0.2))
            stream = drafts.enter_context(safe_write(target))
            write_labels(stream, target, cloud, cloud.labels, portion(progress, 0.2, 1))
            sync(stream)
        if target == source.path or changes_more:
            _save_inside(cloud, source, layout, fields, remarks, progress)
    layout.stamps = {path: stamp(path) for path in layout.stamps}
    return target


def _check_fields(cloud: PointCloud, source: Source, layout: Layout, names: Sequence[str]) -> None:
    for name in names:
        values = cloud.fields.get(name)
        if values is None or not could_be_labels(values):
            raise Refusal(f"the cloud has no field {name!r} of whole numbers to save")
        if name in (source.label_field, *layout.axes, *layout.color):
            raise Refusal(f"the name {name!r} is taken; give the field another")
        if source.format not in ("ply", "pcd", "las"):
            raise Refusal(f"has no place for the field {name}; save it as .ply")


def _save_inside(
    cloud: PointCloud,
    source: Source,
    layout: Layout,
    fields: Sequence[str],
    remarks: list[str],
    progress: Progress,
) -> None:
    path = source.path
    if cloud.labels is None and source.label_field in layout.types:
        cloud = checked(replace(cloud, labels=read(path, label_field=source.label_field).labels))
    keep_backup(path, progress=portion(progress, 0, 0.2))
    with safe_write(path) as stream:
        original = path if stamp(path) == layout.stamps[path] else None
        export = Export(
            path,
            cloud,
            layout,
            portion(progress, 0.2, 1),
            labels_inside=source.label_path == path,
            in_place=True,
            original=original,
            remarks=remarks,
            saved_fields=fields,
        )
        format_of(path).module.write(stream, export)
        if original and stamp(path) != layout.stamps[path]:
            raise Refusal("another program changed it while it was being saved; save again")
    # The next save has to know the file as it is now.
    source.remarks, source.label_field = remarks, export.label_name or source.label_field
    for column in export.edited:
        if column.name not in layout.types:
            source.columns.append((column.name, "label" if column.name == export.label_name else "field"))
        layout.types[column.name] = column.dtype
