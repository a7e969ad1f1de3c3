"""The one way in which files are written: wholly or not at all."""

import os
import secrets
import shutil
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pointviewer.errors import PointViewerError

# The folder beside the data that holds backups and review records.
SIDE_FOLDER = ".pointviewer"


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


def _new_draft(target: Path) -> Path:
    """A name beside `target`. Drafts of it that a killed process left behind are removed."""
    of_target = f".{zlib.crc32(os.fsencode(target.name)):08x}-"
    of_this_process = f"{of_target}{os.getpid()}-"
    with suppress(OSError):
        for name in os.listdir(target.parent):  # noqa: PTH208  (several times as fast in a large folder)
            if name.startswith(of_target) and name.endswith(".part") and not name.startswith(of_this_process):
                target.with_name(name).unlink()
    return target.with_name(f"{of_this_process}{secrets.token_hex(4)}.part")


def _copy_permissions(model: Path, draft: Path) -> None:
    """As far as the user and the file system allow: memory sticks and network shares often do not."""
    with suppress(OSError):
        if hasattr(os, "chown"):
            status = model.stat()
            os.chown(draft, -1, status.st_gid)
            os.chown(draft, status.st_uid, -1)
    with suppress(OSError):
        shutil.copymode(model, draft)


def sync(stream: BinaryIO) -> None:
    """Put the stream's bytes on the disk. A full one may not show until then."""
    stream.flush()
    os.fsync(stream.fileno())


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

    A symlink is followed, and the file keeps its permissions.
    """
    check_writable(path)
    target = path.resolve()
    draft = _new_draft(target)
    try:
        with draft.open("x+b") as stream:
            _copy_permissions(permissions_of or target, draft)
            yield stream
            sync(stream)
        draft.replace(target)
        _sync_folder(target.parent)
    except OSError as error:
        raise _unwritable(path, error.strerror or error) from error
    finally:
        with suppress(OSError):
            draft.unlink()
