"""Jobs that write a new file for each cloud: `convert`, `ground`, `segment` and Export Folder."""

import hashlib
import json
import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property, partial
from importlib.metadata import version
from itertools import filterfalse, islice
from pathlib import Path
from typing import Any

from pointviewer import formats
from pointviewer.errors import PointViewerError
from pointviewer.folders.receipts import Receipt, ReceiptFile, digest_of, jobs_folder
from pointviewer.folders.rims import Rim, Tiling
from pointviewer.folders.staffing import Staff, scratch_folder
from pointviewer.folders.tasks import Job, Task, Workers
from pointviewer.folders.tiles import Footprint
from pointviewer.formats.datasets.companions import existing_companions, fields_file_for
from pointviewer.formats.reading import stamp
from pointviewer.formats.refusals import naming
from pointviewer.formats.safe_write import remove_dead_drafts, watching
from pointviewer.progress import Progress, portion, silent
from pointviewer.project import records
from pointviewer.project.class_file import find_classes, keep_las_apart
from pointviewer.project.classes import ClassSet
from pointviewer.project.copied_classes import introduce_classes
from pointviewer.project.export import FORCE_ADVICE, Target, plan
from pointviewer.project.scan import Scan
from pointviewer.project.settings import ReadOptions, chosen_options

_CLASS_TRIALS = 20  # so many files of a folder are tried for its class set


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

    def loaded(self, path: Path, progress: Progress) -> Scan:
        """With its unsaved edits, which only the process that has it open knows."""
        edited = (scan for scan in self.project.open_scans.values() if scan.unsaved)
        return next((scan for scan in edited if scan.path.absolute() == path), None) or self.scan(path).load(
            progress
        )


@dataclass
class Copy:
    """What became of one cloud. It has a `result` unless it has an `error`."""

    path: Path
    target: Path
    result: dict[str, Any] = field(default_factory=dict)
    error: str | None = None


