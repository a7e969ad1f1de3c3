"""Arrays of whole numbers as few bytes, for the history, the journal and review records."""

import zlib

import numpy as np

_TYPES = ("<i1", "<i2", "<i4", "<i8")


def pack(values: np.ndarray) -> bytes:
    """The type's width, then the deflated values in that narrowest type; a repeated value stands once."""
    low, high = (int(values.min()), int(values.max())) if len(values) else (0, 0)
    dtype = next(
        np.dtype(name) for name in _TYPES if np.iinfo(name).min <= low and high <= np.iinfo(name).max
    )
    narrow = np.ascontiguousarray(values[:1] if low == high else values, dtype)
    return bytes([dtype.itemsize]) + zlib.compress(narrow.data, 1)


def unpack(data: bytes, count: int, dtype: type | None = None) -> np.ndarray:
    """(count,), by default as int32 or wider. Raises ValueError for bytes that `pack` did not make."""
    try:
        values = np.frombuffer(zlib.decompress(data[1:]), f"<i{data[0]}")
    except (zlib.error, IndexError, TypeError) as error:
        raise ValueError(error) from error
    return np.broadcast_to(values, count).astype(dtype or np.result_type(values, np.int32))
