"""Raw records without a header: KITTI's float32 x, y, z and intensity, and the like with other widths."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pointviewer.errors import PointViewerError
from pointviewer.formats import roles
from pointviewer.formats.chunks import first_fit, fits, is_scalar
from pointviewer.formats.datasets.companions import KITTI_LABEL, existing_companions, layout_folder
from pointviewer.formats.datasets.nuscenes import LIDARSEG_ENDING
from pointviewer.formats.export import Column, Export, label_refusal
from pointviewer.formats.guessing import guessed_names
from pointviewer.formats.label_files import count_labels
from pointviewer.formats.record_width import FLOAT32, FLOAT64, Sample, evident_width, number_type
from pointviewer.formats.refusals import ColumnsUnclear, Refusal, check_count
from pointviewer.formats.table import Table
from pointviewer.progress import Progress, silent

# One of these may stand before the roles in `columns`.
NUMBER_TYPES: dict[str, np.dtype] = {"float32": FLOAT32, "float64": FLOAT64}
_USUAL_WIDTHS = range(3, 8)
_MAX_ROUNDING = 0.0005
_PEEKED_ROWS = 20_000


def _is_nuscenes(path: Path) -> bool:
    return path.name.lower().endswith(".pcd.bin")


def _scan_columns(path: Path) -> list[str]:
    # nuScenes adds the number of the beam.
    return [*roles.AXES, "intensity", *(["ring"] if _is_nuscenes(path) else [])]


def _label_count(path: Path) -> int | None:
    with suppress(PointViewerError):
        return next(map(count_labels, existing_companions(path)), None)
    return None


def _likeliest_width(path: Path, sample: Sample, total: int) -> int | None:
    """Where the numbers do not show it: from the labels, the other files of the folder, or custom."""
    fitting = [width for width in _USUAL_WIDTHS if total % width == 0]
    if (count := _label_count(path)) and total / count in fitting:
        return total // count
    usual = len(_scan_columns(path)) if sample.values.dtype == FLOAT32 else 0
    if usual and (_is_nuscenes(path) or layout_folder(path.parent)):
        return usual
    totals = {
        other.stat().st_size / sample.values.itemsize
        for other in islice(filter(Path.is_file, path.parent.glob("*.bin")), 50)
    }
    shared = [width for width in fitting if not any(other % width for other in totals)]
    if len(fitting) == 1 or (len(shared) == 1 and len(totals) > 2):
        return (shared or fitting)[0]
    intensity = sample.column(3, 4)
    if usual in fitting and (total <= 64 or np.all((intensity >= 0) & (intensity <= 1))):
        return usual
    return None if fitting else usual or 3


def _could_be_two_points(sample: Sample) -> bool:
    """Whether the last three of six numbers are no color or normal, and spread like the first three."""
    starts = np.flatnonzero(sample.places[0, :-5] % 6 == 0)
    columns = [np.nan_to_num(sample.values[0, starts + index]) for index in range(6)]
    first, last = (np.std(triple, axis=1).max() for triple in (columns[:3], columns[3:]))
    return guessed_names(columns[3:]) == [None] * 3 and first / 8 < last < first * 8


def _record(path: Path) -> tuple[np.dtype, int]:
    """The type of the file's numbers, and how many of them make a point."""
    if path.name.lower().endswith(LIDARSEG_ENDING):
        raise Refusal("holds labels, one byte a point, and no coordinates; open the scan that it belongs to")
    size, layout = path.stat().st_size, layout_folder(path.parent)
    with suppress(OSError):
        if layout and (layout / (path.stem + KITTI_LABEL)).stat().st_size * 4 == size:
            return FLOAT32, 4  # a labeled scan of KITTI's, which needs no closer look
    with path.open("rb") as stream:
        dtype = number_type(stream, size)
        if (width := evident_width(sample := Sample(stream, size, dtype, 4))) is None:
            width = evident_width(sample := Sample(stream, size, dtype, 40))
    if not sample.has_coordinates(width or 3):
        raise Refusal("holds no coordinates as floats or doubles; if it holds labels, open their scan")
    total = size // dtype.itemsize
    # Three numbers and three more of the same kind look like two points.
    if width in (3, 6) and (count := _label_count(path)) and total / count in (3, 6):
        width = total // count
    elif width == 6 and _could_be_two_points(sample):
        raise ColumnsUnclear(
            f"{path}: could hold 3 or 6 numbers a point; state its columns, as in --columns x,y,z"
        )
    if (width := width or _likeliest_width(path, sample, total)) is None:
        fitting = " or ".join(str(width) for width in _USUAL_WIDTHS if total % width == 0)
        raise ColumnsUnclear(
            f"{path}: could hold {fitting} numbers a point, and its values do not tell which; "
            "state its columns, as in --columns x,y,z,intensity"
        )
    return dtype, width


def _record_and_count(path: Path, columns: Sequence[str] | None) -> tuple[np.dtype, int]:
    size = path.stat().st_size
    if columns:
        with path.open("rb") as stream:
            dtype = NUMBER_TYPES.get(columns[0], number_type(stream, size))
        columns = columns[1:] if columns[0] in NUMBER_TYPES else columns
        names = roles.stated_names(columns, [roles.unnamed(index) for index in range(len(columns))])
    else:
        dtype, width = _record(path)
        names = [*roles.AXES, *map(roles.unnamed, range(3, width))]
    record = np.dtype([(name, dtype) for name in names])
    count, surplus = divmod(size, record.itemsize)
    if surplus:
        raise Refusal(
            f"is cut off, or no scan: its size is not a multiple of {record.itemsize} bytes a point"
        )
    return record, count


