"""Reading text clouds."""

import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pointviewer.formats import roles
from pointviewer.formats.chunks import LARGEST_EXACT
from pointviewer.formats.guessing import numbers_the_points
from pointviewer.formats.matrices import are_poses
from pointviewer.formats.refusals import Refusal, check_count
from pointviewer.formats.table import READING, Table
from pointviewer.formats.text import rows
from pointviewer.formats.text.encoding import as_utf8
from pointviewer.formats.text.head import COUNT_LINE, Head, is_count, read_head
from pointviewer.formats.text.lines import LineReader, Lines
from pointviewer.progress import Progress, portion, silent

_BLANK = r'^[\s,;|"\x1a]*$'
_NAMES_BY_SUFFIX = {".xyzrgb": [*roles.AXES, *roles.CHANNELS], ".xyzn": [*roles.AXES, *roles.NORMAL]}
_LOG_NAMES = re.compile(r"epoch|step|iter(ation)?|.*(loss|accuracy)|qw|quatw|orientationw")
_PIECES, _PIECE_BYTES = 24, 1 << 15


@dataclass
class TextFile:
    """What is needed to write a text file back as it was."""

    head: Head
    scans: list[tuple[int, int]]  # for each count line: the rows before it, and the count that it gives
    stated: bool
    encoding: str


def _starts_with_point_names(head: Head) -> bool:
    """Surveyors put a point's number or name first, and data frames a row number under an empty heading."""
    if head.width <= 3:
        return False
    if head.names and roles.plain_name(head.names[0]) in ("", "id"):
        return True
    cells = head.cells(0)
    is_name = [not head.dialect.is_number(cell) and bool(re.search(r"[^\W\d_]", cell)) for cell in cells]
    if cells and all(is_name):
        return True
    if head.counted or min(map(head.number_share, (1, 2, 3))) < 1:
        return False
    numbers, following = (
        [cell for cell, named in zip(cells, is_name, strict=True) if not named],
        [head.numbers(1), head.numbers(2)],
    )
    with np.errstate(invalid="ignore"):
        # Spelled as 12.0 it could well be x, unless map coordinates follow.
        on_a_map = all(len(axis) and np.abs(axis).min() > 10 * np.ptp(axis) + 100 for axis in following)
    is_whole = all(cell.isdecimal() or (on_a_map and head.dialect.value(cell) % 1 == 0) for cell in numbers)
    return is_whole and numbers_the_points(cells, following)


def _after_level_axes(names: list[str]) -> roles.Triple | None:
    """Where a header names x and y but no z: those two, and the column after them."""
    for index, (first, second) in enumerate(pairwise(names)):
        heights = ("z", roles.plain_name(first).replace("x", "z"))
        for axes in filter(None, (roles.axis_names([first, second, height]) for height in heights)):
            if {first, second} != set(axes[:2]):
                continue
            if index + 2 == len(names):
                raise Refusal(f"has {first} and {second}, but no column for z")
            return axes[0], axes[1], names[index + 2]
    return None


def _names_and_axes(path: Path, head: Head, columns: Sequence[str] | None) -> tuple[list[str], roles.Triple]:
    if columns:
        return roles.stated_names(columns, head.file_names), roles.AXES
    names = head.file_names
    if not head.names and len(fixed := _NAMES_BY_SUFFIX.get(path.suffix.lower(), [])) == head.width:
        names = fixed
    if axes := roles.axis_names(names) or (head.names and _after_level_axes(names)):
        return names, axes
    first = int(_starts_with_point_names(head))
    x, y, z = names[first : first + 3]
    # CAD programs call a list with the northing first PNEZD.
    return names, (y, x, z) if first and "pnez" in path.name.lower() else (x, y, z)


