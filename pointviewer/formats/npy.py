"""NumPy's .npy: a plain array with a row a point, or a structured one. Never pickles."""

import tokenize
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pointviewer.formats import roles
from pointviewer.formats.chunks import chunks, first_fit, is_numeric
from pointviewer.formats.export import Column, Export, record_type
from pointviewer.formats.refusals import Refusal, check_count
from pointviewer.formats.table import READING, Table
from pointviewer.progress import Progress, silent

_MAX_COLUMNS = 1000
_PEEKED_ROWS = 10_000


def _mapped(path: Path) -> np.ndarray:
    """(N,) structured or (N, columns) plain. Mapping checks the size, and refuses Python objects unread."""
    try:
        array = np.lib.format.open_memmap(path, "r")
    except (ValueError, TypeError, OverflowError, SyntaxError, tokenize.TokenError) as error:
        if "Python objects" in str(error):
            raise Refusal(
                "holds pickled Python objects, which are never loaded; save a numeric array"
            ) from error
        raise Refusal(f"is cut off, or no .npy file: {error}") from error
    if array.dtype.names:
        return array.reshape(-1)
    if array.ndim not in (2, 3) or not 3 <= array.shape[-1] <= _MAX_COLUMNS or array.dtype.kind not in "iuf":
        raise Refusal(
            f"holds {array.dtype} of shape {array.shape}, where a cloud is numbers of shape (N, 3 or more)"
        )
    return array.reshape(-1, array.shape[-1])


def _table(array: np.ndarray, columns: Sequence[str] | None, progress: Progress) -> Table:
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
    table.file_names, table.stated = file_names, bool(columns)
    if not columns and not array.dtype.names:
        table.name_by_values()
    table.layout.header = array.dtype
    return table


def read(path: Path, columns: Sequence[str] | None, progress: Progress) -> Table:
    return _table(_mapped(path), columns, progress)


def has_label_field(path: Path) -> bool:
    return bool(roles.label_names(_table(_mapped(path)[:_PEEKED_ROWS], None, silent).columns))


def preview(path: Path, count: int) -> tuple[list[str], list[list[str]]]:
    array = _mapped(path)[: max(count, _PEEKED_ROWS)]
    cells = [[str(value) for value in row] for row in array[:count]]
    try:
        source = _table(array, None, silent).to_cloud(path, "npy").source
    except Refusal:
        source = None
    return [role for _, role in source.columns] if source else ["field"] * len(array.dtype.names or ()), cells


def _plain_type(export: Export, columns: list[Column]) -> np.dtype | None:
    """The type of a plain array that reads back as these columns, if there is such an array."""
    own = export.own
    if own and own.header.names:
        return None
    if not export.in_place:
        if any(each.shape or not is_numeric(each.values) for each in columns):
            return None
        if not roles.reads_back([each.name for each in columns], [each.values for each in columns]):
            return None
    types = [first_fit(each.values, own.header if own else "f8", "f8") for each in columns]
    return None if any(each is None for each in types) else np.result_type(*types)


def write(stream: BinaryIO, export: Export) -> None:
    count, own, source = len(export.cloud), export.own, export.cloud.source
    fields = export.fields()
    objects = [each.name for each in fields if each.dtype.hasobject and each.dtype.kind != "T"]
    export.leave_out(objects, ".npy is written without pickles", ".ply")
    fields = [each for each in fields if each.name not in objects]
    for each in (each for each in fields if each.dtype.kind == "T"):
        each.dtype = np.dtype(f"U{np.strings.str_len(each.values).max(initial=1)}")
    fixed = [
        *export.coordinates(None if own else np.float64),
        *export.colors(),
        *export.labels("label", "i4", "i8"),
    ]
    columns = export.arrange(fixed, fields, unfit=r"[\x00-\x1f]")
    plain = _plain_type(export, columns)
    for each in columns:
        each.dtype = each.dtype if plain is None else plain
    if export.in_place and source:
        if plain is not None and len(columns) > len(source.columns):
            raise Refusal(
                f"is a plain array, so it has no place for a field {export.label_name}; save it as .ply"
            )
        for each, (name_in_file, _) in zip(columns, source.columns, strict=False):
            each.name = name_in_file
    dtype, shape = (
        (record_type(columns), (count,))
        if plain is None
        else (plain.newbyteorder("<"), (count, len(columns)))
    )
    _write_header(stream, dtype, shape)
    export.write_records(stream, columns)


def _write_header(stream: BinaryIO, dtype: np.dtype, shape: tuple[int, ...]) -> None:
    """numpy's own header writers take Latin-1 names only; escaped names are read back in any script."""
    text = ascii({"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape})
    text += " " * (-(len(text) + 11) % 64) + "\n"
    if len(text) >= 10_000:
        raise Refusal("numpy does not read back this many named fields; write .ply instead")
    stream.write(np.lib.format.magic(1, 0) + len(text).to_bytes(2, "little") + text.encode())
