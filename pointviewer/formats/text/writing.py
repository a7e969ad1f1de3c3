"""Writing text clouds, and changing the labels in one."""

from typing import BinaryIO

import numpy as np

from pointviewer import paging
from pointviewer.formats import roles
from pointviewer.formats.chunks import LARGEST_EXACT, chunks, fits
from pointviewer.formats.export import WRITING, Column, Export, check_labels, common_type, is_ragged
from pointviewer.formats.guessing import numbers_the_points
from pointviewer.formats.table import scan_numbers
from pointviewer.formats.text import rows
from pointviewer.formats.text.dialect import Dialect
from pointviewer.formats.text.encoding import UTF8, as_utf8, from_utf8
from pointviewer.formats.text.head import SAMPLE_ROWS, Head, is_count, read_head
from pointviewer.formats.text.lines import LineReader
from pointviewer.formats.text.reading import row_mask


def _header(export: Export, names: list[str], dialect: Dialect) -> str:
    line = dialect.delimiter.join(rows.quoted(name, dialect) for name in names)
    return line if export.path.suffix.lower() == ".csv" else f"# {line}"


def _relabel(stream: BinaryIO, export: Export, names: list[str]) -> None:
    assert export.original
    edits = export.edits([*export.labels("label", np.int64), *export.fields()])
    new_names = [column.name for column in edits if column.name not in names]
    with as_utf8(export.original) as (old, _):
        head = read_head(old)
        places = [
            (
                column,
                names.index(column.name) if column.name in names else head.width if head.trailing else None,
            )
            for column in edits
        ]
        stream.write(head.bom)
        blocks = LineReader(old, 0, export.progress, WRITING).blocks()
        pieces = rows.relabeled_rows(
            ((block, row_mask(block, head)[0]) for block in blocks), places, head.dialect
        )
        # A new column is found again by its name, so the file needs a header that has it.
        if new_names and (old_header := (head.header_line or b"").strip()):
            header = _header(export, [*names, *new_names], head.dialect).encode()
            if (
                head.names
                and not head.trailing
                and len(head.dialect.cells(old_header.decode(errors="replace"))) == len(names)
            ):
                added = (rows.quoted(name, head.dialect) for name in new_names)
                header = old_header + head.dialect.delimiter.join(["", *added]).encode()
            pieces = (piece.replace(old_header, header) for piece in pieces)
        elif new_names:
            stream.write(f"{_header(export, [*names, *new_names], head.dialect)}{head.newline}".encode())
        stream.writelines(pieces)


def _source_head(export: Export) -> Head | None:
    """The top of the source, if the file being written is of its kind."""
    own, source = export.own, export.cloud.source
    if own and source and source.path.suffix.lower() == export.path.suffix.lower():
        return None if own.header.head.has_tracks else own.header.head
    return None


def _scan_starts(export: Export) -> list[int]:
    """The rows that a count line precedes: the source's, while its scans are still those."""
    own, count = export.own, len(export.cloud)
    if own and own.count == count and own.scan_field and _source_head(export):
        starts = [start for start, _ in own.header.scans]
        if paging.equal(export.cloud.fields.get(own.scan_field, np.empty(0)), scan_numbers(starts, count)):
            return starts
    return [0]


def _columns(export: Export) -> list[Column]:
    counted_anew = export.own.scan_field if export.own and len(_scan_starts(export)) > 1 else None
    fields = [field for field in export.fields() if field.name != counted_anew]
    export.leave_out(
        [field.name for field in fields if is_ragged(field.values)], "a row has a fixed length", ".ply"
    )
    fields = [field for field in fields if not is_ragged(field.values)]
    fixed = [*export.coordinates(np.float64), *export.colors(), *export.labels("label", np.int64)]
    if not export.in_place and len(export.cloud) and _must_be_standard_pts(export, [*fixed, *fields]):
        return _standard_pts(export, fields)
    fields = export.flattened(fields)
    for field in fields:
        field.dtype = common_type(field.dtype)
    return export.arrange(fixed, fields, unfit=r"[\x00-\x1f]")


