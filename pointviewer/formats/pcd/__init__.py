"""The Point Cloud Library's PCD: text, binary and compressed."""

import os
import struct
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pointviewer import paging
from pointviewer.formats import roles
from pointviewer.formats.chunks import chunks
from pointviewer.formats.export import WRITING, Column, Export, record_type
from pointviewer.formats.pcd import lzf_pieces
from pointviewer.formats.refusals import Refusal, check_count, excerpt
from pointviewer.formats.remarks import remarks_among, with_remarks
from pointviewer.formats.table import READING, Table
from pointviewer.formats.text.lines import LineReader
from pointviewer.geometry.rigid import compose, from_quaternions
from pointviewer.progress import Progress, in_chunks

_NEW_HEADER = (
    "# .PCD v0.7 - Point Cloud Data file format", "VERSION 0.7", "FIELDS", "SIZE", "TYPE", "COUNT",
    "WIDTH", "HEIGHT", "VIEWPOINT 0 0 0 1 0 0 0", "POINTS", "DATA binary",
)  # fmt: skip
_MAX_HEADER_BYTES = 1 << 17
_PADDING = "_"
_KINDS = {"F": "f", "I": "i", "U": "u"}


@dataclass
class Header:
    """What a PCD file says before its points."""

    lines: Sequence[str] = _NEW_HEADER
    newline: str = "\n"
    encoding: str = "binary"
    count: int = -1
    record: np.dtype = field(default_factory=lambda: np.dtype([]))
    file_names: dict[str, str] = field(default_factory=dict)  # repeated names, such as padding, are numbered
    padding: dict[str, np.ndarray] = field(default_factory=dict)
    alpha: np.ndarray | None = None  # the fourth byte of a packed color


def _read_header(stream: BinaryIO) -> Header:
    """Leaves the stream at the first byte of the data."""
    lines, entries = [], {}
    for raw in stream.read(_MAX_HEADER_BYTES).splitlines(keepends=True):
        lines.append(raw)
        key, *words = raw.decode("utf-8-sig", "replace").split() or [""]
        entries[key.upper()] = words
        if key.upper() == "DATA":
            break
    else:
        raise Refusal("is not a PCD file, or is cut off: its header has no DATA line")
    stream.seek(sum(map(len, lines)))
    try:
        names = entries.get("FIELDS") or entries["COLUMNS"]
        sizes, kinds = entries.get("SIZE", ["4"] * len(names)), entries.get("TYPE", ["F"] * len(names))
        counts = map(int, entries.get("COUNT", ["1"] * len(names)))
        file_names = dict(zip(roles.distinct(names), names, strict=True))
        record = np.dtype([
            (name, f"<{_KINDS[kind.upper()]}{int(size)}", () if count == 1 else (count,))
            for name, size, kind, count in zip(file_names, sizes, kinds, counts, strict=True)
        ])  # fmt: skip
        grid = int(entries["WIDTH"][0]) * int(entries.get("HEIGHT", "1")[0]) if "WIDTH" in entries else None
        count = int(entries["POINTS"][0]) if "POINTS" in entries or grid is None else grid
        (encoding,) = map(str.lower, entries["DATA"])
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise Refusal(
            "its FIELDS, SIZE, TYPE, COUNT, POINTS and DATA lines are missing or disagree"
        ) from error
    if encoding not in ("ascii", "binary", "binary_compressed") or count < 0:
        raise Refusal(
            f"announces {count} points of the kind {excerpt(encoding.encode())}, which is not valid PCD"
        )
    newline = "\r\n" if lines[-1].endswith(b"\r\n") else "\n"
    text = [line.rstrip(b"\r\n").decode("utf-8-sig", "surrogateescape") for line in lines]
    return Header(text, newline, encoding, count, record, file_names)


def has_label_field(path: Path) -> bool:
    with path.open("rb") as stream:
        return bool(roles.label_names(_read_header(stream).file_names))


def read_remarks(path: Path) -> list[str]:
    with path.open("rb") as stream:
        return remarks_among(_read_header(stream).lines, "#")


def read_viewpoint(path: Path) -> np.ndarray:
    """(4, 4), the sensor's pose."""
    with path.open("rb") as stream:
        lines = [line.split() for line in _read_header(stream).lines if line.upper().startswith("VIEWPOINT")]
    try:
        numbers = np.asarray_chkfinite(lines[0][1:] if lines else [0] * 7, float).reshape(7)
    except ValueError as error:
        raise Refusal("its VIEWPOINT is not the 7 numbers of a place and a quaternion") from error
    return compose(from_quaternions(numbers[3:]), numbers[:3])


