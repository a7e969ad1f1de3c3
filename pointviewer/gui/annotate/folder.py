"""The clouds that the user is working through, and how far each has come."""

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from pointviewer import formats
from pointviewer.errors import PointViewerError
from pointviewer.gui.shell.jobs import Jobs
from pointviewer.progress import Progress
from pointviewer.project.review import Status, recorded_status

if TYPE_CHECKING:
    from pointviewer.segmentation.batch import FileScore

LIST, SURVEY = "list", "survey"


class Folder(QObject):
    listed = Signal()  # other files, or another order
    updated = Signal()  # statuses

    def __init__(self, jobs: Jobs) -> None:
        super().__init__(jobs)
        self._jobs = jobs
        self.path: Path | None = None
        self.by_name: list[Path] = []
        self.files: list[Path] = []  # in the order shown, which is the order stepped through
        self.statuses: dict[Path, Status | None] = {}
        self.scores: dict[Path, FileScore] = {}
        self.sort_key: str | None = None  # an attribute of FileScore

    def missing(self) -> str | None:
        return None if self.path else "Open a folder first."

    def show(self, path: Path, files: list[Path]) -> None:
        self._jobs.cancel(SURVEY)
        self.path, self.by_name, self.statuses, self.scores = path, files, {}, {}
        self.sort(None)
        self.read_statuses()

    def sort(self, key: str | None) -> None:
        self.sort_key = key
        self.files = sorted(self.by_name, key=lambda path: -(self.figure(path) or 0))
        self.listed.emit()

    def figure(self, path: Path) -> float | None:
        """What the files are sorted by, if this one has it."""
        return getattr(self.scores.get(path), self.sort_key, None) if self.sort_key else None

    def neighbor(self, path: Path, step: int) -> Path | None:
        place = self.files.index(path) + step if path in self.files else -1
        return self.files[place] if 0 <= place < len(self.files) else None

    def set_status(self, path: Path, status: Status) -> None:
        self.statuses[path] = status
        self.updated.emit()

    def read_statuses(self) -> None:
        files, self.statuses = self.by_name, {}

        def read(progress: Progress) -> dict[Path, Status | None]:
            statuses = {}
            for place, path in enumerate(files):
                progress("Reading the folder", place / len(files))
                statuses[path] = _status_on_disk(path)
            return statuses

        self._jobs.start(LIST, "Reading the folder", read, self._show_statuses)

    def _show_statuses(self, statuses: dict[Path, Status | None]) -> None:
        self.statuses = statuses | self.statuses  # what was opened or saved meanwhile is known better
        self.updated.emit()


def _status_on_disk(path: Path) -> Status | None:
    try:
        return recorded_status(path) or (Status.REVIEWED if formats.has_labels(path) else Status.UNLABELED)
    except PointViewerError:
        return None  # opening the file will say why