def _table(path: Path, columns: Sequence[str] | None, progress: Progress, limit: int | None = None) -> Table:
    record, count = _record_and_count(path, columns)
    check_count(count)
    table = Table(min(count, limit or count), dict.fromkeys(record.names or (), record[0]), roles.AXES)
    with path.open("rb") as stream:
        table.read_records(stream, record, progress)
    table.stated, table.layout.named = bool(columns), False
    if not columns:
        _name_columns(table, path)
    return table


def _name_columns(table: Table, path: Path) -> None:
    table.name_by_values(path, find_labels=not _is_nuscenes(path) and len(table.columns) > 4)
    names = list(table.columns)
    if names[3:4] == [roles.unnamed(3)]:
        names[3] = "intensity"
    if names[4:] == [roles.unnamed(4)] and (_is_nuscenes(path) or fits(table.columns[names[4]], np.uint8)):
        names[4] = "ring"
    table.rename(names)
    table.file_names = None


def read(path: Path, columns: Sequence[str] | None, progress: Progress) -> Table:
    return _table(path, columns, progress)


def has_label_field(path: Path) -> bool:
    return not _is_nuscenes(path) and _record(path)[1] > 4 and "label" in _table(path, None, silent).columns


def holds_points(path: Path) -> bool:
    with suppress(ColumnsUnclear):
        _record(path)
    return True


def possible_columns(path: Path) -> list[list[str]]:
    """Each reading that the file's size allows, the likeliest first."""
    size = path.stat().st_size
    with path.open("rb") as stream:
        likeliest = number_type(stream, size)
    readings = [
        [dtype.name, *roles.AXES, *["intensity"][: width - 3], *["field"] * (width - 4)]
        for dtype in dict.fromkeys([likeliest, *NUMBER_TYPES.values()])
        for width in _USUAL_WIDTHS
        if size % (width * dtype.itemsize) == 0
    ]
    with suppress(Refusal, ColumnsUnclear):
        names = _table(path, None, silent, _PEEKED_ROWS).columns
        found = [likeliest.name, *names]
        return [found, *(other for other in readings if (other[0], len(other)) != (found[0], len(found)))]
    return readings


def preview(path: Path, count: int, columns: Sequence[str] | None) -> tuple[list[str], list[list[str]]]:
    if not (columns := columns or next(iter(possible_columns(path)), None)):
        raise Refusal("is cut off, or no scan: its size fits no number of floats a point")
    table = _table(path, columns, silent, count)
    cells = [list(map(str, table.columns[name].astype(dtype))) for name, dtype in table.layout.types.items()]
    return list(columns[-len(cells) :]), [list(row) for row in zip(*cells, strict=True)]


def _own_columns(export: Export) -> list[Column]:
    """The source's record, in which every number has one type."""
    assert export.own
    record = export.own.types
    dtype, labels = record[export.own.axes[0]], export.cloud.labels
    fields = [column for column in export.fields() if column.name in record]
    columns = {column.name: column for column in (*export.coordinates(dtype), *export.colors(), *fields)}
    if labels is not None and export.cloud.source and (name := export.cloud.source.label_field):
        if name not in record:
            raise Refusal(f"has no place for a field {name}; save it as .ply")
        if first_fit(labels, dtype) is None:
            raise label_refusal(labels, f"a column of {dtype}")
        columns[name], export.label_name = Column(name, labels, dtype), name
    for column in export.edits(list(columns.values())):
        if not fits(column.values, dtype):
            raise Refusal(f"a column of {dtype} cannot hold the values of {column.name}")
        column.dtype = dtype
    return [columns[name] for name in record if name in columns]


def _scan_record(export: Export) -> list[Column]:
    columns, fields = export.coordinates(FLOAT32), export.fields()
    for wanted in _scan_columns(export.path)[3:]:
        named = (
            field for field in fields if roles.plain_name(field.name) == wanted and is_scalar(field.values)
        )
        columns.append(next(named, None) or Column(wanted, np.broadcast_to(0.0, len(export.cloud)), FLOAT32))
    return columns


def write(stream: BinaryIO, export: Export) -> None:
    cloud, own = export.cloud, export.own
    if not len(cloud):
        raise Refusal("a KITTI scan without points would be an empty file; write .ply instead")
    # The name of a nuScenes scan, and a data set's folder, promise their own record.
    promised = _is_nuscenes(export.path) or layout_folder(export.path.parent)
    columns = _own_columns(export) if own and (export.in_place or not promised) else []
    if own and len(columns) == len(own.types):
        dtype = own.types[own.axes[0]]
    else:
        columns, dtype = _scan_record(export), FLOAT32
    if dtype == FLOAT32 and (error := export.float32_error()):
        if error > _MAX_ROUNDING:
            raise Refusal(
                f"KITTI's float32 would move points by up to {error:.2g}; write .ply or .las instead"
            )
        export.notes.append(f"Coordinates were rounded to float32, by at most {error:.1g}.")
    held = {column.name for column in columns}
    has_color = cloud.colors is None or (own and own.color and own.color[0] in held)
    homeless = [*([] if has_color else ["colors"]), *(f.name for f in export.fields() if f.name not in held)]
    export.leave_out(homeless, "a KITTI scan holds only x, y, z and intensity", ".ply")
    for column in columns:
        column.dtype = dtype
    export.write_records(stream, columns)
