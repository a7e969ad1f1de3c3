"""Jobs that write a new file for each cloud: `convert`, `ground`, `segment` and Export Folder."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

from pointviewer import formats
from pointviewer.folders.outputs import CopyJob, Output
from pointviewer.folders.receipts import ReceiptFile, digest_of, jobs_folder
from pointviewer.folders.rims import Mosaic
from pointviewer.folders.staffing import Staff, scratch_folder
from pointviewer.folders.tasks import Task, Workers
from pointviewer.formats.refusals import naming
from pointviewer.formats.safe_write import remove_dead_drafts
from pointviewer.progress import Progress, portion, silent
from pointviewer.project.class_file import keep_las_apart
from pointviewer.project.copied_classes import introduce_classes
from pointviewer.project.export import FORCE_ADVICE, Target, plan

_CLASS_TRIALS = 20  # so many files of a folder are tried for its class set


@dataclass
class Copy:
    """What became of one cloud. It has a `result` unless it has an `error`."""

    path: Path
    target: Path
    result: dict[str, Any] = field(default_factory=dict)
    error: str | None = None


@dataclass(frozen=True)
class Copying:
    """A job on a file or folder. In a folder it keeps what is up to date, and replaces what the same command
    has written and nobody has changed. With `resume`, that may have been any command.

    Other outputs that exist refuse the whole job, unless it is to `resume` or has an `advice` of its own.
    """

    job: CopyJob
    source: Path
    out: Path
    staff: Staff = field(default_factory=Staff)
    force: bool = False
    resume: bool = False
    advice: str | None = None  # for each file that is in the way

    @property
    def is_folder(self) -> bool:
        return formats.is_folder(self.source)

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
        outputs, job = self._outputs(copies, progress), self.job
        with ExitStack() as stack:
            files = [file for output in outputs for file in (output.target.path, output.receipt().path)]
            stack.callback(remove_dead_drafts, files)
            scratch = stack.enter_context(scratch_folder(jobs_folder(self.out.absolute())))
            workers = stack.enter_context(self.staff.hired(job, [*copies], scratch))
            workers.expect(sum(output.is_redone or not output.target.path.exists() for output in outputs))
            known = {output.path: box for output in outputs if (box := output.known_footprint())}
            mosaic = Mosaic(workers, [*copies], scratch, portion(progress, 0, 0.05), known)
            for output in outputs:
                output.place(mosaic.footprints.get(output.path), mosaic.rims.get(output.path))
                copies[output.path].result = output.kept() or {}
            tasks = _tasks(job, [output for output in outputs if not copies[output.path].result])
            workers.expect(len(tasks))
            _introduce_classes(job, workers, outputs, tasks, portion(progress, 0.05, 0.05))
            for task, outcome in mosaic.run(tasks, portion(progress, 0.05, 1)):
                copies[task.path].result, copies[task.path].error = outcome.result or {}, outcome.error

    def _outputs(self, copies: dict[Path, Copy], progress: Progress) -> list[Output]:
        scans, digest, outputs = self.job.project.open_scans.values(), cache(digest_of), []
        shared = (
            version("pointviewer"),
            self.job.basis,
            [scan.classes for scan in scans if scan.class_file.unsaved],
        )
        for path, copy in copies.items():
            progress(path.name, 0)
            target = Target(
                copy.target.absolute(), self.force, advice=self.advice or FORCE_ADVICE, offers_classes=False
            )
            outputs.append(output := Output(path, target, self.out.absolute(), self.resume))
            output.describe_inputs(self.job, shared, digest)
            if not (self.force or self.resume or self.advice):
                output.refuse_another_command()
        return outputs


def _tasks(job: CopyJob, outputs: Sequence[Output]) -> list[Task]:
    """a.pts and a.xyz would share a.seg, so the second waits for the first."""
    tasks, namesakes = [], dict[Path, list[Task]]()
    for output in outputs:
        stem = output.target.path.with_suffix("")
        tasks.append(
            Task(output.path, output.write, namesakes.get(stem, ()), is_local=bool(job.edited(output.path)))
        )
        namesakes[stem] = tasks[-1:]
    return tasks


def _introduce_classes(
    job: CopyJob, workers: Workers, outputs: Sequence[Output], tasks: Sequence[Task], progress: Progress
) -> None:
    """A folder gets the class set of its first labeled file, before any is written and whoever is fastest."""
    kinds: dict[tuple[Path, bool], dict[Path, Path]] = defaultdict(dict)
    for output in outputs:
        kinds[output.target.path.parent, formats.is_las(output.target.path)][output.path] = output.target.path
    for folder, is_las in kinds:
        if is_las and (folder, False) in kinds:
            keep_las_apart(folder)
    pending = {task.path for task in tasks}
    for targets in (targets for targets in kinds.values() if not pending.isdisjoint(targets)):
        labeled = (path for path in targets if job.edited(path) or job.may_have_labels(path))
        for path in islice(labeled, _CLASS_TRIALS):
            task = Task(path, partial(_introduce, path, targets[path]), is_local=bool(job.edited(path)))
            if any(outcome.result for _, outcome in workers.run([task], progress)):
                break


def _introduce(path: Path, out: Path, job: CopyJob, progress: Progress) -> bool:
    scan = job.loaded(path, progress)
    if (classes := job.classes_for(scan, out)) is not None:
        introduce_classes(out, scan.cloud, classes)
    return classes is not None


def _write_alone(path: Path, target: Target, job: CopyJob, progress: Progress) -> dict[str, Any]:
    return job.write(job.loaded(path, portion(progress, 0, 0.2)), target, None, portion(progress, 0.2, 1))
