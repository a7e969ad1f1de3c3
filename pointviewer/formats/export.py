"""A cloud on its way into a file: the columns to write, and what has to be said about them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pointviewer import paging
from pointviewer.cloud import PointCloud
from pointviewer.formats import roles
from pointviewer.formats.chunks import chunks, first_fit, fits, float32_error, is_numeric
from pointviewer.formats.datasets.companions import existing_companions
from pointviewer.formats.guessing import reads_back
from pointviewer.formats.refusals import FieldsNotHeld, Refusal
from pointviewer.formats.table import ByteOrder, Layout
from pointviewer.geometry.meters import meters_per_unit
from pointviewer.progress import Progress, silent

WRITING = "Writing"


@dataclass
class Column:
    """One column of the file. `values` is a view of the cloud, which `part` converts a chunk at a time."""

    name: str
    values: np.ndarray
    dtype: np.dtype
    encode: Callable[[np.ndarray], np.ndarray] | None = None
    shape: tuple[int, ...] = ()  # of one point's entry

    def part(self, rows: slice) -> np.ndarray:
        values = self.encode(self.values[rows]) if self.encode else self.values[rows]
        return values.astype(self.dtype, copy=False)


@dataclass
class Export:
    """What a format's `write` is given."""

    path: Path
    cloud: PointCloud
    own: Layout | None  # the source's layout, if the source has the format being written
    progress: Progress = silent
    drop_fields: bool = False
    labels_inside: bool = True  # False where a companion file takes the labels
    in_place: bool = False  # saving labels, so that nothing else about the file may change
    original: Path | None = None  # when saving labels: the source file, if it is still as it was read
    label_name: str | None = None  # the column that the labels went to
    notes: list[str] = field(default_factory=list)
    remarks: Sequence[str] = ()
    apart: list[str] = field(default_factory=list)  # the fields that go to a .fields file
    omitted: Sequence[str] = ()  # the fields that a label file takes
    saved_fields: Sequence[
        str
    ] = ()  # when saving labels: the fields of whole numbers that are saved with them
    edited: list[Column] = field(default_factory=list)  # those and the labels, as they went into the file

    def reads_back(self, columns: Sequence[Column], scanner_style: bool = False) -> bool:
        """Whether a file of these columns without their names would be read as this cloud."""
        has_label_file = (self.cloud.labels is not None and not self.labels_inside) or existing_companions(
            self.path
        )
        names, values = [column.name for column in columns], [column.values for column in columns]
        return reads_back(
            self.cloud.points, names, values, scanner_style, None if has_label_file else self.path
        )

    def in_source_order(self, columns: Sequence[Column]) -> list[Column]:
        """New columns come last, and new labels after those."""
        known = list(self.own.types) if self.own else []
        last = len(known) + 1
        rank = {self.label_name or "": last} | {name: index for index, name in enumerate(known)}
        return sorted(columns, key=lambda column: rank.get(column.name, last - 1))

    def chunks(self) -> Iterator[slice]:
        return chunks(len(self.cloud), self.progress, WRITING)

    def leave_out(self, names: Sequence[str], cause: str, way_out: str) -> None:
        """Refuse fields that the format has no place for, unless the caller agreed to drop them."""
        if names and not self.drop_fields:
            raise FieldsNotHeld(
                f"{self.path}: {cause}, so it has no place for {', '.join(names)}; "
                f"write {way_out} instead, or drop those fields (convert --drop-fields)"
            )
        if names:
            self.notes.append(f"Left out: {', '.join(names)}.")

    def coordinates(self, dtype: np.dtype | type | None = None) -> list[Column]:
        """x, y and z as `dtype`; by default in the source's types or float32, if that is exact."""
        points, own = self.cloud.points, self.own
        names = own.axes if own else roles.AXES
        types = [own.types[name] if own else np.dtype(np.float32) for name in names]
        if dtype or not all(map(fits, points.T, types)):
            types = [np.dtype(dtype or np.float64)] * 3
        return list(map(Column, names, points.T, types))

    def float32_error(self) -> float:
        """The most that rounding to float32 moves a coordinate; in meters for degrees and feet."""
        return float(max(list(map(float32_error, self.cloud.points.T)) * meters_per_unit(self.cloud)))

    def colors(self) -> list[Column]:
        """Red, green and blue as the source stored them if this is its format, and else in 8 bits."""
        colors, own = self.cloud.colors, self.own
        if colors is None:
            return []
        if own is None or (coding := own.color_coding) is None:
            if self.fine_colors():
                self.notes.append("Colors were reduced to 8 bits a channel.")
            return list(map(Column, roles.CHANNELS, colors.T, [np.dtype(np.uint8)] * 3))
        if exact := self.fine_colors():
            return list(map(Column, own.color, exact, coding.dtypes))
        types = [np.dtype(np.uint8) if dtype == np.int8 else dtype for dtype in coding.dtypes]
        return list(map(Column, own.color, colors.T, types, [coding.from_bytes] * 3))

    def fine_colors(self) -> list[np.ndarray] | None:
        """The source's color channels, if they are finer than the cloud's and still match them."""
        layout = layout_of(self.cloud)
        if layout is None or layout.color_coding is None or self.cloud.colors is None:
            return None
        return layout.color_coding.exact_for(self.cloud.colors)

    def labels(self, new_name: str, *types: np.dtype | type | str) -> list[Column]:
        """The labels, in the field that they came from or a new one, in the first type that holds them."""
        labels, own, source = self.cloud.labels, self.own, self.cloud.source
        if labels is None or not self.labels_inside:
            return []
        name = source.label_field if own and source else None
        if own and name in own.types:
            types = (own.types[name], *types)
        if name is None:
            taken = own.types if own else ()
            name = next((usual for usual in (new_name, "label", "class") if usual not in taken), "labels")
        if (dtype := first_fit(labels, *types)) is None:
            raise label_refusal(labels, "this format")
        self.label_name = name
        blank = own.nan_label if own and dtype.kind == "f" else None
        encode = None if blank is None else lambda part: np.where(part == blank, np.nan, part)
        return [Column(name, labels, dtype, encode)]

    def fields(self) -> list[Column]:
        """The cloud's fields; when saving labels, only those that the file has or is to get."""
        in_file = self.own.types if self.own else {}
        columns = []
        for name, values in self.cloud.fields.items():
            if name in (*self.apart, *self.omitted):
                continue
            if name == self.cloud.instance_field and not self.in_place:
                values = stored_instances(self.cloud)
            if name in self.saved_fields:
                # The widths that every format has, unless the file's own is enough.
                usual = [values.dtype] if values.dtype.kind in "iu" and values.itemsize <= 4 else []
                own_type = [in_file[name]] if name in in_file else []
                dtype = first_fit(values, *own_type, *usual, "i4", "u4", "i8") or np.dtype("f8")
                columns.append(Column(name, values, dtype))
            elif name in in_file or not self.in_place:
                columns.append(Column(name, values, values.dtype, shape=values.shape[1:]))
        return columns

    def edits(self, columns: Sequence[Column]) -> list[Column]:
        """Those of `columns` that saving labels changes in the file."""
        self.edited = [column for column in columns if column.name in (self.label_name, *self.saved_fields)]
        return self.edited

    def number_fields(self, format_title: str, lists: bool = False) -> list[Column]:
        """The fields that are numbers (or, with `lists`, lists of them); the others are refused."""
        fields = self.fields()
        held = [
            column for column in fields if is_numeric(column.values) or (lists and is_ragged(column.values))
        ]
        odd = [column.name for column in fields if column.name not in {kept.name for kept in held}]
        ragged = any(is_ragged(self.cloud.fields[name]) for name in odd)
        self.leave_out(odd, f"{format_title} holds only plain numbers", ".ply" if ragged else ".csv")
        for column in held:
            column.dtype = common_type(column.dtype)
        return held

    def flattened(self, fields: Sequence[Column]) -> list[Column]:
        """`fields` with each that has several values a point split into numbered columns."""
        result = [column for column in fields if not column.shape]
        for column in (column for column in fields if column.shape):
            parts = column.values.reshape(len(column.values), int(np.prod(column.shape))).T
            result += [
                Column(f"{column.name}_{index}", part, column.dtype) for index, part in enumerate(parts)
            ]
            self.notes.append(f"The field {column.name} was split into {len(parts)} numbered columns.")
        return result

    def arrange(
        self, fixed: list[Column], fields: list[Column], unfit: str = r"[\s\x00-\x1f]"
    ) -> list[Column]:
        """All columns in the source's order, new ones last.

        A new field is renamed if its name is taken, has `unfit` characters, or would be read as the labels.
        """
        known = list(self.own.types) if self.own else []
        taken = [column.name for column in (*fixed, *fields) if column.name in known] + [
            column.name for column in fixed
        ]
        columns = list(fixed)
        for column in fields:
            name = column.name
            if name not in (*known, *self.saved_fields) or name in [kept.name for kept in fixed]:
                name = re.sub(unfit, "_", name) or "field"
                name = roles.unused_name(f"original_{name}" if self._passes_for_labels(name) else name, taken)
                taken.append(name)
            if name != column.name:
                self.notes.append(f"The field {column.name} was written as {name}.")
            columns.append(replace(column, name=name))
        columns = self.in_source_order(columns)
        for column in self.edits(columns):
            if column.name not in known and re.search(unfit, column.name):
                raise Refusal(f"has no place for a field named {column.name!r}; choose a name without spaces")
        return columns

    def _passes_for_labels(self, name: str) -> bool:
        rivals = roles.label_names([name, self.label_name or ""])
        return self.cloud.labels is not None and rivals[:1] == [name]

    def write_records(self, stream: BinaryIO, columns: Sequence[Column], byte_order: ByteOrder = "<") -> None:
        record = record_type(columns, byte_order)
        for rows in self.chunks():
            records = np.empty(rows.stop - rows.start, record)
            for column in columns:
                records[column.name] = column.part(rows)
            stream.write(records.tobytes())


