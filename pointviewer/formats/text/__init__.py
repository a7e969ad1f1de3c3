"""Text clouds: .pts, .xyz, .txt, .csv and .asc."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pointviewer.formats import roles
from pointviewer.formats.chunks import LARGEST_EXACT, chunks, first_fit
from pointviewer.formats.export import WRITING, Column, Export, check_labels, common_type, is_ragged
from pointviewer.formats.refusals import Refusal, check_count
from pointviewer.formats.table import READING, Table
from pointviewer.formats.text import rows
from pointviewer.formats.text.dialect import Dialect
from pointviewer.formats.text.head import COUNT_LINE, Head, is_count, read_head
from pointviewer.formats.text.lines import LineReader, Lines
from pointviewer.progress import Progress, portion, silent

_BLANK = r'^[\s,;|"\x1a]*$'


@dataclass
class TextFile:
    head: Head
    scans: list[tuple[int, int]]  # for each count line: the rows before it, and the count that it gives
    stated: bool


def _names_and_axes(head: Head, columns: Sequence[str] | None) -> tuple[list[str], roles.Triple]:
    if columns:
        return roles.stated_names(columns, head.file_names), roles.AXES
    names = head.file_names
    if axes := roles.axis_names(names):
        return names, axes
    # Surveyors put a point's name first, and data frames a row number under an empty heading.
    has_letters = head.number_share(0) == 0 and all(re.search(r"[^\W\d_]", cell) for cell in head.cells(0))
    first = int(
        head.width > 3 and (has_letters or bool(head.names and roles.plain_name(head.names[0]) in ("", "id")))
    )
    return names, (names[first], names[first + 1], names[first + 2])


def _cell_types(head: Head, names: list[str], axes: roles.Triple) -> list[np.dtype]:
    types: list[np.dtype] = []
    # One stray word among labels or colors is a fault to report, and does not make the column text.
    meant_as_numbers = {*roles.label_names(names), *(roles.color_names(names) or ())}
    for index, name in enumerate(names):
        cells = head.cells(index)
        if name not in axes and head.number_share(index) < (
            0.5 if name in meant_as_numbers or not head.names else 1
        ):
            types.append(rows.TEXT)
        elif (
            name not in axes
            and cells
            and all(re.fullmatch(r"-?\d{1,19}", cell) and abs(int(cell)) < 2**63 for cell in cells)
        ):
            types.append(np.dtype("i8" if max(abs(int(cell)) for cell in cells) > LARGEST_EXACT else "f8"))
        else:
            types.append(np.dtype("f8"))
    return types


def _row_mask(block: Lines, head: Head) -> tuple[np.ndarray, np.ndarray]:
    """(n,) bool each: the lines that are rows, and those that are counts."""
    counts = rows.matching(block, COUNT_LINE)
    is_row = ~(counts | rows.matching(block, _BLANK) | rows.comments(block))
    is_row[: max(0, len(head.preamble) + 1 - block.first_number)] = False
    if head.header_line and head.header_line.strip() in block.data:
        # Files joined end to end repeat their header.
        spelled = "".join(f"\\x{code:02x}" for code in head.header_line.strip())
        is_row &= ~rows.matching(block, rf"^(?:\xef\xbb\xbf)?\s*{spelled}\s*$")
    return is_row, counts


def _store(table: Table, start: int, parsed: list[np.ndarray]) -> None:
    """Columns start as bytes and widen when a value needs it, so that colors never take eight bytes each."""
    for (name, column), values in zip(table.columns.items(), parsed, strict=True):
        if column.dtype.kind in "iu":
            dtype = first_fit(values, column.dtype, np.int32) or values.dtype
            if (dtype := np.promote_types(dtype, column.dtype)) != column.dtype:
                table.columns[name] = np.empty(len(column), dtype)
                table.columns[name][:start] = column[:start]
                table.layout.types[name] = dtype
        table.columns[name][start : start + len(values)] = values


def _check_counts(scans: list[tuple[int, int]], total: int) -> None:
    ends = [*(start for start, _ in scans[1:]), total]
    for (start, count), end in zip(scans, ends, strict=False):
        if end - start != count:
            cause = "is cut off" if end - start < count else "has too many rows"
            raise Refusal(f"{cause}: a count line announces {count} points, but {end - start} follow it")


def read(path: Path, columns: Sequence[str] | None, progress: Progress, top_only: bool = False) -> Table:
    with path.open("rb") as stream:
        head = read_head(stream)
        names, axes = _names_and_axes(head, columns)
        types = _cell_types(head, names, axes)
        counter = LineReader(stream, 0, portion(progress, 0, 0.1), READING)
        for line in filter(is_count, head.preamble if not top_only else ()):
            check_count(int(line.strip(b" \t\r\n,;|")), 5, counter.size)
        lengths = map(len, counter.blocks())
        capacity = next(lengths, 0) if top_only else sum(lengths)
        check_count(capacity - len(head.preamble))
        starting = {
            name: each if name in axes or each != "f8" else np.dtype("u1")
            for name, each in zip(names, types, strict=True)
        }
        table = Table(capacity, starting, axes)
        types += [rows.NOTHING] * head.trailing
        stream.seek(len(head.bom))
        count, scans = 0, []
        for block in LineReader(stream, 0, portion(progress, 0.1, 1), READING).blocks():
            if block.first_number + len(block) - 1 > capacity:
                if top_only:
                    break
                raise Refusal("grew while it was being read")
            in_preamble = block.first_number <= len(head.preamble)
            if in_preamble or not (parsed := rows.parse_plain(block, head.dialect, types)):
                is_row, counts = _row_mask(block, head)
                before = count + np.cumsum(is_row)
                scans += [
                    (int(before[at]), int(block.line(at).strip(b" \t\r\n\f,;|")))
                    for at in np.flatnonzero(counts)
                ]
                parsed = rows.parse_rows(block, is_row, head.dialect, types)
            _store(table, count, parsed)
            count += len(parsed[0])
    if not top_only:
        _check_counts(scans, count)
    table.points = table.points[:count]
    table.columns = {name: values[:count] for name, values in table.columns.items()}
    table.file_names, table.stated = head.file_names, bool(columns)
    if not columns and not head.names:
        table.name_by_values(scanner_style=head.counted)
    table.layout.header = TextFile(head, scans, bool(columns))
    return table


def has_label_field(path: Path) -> bool:
    with path.open("rb") as stream:
        head = read_head(stream)
    if head.names or head.width < 7:
        return bool(roles.label_names(head.names or ()))
    return "label" in read(path, None, silent, top_only=True).columns


def preview(path: Path, count: int) -> tuple[list[str], list[list[str]]]:
    with path.open("rb") as stream:
        head = read_head(stream)
        block = next(LineReader(stream).blocks())
    lines = (
        block.line(index).decode(errors="replace")
        for index in np.flatnonzero(_row_mask(block, head)[0])[:count]
    )
    cells = [(head.dialect.cells(line) + [""] * head.width)[: head.width] for line in lines]
    try:
        source = read(path, None, silent, top_only=True).to_cloud(path, "text").source
    except Refusal:
        source = None
    return [role for _, role in source.columns] if source else [
        *roles.AXES,
        *["field"] * (head.width - 3),
    ], cells


def _relabel(stream: BinaryIO, export: Export, original: Path, names: list[str]) -> None:
    (labels,) = export.edits(export.labels("label", np.int64))
    with original.open("rb") as old:
        head = read_head(old)
        stream.write(head.bom)
        is_new = labels.name not in names
        position = (head.width if head.trailing else None) if is_new else names.index(labels.name)
        blocks = LineReader(old, 0, export.progress, WRITING).blocks()
        pieces = rows.relabeled_rows(
            ((block, _row_mask(block, head)[0]) for block in blocks), [(labels, position)], head.dialect
        )
        if is_new:
            # A new column is found again by its name, so the file needs a header that has it.
            header = head.dialect.delimiter.join(
                rows.quoted(name, head.dialect) for name in (*names, labels.name)
            )
            header = header if export.path.suffix.lower() == ".csv" else f"# {header}"
            if old_header := (head.header_line or b"").strip():
                pieces = (piece.replace(old_header, header.encode()) for piece in pieces)
            else:
                stream.write(f"{header}{head.newline}".encode())
        stream.writelines(pieces)


def _columns(export: Export) -> list[Column]:
    fields = export.fields()
    export.leave_out(
        [each.name for each in fields if is_ragged(each.values)], "a row has a fixed length", ".ply"
    )
    fields = export.flattened([each for each in fields if not is_ragged(each.values)])
    for each in fields:
        each.dtype = common_type(each.dtype)
    fixed = [*export.coordinates(np.float64), *export.colors(), *export.labels("label", np.int64)]
    columns = export.arrange(fixed, fields, unfit=r"[\x00-\x1f]")
    names = [each.name for each in columns]
    if not export.own and export.path.suffix.lower() == ".pts" and "intensity" in names:
        columns.insert(3, columns.pop(names.index("intensity")))
    return columns


def _needs_no_header(columns: list[Column], counted: bool) -> bool:
    values = [each.values for each in columns]
    return len(values[0]) > 0 and roles.reads_back([each.name for each in columns], values, counted)


def _style(export: Export, columns: list[Column]) -> tuple[Dialect, str, bool, list[bytes]]:
    """Dialect, line end, whether to count, and the lines above the rows: the source's, where they fit."""
    own, source, suffix = export.own, export.cloud.source, export.path.suffix.lower()
    names = [each.name for each in columns]
    dialect, newline, counted = Dialect("," if suffix == ".csv" else " "), "\n", suffix == ".pts"
    if own and source and source.path.suffix.lower() == suffix:
        head = own.header.head
        dialect, newline, counted = head.dialect, head.newline, head.counted
        if (export.in_place and len(names) == head.width) or (
            names == list(own.types)
            and not own.header.stated
            and (head.names or _needs_no_header(columns, counted))
        ):
            above = [line.rstrip(b"\r\n") + newline.encode() for line in head.preamble if not is_count(line)]
            return dialect, newline, counted, [head.bom, *above]
    if suffix != ".csv" and _needs_no_header(columns, counted):
        return dialect, newline, counted, []
    header = dialect.delimiter.join(rows.quoted(name, dialect) for name in names)
    return dialect, newline, counted, [f"{'' if suffix == '.csv' else '# '}{header}{newline}".encode()]


def write(stream: BinaryIO, export: Export) -> None:
    cloud, own = export.cloud, export.own
    if cloud.labels is not None and export.labels_inside:
        check_labels(cloud.labels, (-LARGEST_EXACT, LARGEST_EXACT), "a text column")
    if export.original and own:
        return _relabel(stream, export, export.original, list(own.types))
    columns = _columns(export)
    dialect, newline, counted, above = _style(export, columns)
    stream.write(b"".join(above))
    starts = [0]
    if counted and own and own.count == len(cloud):
        starts = sorted({0, *(start for start, _ in own.header.scans)})
    for start, end in zip(starts, [*starts[1:], len(cloud)], strict=True):
        if counted:
            stream.write(f"{end - start}{newline}".encode())
        for part in chunks(end - start):
            export.progress(WRITING, (start + part.start) / len(cloud))
            span = slice(start + part.start, start + part.stop)
            stream.write(rows.format_rows((each.part(span) for each in columns), dialect, newline))
