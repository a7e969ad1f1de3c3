"""Saving a cloud's labels where they came from, with nothing else changed."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pointviewer.cloud import INSTANCE, PointCloud, Source
from pointviewer.errors import PointViewerError
from pointviewer.formats import label_columns
from pointviewer.formats.arrays import write_column
from pointviewer.formats.backups import keep_backup
from pointviewer.formats.chunks import LARGEST_EXACT
from pointviewer.formats.datasets.companions import FIELDS, fields_file_for
from pointviewer.formats.export import Export, check_labels, layout_of
from pointviewer.formats.fields_file import write_fields
from pointviewer.formats.label_files import KITTI_RANGE, instance_field, is_kitti, range_of, write_labels
from pointviewer.formats.reading import read, stamp
from pointviewer.formats.refusals import Refusal, naming
from pointviewer.formats.registry import SCENE, format_of
from pointviewer.formats.remarks import check_remarks
from pointviewer.formats.safe_write import make_folder, safe_write, sync
from pointviewer.formats.table import Layout, could_be_labels
from pointviewer.formats.writing import checked, namesakes_of
from pointviewer.progress import Progress, portion, silent

_LARGEST_IN_FLOAT32 = 2**24


def changed_on_disk(cloud: PointCloud) -> bool:
    """Whether the cloud's file or its label file changed or vanished since it was read or last saved."""
    layout = layout_of(cloud)
    return layout is not None and any(stamp(path) != known for path, known in layout.stamps.items())


def label_range(cloud: PointCloud) -> tuple[int, int]:
    """The least and the greatest label that `save_labels` can hold. A narrow field in the file is widened."""
    source, layout = cloud.source, layout_of(cloud)
    if source and layout and source.label_path:
        if source.label_path != source.path:
            return range_of(source.label_path)
        if source.format == "las":
            return format_of(source.path).module.label_range(layout, source.label_field)
        if source.format in ("pcd", "npy"):
            return int(np.iinfo(np.int64).min), int(np.iinfo(np.int64).max)
        if source.format == "kitti":
            return -_LARGEST_IN_FLOAT32, _LARGEST_IN_FLOAT32
    return -LARGEST_EXACT, LARGEST_EXACT


def _home_of(cloud: PointCloud, name: str) -> Path:
    """The file that a field is saved in."""
    source, layout = cloud.source, layout_of(cloud)
    assert source and layout and source.label_path
    file_format = format_of(source.path)
    if file_format is SCENE:
        return file_format.module.array_of(source.path, name)
    if name in layout.apart:
        return fields_file_for(source.path)
    if name in layout.types and not layout.frozen and file_format.writable:
        return source.path
    if name == (cloud.instance_field or INSTANCE) and is_kitti(source.label_path):
        return source.label_path
    takes_columns = layout.named and source.label_path == source.path
    return source.path if takes_columns or not file_format.has_fields_file else fields_file_for(source.path)


def _home_of_instances(cloud: PointCloud) -> Path | None:
    has_place = cloud.source and cloud.source.label_path and layout_of(cloud)
    return _home_of(cloud, cloud.instance_field or INSTANCE) if has_place else None


def instance_range(cloud: PointCloud) -> tuple[int, int]:
    """The least and the greatest object id that `save_labels` can hold; 0 is no object."""
    home = _home_of_instances(cloud)
    if home and is_kitti(home):
        return KITTI_RANGE
    return 0, _LARGEST_IN_FLOAT32 if home and home.suffix.lower() == ".bin" else int(np.iinfo(np.int32).max)


