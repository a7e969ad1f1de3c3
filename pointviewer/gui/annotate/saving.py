"""Saving, and the questions that keep work from being lost or overwritten."""

from collections.abc import Callable
from pathlib import Path

from pointviewer import formats
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.annotate.folder import Folder
from pointviewer.gui.shell import dialogs
from pointviewer.gui.shell.dialogs import CANCEL
from pointviewer.gui.shell.jobs import Jobs
from pointviewer.labeling import storage
from pointviewer.project.change import Change
from pointviewer.project.classes import ClassSet
from pointviewer.project.review import Review, Status

_SAVE_AS = "Save As…"


class Saving:
    def __init__(self, editor: Editor, folder: Folder, reopen: Callable[[Path], None]) -> None:
        self._editor, self._folder, self._reopen = editor, folder, reopen
        editor.bind("save", self.save, lambda: None if editor.unsaved else "There is nothing new to save.")
        editor.bind("save_as", self.save_as)

    def settle(self) -> bool:
        """Ask about unsaved work before leaving it. False if it is to be dropped once leaving has worked."""
        if not self._editor.unsaved:
            return True
        question = f"Save your changes to {self._editor.document.cloud.name}?"
        if dialogs.ask(question, "", ["Save", "Discard", CANCEL]) == "Discard":
            return False
        self.save()
        return True

    def save(self) -> None:
        history, document = self._editor.history, self._editor.document
        source = document.cloud.source
        assert source is not None
        if history.labels_touched and source.label_path is None:
            return self.save_as()
        if history.labels_touched and formats.changed_on_disk(document.cloud):
            question = f"Another program has changed {source.path.name} or its labels since you opened it."
            if (
                dialogs.ask(question, "Overwriting loses those changes.", [_SAVE_AS, "Overwrite", CANCEL])
                == _SAVE_AS
            ):
                return self.save_as()
        written = source.label_path if history.labels_touched and source.label_path else source.path
        try:
            self._editor.jobs.wait(f"Saving {written.name}", lambda progress: storage.save(history, progress))
        except PointViewerError as error:
            dialogs.ask(str(error), "The file is as it was, and your work is still open.", [_SAVE_AS, CANCEL])
            return self.save_as()
        self._folder.set_status(document.path, document.review.status)
        self._editor.edited.emit()
        self._editor.said.emit(f"Saved {written.name} as {document.review.status}")

    def save_as_reviewed(self) -> None:
        document = self._editor.document
        if document.has_labels() and document.review.status != Status.REVIEWED:
            self._editor.do(Change("Mark Reviewed", status=Status.REVIEWED))
        if self._editor.unsaved:
            self.save()

    def save_as(self) -> None:
        document = self._editor.document
        suffix = document.path.suffix if document.path.suffix.lower() in formats.WRITE_SUFFIXES else ".ply"
        suggestion = document.path.with_name(f"{document.path.stem.removesuffix('.copc')}_labeled{suffix}")
        path = export_cloud(
            self._editor.jobs, "Save As", suggestion, document.cloud, document.review, document.classes
        )
        self._editor.history.mark_saved()
        self._editor.edited.emit()
        self._reopen(path)
        self._editor.said.emit(f"Saved {path.name}")


def export_cloud(
    jobs: Jobs, title: str, suggestion: Path, cloud: PointCloud, review: Review, classes: ClassSet
) -> Path:
    """Ask for a file and write the cloud to it. Nothing is left out unannounced."""
    path = dialogs.choose_new_file(title, dialogs.cloud_filters(writable=True), suggestion)
    # The file dialog has asked about the file itself, but knows nothing of a .seg beside it.
    if not path.exists() and (replaced := formats.files_replaced(path, cloud)):
        question = f"{replaced[0].name} holds labels for another cloud of this name. Replace it?"
        dialogs.ask(question, "A copy is kept among the backups.", ["Replace", CANCEL])

    def write(drop_fields: bool) -> list[str]:
        return jobs.wait(
            f"Saving {path.name}",
            lambda progress: storage.export(path, cloud, review, classes, drop_fields, progress),
        )

    try:
        notes = write(drop_fields=False)
    except formats.FieldsNotHeld as refusal:
        dialogs.ask(str(refusal), "", ["Save Without Them", CANCEL])
        notes = write(drop_fields=True)
    if notes:
        dialogs.ask(f"{path.name} is saved.", "\n".join(notes), ["OK"], dialogs.QMessageBox.Icon.Information)
    return path
