"""A file's columns as they are read, and the step that makes a cloud of them."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np

from pointviewer import paging
from pointviewer.cloud import INSTANCE, PointCloud, Source
from pointviewer.crs import Crs
from pointviewer.formats import roles
from pointviewer.formats.chunks import (
    LARGEST_EXACT,
    chunks,
    first_fit,
    fits,
    is_scalar,
    record_blocks,
)
from pointviewer.formats.colors import ColorCoding, decode_colors
from pointviewer.formats.datasets.companions import existing_companions
from pointviewer.formats.guessing import guessed_names, name_label_columns
from pointviewer.formats.refusals import Refusal
from pointviewer.progress import Progress, in_chunks

ByteOrder = Literal["<", ">", "="]

READING = "Reading"
_READ_BYTES = 1 << 21
# Is given the points of a long file as they are read, and the count of them all.
onlooker: ContextVar[Callable[[np.ndarray, int], None] | None] = ContextVar("onlooker", default=None)


@dataclass
class Layout:
    """What a file held beyond its cloud's arrays: `Source.details`."""

    # Every column in file order, with the type that the file gives it.
    types: dict[str, np.dtype]
    axes: roles.Triple
    header: Any = None  # the format module's own record
    color: tuple[str, ...] = ()
    color_coding: ColorCoding | None = None
    nan_label: int | None = None  # the label that stands for NaN in a float label field
    instance_field: str | None = None  # the field that came from the upper half of a .label file
    apart: list[str] = field(default_factory=list)  # the fields that came from a .fields file
    scan_field: str | None = None  # the field that numbers the file's scans, and is no column of it
    named: bool = True  # whether the file names its columns, and so can take a new one
    labels_guessed: bool = False  # whether the label column was told by its values
    # What only this format can hold, in words; other formats report it as left behind.
    extras: list[str] = field(default_factory=list)
    frozen: bool = False  # whether rewriting the file would lose something, such as the index of a COPC file
    count: int = 0
    landmarks: bytes = b""
    stamps: dict[Path, tuple[int, ...] | None] = field(default_factory=dict)

    def describes(self, cloud: PointCloud) -> bool:
        """Whether the cloud's points are still the file's, neither moved nor merged."""
        return len(cloud) == self.count and landmarks_of(cloud.points) == self.landmarks


