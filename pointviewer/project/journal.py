"""Unsaved changes, written down as they happen so that a crash loses no finished stroke.

Each window writes a journal of its own and holds a lock on it, so one whose lock is free was left by a crash.
Journals live in the user's folder, which stays writable when the data's folder is not.
"""

import json
import os
import struct
import time
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from pointviewer.errors import PointViewerError
from pointviewer.project import journal_v1
from pointviewer.project.change import Change, Edit, joined
from pointviewer.project.scan import Scan
from pointviewer.user_folders import user_folder

if TYPE_CHECKING:
    from filelock import BaseFileLock

_SIGNATURE = b"PointViewer journal 2\n"
_FRAME = struct.Struct("<QI")  # a record's length and CRC-32


class Journaled(Protocol):
    """A scan or a site."""

    path: Path

    @property
    def identity(self) -> dict[str, Any]: ...


class Journal:
    """One journal file. A record is a line of JSON on the scans that it touches, then a packed Change."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or user_folder("journals") / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.journal2"
        self.failure: str | None = None  # why the last write failed; it is tried again with the next
        self._unwritten: list[bytes] = []
        self._whole_bytes = 0
        self.appended: set[Path] = set()  # the scans that this window has written edits of
        self._lock: BaseFileLock | None = None

    def append(self, packed_change: bytes, scans: Iterable[Journaled], anew: bool = False) -> None:
        """With `anew`, the change takes the place of all earlier ones of these scans."""
        identities = {str(scan.path): scan.identity for scan in scans}
        self.appended.update(map(Path, identities))
        self._write({"closed": [*identities] * anew, "scans": identities}, packed_change)

    def close_scan(self, path: Path | str) -> None:
        """Its edits so far are saved, or given up."""
        self._write({"closed": [str(path)], "scans": {}})

    def pending(self) -> dict[str, tuple[dict[str, Any], list[bytes]]]:
        """For each scan with unsaved edits: what tells it from others, and the packed changes."""
        records = _records(self.path, _SIGNATURE)
        self._whole_bytes = (len(_SIGNATURE) + sum(_FRAME.size + len(data) for data in records)) * bool(
            records
        )
        found: dict[str, tuple[dict[str, Any], list[bytes]]] = {}
        for record in (*records, *self._unwritten):
            line, _, change = record.partition(b"\n")
            header = json.loads(line)
            for path in header["closed"]:
                found.pop(path, None)
            for path, identity in header["scans"].items():
                found.setdefault(path, (identity, []))[1].append(change)
        return found

    def edits_of(self, path: Path | str) -> list[Edit]:
        changes = self.pending().get(str(path), ({}, []))[1]
        return [edit for change in changes for edit in Change.from_bytes(change, only=str(path)).edits]

    def clear(self) -> None:
        self._unwritten, self._whole_bytes, self.failure = [], 0, None
        with suppress(OSError):
            self.path.unlink()
        self.release()

    def acquire(self) -> None:
        """Raises OSError if the journal is another running window's."""
        from filelock import FileLock

        self._lock = self._lock or FileLock(self.path.with_suffix(".lock"), timeout=0, thread_local=False)
        if not self._lock.is_locked:
            self._lock.acquire()

    def release(self) -> None:
        if self._lock and self._lock.is_locked:
            self._lock.release()
            if not self.path.exists():
                with suppress(OSError):
                    self.path.with_suffix(".lock").unlink()

    def _write(self, header: dict[str, Any], packed_change: bytes = b"") -> None:
        self._unwritten.append(json.dumps(header).encode() + b"\n" + packed_change)
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.acquire()
            with self.path.open("ab") as stream:
                stream.truncate(self._whole_bytes)
                stream.write(b"" if self._whole_bytes else _SIGNATURE)
                for record in self._unwritten:
                    stream.write(_FRAME.pack(len(record), zlib.crc32(record)) + record)
                stream.flush()
                os.fsync(stream.fileno())
            self._unwritten, self._whole_bytes, self.failure = [], self.path.stat().st_size, None
        except OSError as error:
            self.failure = f"{self.path}: edits cannot be journaled: {error.strerror}"


class Abandoned(NamedTuple):
    """What the journal of one window that crashed holds for one path."""

    journal: Path
    path: str
    edits: list[Edit]


@dataclass
class Recovery:
    """What crashes left unsaved of one scan."""

    scan: Scan
    changes: list[Change]  # one for each window that crashed
    _sources: list[Abandoned]
    _first_version: list[Path]

    def drop(self) -> None:
        """Once the edits are in a running window's journal, or are not wanted."""
        drop_abandoned(self._sources)
        for path in self._first_version:
            path.unlink(missing_ok=True)


def find_recovery(scan: Scan) -> Recovery:
    """The abandoned edits of this scan, oldest first, wherever its file has moved meanwhile."""
    first_version, sources = journal_v1.journal_paths(scan), abandoned(scan.is_same)
    edits = [journal_v1.edits_of(_records(path, journal_v1.SIGNATURE), scan) for path in first_version]
    edits += [[replace(edit, path=scan.path) for edit in source.edits] for source in sources]
    return Recovery(
        scan, [joined("Recovered Edits", of_window) for of_window in edits], sources, first_version
    )


def abandoned(is_wanted: Callable[[Path, dict[str, Any]], bool]) -> list[Abandoned]:
    """Oldest first. `is_wanted` is asked with each path and its identity."""
    found = []
    for journal_path in sorted(user_folder("journals").glob("*.journal2")):
        with _if_abandoned(journal_path) as journal:
            pending = journal.pending() if journal else {}
            if journal and not pending:
                journal.clear()
            for path, (identity, _) in pending.items():
                if journal and is_wanted(Path(path), identity):
                    found.append(Abandoned(journal_path, path, journal.edits_of(path)))
    return found


def drop_abandoned(sources: list[Abandoned]) -> None:
    for source in sources:
        with _if_abandoned(source.journal) as journal:
            if journal and journal.pending().keys() - {source.path}:
                journal.close_scan(source.path)
            elif journal:
                journal.clear()


def abandoned_paths() -> set[Path]:
    """Where the scans were that crashes left unsaved edits of."""
    paths: set[Path] = set()
    for journal_path in user_folder("journals").glob("*.journal2"):
        with _if_abandoned(journal_path) as journal:
            paths.update(map(Path, journal.pending() if journal else ()))
    return paths


@contextmanager
def _if_abandoned(path: Path) -> Iterator[Journal | None]:
    journal = Journal(path)
    try:
        journal.acquire()
    except OSError:
        yield None
        return
    try:
        yield journal
    finally:
        journal.release()


def _records(path: Path, signature: bytes) -> list[bytes]:
    """Those up to the first that a crash cut short."""
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return []
    except OSError as error:
        raise PointViewerError(f"{path}: these unsaved edits cannot be read: {error.strerror}") from error
    records, start = [], len(signature)
    while data.startswith(signature) and start + _FRAME.size <= len(data):
        length, checksum = _FRAME.unpack_from(data, start)
        record = data[start + _FRAME.size : start + _FRAME.size + length]
        if not length or zlib.crc32(record) != checksum:
            break
        records.append(record)
        start += _FRAME.size + length
    return records
