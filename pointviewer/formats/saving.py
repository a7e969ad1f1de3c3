"""Saving a cloud's labels where they came from, with nothing else changed."""

from pathlib import Path

import numpy as np

from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.formats.backups import keep_backup
from pointviewer.formats.chunks import LARGEST_EXACT
from pointviewer.formats.export import Export, check_labels, layout_of
from pointviewer.formats.label_files import KITTI_RANGE, is_kitti, write_labels
from pointviewer.formats.reading import stamp
from pointviewer.formats.refusals import Refusal, naming
from pointviewer.formats.registry import format_of
from pointviewer.formats.safe_write import safe_write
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


def save_labels(cloud: PointCloud, *, progress: Progress = silent) -> Path:
    """Write the labels to `source.label_path`, and return it. The first save keeps a backup."""
    source, layout = cloud.source, layout_of(cloud)
    if source is None or layout is None or source.label_path is None:
        raise PointViewerError(f"{cloud.name}: has no place for labels; save it under another name or format")
    target = source.label_path
    with naming(target):
        cloud = checked(cloud)
        if cloud.labels is None:
            raise Refusal("there are no labels to save")
        if not layout.describes(cloud):
            raise Refusal(f"the points are no longer those of {source.path.name}; save under another name")
        check_labels(cloud.labels, label_range(cloud), "this file")
        keep_backup(target, progress=portion(progress, 0, 0.2))
        with safe_write(target) as stream:
            if target != source.path:
                write_labels(stream, target, cloud, cloud.labels, portion(progress, 0.2, 1))
                label_name = None
            else:
                original = target if stamp(target) == layout.stamps[target] else None
                export = Export(
                    target, cloud, layout, portion(progress, 0.2, 1), in_place=True, original=original
                )
                format_of(target).module.write(stream, export)
                label_name = export.label_name
                if original and stamp(target) != layout.stamps[target]:
                    raise Refusal("another program changed it while it was being saved; save again")
    if label_name and source.label_field is None:
        source.label_field = label_name
        source.columns.append((label_name, "label"))
    layout.stamps = {path: stamp(path) for path in layout.stamps}
    return target
