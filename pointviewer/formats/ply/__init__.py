"""PLY, as text and in both byte orders. Faces, other elements and comments are carried along untouched."""

import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pointviewer import paging
from pointviewer.formats import roles
from pointviewer.formats.chunks import first_fit, is_scalar, skimmed_records
from pointviewer.formats.colors import ColorCoding
from pointviewer.formats.export import WRITING, Column, Export
from pointviewer.formats.ply import lists as ply_lists
from pointviewer.formats.ply.header import STANDARD_TYPES, Element, Header, Property, new_header, read_header
from pointviewer.formats.refusals import Refusal, check_count
from pointviewer.formats.table import READING, Table
from pointviewer.formats.text.lines import LineReader
from pointviewer.progress import Progress

# CloudCompare loads a field of this name without being asked.
_NEW_LABEL_FIELD = "scalar_Label"
# A Gaussian splat's color is the first term of a series of spherical harmonics, about a middle gray.
_SPLAT_COLOR = ("f_dc_0", "f_dc_1", "f_dc_2")
_FIRST_HARMONIC = 0.5 / np.sqrt(np.pi)


def has_label_field(path: Path) -> bool:
    with path.open("rb") as stream:
        return bool(roles.label_names(declared.name for declared in read_header(stream).vertices.properties))


def read_remarks(path: Path) -> list[str]:
    with path.open("rb") as stream:
        return read_header(stream).remarks


def read(path: Path, columns: Sequence[str] | None, progress: Progress) -> Table:
    with path.open("rb") as stream:
        header = read_header(stream)
        vertices = header.vertices
        sizes = [
            (declared.dtype if declared.length_type is None else declared.length_type).itemsize
            for declared in vertices.properties
        ]
        least_bytes = 2 * len(sizes) - 1 if header.is_text else sum(sizes)
        check_count(vertices.count, least_bytes, os.fstat(stream.fileno()).st_size - stream.tell())
        types = {
            declared.name: declared.dtype if declared.length_type is None else np.dtype(object)
            for declared in vertices.properties
        }
        table = Table(vertices.count, types)
        (_read_text if header.is_text else _read_binary)(stream, header, table, progress)
    ply_lists.stack_even_lists(table)
    if not roles.color_names(types) and (colors := _splat_colors(table.columns)) is not None:
        table.colors, table.layout.color = colors, _SPLAT_COLOR
    table.layout.header, table.remarks = header, header.remarks
    table.layout.extras = [f"{other.count} {other.name} rows" for other in header.others if other.count]
    return table


def skim_points(path: Path) -> Iterator[np.ndarray]:
    """Nothing unless the vertices are of one size and at a known place."""
    with path.open("rb") as stream:
        header, start = read_header(stream), stream.tell()
    vertices, earlier = header.vertices, _split_at_vertices(header)[0]
    axes = roles.axis_names(declared.name for declared in vertices.properties)
    if not axes or header.is_text or any(element.has_lists for element in (*earlier, vertices)):
        return
    start += sum(element.count * element.record(header.byte_order).itemsize for element in earlier)
    with path.open("rb", buffering=0) as stream:
        for records in skimmed_records(stream, start, vertices.record(header.byte_order), vertices.count):
            yield np.stack([records[name] for name in axes], axis=1, dtype=np.float64)


def _splat_colors(columns: dict[str, np.ndarray]) -> np.ndarray | None:
    """The terms stay among the fields, since they reach beyond black and white."""
    if not all(name in columns and is_scalar(columns[name]) for name in _SPLAT_COLOR):
        return None
    coding = ColorCoding([], 1, 1)
    terms = [columns[name] for name in _SPLAT_COLOR]
    return paging.computed(
        len(terms[0]),
        lambda rows: np.column_stack([coding.to_bytes(0.5 + _FIRST_HARMONIC * term[rows]) for term in terms]),
    )


def _color_columns(export: Export) -> list[Column]:
    cloud, is_splat = export.cloud, export.own and export.own.color == _SPLAT_COLOR
    if is_splat and (export.in_place or np.array_equal(_splat_colors(cloud.fields), cloud.colors)):  # type: ignore[arg-type]
        return []
    return export.colors()


def _split_at_vertices(header: Header) -> tuple[list[Element], list[Element]]:
    at = header.elements.index(header.vertices)
    return header.elements[:at], header.elements[at + 1 :]


def _text_of(reader: LineReader, elements: list[Element]) -> bytes:
    pieces = []
    for element in (element for element in elements if element.properties):
        blocks = list(reader.blocks(element.count, f"{element.name} rows"))
        if blocks:
            ply_lists.check_text_row(blocks[-1].line(len(blocks[-1]) - 1), element)
        pieces += [block.data for block in blocks]
    return b"".join(pieces)


def _read_text(stream: BinaryIO, header: Header, table: Table, progress: Progress) -> None:
    from pointviewer.formats.text import rows

    reader = LineReader(stream, len(header.lines), progress, READING)
    earlier, later = _split_at_vertices(header)
    header.before = _text_of(reader, earlier)
    if header.vertices.has_lists:
        ply_lists.read_text(reader, table, header.vertices)
    else:
        rows.read_declared(reader, table)
    header.after = _text_of(reader, later)
    reader.expect_end()


