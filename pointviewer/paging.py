"""Arrays that lie on the disk when they are long, so that memory follows the work and not the file.

A paged array is an ordinary numpy array over a mapped file. Its pages leave the process again once more
than an allowance of them have been touched. What numpy itself allocates is not paged, so work on such arrays
goes through `in_chunks`, or through the functions here, and reads them in runs rather than at random.
"""

import ctypes
import errno
import mmap
import os
import secrets
import shutil
import sys
import tempfile
import threading
import time
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike

from pointviewer import cache_space, progress
from pointviewer.errors import PointViewerError
from pointviewer.progress import in_chunks
from pointviewer.user_folders import cache_folder

_SPARE_DISK_BYTES = 1 << 30  # left for journals and saves
_STRETCH_BYTES = 16 << 20
_WATCH_SECONDS = 0.01


@dataclass(frozen=True)
class Limits:
    """Arrays of more than `rows` are paged, and about `resident_bytes` of them all stay in memory."""

    rows: int
    resident_bytes: int


IN_PYTHON = Limits(64_000_000, 1 << 30)
IN_WINDOW = Limits(12_000_000, 512 << 20)
IN_COMMANDS = Limits(250_000, 8 << 20)
limits = IN_PYTHON

_mappings: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
_lock = threading.RLock()
_watcher: threading.Thread | None = None
_names_files: ContextVar[bool] = ContextVar("names_files", default=False)
_copier = ThreadPoolExecutor(1, "copying")
_copies: dict[int, Future[np.ndarray]] = {}  # by the id of the original
_least_resident = 0  # of the whole process, since its pages were last given back


class NamedMapping(mmap.mmap):
    """Of a file that the block cache can link to."""

    path: Path


@contextmanager
def for_keeping() -> Iterator[None]:
    """The files of this thread's new arrays have names, for as long as the arrays live."""
    earlier = _names_files.set(True)
    try:
        yield
    finally:
        _names_files.reset(earlier)


@contextmanager
def limited(new: Limits) -> Iterator[None]:
    """For the whole process, since work moves between threads."""
    global limits
    old, limits = limits, new
    try:
        yield
    finally:
        limits = old


def is_long(count: int) -> bool:
    return count > limits.rows


def is_paged(array: np.ndarray) -> bool:
    return mapping_of(array) is not None


def mapping_of(array: np.ndarray) -> mmap.mmap | None:
    owner: Any = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return owner if isinstance(owner, mmap.mmap) else None


def zeros(shape: int | tuple[int, ...], dtype: DTypeLike = np.float64, long: bool = False) -> np.ndarray:
    """Its file has no name, so a kill leaves nothing behind. On a full disk it is in memory, if it fits.

    `long` pages an array of any length, such as one of a paged cloud's voxels.
    """
    shape, dtype = (int(shape),) if np.isscalar(shape) else shape, np.dtype(dtype)  # type: ignore[arg-type]
    assert isinstance(shape, tuple)
    size = prod(shape) * dtype.itemsize
    if not (long or is_long(shape[0])) or dtype.hasobject or not size:
        return np.zeros(shape, dtype)
    try:
        return _on_disk(shape, dtype, size)
    except OSError as error:
        import psutil

        if 2 * size < psutil.virtual_memory().available:
            array = np.empty(shape, dtype)
            array.reshape(-1).view(np.uint8)[:] = 0  # so that the next array sees what is left
            return array
        raise PointViewerError(
            f"{cache_folder()}: has no room for {shape[0]:,} points ({error.strerror}); "
            "free some, or let POINTVIEWER_CACHE name a folder on another disk"
        ) from error


def full(shape: int | tuple[int, ...], value: object, dtype: DTypeLike) -> np.ndarray:
    array = zeros(shape, dtype)
    for rows in in_chunks(len(array) if value else 0):
        array[rows] = value
    return array


def computed(count: int, values_of: Callable[[slice], np.ndarray]) -> np.ndarray:
    """`values_of(slice(0, count))`, without its temporaries. Each chunk has to give the same type."""
    if not is_long(count):
        return values_of(slice(0, count))
    first = values_of(slice(0, 1))
    array = zeros((count, *first.shape[1:]), first.dtype)
    for rows in in_chunks(count):
        array[rows] = values_of(rows)
    return array


