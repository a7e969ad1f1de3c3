"""Opening files and folders, stepping through them, and offering back what a crash left unsaved."""

from contextlib import suppress
from pathlib import Path

from pointviewer import formats
from pointviewer.errors import PointViewerError
from pointviewer.formats.reading import cloud_path
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.annotate.folder import Folder
from pointviewer.gui.annotate.read_options import ask_read_options
from pointviewer.gui.annotate.saving import Saving
from pointviewer.gui.shell import dialogs
from pointviewer.gui.shell.actions import ANNOTATE
from pointviewer.gui.shell.settings import remember_path
from pointviewer.labeling.document import Document
from pointviewer.progress import Progress, portion
from pointviewer.project.project import Project
from pointviewer.project.provenance import Status
from pointviewer.project.settings import ReadOptions, chosen_options

_READ_AHEAD = "read ahead"


class Opening:
    """Brings one scan after another on show."""

    def __init__(self, editor: Editor, folder: Folder, saving: Saving) -> None:
        self._editor, self._jobs, self._folder, self._saving = editor, editor.jobs, folder, saving
        self._ahead: tuple[Document, tuple[int, ...]] | None = None  # with what "unlabeled" was then
        self._ahead_path: Path | None = None
        self._refused: set[Path] = set()  # stepping passes over these; a click in the list tries again
        editor.bind("previous", lambda: self.step(-1), lambda: self._no_neighbor(-1))
        editor.bind("next", lambda: self.step(+1), lambda: self._no_neighbor(+1))
        editor.bind("finish", self._finish)
        editor.bind("reassign", lambda: self._open_with_options(editor.document.path))
        editor.actions.bind(
            "open_with_options", lambda: self._open_with_options(choose_cloud()), tab=ANNOTATE
        )

    def open(self, path: Path) -> None:
        path = cloud_path(path.absolute())
        if path.is_dir() and not formats.is_cloud(path):
            self._open_folder(path)
        else:
            self.open_file(path)
        remember_path(path)

    def open_file(
        self, path: Path, options: ReadOptions | None = None, ask: bool = True, keep_options: bool = True
    ) -> None:
        """Without `ask`, unsaved work has been dealt with. `keep_options` makes them the folder's."""
        if ask:
            self._saving.ask_before_leaving()
        listed = self._folder.project if path in self._folder.files else None
        project = listed or Project(path.parent)
        try:
            document = (None if options else self._take_read_ahead(path)) or self._jobs.wait(
                f"Opening {path.name}", lambda progress: _read(project, path, options, progress)
            )
        except formats.ColumnsUnclear:
            return self.open_file(path, ask_read_options(path, ReadOptions(), self._editor), ask=False)
        scan, notes = document.scan, document.scan.notes
        if self._editor.is_open and self._editor.project is not project:
            self._editor.project.close(self._editor.document.path)
        project.open(scan, alone=True)
        if options and keep_options:
            self.forget_read_ahead()
            try:
                scan.keep_options()
            except PointViewerError as error:
                notes = [*notes, f"The choice holds for this run only: {error}"]
        self._refused.discard(path)
        self._editor.show(document)
        if not listed:
            self._folder.show(project, self._listed_with(project, path))
        elif options:
            self._folder.read_statuses()
        self._folder.note_status(scan)
        if notes:
            self._editor.said.emit(" ".join(notes))
        self._offer_recovery(document)

    def open_listed(self, path: Path, ask: bool = True) -> None:
        """Open one of the folder's files, and read the one after it ahead."""
        try:
            self.open_file(path, ask=ask)
        except PointViewerError:
            self._refused.add(path)
            raise
        self._read_ahead(self._folder.neighbor(path, +1))

    def step(self, direction: int) -> None:
        if path := self._neighbor(direction):
            self.open_listed(path)

    def forget_read_ahead(self) -> None:
        self._jobs.cancel(_READ_AHEAD)
        self._ahead = self._ahead_path = None

    def _open_folder(self, path: Path) -> None:
        project = Project(path)
        if not (files := self._jobs.wait("Reading the folder", lambda _: project.paths, cancelable=False)):
            raise PointViewerError(f"{path}: holds no point clouds ({' '.join(formats.READ_SUFFIXES)})")
        self._saving.ask_before_leaving()
        self.forget_read_ahead()
        self._folder.show(project, files)
        self.open_listed(files[0], ask=False)

    def _listed_with(self, project: Project, path: Path) -> list[Path]:
        self.forget_read_ahead()
        try:
            files = self._jobs.wait("Reading the folder", lambda _: project.paths, cancelable=False)
        except PointViewerError:
            files = []
        project.paths = files if path in files else [path, *files]
        return project.paths

    def _options_in_use(self, path: Path) -> ReadOptions:
        """What the dialog starts from."""
        if not self._editor.is_open or self._editor.document.path != path:
            return ReadOptions()
        scan = self._editor.document.scan
        names = [name for name, _ in scan.source.columns]
        chosen = (options for options, known in chosen_options(path) if known in ([], names))
        return scan.options or next(chosen, ReadOptions())

    def _open_with_options(self, path: Path) -> None:
        self.open_file(path, ask_read_options(path, self._options_in_use(path), self._editor))

    def _finish(self) -> None:
        if not self._saving.save_as_reviewed():
            return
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

    def _offer_recovery(self, document: Document) -> None:
        project, compute, size = document.project, self._editor.compute, len(document.index)
        if recovery := compute("Reading the journal", lambda _: project.recovery(document.scan), size, False):
            question = f"{document.cloud.name} has edits that were never saved. Recover them?"
            detail = "They come back as one step, which Undo takes away."
            if dialogs.ask(question, detail, ["Recover", "Discard"]) == "Recover":
                compute("Recovering edits", lambda _: project.recover(recovery), size, False)
            else:
                recovery.drop()

    def _read_ahead(self, path: Path | None) -> None:
        self.forget_read_ahead()
        if path is None or (project := self._folder.project) is None:
            return

        def read(progress: Progress) -> None:
            # Its faults are reported if the user goes there.
            with suppress(PointViewerError):
                document = _read(project, path, None, progress)
                self._ahead = document, document.classes.unlabeled

        self._ahead_path = path
        self._jobs.start(_READ_AHEAD, "Reading ahead", read, lambda _: None)

    def _take_read_ahead(self, path: Path) -> Document | None:
        if path == self._ahead_path and (job := self._jobs.active(_READ_AHEAD)):
            self._jobs.wait(f"Opening {path.name}", job.follow)
        ahead = self._ahead if path == self._ahead_path else None
        self.forget_read_ahead()
        if ahead is None or ahead[0].path != path or formats.changed_on_disk(ahead[0].cloud):
            return None
        return ahead[0] if ahead[0].classes.unlabeled == ahead[1] else None


def _read(project: Project, path: Path, options: ReadOptions | None, progress: Progress) -> Document:
    scan = project.scan(path, options).load(portion(progress, 0, 0.5))
    return Document(project, scan, portion(progress, 0.5, 1))


def choose_cloud(title: str = "Open") -> Path:
    return dialogs.choose_file(title, [*dialogs.cloud_filters(), "All files (*)"])
