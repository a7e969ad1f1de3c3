"""LAS and LAZ. Scale, offset, records and extra bytes go back as they came."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import laspy
import numpy as np

from pointviewer.formats.chunks import chunks, skimmed_records
from pointviewer.formats.las.container import (
    Container,
    chunk_starts,
    point_blocks,
    read_container,
    read_front,
)
from pointviewer.formats.las.dimensions import CLASSIFICATION, RAW_AXES, PointFormat
from pointviewer.formats.las.moving import moved_header
from pointviewer.formats.las.records import crs_in, remarks_in, was_erased
from pointviewer.formats.las.writing import write
from pointviewer.formats.refusals import check_count
from pointviewer.formats.table import READING, Layout, Table, could_be_labels
from pointviewer.progress import Progress

__all__ = [
    "first_points",
    "has_label_field",
    "label_range",
    "moved_header",
    "read",
    "read_remarks",
    "skim_points",
    "write",
]

_PEEKED_POINTS, _SKIMMED_RUN = 10_000, 100
_COPC = b"copc"


def read_remarks(path: Path) -> list[str]:
    with path.open("rb") as stream:
        return remarks_in(read_front(stream))


def _records(stream: BinaryIO, container: Container, blocks: Iterator[slice]) -> Iterator[np.ndarray]:
    record = PointFormat(container).record
    return (np.frombuffer(data, record) for data in point_blocks(stream, container, blocks))


def _fill_points(points: np.ndarray, records: np.ndarray, container: Container) -> np.ndarray:
    scales, offsets = container.header["scales"], container.header["offsets"]
    with np.errstate(all="ignore"):
        for axis, name in enumerate(RAW_AXES):
            points[:, axis] = records[name] * scales[axis] + offsets[axis]
    return points


def _first_records(stream: BinaryIO, container: Container, count: int) -> np.ndarray:
    (records,) = _records(stream, container, iter([slice(0, min(container.count, count))]))
    return records


def first_points(stream: BinaryIO, container: Container, count: int) -> np.ndarray:
    """(at most `count`, 3)."""
    records = _first_records(stream, container, count)
    return _fill_points(np.empty((len(records), 3)), records, container)


def has_label_field(path: Path) -> bool:
    """Every LAS file has a classification, so the first points have to show whether it is in use."""
    with path.open("rb") as stream:
        container = read_container(stream)
        point_format, records = PointFormat(container), _first_records(stream, container, _PEEKED_POINTS)
    in_use = (point_format.dimensions[CLASSIFICATION].read(records) > 1).any()
    return bool(in_use or (point_format.label_extras and not was_erased(container)))


def _label_name(table: Table, point_format: PointFormat, container: Container) -> str:
    """The classification, unless it never said anything and extra bytes are named as labels."""
    names = [] if was_erased(container) else point_format.taken_for_labels(table.columns[CLASSIFICATION])
    return next((name for name in names if could_be_labels(table.columns[name])), CLASSIFICATION)


def read(path: Path, columns: Sequence[str] | None, progress: Progress) -> Table:
    with path.open("rb") as stream:
        container = read_container(stream)
        point_format, count = PointFormat(container), container.count
        check_count(count)
        dimensions = point_format.dimensions
        types = {name: dimension.value_type for name, dimension in dimensions.items()}
        table = Table(count, types, RAW_AXES, sparse=True)  # most flags are zero throughout
        blocks = _records(stream, container, chunks(count, progress, READING))
        for rows, records in zip(chunks(count), blocks, strict=True):
            _fill_points(table.points[rows], records, container)
            for name in dimensions.keys() - RAW_AXES:
                with np.errstate(invalid="ignore"):
                    table.put(name, rows, dimensions[name].read(records))
            table.note_read(rows)
    table.label_name, table.remarks = _label_name(table, point_format, container), remarks_in(container)
    table.layout.header, table.crs = container, crs_in(container)
    table.layout.frozen = container.find((_COPC, 1)) is not None
    container.remove(_COPC)
    return table


def skim_points(path: Path) -> Iterator[np.ndarray]:
    with path.open("rb") as stream:
        container = read_container(stream)
        record, start = PointFormat(container).record, int(container.header["points_at"])
        if container.find((_COPC, 1)) is not None:
            yield from _octree_levels(path)
            return
        runs: Iterator[np.ndarray]
        if container.is_compressed:
            runs = (np.frombuffer(data, record) for data in chunk_starts(stream, container, _SKIMMED_RUN))
        else:
            runs = skimmed_records(stream, start, record, container.count)
        for records in runs:
            yield _fill_points(np.empty((len(records), 3)), records, container)


def _octree_levels(path: Path) -> Iterator[np.ndarray]:
    """The top levels of a COPC file's index, each an even sample that is four times as dense as the last."""
    with suppress(Exception), laspy.CopcReader.open(path) as reader:  # laspy refuses some sound files
        for level in range(12):
            points = reader.query(level=level)
            yield np.column_stack([points.x, points.y, points.z])


def label_range(layout: Layout, name: str) -> tuple[int, int]:
    dimension = PointFormat(layout.header).dimensions.get(name)
    return dimension.whole_range() if dimension else (-(2**63), 2**63 - 1)