def landmarks_of(points: np.ndarray) -> bytes:
    return paging.every(points, len(points) // 256 + 1).tobytes()


class Table:
    """Named columns of one length. The three coordinate columns are views of `points`."""

    def __init__(
        self,
        count: int,
        types: Mapping[str, np.dtype],
        axes: roles.Triple | None = None,
        sparse: bool = False,
    ) -> None:
        """The columns of a `sparse` table take no room until `put` gives them something other than zero."""
        axes = axes or roles.axis_names(types)
        if axes is None:
            raise Refusal(f"has no x, y and z among its fields ({', '.join(types) or 'none'})")
        if odd := [name for name in axes if types[name].kind not in "iuf"]:
            raise Refusal(f"its coordinate {odd[0]} is not a single number")
        self.layout = Layout(
            {name: dtype.newbyteorder("=") if dtype.kind != "T" else dtype for name, dtype in types.items()},
            axes,
        )
        self.points = paging.zeros((count, 3))
        blank = np.zeros if sparse else paging.zeros
        self.columns = {
            name: self.points[:, axes.index(name)] if name in axes else blank(count, dtype)
            for name, dtype in self.layout.types.items()
        }
        self._unwritten = set(self.columns) if sparse else set()
        self.colors: np.ndarray | None = None  # set by formats that pack a color into one column
        self.file_names: list[str] | None = None  # set where the file's names differ from the columns'
        self.stated = False  # whether the user gave the roles, so that no name is to be interpreted
        self.label_name: str | None = None  # set by formats that have a fixed place for labels
        self.no_instance = 0  # set by formats that mark points of no object otherwise
        self.scans: np.ndarray | None = None
        self.remarks: list[str] = []
        self.crs: Crs | None = None
        self.stations: np.ndarray | None = None

    def read_records(self, stream: BinaryIO, record: np.dtype, progress: Progress) -> None:
        """Fill the table from fixed-size binary records."""
        count, step = len(self.points), _READ_BYTES // record.itemsize + 1
        blocks = record_blocks(stream, record, in_chunks(count, step, progress, READING))
        for rows, records in zip(in_chunks(count, step), blocks, strict=True):
            with np.errstate(invalid="ignore"):
                for name, column in self.columns.items():
                    column[rows] = records[name]
            self.note_read(rows)

    def put(self, name: str, rows: slice, values: np.ndarray) -> None:
        if values.any():
            if name in self._unwritten:
                self._unwritten.remove(name)
                self.columns[name] = paging.zeros(self.columns[name].shape, self.columns[name].dtype)
            self.columns[name][rows] = values

    def note_read(self, rows: slice) -> None:
        if (show := onlooker.get()) and paging.is_long(len(self.points)):
            show(self.points[rows], len(self.points))

    def store(self, start: int, parsed: Mapping[str, np.ndarray]) -> None:
        """Fill rows from `start` on. A new column starts as bytes, and one of integers widens as it must."""
        for name, values in parsed.items():
            column = self.columns[name] if name in self.columns else paging.zeros(len(self.points), np.uint8)
            if column.dtype.kind in "iu" and name not in self.layout.axes:
                dtype = np.promote_types(
                    first_fit(values, column.dtype, np.int32) or values.dtype, column.dtype
                )
                if dtype != column.dtype:
                    column, narrow = paging.zeros(len(column), dtype), column
                    for rows in chunks(start):
                        column[rows] = narrow[rows]
                self.columns[name], self.layout.types[name] = column, dtype
            column[start : start + len(values)] = values
        self.note_read(slice(start, start + len(values)))

    def shorten(self, count: int) -> None:
        self.points = self.points[:count]
        self.columns = {name: values[:count] for name, values in self.columns.items()}

    def add_scan_numbers(self, starts: Sequence[int]) -> None:
        """Keep which scan each point is from, if there are several."""
        if len(starts) > 1:
            self.layout.scan_field = roles.unused_name("scan", self.columns)
            self.scans = scan_numbers(starts, len(self.points))

    def rename(self, names: Sequence[str]) -> None:
        layout, new = self.layout, dict(zip(self.columns, names, strict=True))
        self.file_names = self.file_names or list(self.columns)
        self.columns = {new[name]: values for name, values in self.columns.items()}
        layout.types = {new[name]: dtype for name, dtype in layout.types.items()}
        layout.axes = (new[layout.axes[0]], new[layout.axes[1]], new[layout.axes[2]])

    def name_by_values(self, path: Path, scanner_style: bool = False, find_labels: bool = True) -> None:
        """Name the columns of a file that does not, by the rules in `guessing`."""
        names, axes = list(self.columns), self.layout.axes
        after = max(map(names.index, axes)) + 1
        values = list(self.columns.values())[after:]
        guessed = guessed_names(values, scanner_style)
        if (
            find_labels
            and guessed[-1:] == [None]
            and could_be_labels(values[-1][:100])
            and not existing_companions(path)
        ):
            self.layout.labels_guessed = name_label_columns(guessed, self.points, values, path)
        first = [roles.AXES[axes.index(name)] if name in axes else name for name in names[:after]]
        self.rename([*first, *(guess or name for guess, name in zip(guessed, names[after:], strict=True))])

    def to_cloud(
        self, path: Path, format_name: str, label_field: str | None = None, may_be_new: bool = False
    ) -> PointCloud:
        layout = self.layout
        layout.count, layout.landmarks = len(self.points), landmarks_of(self.points)
        fields = {name: values for name, values in self.columns.items() if name not in layout.axes}
        scalars = [name for name, values in fields.items() if is_scalar(values)]
        channels = roles.color_names(set(scalars) & set(roles.CHANNELS) if self.stated else scalars)
        if self.colors is None and channels:
            layout.color = channels
            self.colors, layout.color_coding = decode_colors([fields.pop(name) for name in channels])
        in_file = {name.lower() for name in (*layout.types, *(self.file_names or ()))}
        new_name = label_field if may_be_new and label_field and label_field.lower() not in in_file else None
        label_name, labels = None if new_name else self._label_name(path, fields, label_field), None
        if label_name:
            labels, layout.nan_label = _as_labels(fields.pop(label_name))
        source = Source(path, format_name, None, label_name, self._roles(fields, label_name), layout)
        source.label_field, source.remarks, source.crs = new_name or label_name, self.remarks, self.crs
        source.stations = self.stations
        find_instances(source, fields, self.no_instance)
        if layout.scan_field and self.scans is not None:
            fields[layout.scan_field] = self.scans
        return PointCloud(self.points, self.colors, labels, fields, source)

    def _label_name(self, path: Path, fields: dict[str, np.ndarray], wanted: str | None) -> str | None:
        if not wanted and self.stated:
            wanted = "label" if "label" in fields else None
        elif not wanted:
            named = [name for name in roles.label_names(fields) if could_be_labels(fields[name])]
            gives_way = named and not roles.label_names(named, usual_only=True) and existing_companions(path)
            return self.label_name or (named[0] if named and not gives_way else None)
        if wanted is None:
            return None
        spellings = dict(zip(self.file_names or (), self.columns, strict=False))
        spellings |= {name.lower(): name for name in fields}
        name = wanted if wanted in fields else spellings.get(wanted) or spellings.get(wanted.lower())
        if name is None or name not in fields:
            raise Refusal(
                f"has no field {wanted!r} for the labels; its fields are: {', '.join(fields) or 'none'}"
            )
        if not could_be_labels(fields[name]):
            raise Refusal(
                f"the field {wanted!r} cannot hold the labels: not all its values are whole numbers"
            )
        return name

    def _roles(self, fields: dict[str, np.ndarray], label_name: str | None) -> list[tuple[str, str]]:
        layout = self.layout
        role = {name: "intensity" for name in fields if roles.plain_name(name) == "intensity"}
        role |= zip(roles.normal_names(fields) or (), roles.NORMAL, strict=False)
        role |= zip(layout.color, roles.CHANNELS if len(layout.color) == 3 else ["color"], strict=False)
        role |= zip(layout.axes, roles.AXES, strict=True)
        role |= dict.fromkeys(roles.instance_names(fields)[:1], "instance")
        role[label_name or ""] = "label"
        names = zip(self.file_names or layout.types, layout.types, strict=True)
        return [(in_file, role.get(name, "field")) for in_file, name in names]


def scan_numbers(starts: Sequence[int], count: int) -> np.ndarray:
    """(count,) numbers from 0, given the row at which each scan starts."""
    numbers = paging.zeros(count, np.min_scalar_type(len(starts)))
    for rows in chunks(count):
        numbers[rows] = np.searchsorted(starts, np.arange(rows.start, rows.stop), "right") - 1
    return numbers


def find_instances(source: Source, fields: Mapping[str, np.ndarray], no_instance: int = 0) -> None:
    """Note which field holds object ids. Where a negative value means "no object", 0 is an object too."""
    name = next((name for name in roles.instance_names(fields) if could_be_labels(fields[name])), None)
    source.instance_field, source.no_instance = name or (INSTANCE if no_instance else None), no_instance
    if name:
        source.no_instance = int(min(no_instance, paging.extremes(fields[name])[0]))
        source.instance_offset = int(source.no_instance < 0 and has_zero(fields[name]))


def has_zero(values: np.ndarray) -> bool:
    return paging.anywhere(len(values), lambda rows: values[rows] == 0)


def could_be_labels(values: np.ndarray) -> bool:
    """Whether these are whole numbers, or NaN, as CloudCompare marks points without a value."""
    if not is_scalar(values):
        return False
    if values.dtype.kind != "f":
        return values.dtype != np.uint64 or fits(values, np.int64)
    parts = (values[rows] for rows in chunks(len(values)))
    with np.errstate(invalid="ignore", over="ignore"):
        return all(
            np.all(np.isnan(part) | ((part == np.rint(part)) & (np.abs(part) <= float(LARGEST_EXACT))))
            for part in parts
        )


def _as_labels(values: np.ndarray) -> tuple[np.ndarray, int | None]:
    """Signed labels, and the label given to NaN: 0, or else one below all those that the file uses."""
    low, high = paging.extremes(values)
    nan_label = None
    if values.dtype.kind == "f" and paging.anywhere(len(values), lambda rows: np.isnan(values[rows])):
        nan_label = int(low) - 1 if has_zero(values) else 0
        low = min(low, nan_label)
    dtype = np.int32 if low >= -(2**31) and high < 2**31 else np.int64
    if nan_label is None:
        return values if values.dtype == dtype else paging.copy(values, dtype), None
    return paging.computed(
        len(values), lambda rows: np.where(np.isnan(values[rows]), nan_label, values[rows]).astype(dtype)
    ), nan_label