def save_labels(
    cloud: PointCloud, *, fields: Sequence[str] = (), remarks: Sequence[str] = (), progress: Progress = silent
) -> Path:
    """Write the labels to `source.label_path`, and return it. The first save keeps a backup.

    `fields` names entries of `cloud.fields`, whole numbers, that are saved too, each in its own place.
    `remarks` take the place of the file's, in a format that holds them.
    """
    source, layout = cloud.source, layout_of(cloud)
    if source is None or layout is None or source.label_path is None:
        raise PointViewerError(f"{cloud.name}: has no place for labels; save it under another name or format")
    _avoid_namesakes(source, layout)
    target, remarks = source.label_path, list(remarks) if format_of(source.path).holds_remarks else []
    with naming(target), ExitStack() as drafts:
        cloud = checked(cloud)
        check_remarks(remarks)
        _check_fields(cloud, source, layout, fields)
        homes = {name: _home_of(cloud, name) for name in fields}
        inside = [name for name in fields if homes[name] == source.path]
        changes_more = bool(inside) or remarks != source.remarks
        if cloud.labels is None and not (changes_more or fields):
            raise Refusal("there are no labels to save")
        if not layout.describes(cloud):
            raise Refusal(f"the points are no longer those of {source.path.name}; save under another name")
        if cloud.labels is not None:
            check_labels(cloud.labels, label_range(cloud), "this file")
        # All drafts are complete before any replaces a file.
        companions = _companion_writers(cloud, source, layout, homes, portion(progress, 0.2, 1))
        for path, write in companions.items():
            make_folder(path.parent)
            keep_backup(path, progress=portion(progress, 0, 0.2))
            write(stream := drafts.enter_context(safe_write(path)))
            sync(stream)
        if changes_more or (target == source.path and (cloud.labels is not None or not fields)):
            _save_inside(cloud, source, layout, inside, remarks, progress)
    layout.apart = _fields_apart(cloud, layout, homes)
    layout.stamps = {path: stamp(path) for path in (*layout.stamps, *companions)}
    return target


def _avoid_namesakes(source: Source, layout: Layout) -> None:
    """A new a.seg would label a.ply as well as a.xyz, so it becomes a.xyz.seg."""
    target = source.label_path
    if (
        target
        and target != source.path
        and target.stem == source.path.stem
        and not target.exists()
        and namesakes_of(source.path)
    ):
        layout.stamps.pop(target, None)
        source.label_path = target.with_name(source.path.name + target.suffix)


def _fields_apart(cloud: PointCloud, layout: Layout, homes: dict[str, Path]) -> list[str]:
    new = [name for name, home in homes.items() if home.suffix == FIELDS]
    return [name for name in dict.fromkeys([*layout.apart, *new]) if name in cloud.fields]


def _companion_writers(
    cloud: PointCloud, source: Source, layout: Layout, homes: dict[str, Path], progress: Progress
) -> dict[Path, Callable[[BinaryIO], None]]:
    """The files beside the cloud's own that a save writes."""
    writers: dict[Path, Callable[[BinaryIO], None]] = {}
    target = source.label_path
    if target and target != source.path and (cloud.labels is not None or target in homes.values()):
        labels = np.zeros(len(cloud), np.int32) if cloud.labels is None else cloud.labels
        labeled = replace(cloud, labels=labels)
        if _home_of_instances(cloud) != target:
            labeled.instances = None
        elif cloud.instance_field and not instance_field(labeled):
            raise Refusal(
                f"holds only object ids up to {KITTI_RANGE[1]}; renumber the objects, or save as .ply"
            )
        writers[target] = partial(write_labels, path=target, cloud=labeled, labels=labels, progress=progress)
    for name, home in homes.items():
        if home.suffix == FIELDS:
            apart = {name: cloud.fields[name] for name in _fields_apart(cloud, layout, homes)}
            writers[home] = partial(write_fields, fields=apart)
        elif home not in (source.path, target):
            writers[home] = partial(write_column, path=home, values=cloud.fields[name])
    return writers


def _check_fields(cloud: PointCloud, source: Source, layout: Layout, names: Sequence[str]) -> None:
    for name in names:
        values = cloud.fields.get(name)
        if values is None or not could_be_labels(values):
            raise Refusal(f"the cloud has no field {name!r} of whole numbers to save")
        if name in (source.label_field, *layout.axes, *layout.color):
            raise Refusal(f"the name {name!r} is taken; give the field another")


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
    if layout.labels_guessed and source.label_field == "label" and cloud.labels is not None:
        label_columns.remember(path, cloud.points, cloud.labels)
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
