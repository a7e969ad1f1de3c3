"""Arrays of whole numbers as few bytes, for the history, the journal and review records."""

import zlib
from collections.abc import Iterator

import numpy as np

from pointviewer import paging
from pointviewer.progress import in_chunks

_TYPES = ("<i1", "<i2", "<i4", "<i8")
_PIECE_BYTES = 1 << 20


def pack(values: np.ndarray) -> bytes:
    """The type's width, then the deflated values in that narrowest type; a repeated value stands once."""
    low, high = paging.extremes(values)
    dtype = next(
        np.dtype(name) for name in _TYPES if np.iinfo(name).min <= low and high <= np.iinfo(name).max
    )
    stored, deflater = values[:1] if low == high else values, zlib.compressobj(1)
    pieces = [deflater.compress(stored[rows].astype(dtype).data) for rows in in_chunks(len(stored))]
    return b"".join([bytes([dtype.itemsize]), *pieces, deflater.flush()])


def unpack(data: bytes, count: int, dtype: type | None = None) -> np.ndarray:
    """(count,), by default as int32 or wider. Raises ValueError for bytes that `pack` did not make."""
    try:
        stored, filled = np.dtype(f"<i{data[0]}"), 0
        values = paging.zeros(count, dtype or np.result_type(stored, np.int32))
        for piece in _inflated(memoryview(data)[1:]):
            part = np.frombuffer(piece, stored)
            values[filled : filled + len(part)] = part
            filled += len(part)
            paging.trim()
    except (zlib.error, IndexError, TypeError) as error:
        raise ValueError(error) from error
    if filled not in (count, 1):
        raise ValueError(f"{filled} values in place of {count}")
    for rows in in_chunks(count if filled < count and values[0] else 0):
        values[rows] = values[0]
    return values


def values_in(data: bytes) -> set[int]:
    """The values that occur in what `pack` has made."""
    pieces = (np.frombuffer(piece, f"<i{data[0]}") for piece in _inflated(memoryview(data)[1:]))
    return {value for piece in pieces for value in np.unique(piece).tolist()}


def _inflated(data: memoryview) -> Iterator[bytes]:
    """In pieces of whole values."""
    inflater, rest = zlib.decompressobj(), b""
    for part in in_chunks(len(data), _PIECE_BYTES // 16):
        waiting = bytes(data[part])
        while not inflater.eof and (new := inflater.decompress(waiting, _PIECE_BYTES)):
            piece, waiting = rest + new, inflater.unconsumed_tail
            whole = len(piece) - len(piece) % 8
            rest = piece[whole:]
            yield piece[:whole]
    if not inflater.eof:
        raise ValueError("the values are cut off")
    yield rest
