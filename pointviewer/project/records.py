"""Review records: where the provenance of labels is kept, and how it is found again by their content.

A record lies in the file itself where its format has room, in the side folder under the file's name and under
the labels' digest, and in the user's folder under that digest. Labels without one came from elsewhere.
"""

import json
import zipfile
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pointviewer.errors import PointViewerError
from pointviewer.formats.datasets.layouts import place_of
from pointviewer.formats.reading import stamp
from pointviewer.formats.safe_write import write_json
from pointviewer.project.packing import pack, unpack, values_in
from pointviewer.project.provenance import (
    Author,
    Provenance,
    Status,
    follows_from,
    label_digest,
    label_sample,
)
from pointviewer.project.side_folder import side_folder, stored_paths
from pointviewer.user_folders import user_folder

# The keys of the field that a file is usually read by, and of its object ids. Any other has its name.
USUAL_KEY, OBJECT_KEY = "", "#objects"

_REMARK_LENGTH, _REMARK_COUNT = 240, 200
_DAMAGE = (OSError, ValueError, KeyError, TypeError, AttributeError, EOFError, zipfile.BadZipFile, zlib.error)


@dataclass(eq=False)
class Record:
    """The provenance of exactly the labels with this digest."""

    digest: str
    provenance: Provenance
    sample: np.ndarray  # every `sample_step`-th label
    # False if the same labels are known to be a person's elsewhere, which they must stay.
    follows_copies: bool = True
    # Whether the file had these very labels before. Only then may it take back a person's word on them.
    may_undo_review: bool = False
    note: str = ""  # for the user, if the record could not be read

    @classmethod
    def of(
        cls, labels: np.ndarray, shape: str, provenance: Provenance, follows_copies: bool = True
    ) -> "Record":
        return cls(label_digest(labels, shape), provenance, label_sample(labels), follows_copies)

    @cached_property
    def entry(self) -> dict[str, Any]:
        return self.provenance.to_json(self.digest)


def find(path: Path, key: str, labels: np.ndarray, shape: str, remarks: Sequence[str] = ()) -> Record:
    """The provenance of `labels`, read from `path`. `key` tells that file's label fields apart."""
    digest, damaged = label_digest(labels, shape), None
    sample = label_sample(labels)
    for source in _sources(path, key, digest, remarks):
        try:
            if isinstance(source, Path) and source.suffix == ".npz":
                provenance = _first_version(source, len(labels))
            else:
                entry = source if isinstance(source, dict) else json.loads(source.read_bytes())
                provenance = Provenance.from_json(entry, len(labels)) if entry["labels"] == digest else None
        except _DAMAGE:
            damaged, provenance = damaged or (source if isinstance(source, Path) else path), None
        if provenance:
            return Record(digest, provenance, sample)
    own = _entries(remarks).get(key, {})
    processed = own.get("status") == Status.PRELABELED and _are_remarked_labels(own, sample, shape)
    author = Author.UNKNOWN if damaged or processed else Author.FILE
    note = f"The review record in {damaged} cannot be read, so the labels count as pre-labeled."
    return Record(digest, Provenance.all_by(author, len(labels)), sample, note=note if damaged else "")


def known_to_user(digest: str, count: int) -> Provenance | None:
    """What this user's programs last stored about these labels, in whichever folder."""
    with suppress(*_DAMAGE):
        return Provenance.from_json(json.loads(_user_path(digest).read_bytes()), count)
    return None


def stamps(path: Path, key: str, digest: str) -> list[tuple[int, ...] | None]:
    """Changes whenever `find` could come to another answer about the same labels in the same file."""
    places = (_named_path(path, key), _content_path(path.parent, digest), _user_path(digest))
    return [*map(stamp, (*places, *_first_version_paths(path)))]


def stated_status(path: Path, key: str) -> Status | None:
    """What the record under the file's name says, unless the file was written after it."""
    with suppress(*_DAMAGE):
        if (named := _named_path(path, key)).stat().st_mtime_ns >= path.stat().st_mtime_ns:
            return Status(json.loads(named.read_bytes())["status"])
    return None


def named_paths(path: Path) -> list[Path]:
    """Where the records of a file's usual labels and of its objects lie under its name."""
    return [_named_path(path, key) for key in (USUAL_KEY, OBJECT_KEY)]


def has_record(path: Path, key: str) -> bool:
    return any(record.exists() for record in (_named_path(path, key), *_first_version_paths(path)))


def may_name(path: Path, authors: Iterable[Author]) -> bool:
    """Whether the record of a file's usual labels may have any of these authors. The file is not read."""
    with suppress(IndexError, *_DAMAGE):
        entry = json.loads(_named_path(path, USUAL_KEY).read_bytes())
        return not values_in(b64decode(entry["authors"])).isdisjoint(authors)
    return has_record(path, USUAL_KEY)


def is_remarked_prelabeled(remarks: Sequence[str]) -> bool:
    """Whether the file itself says so, of its usual labels or its objects."""
    entries = _entries(remarks)
    return any(entries.get(key, {}).get("status") == Status.PRELABELED for key in (USUAL_KEY, OBJECT_KEY))


