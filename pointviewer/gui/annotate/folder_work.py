"""What is done to a whole folder: pre-labeling it, scoring its files for review, and exporting it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QCheckBox

from pointviewer import formats
from pointviewer.gui.annotate.editor import PREDICT, Editor
from pointviewer.gui.annotate.folder import SURVEY, Folder
from pointviewer.gui.annotate.models import Models
from pointviewer.gui.shell import dialogs
from pointviewer.gui.shell.widgets import drop_down
from pointviewer.progress import Progress
from pointviewer.project.project import Project
from pointviewer.project.provenance import Status
from pointviewer.segmentation.model_run import ModelRun
from pointviewer.wording import counted

if TYPE_CHECKING:
    from pointviewer.folders.models import ModelJob
    from pointviewer.segmentation.evaluation import FileScore

_SHOWN_REMARKS = 10
_WithScores = Callable[[list["FileScore"], ModelRun], object]


class FolderWork:
    """The commands that go through every file."""

    def __init__(self, editor: Editor, folder: Folder, models: Models) -> None:
        self._editor, self._folder, self._models = editor, folder, models
        editor.bind(
            "prelabel",
            lambda: models.when_ready(PREDICT, self._prelabel),
            folder.missing,
            models.missing,
            self._all_reviewed,
            editor.predicting,
        )
        editor.bind("export_scores", self._export_scores, folder.missing, models.missing)
        editor.bind("export_folder", self._export_folder)
        folder.updated.connect(editor.actions.refresh_soon)

    def sort(self, key: str | None) -> None:
        if key is None or not self._editor.is_open or self._models.missing():
            self._editor.jobs.cancel(SURVEY)
            self._folder.sort(None)
        else:
            self._survey(lambda *_: self._folder.sort(key))

    def _all_reviewed(self) -> str | None:
        done = all(self._folder.statuses.get(path) == Status.REVIEWED for path in self._folder.files)
        return "Every file of the folder is reviewed." if done else None

    def _survey(self, then: _WithScores) -> None:
        self._editor.jobs.cancel(SURVEY)
        self._models.when_ready(SURVEY, partial(self._start_survey, then))

    def _start_survey(self, then: _WithScores, run: ModelRun) -> None:
        folder = self._folder.path
        assert folder is not None

        def work(progress: Progress) -> list["FileScore"]:
            from pointviewer.folders.in_place import survey_folder

            return survey_folder(_job_of(run, Project(folder), progress), progress)

        def done(scores: list["FileScore"]) -> None:
            self._folder.scores = {score.path: score for score in scores}
            then(scores, run)

        self._editor.jobs.start(SURVEY, "Scoring the folder", work, done)

    def _export_scores(self) -> None:
        assert self._folder.path is not None
        # Not among the clouds, where a .csv would be listed as one.
        suggestion = self._folder.path.parent / f"{self._folder.path.name}_scores.csv"
        path = dialogs.choose_new_file("Export Scores", ["CSV (*.csv)"], suggestion)

        def write(scores: list["FileScore"], run: ModelRun) -> None:
            from pointviewer.segmentation.score_tables import write_scores_csv

            write_scores_csv(path, scores, run.info.classes)
            self._editor.said.emit(f"Wrote the scores of {len(scores):,} files to {path.name}")

        self._survey(write)

    def _prelabel(self, run: ModelRun) -> None:
        project = self._editor.project
        question = f"Let {run.info.name} label the files in {project.folder.name}, and save them?"
        detail = "It fills unlabeled points and replaces pre-labels. What people labeled or reviewed stays."
        detail += " Your unsaved work is saved too." * project.unsaved
        dialogs.ask(question, detail, ["Pre-label", dialogs.CANCEL])

        def work(progress: Progress) -> tuple[set[Path], list[str]]:
            from pointviewer.folders.in_place import prelabel_folder

            return prelabel_folder(_job_of(run, project, progress), progress)

        labeled, refusals = self._editor.jobs.wait("Pre-labeling the folder", work)
        left = f", and had to leave {len(refusals):,} alone" * bool(refusals)
        self._sum_up(f"Pre-labeled {counted(len(labeled), 'file')}{left}. Undo takes that back.", refusals)

    def _export_folder(self) -> None:
        from pointviewer.folders.converting import ConvertJob
        from pointviewer.folders.copies import Copying

        project, suffix = self._editor.project, drop_down("The format of the copies", 8)
        suffix.addItems(formats.WRITE_SUFFIXES)
        drop = QCheckBox("Leave out the fields that it cannot hold")
        dialogs.ask_form("Export Folder", {"Format": suffix, "": drop})
        job, ending = ConvertJob(project, drop.isChecked()), suffix.currentText()
        out = dialogs.choose_output_folder("Export Folder To")
        copying = Copying(job, project.folder, out, advice="it was left as it is")
        copies = self._editor.jobs.wait(
            "Exporting the folder", lambda progress: copying.run(copying.plan(ending), progress)
        )
        refusals = [copy.error for copy in copies if copy.error]
        kept = sum("up_to_date" in copy.result for copy in copies)
        summary = f"Files written to {out.name}: {len(copies) - len(refusals) - kept:,} of {len(copies):,}"
        notes = [note for copy in copies for note in copy.result.get("notes", ())]
        self._sum_up(summary + f"; up to date: {kept:,}" * bool(kept) + ".", refusals + notes)

    def _sum_up(self, summary: str, remarks: list[str]) -> None:
        self._editor.said.emit(summary)
        if remarks := [*dict.fromkeys(remarks)]:
            more = [f"and {len(remarks) - _SHOWN_REMARKS:,} more"] * (len(remarks) > _SHOWN_REMARKS)
            dialogs.show_error(summary, "\n".join(remarks[:_SHOWN_REMARKS] + more))


def _job_of(run: ModelRun, project: Project, progress: Progress) -> "ModelJob":
    from pointviewer.folders.models import ModelChoice, ModelJob

    run.load(progress)  # so that the dock says where it runs
    choices = [ModelChoice(run.info.reference, run.mapping)]
    return ModelJob(project, run.up, choices, run.named, run.forward, run.device)