@dataclass(frozen=True)
class Copying:
    """A job on a file or folder. `resume` keeps what is up to date, and replaces what is the job's own.

    Without it, that holds only for the outputs of the very same command, and any other refuses the whole job.
    """

    job: CopyJob
    source: Path
    out: Path
    staff: Staff = field(default_factory=Staff)
    force: bool = False
    resume: bool = False
    advice: str = FORCE_ADVICE

    @property
    def is_folder(self) -> bool:
        return self.source.is_dir() and not formats.is_cloud(self.source)

    def plan(self, suffix: str | None = None) -> list[tuple[Path, Path]]:
        """Each cloud and its output. What the same command has written among the clouds is none of them."""

        def is_output(path: Path) -> bool:
            receipt = ReceiptFile(self.source, path).stored
            return receipt.command == self.job.command and receipt.source != str(path.absolute())

        in_place = self.source.resolve() == self.out.resolve()
        return plan(self.source, self.out, suffix, lambda path: in_place and is_output(path))

    def run(self, pairs: Sequence[tuple[Path, Path]], progress: Progress = silent) -> list[Copy]:
        """In the order of `pairs`. A bad file does not stop the others."""
        copies = {path.absolute(): Copy(path, target) for path, target in pairs}
        if self.is_folder:
            self._write_folder(copies, progress)
        else:
            self._write_file(next(iter(copies.values())), progress)
        return [*copies.values()]

    def _write_file(self, copy: Copy, progress: Progress) -> None:
        (target := Target(copy.target, self.force)).check(copy.target)
        if self.staff.scheduler is None:
            self.job.prepare()
            copy.result = _write_alone(copy.path, target, self.job, progress)
            return
        path, target = copy.path.absolute(), replace(target, path=copy.target.absolute())
        with naming(copy.path):
            path.stat()
        with (
            scratch_folder(jobs_folder(target.path.parent)) as scratch,
            self.staff.hired(self.job, [path], scratch) as workers,
        ):
            [(_, outcome)] = workers.run([Task(path, partial(_write_alone, path, target))], progress)
        copy.result, copy.error = outcome.result or {}, outcome.error

    def _write_folder(self, copies: dict[Path, Copy], progress: Progress) -> None:
        job, out = self.job, self.out.absolute()
        targets = {path: copy.target.absolute() for path, copy in copies.items()}
        receipts = {path: ReceiptFile(out, target) for path, target in targets.items()}
        wanted = dict(_wanted_receipts(job, receipts, progress))
        for path, copy in () if self.force or self.resume else copies.items():
            _refuse_another_command(path, copy.target, receipts[path], wanted[path])
        redoes_all = self.force and not self.resume
        same_input = [
            path for path in copies if receipts[path].has_inputs_of(wanted[path]) and not redoes_all
        ]
        with ExitStack() as stack:
            drafted = [*targets.values(), *(receipt.path for receipt in receipts.values())]
            stack.callback(remove_dead_drafts, drafted)
            scratch = stack.enter_context(scratch_folder(jobs_folder(out)))
            workers = stack.enter_context(self.staff.hired(job, [*copies], scratch))
            workers.expect(len(copies) - len(same_input))
            known = {
                path: Footprint(**box) for path in same_input if (box := receipts[path].stored.footprint)
            }
            tiling = Tiling(workers, [*copies], scratch, portion(progress, 0, 0.05), known)
            unsaved = {scan.path.absolute() for scan in job.project.open_scans.values() if scan.unsaved}
            tasks: list[Task] = []
            for path, copy in copies.items():
                rim, footprint = tiling.rims.get(path), tiling.footprints.get(path)
                wanted[path].neighbors = [*rim.neighbors] if rim else []
                wanted[path].footprint = asdict(footprint) if footprint else None
                if not redoes_all and receipts[path].is_current(wanted[path]):
                    copy.result = _kept(receipts[path], copy.target)
                    continue
                target = Target(targets[path], self.force, advice=self.advice, offers_classes=False)
                work = partial(_write, path, target, out, wanted[path], rim, redoes_all)
                tasks.append(Task(path, work, is_local=path in unsaved))
            _keep_namesakes_in_order(tasks, targets)
            workers.expect(len(tasks))
            _introduce_classes(workers, tasks, targets, unsaved, portion(progress, 0.05, 0.05))
            for task, outcome in tiling.run(tasks, portion(progress, 0.05, 1)):
                copies[task.path].result, copies[task.path].error = outcome.result or {}, outcome.error


def _wanted_receipts(
    job: CopyJob, receipts: dict[Path, ReceiptFile], progress: Progress
) -> Iterator[tuple[Path, Receipt]]:
    """With a digest of all that decides how each file reads."""
    project, command, digest = job.project, job.command, cache(digest_of)
    scans = project.open_scans.values()
    edited = {scan.path.absolute(): secrets.token_hex() for scan in scans if scan.unsaved}
    shared = version("pointviewer"), job.basis, [scan.classes for scan in scans if scan.class_file.unsaved]
    for path, receipt in receipts.items():
        progress(path.name, 0)
        arrays = sorted(path.glob("*.npy")) if path.is_dir() else [path]
        files = [*arrays, *filterfalse(receipt.knows, existing_companions(path)), fields_file_for(path)]
        stamps = [(file.name, found[:2]) for file in files if (found := stamp(file))]
        variants = ("las" * formats.is_las(path), path.name[:200], command.get("label_field") or "")
        notes = [
            *records.named_paths(path),
            *(find_classes(path.parent, project.folder, name) for name in variants),
        ]
        about = (
            stamps,
            [digest(file) for file in notes],
            chosen_options(path),
            edited.get(path),
        )
        yield (
            path,
            Receipt(str(path), command, hashlib.sha256(ascii((shared, about)).encode()).hexdigest()[:32]),
        )