def as_remarks(records: Mapping[str, Record | None], shape: str, earlier: Sequence[str]) -> list[str]:
    """Lines for the file itself. Only a model's work is remarked on. Other fields keep their `earlier`."""
    entries = {
        key: entry for key, entry in _entries(earlier).items() if key not in records and "labels" in entry
    }
    for key, record in records.items():
        if record and record.provenance.involves_a_model:
            entries[key] = record.entry | {"shape": shape, "sample": b64encode(pack(record.sample)).decode()}
    room = _REMARK_LENGTH * _REMARK_COUNT
    for entry in entries.values():
        if len(entry.get("authors", "")) > room // len(entries) - 1000 - len(entry.get("sample", "")):
            del entry["authors"]
    # Readers trim their lines, so there must be no space in them.
    text = (
        json.dumps(entries, separators=(",", ":"), sort_keys=True).replace(" ", r"\u0020") if entries else ""
    )
    return [text[start : start + _REMARK_LENGTH] for start in range(0, len(text), _REMARK_LENGTH)]


def keep_by_content(folder: Path, records: Iterable[Record]) -> None:
    """Call this before the labels are written: whatever a crash then prevents, none lack their record."""
    for record in records:
        if record.follows_copies and _says_something(record, folder):
            _keep(_content_path(folder, record.digest), record)
            with suppress(PointViewerError):  # a user without a folder of their own can still save
                _keep(_user_path(record.digest), record)


def _keep(path: Path, record: Record) -> None:
    """Labels that a person has reviewed stay so when a model comes up with them once more."""
    if not record.may_undo_review and record.entry["status"] != Status.REVIEWED:
        with suppress(*_DAMAGE):
            if json.loads(path.read_bytes())["status"] == Status.REVIEWED:
                return
    write_json(path, record.entry)


def keep_by_name(path: Path, records: Mapping[str, Record]) -> None:
    """Call this after they are written. It keeps equal labels in two files or fields apart."""
    for key, record in records.items():
        if _says_something(record, path.parent) or has_record(path, key):
            write_json(_named_path(path, key), record.entry)


def _are_remarked_labels(entry: dict[str, Any], sample: np.ndarray, shape: str) -> bool:
    """Another program has kept the remark. It still holds, unless the same points have other labels now."""
    with suppress(*_DAMAGE):
        return entry["shape"] != shape or follows_from(
            unpack(b64decode(entry["sample"]), len(sample)), sample
        )
    return True


def _says_something(record: Record, folder: Path) -> bool:
    """Whether the labels would be taken for anything else without the record."""
    provenance, digest = record.provenance, record.digest
    plain = provenance.finished and provenance.is_from_elsewhere
    return not plain or _content_path(folder, digest).exists() or _user_path(digest).exists()


def _sources(path: Path, key: str, digest: str, remarks: Sequence[str]) -> Iterator[dict[str, Any] | Path]:
    """The records that may describe the labels, the most particular first."""
    entries = _entries(remarks)
    own = entries.pop(key, None)
    if own and "authors" in own:
        yield own
    named = _named_path(path, key)
    yield from filter(Path.is_file, [named])
    yield from (entry for entry in entries.values() if entry.get("labels") == digest and "authors" in entry)
    yield from filter(Path.is_file, [_content_path(path.parent, digest)])
    if not named.exists() and key != OBJECT_KEY:
        yield from filter(Path.is_file, _first_version_paths(path))
    yield from filter(Path.is_file, [_user_path(digest)])
    if own and own.get("status") != Status.REVIEWED and own.get("labels", digest) == digest:
        yield own  # it lacks the authors, and so is found unreadable


def _entries(remarks: Sequence[str]) -> dict[str, dict[str, Any]]:
    try:
        return {key: dict(entry) for key, entry in json.loads("".join(remarks) or "{}").items()}
    except _DAMAGE:
        return {USUAL_KEY: {"status": Status.UNLABELED}}


def _first_version(record_path: Path, count: int) -> Provenance | None:
    """Release 0.1 knew a file by its name alone, and kept a model as the author after a review."""
    with np.load(record_path) as record:
        status, authors = Status(str(record["status"])), record["authors"].astype(np.uint8)
    if status == Status.UNLABELED or authors.shape != (count,):  # the file has been replaced since
        return None
    if status == Status.REVIEWED:
        authors[authors == Author.MODEL] = Author.APPROVED
    return Provenance(authors, status == Status.REVIEWED)


def _first_version_paths(path: Path) -> list[Path]:
    return stored_paths(path.parent, f"{path.name}.review.npz")


def _named_path(path: Path, key: str) -> Path:
    # By checksum, since a name may be too long to add to, and a field's may hold any character.
    checksum = zlib.crc32(
        f"{path.absolute().relative_to(place_of(path.parent).root).as_posix()} {key}".encode(errors="replace")
    )
    return side_folder(path.parent) / "reviews" / f"{path.stem[:40]}-{checksum:08x}.json"


def _content_path(folder: Path, digest: str) -> Path:
    return side_folder(folder) / "reviews" / digest[:2] / f"{digest}.json"


def _user_path(digest: str) -> Path:
    return user_folder("reviews") / digest[:2] / f"{digest}.json"