def copy(array: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
    return computed(len(array), lambda rows: array[rows].astype(dtype or array.dtype))


def expect_writing(*arrays: np.ndarray) -> None:
    """Starts the copies that `writable` will be asked for, so that a first edit need not wait."""
    for array in arrays:
        if not array.flags.writeable and id(array) not in _copies:
            _copies[id(array)] = _copier.submit(copy, array)
            weakref.finalize(array, _copies.pop, id(array), None)


def writable(array: np.ndarray) -> np.ndarray:
    """The array itself, or a copy of one that is read-only."""
    if array.flags.writeable:
        return array
    started = _copies.pop(id(array), None)
    return started.result() if started and not started.exception() else copy(array)


def take(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`array[rows]`. Rows far apart cost a page each, so it takes few at a time."""
    if not is_paged(array) and not is_long(len(rows)):
        return _gathered(array, rows)
    if not array.strides[0]:  # one value for all
        return np.broadcast_to(array[0], (len(rows), *array.shape[1:]))
    taken = zeros((len(rows), *array.shape[1:]), array.dtype)
    for part in in_chunks(len(rows)):
        for few in _by_stretch(array, rows[part]):
            taken[part][few] = _gathered(array, rows[part][few])
    return taken


def _gathered(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    # `take` is several times as fast for points, but would first copy an array with gaps.
    is_plain = array.ndim > 1 and array.flags.c_contiguous and np.asarray(rows).dtype.kind == "i"
    return array.take(rows, axis=0) if is_plain else array[rows]


def put(array: np.ndarray, rows: np.ndarray, values: np.ndarray | float) -> None:
    """`array[rows] = values`, likewise."""
    values = np.broadcast_to(values, (len(rows), *array.shape[1:]))
    for part in in_chunks(len(rows)):
        for few in _by_stretch(array, rows[part]):
            array[rows[part][few]] = values[part][few]


def _by_stretch(array: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray | slice]:
    """Which of the `rows` lie in each stretch of the array that may be in memory at once."""
    length = max(
        min(limits.resident_bytes, _STRETCH_BYTES) // max(abs(array.strides[0]), 1), len(array) >> 14, 1
    )
    if not is_paged(array) or not len(rows) or int(rows.max()) - int(rows.min()) < length:
        yield slice(None)
        return
    stretches = (rows // length).astype(np.int16)
    order = np.argsort(stretches, kind="stable")
    for few in np.split(order, np.flatnonzero(np.diff(stretches[order])) + 1):
        trim()
        yield few


def every(array: np.ndarray, step: int) -> np.ndarray:
    """`array[::step]`, for a sample."""
    if (mapping := mapping_of(array)) is None:
        return array[::step]
    with ExitStack() as afterwards:
        if hasattr(mmap, "MADV_RANDOM"):  # or the system would read all between the rows from the disk too
            mapping.madvise(mmap.MADV_RANDOM if step * array.strides[0] > 1 << 16 else mmap.MADV_NORMAL)
            afterwards.callback(mapping.madvise, mmap.MADV_NORMAL)
        return take(array, np.arange(0, len(array), step))


def joined(parts: Iterable[np.ndarray], most: int, dtype: DTypeLike) -> np.ndarray:
    """One-dimensional parts end to end, which are at `most` this long together."""
    kept: list[np.ndarray] = [np.empty(0, dtype)]
    array, count = None, 0
    for part in parts:
        if array is None and is_long(count + len(part)):
            array = zeros(most, dtype)
            np.concatenate(kept, out=array[:count])
        if array is None:
            kept.append(part.astype(dtype, copy=False))
        else:
            array[count : count + len(part)] = part
        count += len(part)
    return np.concatenate(kept) if array is None else array[:count]


def kept(array: np.ndarray, wanted: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """`array[wanted(array)]`, of one dimension."""
    parts = (array[rows][wanted(array[rows])] for rows in in_chunks(len(array)))
    return joined(parts, len(array), array.dtype)


def anywhere(count: int, holds: Callable[[slice], np.ndarray]) -> bool:
    """`holds(slice(0, count)).any()`."""
    return any(holds(rows).any() for rows in in_chunks(count))


def equal(one: np.ndarray, other: np.ndarray) -> bool:
    return one.shape == other.shape and not anywhere(len(one), lambda rows: one[rows] != other[rows])


def extremes(array: np.ndarray, blank: float | None = None) -> tuple[Any, Any]:
    """The least and the greatest finite number other than `blank`; zeros if there is none."""
    ends = []
    for rows in in_chunks(len(array), 1 << 16):
        part = array[rows] if blank is None else array[rows][array[rows] != blank]
        if (finite := part if part.dtype.kind in "iu" else part[np.isfinite(part)]).size:
            ends += [finite.min().item(), finite.max().item()]
    return min(ends, default=0), max(ends, default=0)


def tally(count: int, values_of: Callable[[slice], np.ndarray]) -> Counter[int]:
    """How often each whole number occurs."""
    counts: Counter[int] = Counter()
    for rows in in_chunks(count):
        found, numbers = np.unique(values_of(rows), return_counts=True)
        counts.update(dict(zip(found.tolist(), numbers.tolist(), strict=True)))
    return counts


def rows_where(count: int, wanted: Callable[[slice], np.ndarray]) -> np.ndarray:
    """`np.flatnonzero(wanted(slice(0, count)))`, as int32."""
    return joined((rows.start + np.flatnonzero(wanted(rows)) for rows in in_chunks(count)), count, np.int32)


def _on_disk(shape: tuple[int, ...], dtype: np.dtype, size: int) -> np.ndarray:
    require_room(size)
    path = cache_folder() / f"{os.getpid()}-{secrets.token_hex(6)}" if _names_files.get() else None
    with ExitStack() as on_failure:
        on_failure.callback(_unlink, path)
        with path.open("x+b") if path else tempfile.TemporaryFile(dir=cache_folder()) as file:
            _reserve(file, size)
            array = mapped(file, shape, dtype, writable=True, path=path)
        weakref.finalize(array.base, on_failure.pop_all().close)
    return array


def _unlink(path: Path | None) -> None:
    with suppress(OSError):
        if path:
            path.unlink()


def _reserve(file: IO[bytes], size: int) -> None:
    """Takes the room now, since a full disk would end a process that writes to a mapping."""
    if hasattr(os, "posix_fallocate"):
        return os.posix_fallocate(file.fileno(), 0, size)
    for part in in_chunks(size, 1 << 22):
        file.write(bytes(part.stop - part.start))
    file.flush()


def require_room(size: int) -> None:
    """In the cache's folder, if need be at the cost of its entries. Raises OSError."""
    (folder := cache_folder()).mkdir(0o700, parents=True, exist_ok=True)
    if shutil.disk_usage(folder).free < size + _SPARE_DISK_BYTES:
        cache_space.clean(size + _SPARE_DISK_BYTES)
    if shutil.disk_usage(folder).free < size + _SPARE_DISK_BYTES:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def mapped(
    file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype, writable: bool, path: Path | None = None
) -> np.ndarray:
    """The file's bytes as an array, which outlasts the open file."""
    access = mmap.ACCESS_WRITE if writable else mmap.ACCESS_READ
    mapping = (NamedMapping if path else mmap.mmap)(file.fileno(), 0, access=access)
    if isinstance(mapping, NamedMapping) and path:
        mapping.path = path
    watch(mapping)
    return np.ndarray(shape, dtype, mapping)


def watch(mapping: mmap.mmap) -> None:
    """Its pages are given back from now on. It must not be a private copy, which would lose its changes."""
    global _watcher
    with _lock:
        _mappings.add(mapping)
        if not (_watcher and _watcher.is_alive()):
            _watcher = threading.Thread(target=_trim_often, name="paging", daemon=True)
            _watcher.start()
    progress.between_chunks = trim


def shrink_heap() -> None:
    """glibc keeps what was freed, in pieces that the next tile's arrays do not fit into."""
    if sys.platform == "linux" and (malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        malloc_trim(0)


def trim() -> None:
    """Gives the touched pages back to the system's cache, if they are too many. Windows does so by itself."""
    global _least_resident
    if not _mappings or not hasattr(mmap, "MADV_DONTNEED"):
        return
    import psutil

    with _lock:
        process = psutil.Process()
        resident = process.memory_info().rss
        if resident > _least_resident + limits.resident_bytes:
            for mapping in _mappings:
                mapping.madvise(mmap.MADV_DONTNEED)
            _least_resident = process.memory_info().rss
        else:
            _least_resident = min(_least_resident, resident)


def _trim_often() -> None:
    """For passes that numpy makes over a whole array."""
    global _watcher
    while True:
        time.sleep(_WATCH_SECONDS)
        with _lock:
            if not _mappings:
                _watcher = None
                return
        trim()
