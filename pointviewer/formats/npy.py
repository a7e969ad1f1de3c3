"""NumPy's .npy: a plain array with a row a point, or a structured one. Never pickles."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pointviewer import paging
from pointviewer.formats import arrays, roles
from pointviewer.formats.chunks import chunks, first_fit, is_numeric
from pointviewer.formats.export import Column, Export, record_type
from pointviewer.formats.matrices import are_poses
from pointviewer.formats.refusals import Refusal, check_count
from pointviewer.formats.table import READING, Table
from pointviewer.progress import Progress, silent

_MAX_COLUMNS = 1000
_MAX_TRANSPOSED_COLUMNS = 10
_PEEKED_ROWS = 30_000


@dataclass
class ArrayFile:
    """How the array lay in its file."""

    dtype: np.dtype
    shape: tuple[int, ...]


def _is_transposed(shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 and 3 <= shape[0] <= _MAX_TRANSPOSED_COLUMNS < shape[1]


def _rows(array: np.ndarray) -> np.ndarray:
    """(N,) structured or (N, columns) plain."""
    if array.dtype.names:
        return array.reshape(-1)
    rows = array.T if _is_transposed(array.shape) else array
    if rows.ndim not in (2, 3) or not 3 <= rows.shape[-1] <= _MAX_COLUMNS or rows.dtype.kind not in "iuf":
        raise Refusal(
            f"holds {array.dtype} of shape {array.shape}, where a cloud is numbers of shape (N, 3 or more)"
        )
    return rows.reshape(-1, rows.shape[-1])


def _table(path: Path, array: np.ndarray, columns: Sequence[str] | None, progress: Progress) -> Table:
    check_count(len(array))
    if array.dtype.names:
        sources = {name: array[name] for name in array.dtype.names}
    else:
        sources = {roles.unnamed(index): values for index, values in enumerate(array.T)}
    file_names = list(sources)
    names = roles.stated_names(columns, file_names) if columns else file_names
    axes = roles.AXES if columns else None if array.dtype.names else (names[0], names[1], names[2])
    types = [np.dtype((values.dtype, values.shape[1:])) for values in sources.values()]
    table = Table(len(array), dict(zip(names, types, strict=True)), axes)
    for rows in chunks(len(array), progress, READING):
        for column, values in zip(table.columns.values(), sources.values(), strict=True):
            column[rows] = values[rows]
        table.note_read(rows)
    table.file_names, table.stated = file_names, bool(columns)
    if not columns and not array.dtype.names:
        table.name_by_values(path)
    return table


def read(path: Path, columns: Sequence[str] | None, progress: Progress) -> Table:
    array = arrays.mapped(path)
    table = _table(path, _rows(array), columns, progress)
    table.layout.header = ArrayFile(array.dtype, array.shape)
    table.layout.named = bool(array.dtype.names)
    return table


def _sample(path: Path) -> Table:
    rows = _rows(arrays.mapped(path))
    return _table(path, paging.every(rows, len(rows) // _PEEKED_ROWS + 1), None, silent)


def has_label_field(path: Path) -> bool:
    return bool(roles.label_names(_sample(path).columns))


def holds_points(path: Path) -> bool:
    try:
        array = arrays.mapped(path)
    except Refusal:
        return True  # damaged, which opening it will say
    if array.dtype.names:
        return roles.axis_names(array.dtype.names) is not None
    rows, is_stack = _rows(array), array.ndim == 3 and array.shape[1:] in ((3, 3), (3, 4), (4, 4))
    return not is_stack and not any(
        are_poses(np.array(top[:12, :20], float)) for top in (rows, array) if top.ndim == 2
    )


def preview(path: Path, count: int, columns: Sequence[str] | None) -> tuple[list[str], list[list[str]]]:
    array = _rows(arrays.mapped(path))
    cells = [[str(value) for value in row] for row in array[:count]]
    with suppress(Refusal):
        if source := _sample(path).to_cloud(path, "npy").source:
            return [role for _, role in source.columns], cells
    return ["field"] * len(array.dtype.names or ()), cells


def _plain_type(export: Export, columns: list[Column]) -> np.dtype | None:
    """The type of a plain array that reads back as these columns, if there is such an array."""
    own = export.own
    if own and own.header.dtype.names:
        return None
    if not export.in_place:
        if any(column.shape or not is_numeric(column.values) for column in columns):
            return None
        if _is_transposed((len(export.cloud), len(columns))) or not export.reads_back(columns):
            return None
    types = [first_fit(column.values, own.header.dtype if own else "f8", "f8") for column in columns]
    return None if any(dtype is None for dtype in types) else np.result_type(*types)


def write(stream: BinaryIO, export: Export) -> None:
    count, own, source = len(export.cloud), export.own, export.cloud.source
    fields = export.fields()
    objects = [field.name for field in fields if field.dtype.hasobject and field.dtype.kind != "T"]
    export.leave_out(objects, ".npy is written without pickles", ".ply")
    fields = [field for field in fields if field.name not in objects]
    for field in (field for field in fields if field.dtype.kind == "T"):
        field.dtype = arrays.storable_type(field.values)
    fixed = [
        *export.coordinates(None if own else np.float64),
        *export.colors(),
        *export.labels("label", "i4", "i8"),
    ]
    columns = export.arrange(fixed, fields, unfit=r"[\x00-\x1f]")
    plain = _plain_type(export, columns)
    for column in columns:
        column.dtype = column.dtype if plain is None else plain.newbyteorder("<")
    shape = (count,) if plain is None else (count, len(columns))
    if export.in_place and source:
        if plain is not None and len(columns) > len(source.columns):
            raise Refusal(
                f"is a plain array, so it has no place for a field {export.label_name}; save it as .ply"
            )
        names = [name for name, _ in source.columns] + [
            column.name for column in columns[len(source.columns) :]
        ]
        columns = [replace(column, name=name) for column, name in zip(columns, names, strict=True)]
    if own and own.count == count and (export.in_place or np.prod(own.header.shape) == np.prod(shape)):
        shape = own.header.shape if export.in_place or plain is not None else shape
    arrays.write_header(stream, record_type(columns) if plain is None else columns[0].dtype, shape)
    by_column = plain is not None and _is_transposed(shape)
    for part in [[column] for column in columns] if by_column else [columns]:
        export.write_records(stream, part)
