"""Files of labels alone: text with a number a line, KITTI's .label, nuScenes' bytes, Pointcept's array."""

from pathlib import Path
from typing import BinaryIO

import numpy as np

from pointviewer import paging
from pointviewer.cloud import INSTANCE, PointCloud
from pointviewer.formats import arrays, roles
from pointviewer.formats.chunks import chunks, fits, record_blocks
from pointviewer.formats.datasets.companions import KITTI_LABEL
from pointviewer.formats.export import WRITING, check_labels, layout_of
from pointviewer.formats.refusals import Refusal, check_count, naming
from pointviewer.formats.table import could_be_labels
from pointviewer.progress import Progress, silent

KITTI_RANGE = (0, 0xFFFF)
_LIDARSEG, _ARRAY = ".bin", ".npy"
_RANGES = {KITTI_LABEL: KITTI_RANGE, _LIDARSEG: (0, 0xFF)}
# The lower half of each entry is the class, and the upper half tells one object from the next.
_KITTI_RECORD = np.dtype([("label", "<u2"), (INSTANCE, "<u2")])


def is_kitti(path: Path) -> bool:
    return path.suffix.lower() == KITTI_LABEL


def range_of(path: Path) -> tuple[int, int]:
    """The least and the greatest label that a label file of this name holds."""
    return _RANGES.get(path.suffix.lower(), (-(2**63), 2**63 - 1))


def instance_field(cloud: PointCloud) -> str | None:
    """The field that a .label file takes as its object ids."""
    ids = cloud.instances if cloud.labels is not None else None
    return cloud.instance_field if ids is not None and fits(ids, np.uint16) else None


def _read(path: Path, progress: Progress) -> tuple[np.ndarray, np.ndarray | None]:
    size, suffix = path.stat().st_size, path.suffix.lower()
    if suffix == KITTI_LABEL:
        if size % _KITTI_RECORD.itemsize:
            raise Refusal("is cut off, or no KITTI label file: its size is not a multiple of 4 bytes")
        check_count(size // _KITTI_RECORD.itemsize)
        records = _records(path, _KITTI_RECORD)
        ids = paging.copy(records[INSTANCE]) if paging.extremes(records[INSTANCE])[1] else None
        return paging.copy(records["label"], np.int32), ids
    if suffix == _LIDARSEG:
        check_count(size)
        labels = _records(path, np.dtype(np.uint8))
    elif suffix == _ARRAY:
        labels = arrays.first_column(arrays.mapped(path))
        if not could_be_labels(labels) or paging.anywhere(len(labels), lambda rows: np.isnan(labels[rows])):
            raise Refusal("holds values that are not whole numbers")
    else:
        from pointviewer.formats.text.seg import read_seg

        labels = read_seg(path, progress)
    dtype = np.int32 if labels.itemsize < 4 or fits(labels, np.int32) else np.int64
    return paging.copy(np.asarray(labels), dtype), None


def _records(path: Path, record: np.dtype) -> np.ndarray:
    with path.open("rb") as stream:
        count = path.stat().st_size // record.itemsize
        return paging.joined(record_blocks(stream, record, chunks(count)), count, record)


def read_label_file(path: str | Path) -> np.ndarray:
    """The labels in a label file of any kind, without its cloud."""
    with naming(path := Path(path)):
        return _read(path, silent)[0]


def read_ids(path: Path) -> np.ndarray:
    """The object ids in a label file; none at all if it has no objects."""
    with naming(path):
        ids = _read(path, silent)[1]
    return np.empty(0, np.uint16) if ids is None else ids


def count_labels(path: Path) -> int:
    return len(read_label_file(path))


def read_labels(
    path: Path, cloud_name: str, count: int, progress: Progress
) -> tuple[np.ndarray, np.ndarray | None]:
    """The labels, and the object ids if the file has any."""
    labels, instances = _read(path, progress)
    if len(labels) != count:
        raise Refusal(f"has {len(labels)} labels, but {cloud_name} has {count} points")
    return labels, instances


def attach_labels(cloud: PointCloud, path: Path, progress: Progress) -> None:
    cloud.labels, instances = read_labels(path, cloud.name, len(cloud), progress)
    if instances is not None and (source := cloud.source) and (layout := layout_of(cloud)):
        layout.instance_field = roles.unused_name(INSTANCE, [*layout.types, *cloud.fields])
        cloud.fields[layout.instance_field] = instances
        source.instance_field, source.no_instance, source.instance_offset = layout.instance_field, 0, 0


def write_labels(
    stream: BinaryIO, path: Path, cloud: PointCloud, labels: np.ndarray, progress: Progress
) -> None:
    suffix = path.suffix.lower()
    check_labels(labels, range_of(path), "a KITTI .label file" if is_kitti(path) else "this label file")
    if suffix == _ARRAY:
        return arrays.write_column(stream, path, labels)
    instances = cloud.instances if is_kitti(path) and instance_field(cloud) else None
    for part in chunks(len(labels), progress, WRITING):
        if suffix == KITTI_LABEL:
            records = np.zeros(part.stop - part.start, _KITTI_RECORD)
            records["label"] = labels[part]
            records[INSTANCE] = 0 if instances is None else instances[part]
            stream.write(records.tobytes())
        elif suffix == _LIDARSEG:
            stream.write(labels[part].astype(np.uint8).tobytes())
        else:
            from pointviewer.formats.text import rows

            stream.write(rows.format_rows([labels[part]]))
