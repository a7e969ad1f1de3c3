"""Unsaved edits, written down as they happen so that a crash loses at most the last stroke.

Journals live in the user's own state folder, which stays writable when the data's folder is not.
"""

import hashlib
import io
import json
import os
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.formats.safe_write import sync
from pointviewer.project.change import Change
from pointviewer.project.classes import ClassSet
from pointviewer.project.review import Status
from pointviewer.user_folders import user_folder

_SIGNATURE = b"PointViewer journal 1\n"
_FRAME = struct.Struct("<QI")  # a record's length and CRC-32


class Journal:
    def __init__(self, cloud: PointCloud) -> None:
        assert cloud.source is not None
        # The points are part of the name: edits must never be replayed onto a file that has been replaced.
        identity = hashlib.sha256(os.fsencode(cloud.source.path.resolve()))
        identity.update(f"{len(cloud)} {cloud.source.label_field or ''}".encode())
        identity.update(cloud.points[:: max(1, len(cloud) // 10_000)].tobytes())
        self.path = user_folder("journals") / f"{identity.hexdigest()[:32]}.journal"
        self.failure: str | None = None  # why the last write failed; it is tried again with the next
        self._unwritten: list[Change] = []
        self._whole_bytes = 0
        self._writer: ThreadPoolExecutor | None = None

    def read(self) -> list[Change]:
        """The changes on record, up to the first that a crash cut short. Later ones are added after these."""
        if not self.path.exists():
            return []
        changes = []
        with self.path.open("rb") as stream:
            signature, size = stream.read(len(_SIGNATURE)), self.path.stat().st_size
            if signature != _SIGNATURE:
                if signature.startswith(_SIGNATURE[:-2]) and len(signature) == len(_SIGNATURE):
                    raise PointViewerError(f"{self.path}: these unsaved edits need a newer PointViewer")
                return []
            while len(frame := stream.read(_FRAME.size)) == _FRAME.size:
                length, checksum = _FRAME.unpack(frame)
                if not 0 < length <= size or zlib.crc32(record := stream.read(length)) != checksum:
                    break
                changes.append(_decode(record))
                self._whole_bytes = stream.tell()
        return changes

    def append(self, change: Change) -> None:
        """Returns once the change before this one is on the disk; this one follows in the background."""
        self.flush()
        self._unwritten.append(change)
        self._writer = ThreadPoolExecutor(1, "journal")
        self._writer.submit(self._write)

    def flush(self) -> None:
        if self._writer:
            self._writer.shutdown()
            self._writer = None

    def clear(self) -> None:
        self.flush()
        self._unwritten, self._whole_bytes, self.failure = [], 0, None
        if self.path.exists():
            self.path.unlink()

    def _write(self) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as stream:
                stream.truncate(self._whole_bytes)
                stream.write(b"" if self._whole_bytes else _SIGNATURE)
                for record in map(_encode, self._unwritten):
                    stream.write(_FRAME.pack(len(record), zlib.crc32(record)))
                    stream.write(record)
                sync(stream)
            self._unwritten, self._whole_bytes, self.failure = [], self.path.stat().st_size, None
        except OSError as error:
            self.failure = f"{self.path}: edits cannot be journaled: {error.strerror}"


def _encode(change: Change) -> memoryview:
    header = {
        "name": change.name,
        "status": change.status,
        "classes": change.classes and change.classes.to_json(),
    }
    record = io.BytesIO()
    record.write(json.dumps(header).encode() + b"\n")
    for array in (change.rows, change.labels, change.authors):
        np.save(record, array)
    return record.getbuffer()


def _decode(record: bytes) -> Change:
    stream = io.BytesIO(record)
    header = json.loads(stream.readline())
    rows, labels, authors = (np.load(stream) for _ in range(3))
    classes = header["classes"] and ClassSet.from_json(header["classes"])
    return Change(
        header["name"], rows, labels, authors, classes, header["status"] and Status(header["status"])
    )
