"""Labels as text, a number a line: ShapeNet's .seg and Semantic3D's .labels."""

import codecs
from pathlib import Path

import numpy as np

from pointviewer import paging
from pointviewer.formats import roles
from pointviewer.formats.refusals import Refusal, excerpt
from pointviewer.formats.table import READING, could_be_labels
from pointviewer.formats.text import rows
from pointviewer.formats.text.dialect import Dialect
from pointviewer.formats.text.encoding import as_utf8
from pointviewer.formats.text.lines import LineReader, Lines
from pointviewer.progress import Progress


def read_seg(path: Path, progress: Progress) -> np.ndarray:
    with as_utf8(path) as (stream, _):
        stream.seek(3 if stream.read(3) == codecs.BOM_UTF8 else 0)
        reader = LineReader(stream, 0, progress, READING)
        parts = (_parse(block).astype(np.int64) for block in reader.blocks())
        return paging.joined(parts, reader.size // 2 + 1, np.int64)


def _parse(block: Lines) -> np.ndarray:
    if (parsed := rows.parse_plain(block, Dialect(), [np.dtype("i8")])) and parsed[0].dtype.kind == "i":
        return parsed[0]
    is_row = block.filled() & ~rows.comments(block)
    if block.first_number == 1 and roles.label_names([block.line(0).decode(errors="replace")]):
        is_row[0] = False
    dialect = Dialect(decimal="," if rows.matching(block, ",")[is_row].any() else ".")
    is_long = rows.matching(block, r"^\s*-?\d{16,}\s*$").any()
    (values,) = rows.parse_rows(block, is_row, dialect, [np.dtype("i8" if is_long else "f8")])
    if not could_be_labels(values) or np.isnan(values).any():
        index = next(
            at
            for at, value in zip(np.flatnonzero(is_row), values, strict=True)
            if not np.isfinite(value) or value % 1 != 0 or abs(value) > 2**53
        )
        raise Refusal(
            f"line {block.first_number + index}: {excerpt(block.line(index))} is not a whole number"
        )
    return values