def read(path: Path, columns: Sequence[str] | None, progress: Progress) -> Table:
    with path.open("rb") as stream:
        header = _read_header(stream)
        record, left = header.record, os.fstat(stream.fileno()).st_size - stream.tell()
        cells = sum(int(np.prod(record[name].shape)) for name in header.file_names)
        least = {"ascii": 2 * cells - 1, "binary": record.itemsize}
        check_count(
            header.count, least.get(header.encoding, record.itemsize / lzf_pieces.MAX_SHRINKAGE), left
        )
        table = Table(header.count, {name: record[name] for name in header.file_names})
        if header.encoding == "ascii":
            from pointviewer.formats.text import rows

            reader = LineReader(stream, len(header.lines), progress, READING)
            rows.read_declared(reader, table)
            reader.expect_end()
        elif header.encoding == "binary":
            table.read_records(stream, record, progress)
            # PCL fills its files up to a whole page of memory.
            if len(stream.read(1 << 20).strip(b"\0\r\n")) > 4096:
                raise Refusal(f"holds more than the {header.count} points that it announces")
        elif header.count:
            _read_compressed(stream, header, table, progress)
    header.padding = {
        name: table.columns.pop(name) for name, word in header.file_names.items() if word == _PADDING
    }
    _unpack_color(table, header)
    table.layout.header, table.remarks = header, remarks_among(header.lines, "#")
    for line in header.lines:
        if line.upper().startswith("VIEWPOINT"):
            with suppress(ValueError):
                table.stations = np.array(line.split()[1:4], float).reshape(1, 3)
    return table


def _read_compressed(stream: BinaryIO, header: Header, table: Table, progress: Progress) -> None:
    """One LZF block, which holds the fields one after another."""
    packed_size, size = struct.unpack("<II", stream.read(8).ljust(8, b"\0"))
    if size != header.count * header.record.itemsize:
        raise Refusal(f"its compressed data does not hold the {header.count} points that it announces")
    if packed_size > os.fstat(stream.fileno()).st_size - stream.tell():
        raise Refusal("is cut off within its compressed data")
    pieces, pending = lzf_pieces.decompress(_packed(stream, packed_size), size), bytearray()
    for index, (name, column) in enumerate(table.columns.items()):
        for rows in chunks(header.count):
            progress(READING, (index + rows.start / header.count) / len(table.columns))
            wanted = (rows.stop - rows.start) * header.record[name].itemsize
            while len(pending) < wanted:
                pending += next(pieces)
            with np.errstate(invalid="ignore"):
                column[rows] = np.frombuffer(pending[:wanted], header.record[name])
            del pending[:wanted]


