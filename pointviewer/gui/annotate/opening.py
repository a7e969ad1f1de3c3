"""Opening files and folders, stepping through them, and offering back what a crash left unsaved."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from pointviewer import formats
from pointviewer.errors import Canceled, PointViewerError
from pointviewer.formats.reading import cloud_path
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.annotate.first_look import FirstLook
from pointviewer.gui.annotate.folder import Folder
from pointviewer.gui.annotate.player import Player
from pointviewer.gui.annotate.read_options import ask_read_options
from pointviewer.gui.annotate.saving import Saving
from pointviewer.gui.shell import dialogs
from pointviewer.gui.shell.actions import ANNOTATE
from pointviewer.gui.shell.settings import remember_path
from pointviewer.gui.viewport.view import Viewport
from pointviewer.labeling.document import Document
from pointviewer.labeling.loading import read_document
from pointviewer.labeling.playback import Playback
from pointviewer.progress import Progress
from pointviewer.project.journal import Recovery
from pointviewer.project.project import Project
from pointviewer.project.provenance import Status
from pointviewer.project.sequence import Sequence
from pointviewer.project.settings import ReadOptions, chosen_options
from pointviewer.wording import counted

_READ_AHEAD = "read ahead"
_Ahead = tuple[Document, tuple[int, ...]]  # with what "unlabeled" was then


class Opening:
    """Brings one scan after another on show."""

    def __init__(
        self, editor: Editor, folder: Folder, saving: Saving, player: Player, viewport: Viewport
    ) -> None:
        self.player, self._viewport = player, viewport
        self._editor, self._jobs, self._folder, self._saving = editor, editor.jobs, folder, saving
        self._ahead: _Ahead | None = None
        self._ahead_path: Path | None = None
        self._no_sequence: tuple[Project, Path] | None = None  # the folder last found to be none
        self._refused: set[Path] = set()  # stepping passes over these; a click in the list tries again
        editor.bind("previous", lambda: self.step(-1), lambda: self._no_neighbor(-1))
        editor.bind("next", lambda: self.step(+1), lambda: self._no_neighbor(+1))
        editor.bind("finish", self._finish)
        editor.bind("reassign", lambda: self._open_with_options(editor.file))
        editor.bind("as_sequence", self._declare_sequence, self._too_few_files)
        player.moved.connect(lambda: editor.actions["as_sequence"].setChecked(editor.playback is not None))
        editor.actions.bind(
            "open_with_options", lambda: self._open_with_options(choose_cloud()), tab=ANNOTATE
        )

    def open(self, path: Path) -> None:
        path = cloud_path(path.absolute())
        if formats.is_folder(path):
            self._open_folder(path)
        else:
            self.open_file(path)
        remember_path(path)

    def open_file(
        self, path: Path, options: ReadOptions | None = None, ask: bool = True, keep_options: bool = True
    ) -> None:
        """Without `ask`, unsaved work has been dealt with. `keep_options` makes them the folder's."""
        playback = self._editor.playback
        if playback and ask and not options and (frame := playback.sequence.frame_of(path)) is not None:
            return self.player.go(frame)
        if ask:
            self._saving.ask_before_leaving()
        listed = None if self._folder.place_of(path) is None else self._folder.project
        project, look = listed or Project(path.parent), FirstLook(path, self._viewport)
        try:
            document = (None if options else self._take_read_ahead(path)) or self._jobs.wait(
                f"Opening {path.name}",
                lambda progress: read_document(project, path, options, progress, look.glimpse.add),
                exhibit=look.update,
            )
        except formats.ColumnsUnclear:
            return self.open_file(path, ask_read_options(path, ReadOptions(), self._editor), ask=False)
        scan, notes = document.scan, document.scan.notes
        if self._editor.is_open and self._editor.project is not project:
            self._editor.project.close(*self._editor.project.open_scans)
        project.open(scan, alone=True)
        if options and keep_options:
            self.forget_read_ahead()
            try:
                scan.keep_options()
            except PointViewerError as error:
                notes = [*notes, f"The choice holds for this run only: {error}"]
        self._refused.discard(path)
        self.player.start(None)
        self._editor.show(document)
        look.hand_over(document.index)
        if not listed:
            self._folder.show(project, self._listed_with(project, path))
        if options or not listed:
            self._folder.read_statuses(anew=True)
        self._folder.note_status(scan)
        notes = notes + self._start_sequence(document)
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
        if not self._editor.playback:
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
        try:
            self.open_listed(files[0], ask=False)
        finally:  # only now, or a long folder would hold up its first picture
            self._folder.read_statuses()

    def _start_sequence(self, document: Document) -> list[str]:
        """If the file is a frame of one. Returns what the user should know about it."""
        if (place := (document.project, document.path.parent)) == self._no_sequence:
            return []

        def start(_: Progress) -> Playback | None:
            sequence = Sequence(*place)
            return Playback(sequence, document) if sequence.is_evident() else None

        playback = self._jobs.wait("Reading the poses", start, cancelable=False)
        self._no_sequence = None if playback else place
        self.player.start(playback)
        if playback and playback.no_poses and playback.sequence.has_poses:
            dialogs.show_error(playback.no_poses, "The frames are shown one at a time, each by itself.")
        return playback.sequence.notes() if playback else []

    def _too_few_files(self) -> str | None:
        return None if len(self._folder.files) > 1 else "This folder has only one cloud."

    def _declare_sequence(self) -> None:
        editor, is_sequence = self._editor, self._editor.playback is not None
        editor.actions["as_sequence"].setChecked(is_sequence)
        self._saving.ask_before_leaving()
        with suppress(PointViewerError):  # it then holds for this run
            Sequence(editor.project, editor.file.parent).declare(not is_sequence)
        self._no_sequence = None
        self.open_listed(editor.file, ask=False)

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
        if (playback := self._editor.playback) and len(playback.shown) > 1:
            self.player.go(playback.shown.stop)
        elif self._no_neighbor(+1):
            # The save's own signal may come later.
            self._folder.note_status(self._editor.document.scan.frames[0])
            left = sum(self._folder.statuses.get(path) != Status.REVIEWED for path in self._folder.files)
            self._editor.said.emit(
                f"Saved. That was the last file, with {counted(left, 'file')} left to review."
                if left
                else "Saved. Every file of the folder is reviewed."
            )
        else:
            self.step(+1)

    def _neighbor(self, direction: int) -> Path | None:
        path = self._folder.neighbor(self._editor.file, direction)
        while path is not None and path in self._refused:
            path = self._folder.neighbor(path, direction)
        return path

    def _no_neighbor(self, direction: int) -> str | None:
        if self._neighbor(direction):
            return None
        return f"This is the folder's {'last' if direction > 0 else 'first'} file."

    def _offer_recovery(self, document: Document) -> None:
        project, compute, playback = document.project, self._editor.compute, self._editor.playback
        found: list[Recovery]
        if playback:
            found = self._jobs.wait("Reading the journal", playback.recoveries, cancelable=False)
        else:
            own = compute(
                "Reading the journal", lambda _: project.recovery(document.scan), len(document.index), False
            )
            found = [own] if own else []
        if found:
            names = f"{len(found):,} frames have" if len(found) > 1 else f"{found[0].scan.cloud.name} has"
            question = f"{names} edits that were never saved. Recover them?"
            detail, size = (
                "They come back as one step, which Undo takes away.",
                sum(len(recovery.scan.cloud) for recovery in found),
            )
            if dialogs.ask(question, detail, ["Recover", "Discard"]) == "Recover":
                compute("Recovering edits", lambda _: project.recover(*found), size, False)
                self._editor.said.emit("Recovered the edits. They are not saved yet.")
            else:
                for recovery in found:
                    recovery.drop()

    def _read_ahead(self, path: Path | None) -> None:
        self.forget_read_ahead()
        if path is None or (project := self._folder.project) is None:
            return

        def read(progress: Progress) -> _Ahead | None:
            # Its faults are reported if the user goes there.
            with suppress(PointViewerError, Canceled):
                document = read_document(project, path, None, progress, _give_up)
                return document, document.classes.unlabeled
            return None

        self._ahead_path = path
        self._jobs.start(_READ_AHEAD, f"Opening {path.name}", read, partial(setattr, self, "_ahead"))

    def _take_read_ahead(self, path: Path) -> Document | None:
        if path == self._ahead_path:
            self._jobs.finish(_READ_AHEAD)
        ahead = self._ahead
        self.forget_read_ahead()
        if ahead is None or ahead[0].path != path or formats.changed_on_disk(ahead[0].cloud):
            return None
        return ahead[0] if ahead[0].classes.unlabeled == ahead[1] else None


def _give_up(*_: object) -> None:
    """A large file is read only when the user goes there."""
    raise Canceled


def choose_cloud(title: str = "Open") -> Path:
    return dialogs.choose_file(title, [*dialogs.cloud_filters(), "All files (*)"])