def record_type(columns: Sequence[Column], byte_order: ByteOrder = "<") -> np.dtype:
    return np.dtype(
        [(column.name, column.dtype.newbyteorder(byte_order), column.shape) for column in columns]
    )


def common_type(dtype: np.dtype) -> np.dtype:
    """In place of the number types that only numpy has."""
    if dtype.kind == "b":
        return np.dtype(np.uint8)
    return np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64) if dtype.kind == "f" else dtype


def layout_of(cloud: PointCloud) -> Layout | None:
    return cloud.source.details if cloud.source and isinstance(cloud.source.details, Layout) else None


def stored_instances(cloud: PointCloud) -> np.ndarray:
    """The object ids for a new file. An object 0 is told from "no object" only beside a negative value."""
    values, source = cloud.fields[cloud.instance_field or ""], cloud.source
    if source and source.instance_offset and paging.extremes(values)[0] >= 0:
        return np.asarray(cloud.instances)
    return values


def is_ragged(values: np.ndarray) -> bool:
    """Whether each point has a list of its own length, as PLY allows."""
    return (
        values.dtype == object
        and values.ndim == 1
        and all(isinstance(entry, np.ndarray) for entry in values[:1])
    )


def label_refusal(labels: np.ndarray, holder: str) -> Refusal:
    low, high = paging.extremes(labels)
    return Refusal(f"{holder} cannot hold the labels, which run from {low} to {high}; renumber the classes")


def check_labels(labels: np.ndarray, held: tuple[int, int], holder: str) -> None:
    """Refuse labels outside the range `held`, which would else be wrapped."""
    low, high = paging.extremes(labels)
    if low < held[0] or high > held[1]:
        raise Refusal(
            f"{holder} holds only labels from {held[0]} to {held[1]}, not {low if low < held[0] else high}; "
            "renumber that class, or save as .ply"
        )
