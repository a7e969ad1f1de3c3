"""The top of a text cloud: its dialect, its title, count and header lines, and its first rows."""

import codecs
import re
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from pointviewer.formats import roles
from pointviewer.formats.refusals import Refusal, excerpt
from pointviewer.formats.text.dialect import DIALECTS, Dialect, is_comment, sniff

_HEAD_BYTES = 1 << 17
SAMPLE_ROWS = 60
_MAX_COLUMNS = 1000
COUNT_LINE = r"^\s*(?P<count>\d{1,18})(?:[\s;|]*|,[\s,]*)$"
_COUNT = re.compile(COUNT_LINE.encode())
# COLMAP's points3D.txt: these, and then a list of any length of the images that show the point.
_COLMAP_NAMES = ["POINT3D_ID", "X", "Y", "Z", "R", "G", "B", "ERROR"]
_COLMAP_ROW = re.compile(rb"\d+(?: [-+.\de]+){3}(?: \d{1,3}){3} [-+.\de]+(?: \d+ \d+)*\s*")


@dataclass
class Head:
    """What the top of a text file says about its rows."""

    dialect: Dialect
    width: int
    bom: bytes
    preamble: list[bytes]  # the lines above the first row
    newline: str
    rows: list[list[str]]  # the first rows, then some further ones
    names: list[str] | None  # from a header line, if there is one
    header_line: bytes | None
    trailing: int  # cells at the end of each row that are always empty
    has_tracks: bool = False  # whether rows go on past `width`, each to a length of its own
    has_descriptions: bool = False  # whether a survey's rows end in any number of words

    @property
    def counted(self) -> bool:
        return any(map(is_count, self.preamble))

    @property
    def file_names(self) -> list[str]:
        names = self.names or [""] * self.width
        return roles.distinct(name or roles.unnamed(index) for index, name in enumerate(names))

    def cells(self, index: int) -> list[str]:
        """The sampled cells of one column that are not empty."""
        return [row[index] for row in self.rows if index < len(row) and row[index]]

    def numbers(self, index: int) -> np.ndarray:
        return np.array([self.dialect.value(cell) for cell in self.cells(index)])

    def number_share(self, index: int) -> float:
        cells = self.cells(index)
        return sum(map(self.dialect.is_number, cells)) / len(cells) if cells else 1


def is_count(line: bytes) -> bool:
    return _COUNT.match(line) is not None


def _text(line: bytes) -> str:
    return line.decode(errors="replace")


def _holds_cells(line: bytes) -> bool:
    return bool(line.strip(b' \t\r\n,;|"\x1a')) and not is_comment(_text(line)) and not is_count(line)


def _colmap_head(bom: bytes, lines: list[bytes]) -> Head | None:
    first = next((index for index, line in enumerate(lines) if _holds_cells(line)), len(lines))
    rows = [line for line in lines[first : first + SAMPLE_ROWS] if line.strip()]
    if not rows or not all(map(_COLMAP_ROW.fullmatch, rows)):
        return None
    cells = [_text(row).split() for row in rows]
    if len(set(map(len, cells))) == 1 and b"TRACK[]" not in b"".join(lines[:first]):
        return None
    return Head(Dialect(), len(_COLMAP_NAMES), bom, lines[:first], "\n", cells, _COLMAP_NAMES, None, 0, True)


