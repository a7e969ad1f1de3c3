"""Leica's PTX, for reading: all scans of a file, each moved by its pose."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pointviewer.formats import roles
from pointviewer.formats.refusals import Refusal, check_count, excerpt
from pointviewer.formats.table import READING, Table
from pointviewer.formats.text import rows
from pointviewer.formats.text.dialect import Dialect
from pointviewer.formats.text.encoding import as_utf8
from pointviewer.formats.text.lines import LineReader
from pointviewer.progress import Progress, portion

# Columns, rows, the scanner's position, its three axes, and the matrix that row vectors are multiplied by.
_HEADER_WIDTHS = [1, 1, 3, 3, 3, 3, 4, 4, 4, 4]
_NAMES = {
    3: roles.AXES,
    4: (*roles.AXES, "intensity"),
    6: (*roles.AXES, *roles.CHANNELS),
    7: (*roles.AXES, "intensity", *roles.CHANNELS),
    10: (*roles.AXES, "intensity", *roles.CHANNELS, *roles.NORMAL),
}
# Some scanners leave the color off a beam that did not return.
_NO_RETURN = r"^[ \t]*(?:-?0(?:\.0*)?[ \t]+){3}"


def has_label_field(path: Path) -> bool:
    return False


def _header(reader: LineReader) -> tuple[int, np.ndarray, np.ndarray]:
    """A scan's number of points, its pose, and its scanner's place."""
    first = reader.lines_before + 1
    blocks = reader.blocks(len(_HEADER_WIDTHS), "header lines")
    lines = [line.split() for block in blocks for line in block.data.splitlines() if line.strip()]
    try:
        if list(map(len, lines)) != _HEADER_WIDTHS or not lines[1][0].isdigit():
            raise ValueError
        count = abs(int(lines[0][0].decode("utf-8-sig"))) * int(lines[1][0])
        pose = np.array([[float(cell) for cell in line] for line in lines[6:]])
        # Points that are stored in their registered places leave it to the position to say where that was.
        return count, pose, pose[3, :3] if pose[3, :3].any() else np.array([float(cell) for cell in lines[2]])
    except ValueError:
        raise Refusal(f"line {first}: {excerpt(b' '.join(lines[0]))} does not start a PTX scan") from None


def _scan(reader: LineReader, count: int, pose: np.ndarray) -> Iterator[dict[str, np.ndarray]]:
    check_count(count, 5, reader.size)
    for block in reader.blocks(count):
        is_row = block.filled()
        returned = is_row & ~rows.matching(block, _NO_RETURN)
        chunk = {axis: np.full(np.count_nonzero(is_row), np.nan) for axis in roles.AXES}
        if returned.any():
            line = block.line(returned.argmax())
            if (names := _NAMES.get(len(line.split()))) is None:
                raise Refusal(f"line {block.first_number + returned.argmax()} is no point: {excerpt(line)}")
            types = [np.dtype("f8")] * len(names)
            parsed = dict(zip(names, rows.parse_rows(block, returned, Dialect(), types), strict=True))
            for triple, shift in ((roles.AXES, pose[3, :3]), (roles.NORMAL, 0)):
                if triple[0] in parsed:
                    moved = np.column_stack([parsed[name] for name in triple]) @ pose[:3, :3] + shift
                    parsed |= zip(triple, moved.T, strict=True)
            for name, values in parsed.items():
                chunk.setdefault(name, np.zeros(len(chunk["x"])))[returned[is_row]] = values
        yield chunk


def read(path: Path, columns: Sequence[str] | None, progress: Progress) -> Table:
    with as_utf8(path) as (stream, _):
        counter = LineReader(stream, 0, portion(progress, 0, 0.1), READING)
        lines_left = sum(int(block.filled().sum()) for block in counter.blocks())
        check_count(lines_left - len(_HEADER_WIDTHS))
        table = Table(lines_left, dict.fromkeys(roles.AXES, np.dtype("f8")), roles.AXES)
        stream.seek(0)
        reader, count = LineReader(stream, 0, portion(progress, 0.1, 1), READING), 0
        starts: list[int] = []
        stations = []
        while count + len(starts) * len(_HEADER_WIDTHS) < lines_left or not starts:
            starts.append(count)
            size, pose, station = _header(reader)
            stations.append(station)
            for chunk in _scan(reader, size, pose):
                table.store(count, chunk)
                count += len(chunk["x"])
    table.shorten(count)
    table.add_scan_numbers(starts)
    table.stations = np.array(stations)
    return table
