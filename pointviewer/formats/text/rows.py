"""Rows of numbers as text, for every format that has them. Arrow does the work, without holding the GIL."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from pointviewer.formats.chunks import fits
from pointviewer.formats.export import Column, Export
from pointviewer.formats.refusals import Refusal, excerpt
from pointviewer.formats.table import Table
from pointviewer.formats.text.dialect import COMMENT, ERROR_CELL_FIRST, MISSING, Dialect
from pointviewer.formats.text.lines import CR, LF, SPACE, LineReader, Lines

TEXT: np.dtype = np.dtypes.StringDType()
NOTHING = np.dtype("V0")  # the type of the empty cell after a delimiter that ends each line
_SPACED = Dialect()


def line_array(block: Lines) -> pa.Array:
    return pa.Array.from_buffers(
        pa.binary(), len(block), [None, pa.py_buffer(block.offsets), pa.py_buffer(block.data)]
    )


def _joined(lines: pa.Array) -> bytes:
    _, offsets, data = lines.buffers()
    start, end = np.frombuffer(offsets, np.int32)[[lines.offset, lines.offset + len(lines)]]
    return data[start:end].to_pybytes() if end > start else b""


def matching(block: Lines, pattern: str) -> np.ndarray:
    """(n,) bool: the lines in which `pattern` is found."""
    return pc.match_substring_regex(line_array(block), pattern).to_numpy(zero_copy_only=False)


def replaced(block: Lines, pattern: str, replacement: str) -> Lines:
    """The block with `pattern` replaced within each line."""
    lines = pc.replace_substring_regex(line_array(block), pattern, replacement)
    return Lines(
        _joined(lines), np.frombuffer(lines.buffers()[1], np.int32, len(lines) + 1), block.first_number
    )


def comments(block: Lines) -> np.ndarray:
    found = matching(block, COMMENT)
    return found & ~matching(block, ERROR_CELL_FIRST) if found.any() else found


def _single_spaced(data: bytes) -> bytes:
    codes = np.frombuffer(data.replace(b"\t", b" ") + b"\n", np.uint8)
    following = np.roll(codes, -1)
    codes = codes[(codes != SPACE) | ((following != SPACE) & (following != LF) & (following != CR))]
    preceding = np.roll(codes, 1)  # the last code is a line end
    return codes[(codes != SPACE) | ((preceding != LF) & (preceding != CR))].tobytes()


def _parse(
    data: bytes, dialect: Dialect, types: Sequence[np.dtype], missing: Sequence[str]
) -> list[np.ndarray]:
    arrow_types = {
        TEXT: pa.binary(),
        NOTHING: pa.null(),
        np.dtype("i8"): pa.int64(),
        np.dtype("u8"): pa.uint64(),
    }
    names = [str(index) for index in range(len(types))]
    table = csv.read_csv(
        pa.BufferReader(data or b"\n"),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 2),
        csv.ParseOptions(delimiter=dialect.delimiter),
        csv.ConvertOptions(
            column_types={
                name: arrow_types.get(dtype, pa.float64()) for name, dtype in zip(names, types, strict=True)
            },
            null_values=missing,
            decimal_point=dialect.decimal,
        ),
    )
    return [
        np.array([cell.decode(errors="replace").strip() for cell in column.to_pylist()], TEXT)
        if dtype == TEXT
        else column.to_numpy()
        for column, dtype in zip(table.columns, types, strict=True)
        if dtype != NOTHING
    ]


def parse_plain(block: Lines, dialect: Dialect, types: Sequence[np.dtype]) -> list[np.ndarray] | None:
    """The columns of a block in which every line is a tidy row of numbers; None for any other block."""
    try:
        columns = None if TEXT in types else _parse(block.data, dialect, types, MISSING)
    except pa.ArrowInvalid:
        return None
    return columns if columns and len(columns[0]) == len(block) else None


def parse_rows(
    block: Lines, is_row: np.ndarray, dialect: Dialect, types: Sequence[np.dtype]
) -> list[np.ndarray]:
    """The columns of the lines that `is_row` marks: float64, except for text and 64-bit integers."""
    data = block.data if is_row.all() else _joined(line_array(block).filter(pa.array(is_row)))
    try:
        data = _single_spaced(data) if dialect.delimiter == " " else data
        columns = _parse(data, dialect, types, ("", " ", *MISSING))
        if len(columns[0]) == np.count_nonzero(is_row):
            return columns
    except pa.ArrowInvalid:
        pass
    raise Refusal(_first_fault(block, is_row, dialect, types))


def _first_fault(block: Lines, is_row: np.ndarray, dialect: Dialect, types: Sequence[np.dtype]) -> str:
    for index in np.flatnonzero(is_row):
        line, where = block.line(index), f"line {block.first_number + index}"
        cells = dialect.cells(line.decode(errors="replace"))
        if len(cells) != len(types):
            return f"{where} has {len(cells)} values where {len(types)} are expected: {excerpt(line)}"
        for cell, dtype in zip(cells, types, strict=True):
            if cell and dtype != TEXT and not dialect.is_number(cell):
                return (
                    f"{where}: {excerpt(cell.encode())} is not a plain number such as 1234{dialect.decimal}5"
                )
        try:
            _parse(_single_spaced(line) if dialect.delimiter == " " else line, dialect, types, ("", *MISSING))
        except pa.ArrowInvalid:
            return f"{where} cannot be read as a row: {excerpt(line)}"
    return f"has a quotation mark that is not closed in its line, after line {block.first_number}"


def read_declared(reader: LineReader, table: Table) -> None:
    """Fill a table whose header has declared the count and the types, from rows parted by spaces."""
    count = len(table.points)
    targets = [
        (name, table.layout.types[name].base, column)
        for name, values in table.columns.items()
        for column in (values.T if values.ndim == 2 else [values])
    ]
    types, start = [dtype for _, dtype, _ in targets], 0
    for block in reader.blocks(count):
        parsed = parse_plain(block, _SPACED, types) or parse_rows(block, block.filled(), _SPACED, types)
        for (name, dtype, column), values in zip(targets, parsed, strict=True):
            if column.dtype.kind != "f" and not fits(values, dtype):
                raise Refusal(f"{name} has a value that is no {dtype}, in or after line {block.first_number}")
            with np.errstate(over="ignore"):
                column[start : start + len(values)] = values
        table.note_read(slice(start, start := start + len(parsed[0])))


def quoted(text: str, dialect: Dialect) -> str:
    """A cell that a spreadsheet takes for text, never for a formula."""
    text = re.sub(r"[\r\n]+", " ", text)
    if text.lstrip().startswith(("=", "+", "-", "@")):
        text = f"'{text}"
    needs_quotes = re.search(r'[\s",;|]|^[#%/]', text) or (not text and dialect.delimiter == " ")
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text


def _spelled(values: np.ndarray, dialect: Dialect) -> pa.Array:
    """Each value in the fewest digits that read back the same."""
    if values.dtype.kind not in "iuf":
        return pa.array([quoted(str(value), dialect) for value in values], pa.string())
    cells = pa.array(values).cast(pa.string())
    if dialect.decimal != ".":
        cells = pc.replace_substring(cells, ".", dialect.decimal)
    return pc.binary_join_element_wise('"', cells, '"', "") if dialect.decimal == dialect.delimiter else cells


def format_rows(parts: Iterable[np.ndarray], dialect: Dialect = _SPACED, newline: str = "\n") -> bytes:
    cells = [_spelled(values, dialect) for part in parts for values in part.reshape(len(part), -1).T]
    return _joined(
        pc.binary_join_element_wise(pc.binary_join_element_wise(*cells, dialect.delimiter), newline, "")
    )


def write_rows(stream: BinaryIO, export: Export, columns: Sequence[Column], newline: str) -> None:
    for rows in export.chunks():
        stream.write(format_rows((column.part(rows) for column in columns), newline=newline))


def relabeled_rows(
    blocks: Iterable[tuple[Lines, np.ndarray]],
    edits: Sequence[tuple[Column, int | None]],
    dialect: Dialect = _SPACED,
) -> Iterator[bytes]:
    """Blocks, each with its mask of rows, changed only at each edit's position; None appends a cell."""
    start = 0
    for block, is_row in blocks:
        lines, mask = line_array(block), pa.array(is_row)
        rows = lines.filter(mask)
        if len(rows):
            for column, position in edits:
                new = column.part(slice(start, start + len(rows)))
                if len(new) < len(rows):
                    raise Refusal("changed while it was being saved")
                rows = _with_labels(rows, new, position, dialect)
            lines = pc.replace_with_mask(lines, mask, rows)
        yield _joined(lines)
        start += len(rows)


