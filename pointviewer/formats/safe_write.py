"""The one way in which files are written: wholly or not at all."""

import csv
import io
import json
import os
import secrets
import stat
import sys
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from pointviewer.errors import PointViewerError
from pointviewer.formats.attributes import copy_attributes
from pointviewer.formats.datasets.layouts import place_of

# On Windows a virus scanner or an indexer holds a file for a moment, and it cannot be replaced meanwhile.
_RETRY_SECONDS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)
# Listing a large folder for each of its files would take a time that grows with the square of their number.
_LARGE_FOLDER, _RELIST_SECONDS = 300, 60.0

_listed: dict[Path, tuple[float, list[str]]] = {}  # a large folder's drafts, and until when that holds
_watcher: ContextVar[Callable[[Path, Path], None] | None] = ContextVar("watcher", default=None)


def _unwritable(path: Path, cause: object) -> PointViewerError:
    return PointViewerError(f"{path}: cannot be written: {cause}")


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PointViewerError(f"{folder}: cannot be created: {error.strerror}") from error


def check_writable(path: Path) -> None:
    """Refuse a target that a rename would replace although it must not be written."""
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        return
    except OSError as error:
        raise _unwritable(path, error.strerror) from error
    if not stat.S_ISREG(mode):
        raise _unwritable(path, "it is a folder" if stat.S_ISDIR(mode) else "it is not a regular file")
    if not mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH) or not os.access(path, os.W_OK):
        raise _unwritable(path, "it is read-only; allow writing to it, or save under another name")


def _draft_folder(target: Path) -> Path:
    """Beside the target, unless a data set's tools would count a draft there that a kill left behind."""
    place = place_of(target.parent)
    if place.root != target.parent:
        with suppress(OSError):
            place.side_folder.mkdir(parents=True, exist_ok=True)
            same_disk = place.side_folder.stat().st_dev == target.parent.stat().st_dev
            if same_disk and os.access(place.side_folder, os.W_OK):
                return place.side_folder
    return target.parent


def _new_draft(target: Path) -> Path:
    """Drafts of `target` that a killed process left behind are removed."""
    folder, mark = _draft_folder(target), _draft_mark(target)
    _remove_dead_drafts(folder, {mark})
    return folder / f"{mark}-{os.getpid()}-{secrets.token_hex(4)}.part"


def remove_dead_drafts(targets: Iterable[Path]) -> None:
    """Those that killed processes have left of any of these files."""
    marks: dict[Path, set[str]] = defaultdict(set)
    for target in targets:
        marks[_draft_folder(target.resolve())].add(_draft_mark(target))
    for folder in marks:
        _listed.pop(folder, None)
        _remove_dead_drafts(folder, marks[folder])


def _draft_mark(target: Path) -> str:
    return f".{zlib.crc32(os.fsencode(target.name)):08x}"


def _remove_dead_drafts(folder: Path, marks: set[str]) -> None:
    with suppress(OSError):
        until, drafts = _listed.get(folder, (0.0, []))
        if time.monotonic() >= until:
            names = os.listdir(folder)  # noqa: PTH208  (several times as fast in a large folder)
            drafts = [name for name in names if name.endswith(".part")]
            if len(names) > _LARGE_FOLDER:
                _listed[folder] = time.monotonic() + _RELIST_SECONDS, drafts
        for name in drafts:
            mark, _, rest = name.partition("-")
            if mark in marks and not _is_running(rest.partition("-")[0]):
                (folder / name).unlink(missing_ok=True)


def _is_running(process: str) -> bool:
    """Windows cannot be asked this way, but refuses to remove a draft that is being written."""
    try:
        if os.name == "posix":
            os.kill(int(process), 0)
    except (ProcessLookupError, ValueError, OverflowError):
        return False
    return os.name == "posix"


def sync(stream: BinaryIO) -> None:
    """Put the stream's bytes on the disk. A full one may not show until then."""
    stream.flush()
    os.fsync(stream.fileno())
    if sys.platform == "darwin":  # there fsync leaves them in the drive's cache
        import fcntl

        with suppress(OSError):  # network shares refuse it
            fcntl.fcntl(stream.fileno(), fcntl.F_FULLFSYNC)


def _replace(draft: Path, target: Path) -> None:
    for seconds in _RETRY_SECONDS if sys.platform == "win32" else ():
        with suppress(PermissionError):
            draft.replace(target)
            return
        time.sleep(seconds)
    draft.replace(target)


def _sync_folder(folder: Path) -> None:
    """Make a rename outlast a power cut. Windows cannot open a folder, and does not need to."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def safe_write(path: Path, permissions_of: Path | None = None) -> Iterator[BinaryIO]:
    """A stream whose bytes replace `path` once the block ends without an exception.

    A missing folder is made, and a symlink is followed. The file keeps its owner and its attributes.
    """
    check_writable(path)
    target = path.resolve()
    make_folder(target.parent)
    draft = _new_draft(target)
    try:
        with draft.open("x+b") as stream:
            copy_attributes(permissions_of or target, draft)
            yield stream
            sync(stream)
        if watcher := _watcher.get():
            watcher(draft, target)
        _replace(draft, target)
        _sync_folder(target.parent)
    except OSError as error:
        raise _unwritable(path, error.strerror or error) from error
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def watching(watcher: Callable[[Path, Path], None]) -> Iterator[None]:
    """Meanwhile `watcher` is shown each whole draft of this thread, just before it replaces its target."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def write_zeros(path: Path, size: int) -> None:
    """A new file. It has no bytes to wait for, so thousands take a moment."""
    draft = _new_draft(path)
    try:
        with draft.open("xb") as stream:
            stream.truncate(size)
        _replace(draft, path)
    except OSError as error:
        raise _unwritable(path, error.strerror or error) from error


def write_json(path: Path, record: object) -> None:
    """As indented UTF-8 that people can edit."""
    with safe_write(path) as stream:
        stream.write(
            json.dumps(record, indent=2, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"
        )


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    """With the byte order mark that makes Excel read UTF-8."""
    csv.writer(table := io.StringIO()).writerows(rows)
    with safe_write(path) as stream:
        stream.write(table.getvalue().encode("utf-8-sig", "replace"))
