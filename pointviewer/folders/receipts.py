"""What a job has written and from what, so that it can go on later and replaces only its own files."""

import hashlib
import json
import os
import zlib
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from pointviewer.formats.datasets.layouts import SIDE_FOLDER
from pointviewer.formats.safe_write import write_json
from pointviewer.project.side_folder import side_folder

FORMAT_VERSION = 1


def jobs_folder(out: Path) -> Path:
    return side_folder(out) / "jobs"


def digest_of(path: Path) -> str:
    """Empty for a file that cannot be read."""
    with suppress(OSError), path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]
    return ""


@dataclass
class Receipt:
    """Of one output. It holds neither a time nor the output folder's path, so equal runs give equal ones."""

    source: str = ""
    command: dict[str, Any] = field(default_factory=dict)
    inputs: str = ""  # a digest of all that the output rests on, except its neighbors
    neighbors: list[str] = field(default_factory=list)
    footprint: dict[str, Any] | None = None
    # Each file's path from the output folder, and its digest; during a rewrite, the old and the new one.
    files: dict[str, list[str]] = field(default_factory=dict)
    result: dict[str, Any] | None = None  # None until all is written


class ReceiptFile:
    """The receipt of `target` in the folder `out`. One that is missing, damaged or too new owns nothing."""

    def __init__(self, out: Path, target: Path) -> None:
        checksum = zlib.crc32(os.fsencode(target.relative_to(out).as_posix()))
        self.path = jobs_folder(out) / f"{target.stem[:40]}-{checksum:08x}.json"
        self._out, self._written = out.resolve(), dict[str, list[str]]()
        self.stored = Receipt()
        with suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
            if (record := json.loads(self.path.read_bytes())).pop("version") == FORMAT_VERSION:
                self.stored = Receipt(**record | {"files": dict(record["files"])})

    def knows(self, path: Path) -> bool:
        return self._name(path) in self.stored.files

    def owns(self, path: Path) -> bool:
        """Whether the file is still just as the job wrote it."""
        return self.knows(path) and digest_of(path) in self.stored.files[self._name(path)]

    def is_for(self, wanted: Receipt) -> bool:
        return (self.stored.source, self.stored.command) == (wanted.source, wanted.command)

    def has_inputs_of(self, wanted: Receipt) -> bool:
        return (self.stored.command, self.stored.inputs) == (wanted.command, wanted.inputs)

    def is_current(self, wanted: Receipt) -> bool:
        """Whether all is there that `wanted` would give, whatever has been corrected in it since."""
        is_whole = self.stored.result is not None and all(
            (self._out / name).exists() for name in self.stored.files
        )
        return is_whole and self.has_inputs_of(wanted) and self.stored.neighbors == wanted.neighbors

    def changed(self, since_ns: int = -1) -> list[Path]:
        """The files that someone else has written to. Those not newer than `since_ns` are not read."""
        files = filter(Path.exists, (self._out / name for name in self.stored.files))
        return [file for file in files if file.stat().st_mtime_ns > since_ns and not self.owns(file)]

    def claim(self, wanted: Receipt, draft: Path, file: Path) -> None:
        """Call this before `draft` becomes `file`. Wherever a kill comes, the file is then known as ours."""
        is_backup = {SIDE_FOLDER, "backups"} <= {*file.parts}
        is_shared_record = file.suffix == ".json" and file.parent.parent.name == "reviews"
        if file != self.path.resolve() and not is_backup and not is_shared_record:
            name, digest = self._name(file), digest_of(draft)
            self._written[name] = [digest]
            files = self.stored.files | {name: sorted({*self.stored.files.get(name, []), digest})}
            self._store(Receipt(wanted.source, wanted.command, files=files))

    def finish(self, wanted: Receipt, result: dict[str, Any]) -> None:
        self._store(replace(wanted, files=self._written, result=result))

    def _store(self, receipt: Receipt) -> None:
        write_json(self.path, {"version": FORMAT_VERSION} | asdict(receipt))
        self.stored = receipt

    def _name(self, path: Path) -> str:
        return Path(os.path.relpath(path.resolve(), self._out)).as_posix()
