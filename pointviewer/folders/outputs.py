"""One output of a folder job: what it rests on, whether it is up to date, and writing it with its receipt."""

import hashlib
import json
import secrets
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from itertools import filterfalse
from pathlib import Path
from typing import Any

from pointviewer import formats
from pointviewer.errors import PointViewerError
from pointviewer.folders.receipts import Receipt, ReceiptFile
from pointviewer.folders.rims import Rim
from pointviewer.folders.tasks import Job
from pointviewer.folders.tiles import Footprint
from pointviewer.formats.datasets.companions import existing_companions, fields_file_for
from pointviewer.formats.reading import stamp
from pointviewer.formats.safe_write import watching
from pointviewer.progress import Progress, portion
from pointviewer.project import records
from pointviewer.project.class_file import find_classes
from pointviewer.project.classes import ClassSet
from pointviewer.project.export import Target
from pointviewer.project.scan import Scan
from pointviewer.project.settings import ReadOptions, chosen_options


@dataclass
class CopyJob(Job):
    """How one cloud becomes its output."""

    @property
    def options(self) -> dict[str, Any]:
        """The command's name, and those of its own options that bear on the outputs."""
        raise NotImplementedError

    @cached_property
    def command(self) -> dict[str, Any]:
        """With the options for reading, as JSON gives them back."""
        return dict(json.loads(json.dumps(self.options | asdict(self.project.options or ReadOptions()))))

    @property
    def basis(self) -> object:
        """Whatever else all outputs rest on, such as a model's weights."""
        return None

    def may_have_labels(self, path: Path) -> bool:
        """Whether its output may, without reading it."""
        return True

    def classes_for(self, scan: Scan, out: Path) -> ClassSet | None:
        """What the labels of its output will mean; None if it has none."""
        raise NotImplementedError

    def write(self, scan: Scan, target: Target, rim: Rim | None, progress: Progress) -> dict[str, Any]:
        """Returns what there is to say about the output, as JSON. Its "notes" are for the user."""
        raise NotImplementedError

    def edited(self, path: Path) -> Scan | None:
        """The open scan, if it has unsaved edits. Only the process that has it open knows them."""
        scans = self.project.open_scans.values()
        return next((scan for scan in scans if scan.unsaved and scan.path.absolute() == path), None)

    def loaded(self, path: Path, progress: Progress) -> Scan:
        return self.edited(path) or self.scan(path).load(progress)


@dataclass
class Output:
    """What is to become of the cloud at `path` in the folder `out`. All paths are absolute."""

    path: Path
    target: Target
    out: Path
    resume: bool  # whether it may replace what another command has written
    wanted: Receipt = field(default_factory=Receipt)
    rim: Rim | None = None

    def receipt(self) -> ReceiptFile:
        return ReceiptFile(self.out, self.target.path)

    @property
    def is_redone(self) -> bool:
        """Even if it is up to date."""
        return self.target.force and not self.resume

    def describe_inputs(self, job: CopyJob, shared: object, digest: Callable[[Path], str]) -> None:
        """Notes in `wanted` all that decides how the cloud reads."""
        path, variants = self.path, ("las" * formats.is_las(self.path), job.command["label_field"] or "")
        files = [*sorted(path.glob("*.npy")), path, fields_file_for(path)]
        files += filterfalse(self.receipt().knows, existing_companions(path))
        stamps = [(file.name, found[:2]) for file in files if (found := stamp(file))]
        class_files = (
            find_classes(path.parent, job.project.folder, name) for name in (*variants, path.name[:200])
        )
        meanings = [*map(digest, (*records.named_paths(path), *class_files))]
        edits = secrets.token_hex() if job.edited(path) else None
        inputs = ascii((shared, stamps, meanings, chosen_options(path), edits))
        self.wanted = Receipt(str(path), job.command, hashlib.sha256(inputs.encode()).hexdigest()[:32])

    def known_footprint(self) -> Footprint | None:
        receipt = self.receipt()
        box = receipt.stored.footprint if receipt.has_inputs_of(self.wanted) and not self.is_redone else None
        return Footprint(**box) if box else None

    def place(self, footprint: Footprint | None, rim: Rim | None) -> None:
        self.rim, self.wanted.neighbors = rim, [*rim.neighbors] if rim else []
        self.wanted.footprint = asdict(footprint) if footprint else None

    def refuse_another_command(self) -> None:
        receipt, file = self.receipt(), self.target.path
        if not receipt.knows(file) or file == self.path:
            self.target.check(file)
        elif file.exists() and not receipt.is_for(self.wanted):
            raise PointViewerError(
                f"{file}: exists already, from another command; add --resume to replace the outputs "
                "that nobody has corrected, or --force to overwrite all"
            )

    def kept(self) -> dict[str, Any] | None:
        """The result of the run that wrote it, if it is up to date."""
        if self.is_redone or not (receipt := self.receipt()).is_current(self.wanted):
            return None
        changed = receipt.changed(receipt.path.stat().st_mtime_ns)
        notes = [f"{self.target.path.name} has been changed since it was written, and stays so."] * bool(
            changed
        )
        return (receipt.stored.result or {}) | {"notes": notes, "up_to_date": True}

    def write(self, job: CopyJob, progress: Progress) -> dict[str, Any]:
        """It may run twice, if a worker dies."""
        receipt, rim, file, wanted = self.receipt(), self.rim, self.target.path, self.wanted
        wanted.neighbors = rim.present() if rim else []
        if kept := self.kept():
            return kept
        may_replace = self.resume or receipt.is_for(wanted) or not file.exists()
        target = replace(
            self.target, is_own=lambda old: may_replace and old != self.path and receipt.owns(old)
        )
        if file.exists() and may_replace and not target.force and receipt.changed():
            raise PointViewerError(f"{file}: is out of date, but has been corrected since; {target.advice}")
        target.check(file)
        scan = job.loaded(self.path, portion(progress, 0, 0.2))
        with watching(partial(receipt.claim, wanted)):
            result = job.write(scan, target, rim, portion(progress, 0.2, 1))
        for name, other in rim.neighbors.items() if rim else ():
            if name not in wanted.neighbors:
                result["notes"].append(
                    f"{other.name} could not be read, so its neighbors are labeled without it."
                )
        receipt.finish(wanted, result)
        return result