def _cell_types(head: Head, names: list[str], axes: roles.Triple) -> list[np.dtype]:
    types: list[np.dtype] = []
    # One stray word among labels or colors is a fault to report, and does not make the column text.
    meant_as_numbers = {*roles.label_names(names), *(roles.color_names(names) or ())}
    is_survey = names[0] not in axes  # its points' names and codes are numbers or words, as they come
    for index, name in enumerate(names):
        cells = head.cells(index)
        if name not in axes and head.number_share(index) < (
            0.5 if name in meant_as_numbers or not (head.names or is_survey) else 1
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


def row_mask(block: Lines, head: Head) -> tuple[np.ndarray, np.ndarray]:
    """(n,) bool each: the lines that are rows, and those that are counts."""
    counts = rows.matching(block, COUNT_LINE)
    is_row = ~(counts | rows.matching(block, _BLANK) | rows.comments(block))
    is_row[: max(0, len(head.preamble) + 1 - block.first_number)] = False
    if head.header_line and head.header_line.strip() in block.data:
        # Files joined end to end repeat their header.
        spelled = "".join(f"\\x{code:02x}" for code in head.header_line.strip())
        is_row &= ~rows.matching(block, rf"^(?:\xef\xbb\xbf)?\s*{spelled}\s*$")
    return is_row, counts


def _evened(block: Lines, head: Head) -> Lines:
    """Rows of one length, where the file's end in a list or in free text."""
    if head.has_tracks:
        return rows.replaced(block, rf"^(\d\S*(?: \S+){{{head.width - 1}}}) [^\r\n]*", r"\1")
    if head.has_descriptions:
        mark = head.dialect.delimiter
        gap, cell = (r"[ \t]+", r'[^\s"]+') if mark == " " else (f"[{mark}]", rf'[^\r\n"{mark}]+')
        row = rf'^( *{cell}(?:{gap}{cell}){{3}})(?:{gap}([^\r\n"]*))?([\r\n]*)$'
        return rows.replaced(block, row, rf'\1{mark}"\2"\3')
    return block


def _check_counts(scans: list[tuple[int, int]], total: int) -> None:
    ends = [*(start for start, _ in scans[1:]), total]
    for (start, count), end in zip(scans, ends, strict=False):
        if end - start != count:
            cause = "is cut off" if end - start < count else "has too many rows"
            raise Refusal(f"{cause}: a count line announces {count} points, but {end - start} follow it")


def _table(
    path: Path, head: Head, columns: Sequence[str] | None, capacity: int
) -> tuple[Table, list[np.dtype]]:
    """An empty table, and the types that a row's cells are parsed as."""
    names, axes = _names_and_axes(path, head, columns)
    types = _cell_types(head, names, axes)
    # Columns start as bytes and widen when a value needs it, so that colors never take eight bytes each.
    narrow = {name for name, dtype in zip(names, types, strict=True) if dtype == "f8"} - set(axes)
    channels = [names.index(name) for name in roles.color_names(narrow) or ()]
    if channels and all(np.all(head.numbers(index) <= 1) for index in channels):
        spelled = "".join(cell for index in channels for cell in head.cells(index))
        if head.dialect.decimal in spelled or path.suffix.lower() == ".xyzrgb":
            narrow -= {names[index] for index in channels}  # "1.0" is white, and "1" is nearly black
    starting = {
        name: np.dtype("u1") if name in narrow else dtype for name, dtype in zip(names, types, strict=True)
    }
    return Table(capacity, starting, axes), types + [rows.NOTHING] * head.trailing


def _read(
    path: Path,
    stream: BinaryIO,
    encoding: str,
    columns: Sequence[str] | None,
    progress: Progress,
    whole: bool,
) -> Table:
    head = read_head(stream)
    counter = LineReader(stream, 0, portion(progress, 0, 0.1), READING)
    for line in filter(is_count, head.preamble if whole else ()):
        check_count(int(line.strip(b" \t\r\n,;|")), 5, counter.size)
    capacity = sum(map(len, counter.blocks()))
    check_count(capacity - len(head.preamble))
    table, types = _table(path, head, columns, capacity)
    stream.seek(len(head.bom))
    count, scans = 0, []
    for block in LineReader(stream, 0, portion(progress, 0.1, 1), READING).blocks():
        if block.first_number + len(block) - 1 > capacity:
            raise Refusal("grew while it was being read")
        block = _evened(block, head)
        in_preamble = block.first_number <= len(head.preamble)
        if in_preamble or not (parsed := rows.parse_plain(block, head.dialect, types)):
            is_row, counts = row_mask(block, head)
            before = count + np.cumsum(is_row)
            scans += [
                (int(before[at]), int(block.line(at).strip(b" \t\r\n\f,;|"))) for at in np.flatnonzero(counts)
            ]
            parsed = rows.parse_rows(block, is_row, head.dialect, types)
        table.store(count, dict(zip(table.columns, parsed, strict=True)))
        count += len(parsed[0])
    if whole:
        _check_counts(scans, count)
    table.shorten(count)
    table.file_names, table.stated = head.file_names, bool(columns)
    if not columns and not head.names and list(table.columns) == head.file_names:
        table.name_by_values(path, scanner_style=head.counted)
    if scans and scans[0][0] > 0:
        scans.insert(0, (0, scans[0][0]))
    table.add_scan_numbers([start for start, _ in scans])
    table.layout.header = TextFile(head, scans, bool(columns), encoding)
    table.layout.named = bool(head.names)
    if head.has_tracks:
        table.layout.extras.append("COLMAP's tracks")
    return table


def read(path: Path, columns: Sequence[str] | None, progress: Progress) -> Table:
    with as_utf8(path) as (stream, encoding):
        return _read(path, stream, encoding, columns, progress, whole=True)


def _read_sample(path: Path) -> Table:
    """The top of the file and runs of lines from all over it, since a file may be sorted by class."""
    with as_utf8(path) as (stream, encoding), tempfile.TemporaryFile() as sample:
        size = LineReader(stream).size
        if size <= 2 * _PIECES * _PIECE_BYTES:
            return _read(path, stream, encoding, None, silent, whole=False)
        sample.writelines(stream.read(4 * _PIECE_BYTES).splitlines(keepends=True)[:-1])
        for start in np.linspace(4 * _PIECE_BYTES, size - _PIECE_BYTES, _PIECES, dtype=np.int64):
            stream.seek(start)
            sample.writelines(stream.read(_PIECE_BYTES).splitlines(keepends=True)[1:-1])
        sample.seek(0)
        return _read(path, sample, encoding, None, silent, whole=False)


def has_label_field(path: Path) -> bool:
    with as_utf8(path) as (stream, _):
        head = read_head(stream)
    if head.names or head.width == 3:
        return bool(roles.label_names(head.names or ()))
    could_be_labels = head.width >= 7 or bool(np.all(head.numbers(head.width - 1) % 1 == 0))
    return could_be_labels and "label" in _read_sample(path).columns


def holds_points(path: Path) -> bool:
    """Whether this is a cloud, even a damaged one, and not a log, a list, a matrix or poses."""
    with as_utf8(path) as (stream, _):
        # Most files are plainly clouds, and a folder may have thousands.
        top = stream.read(2048).splitlines()[:-1]
        with suppress(ValueError):
            numbers = np.array([line.replace(b",", b" ").split() for line in top[:12]], float)
            if len(top) >= 12 and numbers.shape[1] >= 3 and b"." in top[0]:
                return not are_poses(numbers)
        stream.seek(0)
        head = read_head(stream)
    if head.names and any(_LOG_NAMES.fullmatch(roles.plain_name(name)) for name in head.names):
        return False
    if head.names and roles.axis_names(head.names):
        return True
    full = [row for row in head.rows if len(row) >= head.width]
    numeric = [head.number_share(index) > 0.9 for index in range(head.width)]
    if len(full) < 0.6 * len(head.rows) or not (all(numeric[:3]) or numeric[1:4] == [True] * 3):
        return False
    # A calibration file has a name and a colon before each matrix; a registration log, a line of indices.
    if any(row[0].endswith(":") for row in full[:1]):
        return False
    values = [[head.dialect.value(cell) for cell in row[: head.width]] for row in full[:12]]
    return not are_poses(np.array(values).reshape(len(values), head.width))


def preview(path: Path, count: int, columns: Sequence[str] | None) -> tuple[list[str], list[list[str]]]:
    with as_utf8(path) as (stream, _):
        head = read_head(stream)
        block = next(LineReader(stream).blocks())
    shown = np.flatnonzero(row_mask(block, head)[0])[:count]
    lines = (block.line(index).decode(errors="replace") for index in shown)
    cells = [(head.dialect.cells(line) + [""] * head.width)[: head.width] for line in lines]
    with suppress(Refusal):
        if source := _read_sample(path).to_cloud(path, "text").source:
            return [role for _, role in source.columns], cells
    return [*roles.AXES, *["field"] * (head.width - 3)], cells
