"""Files of labels alone: ShapeNet's .seg, a number a line, and SemanticKITTI's binary .label."""

import codecs
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pointviewer.cloud import PointCloud
from pointviewer.formats import roles
from pointviewer.formats.chunks import chunks, first_fit, fits, is_scalar
from pointviewer.formats.datasets.companions import KITTI_LABEL
from pointviewer.formats.export import WRITING, check_labels, layout_of
from pointviewer.formats.refusals import Refusal, excerpt
from pointviewer.formats.table import READING, adopt_instances, could_be_labels
from pointviewer.formats.text.dialect import Dialect
from pointviewer.formats.text.lines import LineReader, Lines
from pointviewer.progress import Progress

KITTI_RANGE = (0, 0xFFFF)
_INSTANCE = "instance"
# The lower half of each entry is the class, and the upper half tells one object from the next.
_KITTI_RECORD = np.dtype([("label", "<u2"), (_INSTANCE, "<u2")])


def is_kitti(path: Path) -> bool:
    return path.suffix.lower() == KITTI_LABEL


def instance_field(cloud: PointCloud) -> str | None:
    """The field that a .label file takes as its instance ids."""
    layout = layout_of(cloud)
    name = (layout.instance_field if layout else None) or _INSTANCE
    values = cloud.fields.get(name)
    held = cloud.labels is not None and values is not None and is_scalar(values) and fits(values, np.uint16)
    return name if held else None


def read_labels(
    path: Path, cloud_name: str, count: int, progress: Progress
) -> tuple[np.ndarray, np.ndarray | None]:
    """The labels, and the instance ids if the file has any."""
    instances = None
    if is_kitti(path):
        found, surplus = divmod(path.stat().st_size, _KITTI_RECORD.itemsize)
        if surplus:
            raise Refusal("is cut off, or no KITTI label file: its size is not a multiple of 4 bytes")
        records = np.fromfile(path, _KITTI_RECORD, min(found, count))
        labels = records["label"].astype(np.int32)
        instances = records[_INSTANCE].copy() if records[_INSTANCE].any() else None
    else:
        labels, found = _read_seg(path, count, progress)
    if found != count:
        raise Refusal(f"has {found} labels, but {cloud_name} has {count} points")
    return labels, instances


def attach_labels(cloud: PointCloud, path: Path, progress: Progress) -> None:
    cloud.labels, instances = read_labels(path, cloud.name, len(cloud), progress)
    if instances is not None and (layout := layout_of(cloud)):
        layout.instance_field = roles.unused_name(_INSTANCE, layout.types)
        cloud.fields[layout.instance_field] = instances
        assert cloud.source
        adopt_instances(cloud.source, layout.instance_field, instances)


def _read_seg(path: Path, count: int, progress: Progress) -> tuple[np.ndarray, int]:
    labels, found = np.empty(count, np.int32), 0
    with path.open("rb") as stream:
        stream.seek(3 if stream.read(3) == codecs.BOM_UTF8 else 0)
        for block in LineReader(stream, 0, progress, READING).blocks():
            values = _parse_seg(block)
            if first_fit(values, labels.dtype) is None:
                labels = labels.astype(np.int64)
            labels[found : found + len(values)] = values[: max(0, count - found)]
            found += len(values)
    return labels, found


def _parse_seg(block: Lines) -> np.ndarray:
    from pointviewer.formats.text import rows

    if (parsed := rows.parse_plain(block, Dialect(), [np.dtype("i8")])) and parsed[0].dtype.kind == "i":
        return parsed[0]
    is_row = block.filled() & ~rows.comments(block)
    if block.first_number == 1 and roles.label_names([block.line(0).decode(errors="replace")]):
        is_row[0] = False
    dialect = Dialect(decimal="," if rows.matching(block, ",")[is_row].any() else ".")
    is_long = rows.matching(block, r"^\s*-?\d{16,}\s*$").any()
    (values,) = rows.parse_rows(block, is_row, dialect, [np.dtype("i8" if is_long else "f8")])
    if not could_be_labels(values) or np.isnan(values).any():
        index = next(
            at
            for at, value in zip(np.flatnonzero(is_row), values, strict=True)
            if value % 1 != 0 or abs(value) > 2**53
        )
        raise Refusal(
            f"line {block.first_number + index}: {excerpt(block.line(index))} is not a whole number"
        )
    return values


def write_labels(
    stream: BinaryIO, path: Path, cloud: PointCloud, labels: np.ndarray, progress: Progress
) -> None:
    if is_kitti(path):
        check_labels(labels, KITTI_RANGE, "a KITTI .label file")
        instances = instance_field(cloud)
        for part in chunks(len(labels), progress, WRITING):
            records = np.zeros(part.stop - part.start, _KITTI_RECORD)
            records["label"] = labels[part]
            records[_INSTANCE] = cloud.fields[instances][part] if instances else 0
            stream.write(records.tobytes())
    else:
        from pointviewer.formats.text import rows

        for part in chunks(len(labels), progress, WRITING):
            stream.write(rows.format_rows([labels[part]]))
