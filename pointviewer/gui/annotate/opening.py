"""Opening files and folders, stepping through them, and offering back what a crash left unsaved."""

from contextlib import suppress
from pathlib import Path

from pointviewer import formats
from pointviewer.errors import PointViewerError
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.annotate.folder import Folder
from pointviewer.gui.annotate.read_options import ask_read_options
from pointviewer.gui.annotate.saving import Saving
from pointviewer.gui.shell import dialogs
from pointviewer.gui.shell.actions import ANNOTATE
from pointviewer.gui.shell.settings import remember_path
from pointviewer.labeling.document import Document
from pointviewer.labeling.history import History
from pointviewer.labeling.storage import ReadOptions, classes_for, open_document
from pointviewer.progress import Progress
from pointviewer.project.classes import ClassSet, stated_classes
from pointviewer.project.journal import Journal
from pointviewer.project.review import Status

_READ_AHEAD = "read ahead"


class Opening:
    def __init__(self, editor: Editor, folder: Folder, saving: Saving) -> None:
        self._editor, self._jobs, self._folder, self._saving = editor, editor.jobs, folder, saving
        self._options: dict[Path, ReadOptions] = {}
        # For each folder, the class set last used there: a model's names serve before a save has stored them.
        self._classes: dict[Path, ClassSet] = {}
        self._ahead: Document | None = None
        self._ahead_path: Path | None = None
        self._refused: set[Path] = set()  # stepping passes over these; a click in the list tries again
        editor.restyled.connect(self._note_classes)
        editor.bind("previous", lambda: self.step(-1), lambda: self._no_neighbor(-1))
        editor.bind("next", lambda: self.step(+1), lambda: self._no_neighbor(+1))
        editor.bind("finish", self._finish)
        editor.bind("reassign", lambda: self._open_with_options(editor.document.path))
        editor.actions.bind(
            "open_with_options", lambda: self._open_with_options(choose_cloud()), tab=ANNOTATE
        )

    def open(self, path: Path) -> None:
        path = path.absolute()
        if path.is_dir():
            self._open_folder(path)
        else:
            self.open_file(path)
        remember_path(path)

    def open_file(self, path: Path, options: ReadOptions | None = None) -> None:
        keeping = self._saving.settle()
        document = self._take_read_ahead(path) if options is None else None
        document = document or self._jobs.wait(
            f"Opening {path.name}", lambda progress: self.read(path, progress, options)
        )
        history = History(document, Journal(document.cloud))
        if not keeping:
            self._editor.history.journal.clear()
        status = document.review.status
        self._offer_recovery(history)
        if options:
            self._options[path] = options
        if path not in self._folder.files:
            self._folder.show(path.parent, self._siblings(path))
        self._refused.discard(path)
        self._folder.set_status(path, status)
        self._editor.open(history)

    def open_listed(self, path: Path) -> None:
        """Open one of the folder's files, and read the one after it ahead."""
        try:
            self.open_file(path)
        except PointViewerError:
            self._refused.add(path)
            raise
        self._read_ahead(self._folder.neighbor(path, +1))

    def step(self, direction: int) -> None:
        if path := self._neighbor(direction):
            self.open_listed(path)

    def read(self, path: Path, progress: Progress, options: ReadOptions | None = None) -> Document:
        return open_document(
            path, options or self.options_for(path), self._classes.get(path.parent, ClassSet()), progress
        )

    def options_for(self, path: Path) -> ReadOptions:
        return self._options.get(path, ReadOptions())

    def forget_read_ahead(self) -> None:
        self._jobs.cancel(_READ_AHEAD)
        self._ahead = self._ahead_path = None

    def _open_folder(self, path: Path) -> None:
        files = self._jobs.wait("Reading the folder", lambda _: formats.list_clouds(path), cancelable=False)
        if not files:
            raise PointViewerError(f"{path}: holds no point clouds ({' '.join(formats.READ_SUFFIXES)})")
        self._folder.show(path, files)
        self.open_listed(files[0])

    def _siblings(self, path: Path) -> list[Path]:
        try:
            files = self._jobs.wait(
                "Reading the folder", lambda _: formats.list_clouds(path.parent), cancelable=False
            )
        except PointViewerError:
            files = []
        return files if path in files else [path, *files]

    def _open_with_options(self, path: Path) -> None:
        self.open_file(path, ask_read_options(path, self.options_for(path), self._editor))

    def _finish(self) -> None:
        self._saving.save_as_reviewed()
        if self._no_neighbor(+1):
            left = sum(status != Status.REVIEWED for status in self._folder.statuses.values())
            self._editor.said.emit(
                f"Saved. That was the last file; not yet reviewed in this folder: {left:,}."
            )
        else:
            self.step(+1)

    def _neighbor(self, direction: int) -> Path | None:
        path = self._folder.neighbor(self._editor.document.path, direction)
        while path is not None and path in self._refused:
            path = self._folder.neighbor(path, direction)
        return path

    def _no_neighbor(self, direction: int) -> str | None:
        if self._neighbor(direction):
            return None
        return f"This is the folder's {'last' if direction > 0 else 'first'} file."

    def _note_classes(self) -> None:
        document = self._editor.document
        if not self._editor.history.classes_touched and stated_classes(document.cloud) is None:
            self._classes[document.path.parent] = document.classes.named()

    def _offer_recovery(self, history: History) -> None:
        name = history.document.cloud.name
        if changes := self._editor.compute(
            "Reading the journal", lambda _: history.journal.read(), len(history.document.index)
        ):
            question = f"{name} has edits that were never saved. Recover them?"
            if (
                dialogs.ask(
                    question, "They come back as one step, which Undo takes away.", ["Recover", "Discard"]
                )
                == "Recover"
            ):
                self._jobs.wait("Recovering edits", lambda _: history.recover(changes), cancelable=False)
            else:
                history.journal.clear()

    def _read_ahead(self, path: Path | None) -> None:
        self.forget_read_ahead()
        if path is None:
            return

        def read(progress: Progress) -> None:
            # Its faults are reported if the user goes there.
            with suppress(PointViewerError):
                self._ahead = self.read(path, progress)

        self._ahead_path = path
        self._jobs.start(_READ_AHEAD, "Reading ahead", read, lambda _: None)

    def _take_read_ahead(self, path: Path) -> Document | None:
        if path == self._ahead_path and (job := self._jobs.active(_READ_AHEAD)):

            def follow(progress: Progress) -> None:
                while not job.wait(20):
                    progress(job.stage, job.share)

            self._jobs.wait(f"Opening {path.name}", follow)
        document = self._ahead if path == self._ahead_path else None
        self.forget_read_ahead()
        if document is None or document.path != path or formats.changed_on_disk(document.cloud):
            return None
        classes = classes_for(document.cloud, self._classes.get(path.parent, ClassSet()))
        if classes.unlabeled != document.classes.unlabeled:
            return None
        document.adopt_classes(classes)
        return document


def choose_cloud(title: str = "Open") -> Path:
    return dialogs.choose_file(title, [*dialogs.cloud_filters(), "All files (*)"])