def read_head(stream: BinaryIO) -> Head:
    """Leaves the stream just past the byte order mark."""
    data = stream.read(_HEAD_BYTES)
    bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    stream.seek(len(bom))
    if b"\0" in data[:200]:
        raise Refusal("is not text, or is in an encoding that is not known; save it again as UTF-8")
    lines = data[len(bom) :].splitlines(keepends=True)
    if len(data) == _HEAD_BYTES:
        lines.pop()
    if colmap := _colmap_head(bom, lines):
        return colmap
    spread = lines[SAMPLE_ROWS :: len(lines) // SAMPLE_ROWS + 1]
    sample = [_text(line) for line in (*lines[:SAMPLE_ROWS], *spread) if _holds_cells(line)]
    if (found := sniff(sample)) is None:
        return _head_without_rows(bom, lines)
    dialect, width = found
    if width > _MAX_COLUMNS:
        raise Refusal(
            f"has {width} columns, and the limit is {_MAX_COLUMNS}; each point needs a line of its own"
        )
    first = next(index for index, line in enumerate(lines) if _starts_rows(line, dialect, width))
    if first + 1 < len(lines) and _numbers_the_columns(lines[first], lines[first + 1], dialect):
        first += 1
    described = _are_described(sample, dialect)
    if described:
        width = 5
        first = min(
            first,
            next(at for at, line in enumerate(lines) if _is_surveyed(dialect.cells(_text(line)), dialect)),
        )
    names, header_line = _header(lines[:first], dialect, width)
    rows = [
        cells
        for cells in map(dialect.cells, sample[sum(map(_holds_cells, lines[:first])) :] or sample[-1:])
        if cells != names
    ]
    newline = _text(lines[first][len(lines[first].rstrip(b"\r\n")) :]) or "\n"
    head = Head(dialect, width, bom, lines[:first], newline, rows, names, header_line, 0)
    head.has_descriptions = described
    while head.width > 3 and not head.cells(head.width - 1) and not (names and names[head.width - 1]):
        head.width, head.trailing = head.width - 1, head.trailing + 1
    head.names = names and names[: head.width]
    return head


def _numbers_the_columns(line: bytes, row: bytes, dialect: Dialect) -> bool:
    """pandas heads unnamed columns 0, 1, 2, above rows whose numbers have decimals."""
    cells = dialect.cells(_text(line))
    cells = cells[1:] if cells[:1] == [""] else cells
    is_table = dialect.delimiter != " " and dialect.decimal.encode() in row
    return is_table and len(cells) >= 3 and cells == [*map(str, range(len(cells)))]


def _is_surveyed(cells: list[str], dialect: Dialect) -> bool:
    return len(cells) >= 4 and dialect.decimal not in cells[0] and all(map(dialect.is_number, cells[1:4]))


def _are_described(sample: list[str], dialect: Dialect) -> bool:
    """Whether rows are a point's number, its coordinates, and a description of any length or none."""
    if not any(map(str.isalpha, set("".join(sample)))):
        return False
    rows = [cells for cells in map(dialect.cells, sample) if _is_surveyed(cells, dialect)]
    has_words = any(cells[4] and not dialect.is_number(cells[4]) for cells in rows if len(cells) > 4)
    is_ragged = len(set(map(len, rows))) > 1
    return has_words and is_ragged and len({cells[0] for cells in rows}) > 0.8 * len(sample)


def _starts_rows(line: bytes, dialect: Dialect, width: int) -> bool:
    """Whether this is a row, even a damaged one, which must not be passed over as a title."""
    if not _holds_cells(line):
        return False
    cells = dialect.cells(_text(line))
    numbers = list(map(dialect.is_number, cells))
    if len(cells) == width and sum(numbers) >= 3:
        return True
    return 2 * sum(numbers) > len(cells) - cells.count("") > 1 and (numbers[0] or len(cells) == width)


def _names_in(line: bytes, dialect: Dialect) -> list[str]:
    text = re.sub(r"^\s*(?:#+|//|%) *(?:\w+: +)?", "", _text(line))
    if dialect.delimiter == " ":
        text = re.sub(r" +(?=[(\[])", "", text)  # "X (m)" is one name
    return dialect.cells(text)


def _header(preamble: list[bytes], dialect: Dialect, width: int) -> tuple[list[str] | None, bytes | None]:
    """The column names and their line: one that names the axes, or else words laid out like the rows."""
    for line in reversed(preamble):
        for spelling in (dialect, *DIALECTS):
            names = _names_in(line, spelling)
            if len(names) == width - 1 and line.startswith(b'"') and roles.axis_names(names):
                return ["", *names], line  # R leaves its column of row names unnamed
            names = (
                names
                if len(names) == width or spelling.delimiter != " " or roles.axis_names(names[:3])
                else []
            )
            if width > 3 and roles.axis_names(names) == tuple(names):
                return None, line  # the further columns are as unnamed as without this line
            if roles.axis_names(names[:width]):
                return (names + [""] * width)[:width], line
    for line in [line for line in preamble if _holds_cells(line)][-1:]:
        names = _names_in(line, dialect)
        if names[-1:] == [str(len(names) - 1 - (names[0] == ""))]:
            return None, None  # numbers name nothing
        if len(names) == width and all(names[1:3]) and (dialect.delimiter != " " or roles.label_names(names)):
            return names, line
    return None, None


def _head_without_rows(bom: bytes, lines: list[bytes]) -> Head:
    """A header or a count of zero with nothing below it is an empty cloud; all else is no cloud."""
    filled = [line for line in lines if line.strip()]
    for dialect in DIALECTS:
        headers = [line for line in filled if not is_count(line)]
        if headers and roles.axis_names(names := _names_in(headers[-1], dialect)):
            return Head(dialect, len(names), bom, lines, "\n", [], names, headers[-1], 0)
    if len(filled) == 1 and is_count(filled[0]):
        return Head(Dialect(), 3, bom, lines, "\n", [], None, None, 0)
    if not filled:
        raise Refusal("has no lines with points")
    raise Refusal(
        f"has no rows of three or more plain numbers; one of its lines is {excerpt(filled[len(filled) // 2])}"
    )
