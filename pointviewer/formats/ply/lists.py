"""PLY elements with list properties, whose rows differ in length and so have to be walked one by one."""

from collections.abc import Iterator, Sequence

import numpy as np

from pointviewer.formats.ply.header import Element, Property
from pointviewer.formats.refusals import Refusal, excerpt
from pointviewer.formats.table import READING, ByteOrder, Table
from pointviewer.formats.text.lines import LineReader
from pointviewer.progress import Progress


def _cut_off(element: Element) -> Refusal:
    return Refusal(
        f"is cut off or damaged: it does not hold the {element.count} {element.name} rows that it announces"
    )


def _walk(
    data: bytes, at: int, element: Element, byte_order: ByteOrder, progress: Progress
) -> Iterator[tuple[int, int]]:
    """Where the values of each property of each row start and end."""
    sizes = [
        (0 if declared.length_type is None else declared.length_type.itemsize, declared.dtype.itemsize)
        for declared in element.properties
    ]
    for row in range(element.count):
        if row % 10_000 == 0:
            progress(READING, row / element.count)
        for length_size, size in sizes:
            start = at + length_size
            length = (
                int.from_bytes(data[at:start], "big" if byte_order == ">" else "little") if length_size else 1
            )
            at = start + length * size
            if at > len(data):
                raise _cut_off(element)
            yield start, at


def binary_end(data: bytes, at: int, element: Element, byte_order: ByteOrder, progress: Progress) -> int:
    """The offset just past an element that starts at `at`."""
    if not element.count or not element.properties:
        return at
    walk = _walk(data, at, element, byte_order, progress)
    first_row = [next(walk) for _ in element.properties]
    size = first_row[-1][1] - at
    if at + size * element.count <= len(data):
        # Nearly always all rows are alike, such as triangles, and their lengths can be compared at once.
        table = np.frombuffer(data, np.uint8, size * element.count, at).reshape(-1, size)
        gaps = zip([at, *(end for _, end in first_row)], (start for start, _ in first_row), strict=False)
        if all(
            (table[:, low - at : high - at] == table[0, low - at : high - at]).all() for low, high in gaps
        ):
            return at + size * element.count
    elif not element.has_lists:
        raise _cut_off(element)
    return max((end for _, end in walk), default=at + size)


def read_binary(
    data: bytes, table: Table, element: Element, byte_order: ByteOrder, progress: Progress
) -> None:
    walk = _walk(data, 0, element, byte_order, progress)
    types = [declared.dtype.newbyteorder(byte_order) for declared in element.properties]
    for row in range(element.count):
        for declared, dtype, (start, end) in zip(element.properties, types, walk, strict=False):
            values = np.frombuffer(data[start:end], dtype)
            table.columns[declared.name][row] = (
                values[0] if declared.length_type is None else values.astype(declared.dtype)
            )


def _split_row(line: bytes, element: Element) -> list[list[bytes]]:
    """The cells of each property in one line of text. Raises ValueError if they do not add up."""
    cells, at, groups = line.split(), 0, []
    for declared in element.properties:
        length = 1
        if declared.length_type is not None:
            length, at = int(b"".join(cells[at : at + 1])), at + 1
        groups.append(cells[at : at + length])
        at += length if length >= 0 else len(cells) + 1
    if at != len(cells):
        raise ValueError
    return groups


def check_text_row(line: bytes, element: Element) -> None:
    try:
        _split_row(line, element)
    except ValueError as error:
        raise _cut_off(element) from error


def read_text(reader: LineReader, table: Table, element: Element) -> None:
    row = 0
    for block in reader.blocks(element.count):
        for index in np.flatnonzero(block.filled()):
            line = block.line(index)
            try:
                for declared, cells in zip(element.properties, _split_row(line, element), strict=True):
                    column = table.columns[declared.name]
                    numbers = list(map(float if declared.dtype.kind == "f" else int, cells))
                    column[row] = (
                        numbers[0] if declared.length_type is None else np.array(numbers, declared.dtype)
                    )
            except (ValueError, OverflowError) as error:
                where = f"line {block.first_number + index}"
                raise Refusal(f"{where} does not match the vertex properties: {excerpt(line)}") from error
            row += 1


def stack_even_lists(table: Table) -> None:
    """Lists that all have the same length become (N, length) arrays."""
    for name, values in table.columns.items():
        if values.dtype == object and len({len(row) for row in values}) == 1:
            table.columns[name] = np.stack(list(values))


def encode_rows(
    parts: Sequence[np.ndarray], properties: Sequence[Property], byte_order: ByteOrder, newline: str | None
) -> bytes:
    """Rows as text if `newline` is given, and else as binary."""
    pieces = []
    for row in zip(*parts, strict=True):
        entries = []
        for declared, value in zip(properties, row, strict=True):
            if declared.length_type is not None:
                entries.append(np.array([value.size], declared.length_type))
            entries.append(np.ravel(value))
        if newline:
            pieces.append((" ".join(str(number) for entry in entries for number in entry) + newline).encode())
        else:
            pieces += [entry.astype(entry.dtype.newbyteorder(byte_order)).tobytes() for entry in entries]
    return b"".join(pieces)
