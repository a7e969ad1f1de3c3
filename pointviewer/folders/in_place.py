"""A model applied to a folder as it is: pre-labeling it, and scoring its files for review."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pointviewer import paging
from pointviewer.folders.models import ModelJob
from pointviewer.folders.rims import Mosaic, Rim
from pointviewer.folders.staffing import Staff, scratch_folder
from pointviewer.folders.tasks import Task
from pointviewer.formats.refusals import naming
from pointviewer.progress import Progress, in_chunks, portion, silent
from pointviewer.project.change import Edit
from pointviewer.project.history import Step
from pointviewer.project.scan import ChangedOnDisk, Scan
from pointviewer.segmentation.evaluation import FileScore, score_scan, truth_for
from pointviewer.segmentation.prelabeling import hints_for, prelabel_edits, vacant_rows
from pointviewer.user_folders import user_folder

_PRELABEL = "Pre-label Folder"


def prelabel_folder(
    job: ModelJob, progress: Progress = silent, staff: Staff | None = None
) -> tuple[set[Path], list[str]]:
    """Labels what no person has in the files that are not reviewed, as one step. Unsaved work is saved first.

    Workers only predict, and the project saves. Returns the files that changed, and why others could not.
    """
    (project := job.project).save()
    step, paths, refusals = Step(_PRELABEL, stored=True), project.paths, dict[Path, str]()
    with (
        scratch_folder(user_folder("jobs")) as scratch,
        (staff or Staff()).hired(job, paths, scratch) as workers,
    ):
        workers.expect(len(paths))
        mosaic = Mosaic(workers, paths, scratch, portion(progress, 0, 0.05))
        stores = {path: scratch / f"{number}.labels" for number, path in enumerate(paths)}
        tasks = [Task(path, partial(_predict, path, mosaic.rims.get(path), stores[path])) for path in paths]
        for task, (state, error, *_) in mosaic.run(tasks, portion(progress, 0.05, 1)):
            if state:
                describe = partial(_edits, job, state, stores[task.path])
                error = next(
                    map(str, project.change_files(_PRELABEL, [task.path], describe, step=step)[1]), None
                )
                stores[task.path].unlink()
            refusals |= {task.path: error} if error else {}
    return step.paths, [refusals[path] for path in paths if path in refusals]


def survey_folder(job: ModelJob, progress: Progress = silent, staff: Staff | None = None) -> list[FileScore]:
    """How unsure the model is of each file as it is saved, and how far it differs from its trusted labels."""
    tasks = [Task(path, partial(_score, path)) for path in job.project.paths]
    with (staff or Staff()).hired(job, job.project.paths) as workers:
        outcomes = dict(workers.run(tasks, progress))
    return [outcomes[task].result or FileScore(task.path, error=outcomes[task].error) for task in tasks]


def _score(path: Path, job: ModelJob, progress: Progress) -> FileScore:
    return score_scan(job.model(), job.scan(path), progress=progress)


def _predict(path: Path, rim: Rim | None, store: Path, job: ModelJob, progress: Progress) -> Any:
    """Stores a label for each point, and returns the state of the file. None if it has nothing to label."""
    scan = job.scan(path).load(portion(progress, 0, 0.1))
    if vacant_rows(job.model(), scan, truth := truth_for(job.model(), scan)) is None:
        return None
    run, surroundings = job.model_for(scan.cloud, rim)
    hints = hints_for(run, scan, truth)
    labels = run.predict(surroundings, hints, progress=portion(progress, 0.1, 1)).labels
    with naming(store), store.open("wb") as stream:
        for rows in in_chunks(len(scan.cloud)):
            stream.write(labels[rows].astype(np.int64).tobytes())
    return _state(scan)


def _edits(job: ModelJob, state: object, store: Path, scan: Scan, progress: Progress) -> Sequence[Edit]:
    if _state(scan) != state:
        raise ChangedOnDisk(f"{scan.path}: another window or program has changed it meanwhile")
    with naming(store), store.open("rb") as stream:
        labels = paging.copy(paging.mapped(stream, (len(scan.cloud),), np.dtype(np.int64), False))
    return prelabel_edits(job.model(), scan, labels)


def _state(scan: Scan) -> object:
    return scan.identity["points"], scan.identity["key"]