def _with_labels(rows: pa.Array, labels: np.ndarray, position: int | None, dialect: Dialect) -> pa.Array:
    cells = pc.if_else(
        pa.array(np.isnan(labels)), "nan", pa.array(np.nan_to_num(labels).astype(np.int64)).cast(pa.string())
    )
    cells = cells.cast(pa.binary())
    if position is None:
        before, after = pc.extract_regex(rows, r"(?s)^(?P<before>.*\S)(?P<after>\s*)$").flatten()
        return pc.binary_join_element_wise(before, dialect.delimiter.encode(), cells, after, b"")
    if dialect.delimiter == " ":
        lead, cell = rf'[ \t]*(?:(?:(?:"[^"]*")+|\S+)[ \t]+){{{position}}}', r'[^\s"]+'
    else:
        mark = f"\\x{ord(dialect.delimiter):02x}"
        lead, cell = rf'(?:(?:(?:"[^"]*")+|[^{mark}]*){mark}){{{position}}} *', rf'[^\s"{mark}]*'
    pattern = rf'(?s)^(?P<before>{lead})(?P<old>"[^"]*"|{cell})(?P<after>.*)$'
    before, old, after = pc.extract_regex(rows, pattern).flatten()
    if before.null_count:
        raise Refusal("changed while it was being saved")
    # Labels spelled like 12.000000 keep that spelling, and those that did not change keep their bytes.
    decimals = re.fullmatch(rb"-?\d+([.,]0+)", old[0].as_py())
    if decimals and not np.isnan(labels).any():
        cells = pc.binary_join_element_wise(cells, decimals[1], b"")
    previous = _parse(
        _joined(pc.binary_join_element_wise(old, f"{dialect.delimiter}0\n".encode(), b"")),
        dialect,
        [np.dtype("f8")] * 2,
        ("", *MISSING),
    )[0]
    same = (previous == labels) | (np.isnan(previous) & np.isnan(labels))
    return pc.binary_join_element_wise(before, pc.if_else(pa.array(same), old, cells), after, b"")