def _keeps_source_top(export: Export, columns: list[Column]) -> bool:
    head, own = _source_head(export), export.own
    if head is None or own is None:
        return False
    if export.in_place:
        return len(columns) == head.width
    return (
        {column.name for column in columns} == set(own.types)
        and not own.header.stated
        and bool(head.names or _needs_no_header(export, export.in_source_order(columns), head.counted))
    )


def _must_be_standard_pts(export: Export, columns: list[Column]) -> bool:
    head = _source_head(export)
    is_counted_pts = export.path.suffix.lower() == ".pts" and (head is None or head.counted)
    return is_counted_pts and not (head and not head.names and _keeps_source_top(export, columns))


def _standard_pts(export: Export, fields: list[Column]) -> list[Column]:
    """Other programs read a .pts only as a count above x y z [intensity] [r g b]. The rest goes beside it."""
    cloud, byte = export.cloud, np.dtype(np.uint8)
    axes = list(map(Column, roles.AXES, cloud.points.T, [cloud.points.dtype] * 3))
    colors = [] if cloud.colors is None else list(map(Column, roles.CHANNELS, cloud.colors.T, [byte] * 3))
    if export.fine_colors():
        export.notes.append("Colors were reduced to 8 bits a channel.")
    intensity = [field for field in fields if roles.plain_name(field.name) == "intensity"][:1]
    columns = [*axes, *(Column("intensity", f.values, common_type(f.dtype)) for f in intensity), *colors]
    if any(f.shape or f.dtype.kind not in "iuf" for f in intensity) or not _needs_no_header(
        export, columns, True
    ):
        intensity, columns = [], [*axes, *colors]
    export.apart += [field.name for field in fields if field.name not in [f.name for f in intensity]]
    return columns


def _needs_no_header(export: Export, columns: list[Column], counted: bool) -> bool:
    top = [column.values[:SAMPLE_ROWS] for column in columns]
    if not len(top[0]) or top[0].dtype.kind not in "iuf":
        return False
    if (
        len(top) > 3
        and not counted
        and fits(top[0], np.int64)
        and numbers_the_points(top[0].tolist(), top[1:])
    ):
        return False
    return export.reads_back(columns, counted)


def _style(export: Export, columns: list[Column]) -> tuple[Dialect, str, bool, list[bytes]]:
    """Dialect, line end, whether to count, and the lines above the rows: the source's, where they fit."""
    suffix, head = export.path.suffix.lower(), _source_head(export)
    dialect, newline, counted = Dialect("," if suffix == ".csv" else " "), "\n", suffix == ".pts"
    if head:
        dialect, newline, counted = head.dialect, head.newline, head.counted
        # Other programs read a .pts only if its count comes first.
        keeps_top = export.in_place or not (counted and suffix == ".pts")
        if keeps_top and _keeps_source_top(export, columns):
            above = [line.rstrip(b"\r\n") + newline.encode() for line in head.preamble if not is_count(line)]
            return dialect, newline, counted, [head.bom, *above]
    if suffix != ".csv" and _needs_no_header(export, columns, counted):
        return dialect, newline, counted, []
    header = _header(export, [column.name for column in columns], dialect)
    if counted and not len(export.cloud) and len(columns) == 3:
        return dialect, newline, counted, []
    return dialect, newline, counted, [f"{header}{newline}".encode()]


def _write_anew(stream: BinaryIO, export: Export) -> None:
    count, columns = len(export.cloud), _columns(export)
    dialect, newline, counted, above = _style(export, columns)
    stream.write(b"".join(above))
    starts = _scan_starts(export)
    for start, end in zip(starts, [*starts[1:], count], strict=True):
        if counted:
            stream.write(f"{end - start}{newline}".encode())
        for part in chunks(end - start):
            export.progress(WRITING, (start + part.start) / count)
            span = slice(start + part.start, start + part.stop)
            stream.write(rows.format_rows((column.part(span) for column in columns), dialect, newline))


def write(stream: BinaryIO, export: Export) -> None:
    cloud, own = export.cloud, export.own
    if cloud.labels is not None and export.labels_inside:
        check_labels(cloud.labels, (-LARGEST_EXACT, LARGEST_EXACT), "a text column")
    with from_utf8(stream, own.header.encoding if own and export.in_place else UTF8) as text:
        if export.original and own:
            _relabel(text, export, list(own.types))
        else:
            _write_anew(text, export)
