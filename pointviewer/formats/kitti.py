"""KITTI scans: float32 x, y, z and intensity, without a header."""

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pointviewer.formats import roles
from pointviewer.formats.chunks import is_scalar
from pointviewer.formats.export import Column, Export
from pointviewer.formats.label_files import instance_field
from pointviewer.formats.refusals import Refusal, check_count
from pointviewer.formats.table import Table
from pointviewer.progress import Progress

_FLOAT = np.dtype("<f4")
_MOST_ROUNDING = 0.0005


def _column_names(path: Path) -> list[str]:
    # nuScenes names its scans .pcd.bin, and adds the number of the beam.
    return [*roles.AXES, "intensity", *(["ring"] if path.name.lower().endswith(".pcd.bin") else [])]


def has_label_field(path: Path) -> bool:
    return False


def read(path: Path, columns: Sequence[str] | None, progress: Progress) -> Table:
    names = _column_names(path)
    if columns:
        names = roles.stated_names(columns, [roles.unnamed(index) for index in range(len(columns))])
    record = np.dtype([(name, _FLOAT) for name in names])
    count, surplus = divmod(path.stat().st_size, record.itemsize)
    if surplus:
        raise Refusal(
            f"is cut off, or no KITTI scan: its size is not a multiple of {record.itemsize} bytes a point"
        )
    check_count(count)
    table = Table(count, dict.fromkeys(names, _FLOAT), roles.AXES)
    with path.open("rb") as stream:
        table.read_records(stream, record, progress)
    table.stated = bool(columns)
    table.layout.frozen = True
    return table


def write(stream: BinaryIO, export: Export) -> None:
    cloud = export.cloud
    if not len(cloud):
        raise Refusal("a KITTI scan without points would be an empty file; write .ply instead")
    if (error := export.float32_error()) > _MOST_ROUNDING:
        raise Refusal(f"KITTI's float32 would move points by up to {error:.2g}; write .ply or .las instead")
    if error:
        export.notes.append(f"Coordinates were rounded to float32, by at most {error:.1g}.")
    columns = [Column(name, values, _FLOAT) for name, values in zip(roles.AXES, cloud.points.T, strict=True)]
    left = {name: values for name, values in cloud.fields.items() if name != instance_field(cloud)}
    for wanted in _column_names(export.path)[3:]:
        name = next(
            (name for name in left if roles.plain_name(name) == wanted and is_scalar(left[name])), None
        )
        columns.append(Column(wanted, left.pop(name) if name else np.zeros(len(cloud), _FLOAT), _FLOAT))
    homeless = [*(["colors"] if cloud.colors is not None else []), *left]
    export.leave_out(homeless, "a KITTI scan holds only x, y, z and intensity", ".ply")
    export.write_records(stream, columns)
