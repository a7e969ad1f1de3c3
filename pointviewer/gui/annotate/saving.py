"""Saving, and the questions that keep work from being lost or overwritten."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from pointviewer import formats
from pointviewer.cloud import PointCloud
from pointviewer.errors import Canceled, PointViewerError
from pointviewer.formats.datasets.drives import home_of
from pointviewer.gui.annotate.editor import ASSIST, Editor
from pointviewer.gui.shell import dialogs
from pointviewer.gui.shell.dialogs import CANCEL
from pointviewer.gui.shell.jobs import Jobs
from pointviewer.labeling.document import Document
from pointviewer.labeling.loading import keep_saved
from pointviewer.progress import Progress
from pointviewer.project import export
from pointviewer.project.scan import ChangedOnDisk, Scan

_SAVE_AS, _KEEP_BOTH, _EXPORT_VISIBLE = "Save As…", "Keep Both", "Export Visible…"


class Saving:
    """Save, Save As and Ctrl+Enter. `show_saved` opens the file that Save As has written."""

    def __init__(
        self, editor: Editor, show_saved: Callable[[Path], None], show_again: Callable[[Document], None]
    ) -> None:
        self._editor, self._jobs = editor, editor.jobs
        self._show_saved, self._show_again = show_saved, show_again
        editor.bind("save", self.save, self._nothing_new)
        editor.bind("save_as", self._save_all_or_visible)

    def ask_before_leaving(self) -> None:
        """Saves if the user says so. Work that they discard stays until the scan is closed."""
        self._jobs.finish(ASSIST)
        if self._editor.unsaved:
            question = f"Save your changes to {_named(self._unsaved_scans())}?"
            if dialogs.ask(question, "", ["Save", "Discard", CANCEL]) == "Save":
                self.save()

    def save(self, overwrite: bool = False) -> None:
        self._jobs.finish(ASSIST)
        project, playback, scans = self._editor.project, self._editor.playback, self._unsaved_scans()
        if self._editor.document.scan.needs_another_file:
            return self.save_as()
        written = _named(scans) if len(scans) > 1 else (scans[0].source.label_path or scans[0].path).name

        def write(progress: Progress) -> list[str]:
            notes = project.save(progress, overwrite)
            with suppress(Canceled):  # it is saved by now
                keep_saved(self._editor.document, progress)
            if playback:
                playback.sequence.complete_label_files(scans[0])
            return notes

        try:
            notes = self._jobs.wait(f"Saving {written}", write)
        except ChangedOnDisk as conflict:
            detail = f"{_KEEP_BOTH} lays your edits over its new labels. Overwrite loses those."
            choice = dialogs.ask(str(conflict), detail, [_KEEP_BOTH, _SAVE_AS, "Overwrite", CANCEL])
            if choice == _KEEP_BOTH:
                self._reload()
            return self.save_as() if choice == _SAVE_AS else self.save(overwrite=choice == "Overwrite")
        except PointViewerError as error:
            dialogs.ask(str(error), "The file is as it was, and your work is still open.", [_SAVE_AS, CANCEL])
            return self.save_as()
        statuses = " or ".join(dict.fromkeys(scan.status for scan in scans))
        self._editor.said.emit(" ".join([f"Saved {written} as {statuses}" + "." * bool(notes), *notes]))

    def save_as_reviewed(self) -> bool:
        """False if the file has changed, and is now shown anew for the user to look at."""
        self._jobs.finish(ASSIST)
        project, document = self._editor.project, self._editor.document
        try:
            self._editor.compute(
                "Marking", lambda _: project.mark_reviewed(document.scan), len(document.index), False
            )
        except ChangedOnDisk as conflict:
            detail = "It is not marked reviewed. Reload shows its new labels, with your edits laid over them."
            dialogs.ask(str(conflict), detail, ["Reload", CANCEL])
            self._reload()
            return False
        if self._editor.unsaved:
            self.save()
        return True

    def save_as(self) -> None:
        self._jobs.finish(ASSIST)
        project, scan = self._editor.project, self._editor.document.scan
        suggestion = suggested_copy(self._editor, "labeled")
        path = export_cloud(
            self._jobs, "Save As", suggestion, scan.as_labeled()[0], partial(export.save_as, project, scan)
        )
        if self._unsaved_scans() == [scan]:  # else the edits of other frames would be left behind
            self._show_saved(path)
        self._editor.said.emit(f"Saved {path.name}, with all {len(scan.cloud):,} points")

    def _save_all_or_visible(self) -> None:
        """Only here is a part offered: where Save leads to Save As, all of the work has to be kept."""
        visible, count = self._editor.visible_rows(), len(self._editor.document.cloud)
        if visible is not None and len(visible):
            text = f"Save As writes all {count:,} points, not only the {len(visible):,} that are visible."
            if dialogs.ask(text, "", ["Save All…", _EXPORT_VISIBLE, CANCEL]) == _EXPORT_VISIBLE:
                return self._editor.actions["export_points"].trigger()
        self.save_as()

    def _unsaved_scans(self) -> list[Scan]:
        """Those with new labels, or else the one on show."""
        unsaved = [scan for scan in self._editor.project.open_scans.values() if scan.unsaved]
        return unsaved or self._editor.document.scan.frames[:1]

    def _nothing_new(self) -> str | None:
        return None if self._editor.unsaved or self._jobs.active(ASSIST) else "There is nothing new to save."

    def _reload(self) -> None:
        project, scan = self._editor.project, self._editor.document.scan

        def read(progress: Progress) -> Document:
            if self._editor.playback:
                return self._editor.playback.reload(progress)
            return Document(project, project.reload(scan, progress))

        self._show_again(self._jobs.wait(f"Reading {scan.path.name}", read, cancelable=False))


def suggested_copy(editor: Editor, ending: str) -> Path:
    """Beside the cloud on show, but not among the frames of a sequence, where it would become one."""
    path = editor.document.path
    suffix = path.suffix if path.suffix.lower() in formats.WRITE_SUFFIXES else ".ply"
    folder = home_of(path.parent).parent if editor.playback else path.parent
    return folder / f"{path.stem.removesuffix('.copc')}_{ending}{suffix}"


def _named(scans: list[Scan]) -> str:
    return scans[0].cloud.name if len(scans) == 1 else f"{len(scans):,} frames"


def export_cloud(
    jobs: Jobs, title: str, suggestion: Path, cloud: PointCloud, write: Callable[..., list[str]]
) -> Path:
    """Asks for a file, and calls `write(path, drop_fields=, progress=)`. Nothing is left out unannounced."""
    path = dialogs.choose_new_file(title, dialogs.cloud_filters(writable=True), suggestion)
    # The file dialog has asked about the file itself, but knows nothing of a .seg beside it.
    if not path.exists() and (replaced := formats.files_replaced(path, cloud)):
        question = f"{replaced[0].name} holds labels for another cloud of this name. Replace it?"
        dialogs.ask(question, "A copy is kept among the backups.", ["Replace", CANCEL])

    def attempt(drop: bool) -> list[str]:
        return jobs.wait(
            f"Saving {path.name}", lambda progress: write(path, drop_fields=drop, progress=progress)
        )

    try:
        notes = attempt(drop=False)
    except formats.FieldsNotHeld as refusal:
        dialogs.ask(str(refusal), "", ["Save Without Them", CANCEL])
        notes = attempt(drop=True)
    if notes:
        dialogs.ask(f"{path.name} is saved.", "\n".join(notes), ["OK"], dialogs.QMessageBox.Icon.Information)
    return path