def _packed(stream: BinaryIO, size: int) -> memoryview:
    packed = paging.zeros(size, np.uint8) if paging.is_long(size // 16) else np.zeros(size, np.uint8)
    for part in in_chunks(size, 1 << 21):
        stream.readinto(packed[part])  # type: ignore[attr-defined]
    return packed.data


def _unpack_color(table: Table, header: Header) -> None:
    for name, values in table.columns.items():
        if name.lower() in ("rgb", "rgba") and values.ndim == 1 and values.itemsize == 4:
            bgra = table.columns.pop(name).view(np.uint8).reshape(-1, 4)
            table.colors, header.alpha = paging.copy(bgra[:, 2::-1]), paging.copy(bgra[:, 3])
            table.layout.color = (name,)
            return


def moved_header(header: Header, transform: np.ndarray, stretch: np.ndarray) -> Header:
    """The viewpoint, which is the sensor's place and then its quaternion w x y z, goes with the points."""
    from scipy.spatial.transform import Rotation

    lines = list(header.lines)
    for index, line in enumerate(lines):
        if line.upper().startswith("VIEWPOINT"):
            with suppress(ValueError):
                x, y, z, *quaternion = map(float, line.split()[1:])
                turn = Rotation.from_matrix(transform[:3, :3] / stretch[:, None])
                turn *= Rotation.from_quat(quaternion, scalar_first=True)
                pose = [*(transform @ [x, y, z, 1])[:3], *turn.as_quat(canonical=True, scalar_first=True)]
                lines[index] = " ".join(["VIEWPOINT", *(f"{value + 0.0:.15g}" for value in pose)])
    return replace(header, lines=lines)


def _color_columns(export: Export, header: Header) -> list[Column]:
    colors, own = export.cloud.colors, export.own
    separate = export.colors()
    if colors is None or (own and own.color_coding):
        return separate
    name = own.color[0] if own and own.color else "rgb"
    dtype = own.types[name] if own and own.color else np.dtype("f4")
    bgra, alpha = paging.zeros((len(colors), 4), np.uint8), header.alpha
    if alpha is None or len(alpha) != len(colors):
        alpha = np.broadcast_to(0 if alpha is None else paging.extremes(alpha)[1], len(colors))
    for rows in chunks(len(colors)):
        bgra[rows, 2::-1], bgra[rows, 3] = colors[rows], alpha[rows]
    is_spelled = header.encoding == "ascii" and not export.original
    if is_spelled and paging.anywhere(len(bgra), lambda rows: ~np.isfinite(bgra[rows].view(dtype))):
        dtype = np.dtype("u4")  # as text, a color whose bits spell NaN would be lost
    return [Column(name, bgra.view(dtype)[:, 0], dtype)]


def _coordinates(export: Export) -> list[Column]:
    """PCL's point types take float32 only, so float64 is for the clouds that would suffer without it."""
    own, points = export.own, export.cloud.points
    exact = export.coordinates()
    if exact[0].dtype != np.float64 or (own and own.types[own.axes[0]] == np.float64):
        return exact
    extent = max(high - low for low, high in map(paging.extremes, points.T))
    if (error := export.float32_error()) <= min(1e-6 * extent, 1e-5):
        if not (own and own.describes(export.cloud)):
            export.notes.append(
                f"Coordinates were rounded to float32, as PCL expects, by at most {error:.1g}."
            )
        return export.coordinates(np.float32)
    export.notes.append(
        "Coordinates were written as float64 to keep their precision; PCL's point types expect float32."
    )
    return exact


def _header_bytes(header: Header, columns: list[Column], count: int, remarks: Sequence[str]) -> bytes:
    new: dict[str, list] = {
        "FIELDS": [header.file_names.get(column.name, column.name) for column in columns],
        "SIZE": [column.dtype.itemsize for column in columns],
        "TYPE": [column.dtype.kind.upper() for column in columns],
        "COUNT": [int(np.prod(column.shape)) for column in columns],
    }
    if count != header.count:
        new |= {"WIDTH": [count], "HEIGHT": [1], "POINTS": [count]}
    declared = [" ".join([key, *map(str, words)]) for key, words in new.items()]
    lines = []
    for line in header.lines:
        key = "".join(line.upper().split()[:1])
        if key in ("FIELDS", "COLUMNS"):
            lines += declared[:4]
        elif key not in new:
            lines.append(line)
        elif key in ("WIDTH", "HEIGHT", "POINTS"):
            lines.append(f"{key} {new[key][0]}")
    lines = with_remarks(lines, "#", remarks, "fields")
    return "".join(line + header.newline for line in lines).encode(errors="surrogateescape")


def write(stream: BinaryIO, export: Export) -> None:
    cloud, own = export.cloud, export.own
    header: Header = own.header if own else Header()
    labels = export.labels("label", "u4", "i4", "i8")
    coordinates = _coordinates(export) if not (own and export.in_place) else _as_declared(export, header)
    padding = [
        Column(name, values, values.dtype, shape=values.shape[1:])
        for name, values in header.padding.items()
        if len(values) == len(cloud)
    ]
    fixed = [*coordinates, *_color_columns(export, header), *labels, *padding]
    columns = export.arrange(fixed, export.number_fields("PCD"))
    if header.encoding == "ascii" and export.original:
        return _relabel_text(stream, export, export.original)
    stream.write(_header_bytes(header, columns, len(cloud), export.remarks))
    if header.encoding == "binary":
        export.write_records(stream, columns)
    elif header.encoding == "binary_compressed":
        _write_compressed(stream, export, columns)
    else:
        from pointviewer.formats.text import rows

        for column in coordinates:
            column.dtype = np.dtype(np.float64)  # text keeps every digit, whatever type the header declares
        rows.write_rows(stream, export, columns, header.newline)


def _as_declared(export: Export, header: Header) -> list[Column]:
    return [
        Column(column.name, column.values, header.record[column.name])
        for column in export.coordinates(np.float64)
    ]


def _relabel_text(stream: BinaryIO, export: Export, original: Path) -> None:
    """Copy the rows, so that every number keeps its spelling."""
    from pointviewer.formats.text import rows

    with original.open("rb") as old:
        header = _read_header(old)
        columns, positions, position = {}, {}, 0
        for name in header.file_names:
            dtype = header.record[name]
            columns[name], positions[name] = (
                Column(name, np.empty(0), dtype.base, shape=dtype.shape),
                position,
            )
            position += int(np.prod(dtype.shape))
        columns |= {column.name: column for column in export.edited}
        stream.write(_header_bytes(header, list(columns.values()), header.count, export.remarks))
        blocks = ((block, block.filled()) for block in LineReader(old, 0, export.progress, WRITING).blocks())
        edits = [(column, positions.get(column.name)) for column in export.edited]
        stream.writelines(rows.relabeled_rows(blocks, edits))


def _write_compressed(stream: BinaryIO, export: Export, columns: list[Column]) -> None:
    count = len(export.cloud)
    if (size := count * record_type(columns).itemsize) >= 2**32 * 0.95:
        raise Refusal("compressed PCD holds at most 4 GB of points; write .ply instead")
    start = stream.tell()
    stream.write(bytes(8))
    for index, column in enumerate(columns):
        for part in chunks(count):
            export.progress(WRITING, (index + part.start / count) / len(columns))
            stream.write(lzf_pieces.compress(column.part(part).tobytes()))
    packed_size = stream.tell() - start - 8
    stream.seek(start)
    stream.write(struct.pack("<II", packed_size, size))
    stream.seek(0, os.SEEK_END)
