"""OBJ, OFF and STL, for reading: a mesh's vertices are the points.

A label file counts on the file's own order, and mesh libraries split, merge or drop vertices as they load.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pointviewer.formats import roles
from pointviewer.formats.refusals import Refusal, check_count
from pointviewer.formats.table import READING, Table
from pointviewer.formats.text import rows
from pointviewer.formats.text.dialect import Dialect
from pointviewer.formats.text.encoding import as_utf8
from pointviewer.formats.text.lines import LineReader, Lines
from pointviewer.progress import Progress

_STL_HEADER_BYTES = 84
_STL_FACE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attributes", "<u2")])
_COMMENT = r"#[^\r\n]*"


def has_label_field(path: Path) -> bool:
    return False


def _numbers(blocks: Iterator[tuple[Lines, np.ndarray]]) -> np.ndarray:
    """(N, width) from the marked lines of each block; the first of them gives the width."""
    parts: list[np.ndarray] = []
    for block, is_row in blocks:
        if is_row.any():
            width = parts[0].shape[1] if parts else max(3, len(block.line(is_row.argmax()).split()))
            parts.append(np.column_stack(rows.parse_rows(block, is_row, Dialect(), [np.dtype("f8")] * width)))
    if not parts:
        raise Refusal("has no vertices")
    return np.concatenate(parts)


def _after_keyword(reader: LineReader, keyword: str) -> Iterator[tuple[Lines, np.ndarray]]:
    start = rf"^(?:\xef\xbb\xbf)?\s*{keyword}[ \t]+"
    for block in reader.blocks():
        yield rows.replaced(block, f"{start}|{_COMMENT}", ""), rows.matching(block, start)


def _obj(reader: LineReader) -> dict[str, np.ndarray]:
    # Where only some parts have colors, the others are white.
    plain = r"^([-+.\w]+[ \t]+[-+.\w]+[ \t]+[-+.\w]+)(?:[ \t]+[-+.\w]+)?(\s*)$"
    colored, blocks = False, []
    for block, is_row in _after_keyword(reader, "v"):
        colored |= bool((is_row & ~rows.matching(block, plain)).any())
        blocks += [(block, is_row)] if is_row.any() else []
    filled = r"\1 nan nan nan\2" if colored else r"\1\2"
    numbers = _numbers((rows.replaced(block, plain, filled), is_row) for block, is_row in blocks)
    channels = numbers[:, 3:6]
    channels[np.isnan(channels)] = 255 if (channels > 1.5).any() else 1
    return dict(zip((*roles.AXES, *roles.CHANNELS, "alpha"), numbers.T, strict=False))


def _off(stream: BinaryIO, progress: Progress) -> dict[str, np.ndarray]:
    top = re.sub(_COMMENT.encode(), lambda comment: b" " * len(comment[0]), stream.read(1 << 16))
    # ModelNet runs the counts into the keyword.
    header = re.match(
        rb"(?:\xef\xbb\xbf)?\s*((?:ST)?C?N?|NC)OFF\s*(\d{1,18})[ \t]+\d+[ \t\d]*(?:\r\n?|\n)", top
    )
    if not header:
        raise Refusal("does not start with OFF and its counts, as an OFF file in text does")
    stream.seek(header.end())
    reader, count = LineReader(stream, len(header[0].splitlines()), progress, READING), int(header[2])
    check_count(count, 5, reader.size)

    def vertex_lines() -> Iterator[tuple[Lines, np.ndarray]]:
        found = 0
        for block in reader.blocks():
            block = rows.replaced(block, _COMMENT, " ")
            is_row = block.filled() & (np.cumsum(block.filled()) <= count - found)
            yield block, is_row
            if (found := found + int(is_row.sum())) == count:
                return
        raise Refusal(f"is cut off: it announces {count} vertices, but has {found}")

    numbers = _numbers(vertex_lines())
    names = [*roles.AXES, *(roles.NORMAL if b"N" in header[1] else ())]
    if b"C" in header[1] or (not header[1] and numbers.shape[1] >= 6):
        names += [*roles.CHANNELS, "alpha"]
    return dict(zip(names, numbers.T, strict=False))


def _stl(path: Path, progress: Progress) -> dict[str, np.ndarray]:
    with path.open("rb") as stream:
        top = stream.read(512)
        faces = int.from_bytes(top[_STL_HEADER_BYTES - 4 : _STL_HEADER_BYTES], "little")
        # Some binary files start with "solid" too.
        if top.lstrip().lower().startswith(b"solid") and b"\0" not in top:
            stream.seek(max(0, path.stat().st_size - 512))
            if b"endsolid" not in stream.read().lower():
                raise Refusal("is cut off: it does not end with endsolid")
            stream.seek(0)
            corners = _numbers(_after_keyword(LineReader(stream, 0, progress, READING), "(?i:vertex)"))
        else:
            check_count(3 * faces, _STL_FACE.itemsize / 3, path.stat().st_size - _STL_HEADER_BYTES + 1)
            stream.seek(_STL_HEADER_BYTES)
            corners = np.fromfile(stream, _STL_FACE, faces)["corners"].reshape(-1, 3)
    # Each face repeats its corners. Adding zero makes -0 and 0 one number.
    corners = np.ascontiguousarray(corners[:, :3] + 0.0)
    _, first = np.unique(corners.view(f"V{3 * corners.itemsize}"), return_index=True)
    return dict(zip(roles.AXES, corners[np.sort(first)].T, strict=True))


def read(path: Path, columns: Sequence[str] | None, progress: Progress) -> Table:
    if (suffix := path.suffix.lower()) == ".stl":
        found = _stl(path, progress)
    else:
        with as_utf8(path) as (stream, _):
            found = (
                _obj(LineReader(stream, 0, progress, READING)) if suffix == ".obj" else _off(stream, progress)
            )
    check_count(len(found["x"]))
    table = Table(len(found["x"]), {name: values.dtype for name, values in found.items()}, roles.AXES)
    for name, values in found.items():
        table.columns[name][:] = values
    table.layout.extras.append("the mesh's faces")
    return table
