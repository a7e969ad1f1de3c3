"""What the model does for a whole folder: pre-label it, and score its files for review."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.annotate.folder import SURVEY, Folder
from pointviewer.gui.annotate.models import Models
from pointviewer.gui.annotate.opening import Opening
from pointviewer.gui.shell import dialogs
from pointviewer.progress import Progress
from pointviewer.project.review import Status

if TYPE_CHECKING:
    from pointviewer.segmentation.batch import FileScore


class FolderWork:
    def __init__(self, editor: Editor, folder: Folder, models: Models, opening: Opening) -> None:
        self._editor, self._folder, self._models = editor, folder, models
        self._opening = opening
        editor.bind("prelabel", self._prelabel, folder.missing, models.missing, self._all_reviewed)
        editor.bind("export_scores", self._export_scores, folder.missing, models.missing)
        folder.updated.connect(editor.actions.refresh_soon)

    def sort(self, key: str | None) -> None:
        if key is None or not self._editor.is_open or self._models.missing():
            self._editor.jobs.cancel(SURVEY)
            self._folder.sort(None)
        else:
            self._survey(lambda _: self._folder.sort(key))

    def _all_reviewed(self) -> str | None:
        done = all(self._folder.statuses.get(path) == Status.REVIEWED for path in self._folder.files)
        return "Every file of the folder is reviewed." if done else None

    def _survey(self, then: Callable[[list["FileScore"]], object]) -> None:
        run, folder = self._models.prepare(), self._folder.path
        assert folder is not None

        def work(progress: Progress) -> list["FileScore"]:
            from pointviewer.segmentation.batch import survey_folder

            return survey_folder(
                run.load(progress),
                folder,
                mapping=run.mapping,
                up=run.up,
                forward=run.forward,
                progress=progress,
            )

        def done(scores: list["FileScore"]) -> None:
            self._folder.scores = {each.path: each for each in scores}
            then(scores)

        self._editor.jobs.start(SURVEY, "Scoring the folder", work, done)

    def _export_scores(self) -> None:
        assert self._folder.path is not None
        # Not among the clouds, where a .csv would be listed as one.
        suggestion = self._folder.path.parent / f"{self._folder.path.name}_scores.csv"
        path = dialogs.choose_new_file("Export Scores", ["CSV (*.csv)"], suggestion)
        classes = self._models.chooser.currentData().classes

        def write(scores: list["FileScore"]) -> None:
            from pointviewer.segmentation.batch import write_scores_csv

            write_scores_csv(path, scores, classes)
            self._editor.said.emit(f"Wrote the scores of {len(scores):,} files to {path.name}")

        self._survey(write)

    def _prelabel(self) -> None:
        run, folder, current = self._models.prepare(), self._folder.path, self._editor.document.path
        assert folder is not None
        question = f"Let {run.info.name} label the unlabeled points of the files in {folder.name}?"
        dialogs.ask(
            question, "Existing labels and reviewed files stay as they are.", ["Pre-label", dialogs.CANCEL]
        )
        # The open file is left out while it has unsaved work, which a write from behind would cross.
        skip = [current] if self._editor.unsaved else []

        def work(progress: Progress) -> list[Path]:
            from pointviewer.segmentation.batch import prelabel_folder

            model = run.load(progress)
            return prelabel_folder(
                model,
                folder,
                skip=skip,
                mapping=run.mapping,
                up=run.up,
                forward=run.forward,
                progress=progress,
            )

        self._opening.forget_read_ahead()
        try:
            labeled = self._editor.jobs.wait("Pre-labeling the folder", work)
        finally:
            self._folder.read_statuses()
            if not skip:
                self._opening.open_file(current)
        self._editor.said.emit(
            f"Pre-labeled {len(labeled):,} files" + ", but not this one: it has unsaved work" * len(skip)
        )
