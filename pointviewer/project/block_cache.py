"""What was made of a large file, kept on the disk so that it opens at once the next time.

An entry is written once and never changed. Its arrays are mapped read-only, and edits go to copies of them,
so it holds nothing but what is saved elsewhere. Whatever goes wrong with it, the file is simply read again.
"""

import copyreg
import hashlib
import os
import pickle
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields, is_dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any

import numpy as np

from pointviewer import cache_space, paging
from pointviewer.cache_space import CONTENTS, ORIGIN
from pointviewer.errors import PointViewerError
from pointviewer.formats.datasets.companions import existing_companions, fields_file_for
from pointviewer.formats.reading import stamp
from pointviewer.formats.safe_write import safe_write, sync
from pointviewer.progress import Progress, in_chunks, silent
from pointviewer.project.settings import ReadOptions, chosen_options
from pointviewer.user_folders import cache_folder

_LAYOUT = 2
_version = cache(version)
_STAGE = "Keeping the blocks"
# Besides the program's own records. Nothing else is ever built or called from an entry.
_PLAIN = {"Channel", "Counter", "PosixPath", "WindowsPath", "dtype", "ndarray", "scalar"}
_PLAIN |= {"_frombuffer", "_reconstruct"}
_MODULES = ("pointviewer", "collections", "pathlib", "numpy")


def state_of(path: Path, options: ReadOptions | None) -> str:
    """Changes with anything that the reading of this file depends on."""
    files = [path, *existing_companions(path), fields_file_for(path)]
    # The time of the last change of any kind, since some tools restore the time of the last write.
    stamps = [(file.name, stamp(file), file.stat().st_ctime_ns) for file in files if file.exists()]
    return repr((_LAYOUT, _version("pointviewer"), stamps, options or chosen_options(path)))


def load(path: Path, options: ReadOptions | None) -> Any:
    """What was stored for the file as it is now, or None."""
    for entry in _entries_of(path, options):
        with suppress(Exception), (entry / CONTENTS).open("rb") as stream:
            if stream.readline() == _digest(state_of(path, options)).encode() + b"\n":
                contents = _Reader(stream, entry).load()
                os.utime(entry / CONTENTS)
                return contents
        cache_space.remove(entry)
    return None


def store(
    path: Path, options: ReadOptions | None, state: str, contents: object, progress: Progress = silent
) -> None:
    """`state` is from before the file was read. Arrays made within `paging.for_keeping` are not copied."""
    older = _entries_of(path, options)
    entry = cache_folder() / f"{os.getpid()}-{secrets.token_hex(4)}-{_key(path, options)}"
    with _or_nothing(entry):
        entry.mkdir(parents=True)
        (entry / ORIGIN).write_bytes(os.fsencode(path.absolute()))
        with safe_write(entry / CONTENTS) as stream:
            stream.write(_digest(state).encode() + b"\n")
            _Writer(stream, entry, progress).dump(contents)
    for outdated in older:
        cache_space.remove(outdated)
    cache_space.clean()


@contextmanager
def _or_nothing(entry: Path) -> Iterator[None]:
    try:
        with suppress(OSError, PointViewerError, pickle.PicklingError):
            yield
    finally:
        if not (entry / CONTENTS).exists():
            cache_space.remove(entry)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:24]


def _key(path: Path, options: ReadOptions | None) -> str:
    return _digest(repr((path, path.absolute(), options)))


def _entries_of(path: Path, options: ReadOptions | None) -> list[Path]:
    return [contents.parent for contents in cache_folder().glob(f"*-{_key(path, options)}/{CONTENTS}")]


class _Writer(pickle.Pickler):
    """Each long array gets a file of its own, which is on the disk before the contents are."""

    def __init__(self, stream: IO[bytes], entry: Path, progress: Progress) -> None:
        super().__init__(stream, 5)
        self._entry, self._progress = entry, progress
        self._places: dict[int, tuple[np.ndarray, tuple]] = {}

    def persistent_id(self, thing: Any) -> tuple | None:
        if not isinstance(thing, np.ndarray) or not thing.ndim:
            return None
        if not (paging.is_long(len(thing)) or paging.is_paged(thing)):
            return None
        if thing.dtype.hasobject:
            raise pickle.PicklingError("text and lists cannot be mapped")
        if id(thing) not in self._places:
            self._progress(_STAGE, min(1, len(self._places) / 16))
            self._places[id(thing)] = thing, (self._put(thing), thing.shape, thing.dtype)
        return self._places[id(thing)][1]

    def reducer_override(self, thing: Any) -> Any:
        """Records go without what their properties have cached."""
        if not is_dataclass(thing) or isinstance(thing, type):
            return NotImplemented
        state = {field.name: getattr(thing, field.name) for field in fields(thing)}
        return copyreg.__newobj__, (type(thing),), state  # type: ignore[attr-defined]

    def _put(self, array: np.ndarray) -> str | None:
        """The name of its file; None for zeros."""
        file, mapping = self._entry / str(len(self._places)), paging.mapping_of(array)
        if not mapping and not paging.anywhere(len(array), array.__getitem__):
            return None
        starts_file = mapping and array.ctypes.data == np.frombuffer(mapping, np.uint8).ctypes.data
        if isinstance(mapping, paging.NamedMapping) and starts_file and array.flags.c_contiguous:
            with suppress(OSError):  # not every file system has links
                file.hardlink_to(mapping.path)
                if sys.platform != "linux":
                    mapping.flush()
                with file.open("rb+") as stream:
                    sync(stream)
                return file.name
            file.unlink(missing_ok=True)
        paging.require_room(array.nbytes)
        with file.open("xb") as stream:
            for rows in in_chunks(len(array)):
                stream.write(array[rows].tobytes())
            sync(stream)
        return file.name


class _Reader(pickle.Unpickler):
    def __init__(self, stream: IO[bytes], entry: Path) -> None:
        super().__init__(stream)
        self._entry = entry
        self._arrays: dict[str, np.ndarray] = {}

    def persistent_load(self, place: tuple) -> np.ndarray:
        name, shape, dtype = place
        if name is None:
            return np.zeros(shape, dtype)
        if name not in self._arrays:
            with (self._entry / str(int(name))).open("rb") as file:
                self._arrays[name] = paging.mapped(file, shape, dtype, writable=False, path=Path(file.name))
        return self._arrays[name]

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] in _MODULES and "." not in name:
            found = super().find_class(module, name)
            if name in _PLAIN or (is_dataclass(found) and found.__module__.startswith("pointviewer.")):
                return found
        raise pickle.UnpicklingError(f"{module}.{name} does not belong in the cache")