def _refuse_another_command(path: Path, target: Path, receipt: ReceiptFile, wanted: Receipt) -> None:
    if not receipt.knows(target) or target.absolute() == path:
        Target(target).check(target)
    elif target.exists() and not receipt.is_for(wanted):
        raise PointViewerError(
            f"{target}: exists already, from another command; add --resume to replace the outputs "
            "that nobody has corrected, or --force to overwrite all"
        )


def _kept(receipt: ReceiptFile, target: Path) -> dict[str, Any]:
    changed = receipt.changed(receipt.path.stat().st_mtime_ns)
    notes = [f"{target.name} has been changed since it was written, and stays so."] * bool(changed)
    return (receipt.stored.result or {}) | {"notes": notes, "up_to_date": True}


def _keep_namesakes_in_order(tasks: Sequence[Task], targets: dict[Path, Path]) -> None:
    """a.pts and a.xyz would share a.seg, so what the second does depends on the first."""
    latest: dict[Path, Task] = {}
    for task in tasks:
        stem = targets[task.path].with_suffix("")
        task.after, latest[stem] = [latest[stem]] if stem in latest else [], task


def _introduce_classes(
    workers: Workers, tasks: Sequence[Task], targets: dict[Path, Path], unsaved: set[Path], progress: Progress
) -> None:
    """A folder gets the class set of its first labeled file, before any is written and whoever is fastest."""
    job = workers.job
    assert isinstance(job, CopyJob)
    kinds: dict[tuple[Path, bool], list[Path]] = defaultdict(list)
    for path, target in targets.items():
        kinds[target.parent, formats.is_las(target)].append(path)
    pending = {task.path for task in tasks}
    for folder, is_las in kinds:
        if is_las and (folder, False) in kinds:
            keep_las_apart(folder)
    for paths in (paths for paths in kinds.values() if not pending.isdisjoint(paths)):
        labeled = (path for path in paths if path in unsaved or job.may_have_labels(path))
        for path in islice(labeled, _CLASS_TRIALS):
            task = Task(path, partial(_introduce, path, targets[path]), is_local=path in unsaved)
            if any(outcome.result for _, outcome in workers.run([task], progress)):
                break


def _introduce(path: Path, out: Path, job: CopyJob, progress: Progress) -> bool:
    scan = job.loaded(path, progress)
    if (classes := job.classes_for(scan, out)) is not None:
        introduce_classes(out, scan.cloud, classes)
    return classes is not None


def _write_alone(path: Path, target: Target, job: CopyJob, progress: Progress) -> dict[str, Any]:
    return job.write(job.loaded(path, portion(progress, 0, 0.2)), target, None, portion(progress, 0.2, 1))


def _write(
    path: Path,
    target: Target,
    out: Path,
    wanted: Receipt,
    rim: Rim | None,
    redo: bool,
    job: CopyJob,
    progress: Progress,
) -> dict[str, Any]:
    """It may run twice, if a worker dies."""
    receipt, wanted = ReceiptFile(out, target.path), replace(wanted, neighbors=rim.present() if rim else [])
    if not redo and receipt.is_current(wanted):
        return _kept(receipt, target.path)
    if target.path.exists() and not target.force and receipt.changed():
        raise PointViewerError(
            f"{target.path}: is out of date, but has been corrected since; {target.advice}"
        )
    target = replace(target, is_own=lambda file: file != path and receipt.owns(file))
    target.check(target.path)
    with watching(partial(receipt.claim, wanted)):
        result = job.write(
            job.loaded(path, portion(progress, 0, 0.2)), target, rim, portion(progress, 0.2, 1)
        )
    unread = [other for name, other in rim.neighbors.items() if name not in wanted.neighbors] if rim else []
    result["notes"] += [
        f"{other.name} could not be read, so its neighbors are labeled without it." for other in unread
    ]
    receipt.finish(wanted, result)
    return result