def _read_binary(stream: BinaryIO, header: Header, table: Table, progress: Progress) -> None:
    def size_of(elements: list[Element], data: bytes) -> int:
        end = 0
        for element in elements:
            end = ply_lists.binary_end(data, end, element, header.byte_order, progress)
        return end

    def take(elements: list[Element]) -> bytes:
        start, data = stream.tell(), stream.read() if elements else b""
        end = size_of(elements, data)
        stream.seek(start + end)
        return data[:end]

    vertices = header.vertices
    earlier, later = _split_at_vertices(header)
    header.before = take(earlier)
    if vertices.has_lists:
        ply_lists.read_binary(take([vertices]), table, vertices, header.byte_order, progress)
    else:
        table.read_records(stream, vertices.record(header.byte_order), progress)
    header.after = stream.read()
    if surplus := header.after[size_of(later, header.after) :].strip(b"\0\r\n "):
        raise Refusal(
            f"has {len(surplus)} more bytes than its header announces, so a count or a type is wrong"
        )


def _standard_fields(export: Export) -> list[Column]:
    """PLY has no 64-bit integers, so those go into a type that holds them, if there is one."""
    held, too_long = [], []
    for column in export.number_fields("PLY", lists=True):
        is_saved = column.name in export.saved_fields
        as_read = export.own is not None and column.name in export.own.types and not is_saved
        if column.dtype not in STANDARD_TYPES and column.dtype != object and not as_read:
            if (dtype := first_fit(column.values, "i4", "u4", "f8")) is None:
                too_long.append(column.name)
                continue
            column.dtype = dtype
        held.append(replace(column, dtype=column.values.dtype) if as_read else column)
    export.leave_out(too_long, "PLY has no 64-bit integers", ".pcd")
    return held


def _property(column: Column, declared: dict[str, Property]) -> Property:
    if not column.shape and column.dtype != object:
        return Property(column.name, column.dtype)
    if column.dtype == object and not len(column.values):
        return declared.get(column.name, Property(column.name, np.dtype("f8"), np.dtype("u1")))
    ragged = column.dtype == object
    longest = max(map(np.size, column.values)) if ragged else int(np.prod(column.shape))
    old = declared.get(column.name)
    usual = old.length_type if old and old.length_type is not None else np.dtype("u1")
    length_type = first_fit(np.array([longest]), usual, "u4")
    return Property(column.name, column.values[0].dtype if ragged else column.dtype, length_type)


def write(stream: BinaryIO, export: Export) -> None:
    cloud, own = export.cloud, export.own
    header: Header = own.header if own else new_header()
    labels = export.labels(_NEW_LABEL_FIELD, "i4", "f8")
    # Text keeps every digit that was read, whatever type the header declares.
    coordinates = export.coordinates(np.float64 if header.is_text else None)
    columns = export.arrange([*coordinates, *_color_columns(export), *labels], _standard_fields(export))
    if header.is_text and export.original and not header.vertices.has_lists:
        return _relabel_text(stream, export, export.original, export.edited)
    declared = {known.name: known for known in header.vertices.properties}
    unmoved = own.axes if own and header.is_text and own.describes(cloud) else ()
    properties = [
        declared[column.name] if column.name in unmoved else _property(column, declared) for column in columns
    ]
    keep_others = len(cloud) == header.vertices.count
    if own and own.extras and not keep_others:
        export.notes.append(f"Left out, since the number of points changed: {', '.join(own.extras)}.")
    stream.write(header.rewritten(len(cloud), properties, keep_others, export.remarks))
    stream.write(header.before if keep_others else b"")
    if any(written.length_type is not None for written in properties):
        for part in export.chunks():
            parts = [column.part(part) for column in columns]
            stream.write(
                ply_lists.encode_rows(
                    parts, properties, header.byte_order, header.newline if header.is_text else None
                )
            )
    elif header.is_text:
        from pointviewer.formats.text import rows

        rows.write_rows(stream, export, columns, header.newline)
    else:
        export.write_records(stream, columns, header.byte_order)
    stream.write(header.after if keep_others else b"")


def _relabel_text(stream: BinaryIO, export: Export, original: Path, edits: list[Column]) -> None:
    """Copy the vertices and all that follows them, so that every number keeps its spelling."""
    from pointviewer.formats.text import rows

    with original.open("rb") as old:
        header = read_header(old)
        properties = {declared.name: declared for declared in header.vertices.properties}
        positions = {name: index for index, name in enumerate(properties)}
        properties |= {column.name: Property(column.name, column.dtype) for column in edits}
        stream.write(header.rewritten(header.vertices.count, list(properties.values()), True, export.remarks))
        reader = LineReader(old, len(header.lines), export.progress, WRITING)
        stream.write(_text_of(reader, _split_at_vertices(header)[0]))
        blocks = ((block, block.filled()) for block in reader.blocks(header.vertices.count))
        stream.writelines(
            rows.relabeled_rows(blocks, [(column, positions.get(column.name)) for column in edits])
        )
        shutil.copyfileobj(old, stream)
