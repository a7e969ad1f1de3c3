"""Work on long arrays a piece at a time, which bounds memory and keeps other threads running."""

from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np

from pointviewer.formats.refusals import Refusal
from pointviewer.progress import Progress, in_chunks, silent

CHUNK_ROWS = 1 << 16
# Whole numbers up to here survive a passage through float64.
LARGEST_EXACT = 2**53


def chunks(count: int, progress: Progress = silent, stage: str = "") -> Iterator[slice]:
    return in_chunks(count, CHUNK_ROWS, progress, stage)


def record_blocks(stream: BinaryIO, record: np.dtype, blocks: Iterable[slice]) -> Iterator[np.ndarray]:
    """Fixed-size binary records from the stream's position on, an array for each of `blocks`."""
    for rows in blocks:
        size = (rows.stop - rows.start) * record.itemsize
        if len(data := stream.read(size)) < size:
            raise Refusal("was cut off while it was being read")
        yield np.frombuffer(data, record)


def skimmed_records(stream: BinaryIO, start: int, record: np.dtype, count: int) -> Iterator[np.ndarray]:
    """A few of the `count` records that follow byte `start` from each of many places, in no order."""
    run, places = min(count, 4), np.random.default_rng(0).integers(max(1, count - 4), size=(200, 500))
    for some in np.sort(places).tolist():
        runs = []
        for row in some:
            stream.seek(start + row * record.itemsize)
            runs.append(stream.read(run * record.itemsize))
        yield np.frombuffer(data := b"".join(runs), record, len(data) // record.itemsize)


def fits(values: np.ndarray, dtype: np.dtype | type | str) -> bool:
    """Whether `dtype` holds every one of `values` exactly."""
    if values.dtype == dtype:
        return True
    with np.errstate(invalid="ignore", over="ignore"):
        for rows in chunks(len(values)):
            part = values[rows]
            cast = part.astype(dtype)
            # Each comparison alone is blind to one thing: rounding of long integers, or a wrapped sign.
            same = (cast == part) & (cast.astype(part.dtype) == part)
            if not (same | (np.isnan(part) & np.isnan(cast))).all():
                return False
    return True


def first_fit(values: np.ndarray, *dtypes: np.dtype | type | str) -> np.dtype | None:
    return next((np.dtype(dtype) for dtype in dtypes if fits(values, dtype)), None)


def float32_error(values: np.ndarray) -> float:
    """The most that rounding to float32 moves a finite value."""
    worst = 0.0
    with np.errstate(invalid="ignore", over="ignore"):
        for rows in chunks(len(values)):
            part = values[rows]
            worst = max(worst, np.abs(part - part.astype(np.float32)).max(where=np.isfinite(part), initial=0))
    return float(worst)


def is_numeric(values: np.ndarray) -> bool:
    return values.dtype.kind in "biuf"


def is_scalar(values: np.ndarray) -> bool:
    """Whether this is one number a point, rather than text or a list."""
    return values.ndim == 1 and is_numeric(values)
