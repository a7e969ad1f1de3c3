"""NumPy's file format, for clouds, label files and fields. Never pickles."""

import tokenize
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pointviewer import paging
from pointviewer.formats.chunks import chunks, first_fit
from pointviewer.formats.refusals import Refusal


def mapped(path: Path) -> np.ndarray:
    """Mapping checks the size, and refuses Python objects unread."""
    try:
        array = np.lib.format.open_memmap(path, "r")
    except (ValueError, TypeError, OverflowError, SyntaxError, tokenize.TokenError) as error:
        if "Python objects" in str(error):
            raise Refusal(
                "holds pickled Python objects, which are never loaded; save a numeric array"
            ) from error
        raise Refusal(f"is cut off, or no .npy file: {error}") from error
    if paging.is_long(array.size) and (mapping := paging.mapping_of(array)):
        paging.watch(mapping)
    return array


def storable_type(values: np.ndarray) -> np.dtype:
    """Strings of any length become strings of the longest one's."""
    if values.dtype.kind == "T":
        return np.dtype(f"U{np.strings.str_len(values).max(initial=1)}")
    return values.astype(str).dtype if values.dtype == object else values.dtype


def first_column(array: np.ndarray) -> np.ndarray:
    """(N,) from (N,) or (N, 1); ScanNet++ has several labels a point, and uses the first."""
    if array.ndim not in (1, 2) or array.dtype.kind not in "biuf" or array.shape[1:] == (0,):
        raise Refusal(f"holds {array.dtype} of shape {array.shape}, where a number a point is expected")
    return array if array.ndim == 1 else array[:, 0]


def write_column(stream: BinaryIO, path: Path, values: np.ndarray) -> None:
    """Write a number a point, in the type and shape of the array at `path` as far as they can be kept."""
    old = mapped(path) if path.is_file() else values
    old = old if old.shape[:1] == values.shape[:1] else values
    dtype = first_fit(values, old.dtype, np.int32) or values.dtype
    write_header(stream, dtype, old.shape)
    for rows in chunks(len(values)):
        first_column(part := old[rows].astype(dtype))[:] = values[rows]
        stream.write(part.tobytes())


def write_header(stream: BinaryIO, dtype: np.dtype, shape: tuple[int, ...]) -> None:
    """numpy's own header writers take Latin-1 names only; escaped names are read back in any script."""
    text = ascii({"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape})
    text += " " * (-(len(text) + 11) % 64) + "\n"
    if len(text) >= 10_000:
        raise Refusal("numpy does not read back this many named fields; write .ply instead")
    stream.write(np.lib.format.magic(1, 0) + len(text).to_bytes(2, "little") + text.encode())
