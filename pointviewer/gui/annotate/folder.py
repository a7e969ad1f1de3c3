"""The clouds that the user is working through, and how far each has come."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from pointviewer.errors import PointViewerError
from pointviewer.gui.shell.jobs import Jobs
from pointviewer.progress import Progress, portion
from pointviewer.project.project import Project
from pointviewer.project.provenance import Status
from pointviewer.project.scan import Scan
from pointviewer.project.statuses import status_on_disk, values_in_folder

if TYPE_CHECKING:
    from pointviewer.segmentation.evaluation import FileScore

LIST, VALUES, SURVEY = "list", "values", "survey"
_STATUSES_AT_ONCE = 200


class Folder(QObject):
    """A project's files as the Files dock lists them."""

    listed = Signal()  # other files, or another order
    updated = Signal()  # statuses

    _read = Signal(object, object)  # a reading, and some more of its statuses
    _saved = Signal(object, object)  # a path and its status, from whichever thread

    def __init__(self, jobs: Jobs) -> None:
        super().__init__(jobs)
        self._jobs = jobs
        self.project: Project | None = None
        self.by_name: list[Path] = []
        self.files: list[Path] = []  # in the order shown, which is the order stepped through
        self._places: dict[Path, int] = {}
        self.statuses: dict[Path, Status | None] = {}  # as on the disk
        self._unsaved_statuses: dict[Path, Status] = {}
        self._reading: object = None  # stands for the latest
        self.scores: dict[Path, FileScore] = {}
        self.sort_key: str | None = None  # an attribute of FileScore

        self._saved.connect(self._set_status)
        self._read.connect(
            lambda reading, statuses: self._show_statuses(statuses if reading is self._reading else {})
        )

    @property
    def path(self) -> Path | None:
        return self.project.folder if self.project else None

    def missing(self) -> str | None:
        return None if self.path else "Open a folder first."

    def show(self, project: Project, files: list[Path]) -> None:
        """Their statuses are not known until `read_statuses`."""
        self._jobs.cancel(SURVEY, LIST, VALUES)
        self.project, self.by_name, self.statuses, self.scores = project, files, {}, {}
        self._unsaved_statuses, self._reading = {}, None
        project.saved.connect(self.note_status)
        self.sort(None)

    def sort(self, key: str | None) -> None:
        self.sort_key = key
        self.files = sorted(self.by_name, key=lambda path: -(self.figure(path) or 0)) if key else self.by_name
        self._places = {path: place for place, path in enumerate(self.files)}
        self.listed.emit()

    def figure(self, path: Path) -> float | None:
        """What the files are sorted by, if this one has it."""
        return getattr(self.scores.get(path), self.sort_key, None) if self.sort_key else None

    def place_of(self, path: Path) -> int | None:
        return self._places.get(path)

    def neighbor(self, path: Path, step: int) -> Path | None:
        place = self._places[path] + step if path in self._places else -1
        return self.files[place] if 0 <= place < len(self.files) else None

    def status_of(self, path: Path) -> Status | None:
        """With unsaved work counted in."""
        return self._unsaved_statuses.get(path) or self.statuses.get(path)

    def note_edits(self) -> None:
        scans = self.project.open_scans if self.project else {}
        statuses = {path: scan.status for path, scan in scans.items() if scan.unsaved}
        if statuses != self._unsaved_statuses:
            self._unsaved_statuses = statuses
            self.updated.emit()

    def note_status(self, scan: Scan) -> None:
        """Of a scan that is as it is on the disk."""
        self._saved.emit(scan.path, scan.status)

    def _set_status(self, path: Path, status: Status) -> None:
        self.statuses[path] = status
        self.updated.emit()

    def read_statuses(self, anew: bool = False) -> None:
        assert self.path
        files, project = self.by_name, Project(self.path)
        self._reading = reading = object()
        self.statuses = {} if anew else self.statuses
        shown = self.project.open_scans if self.project else {}  # a large one is not to be read twice
        known = {path: scan.status for path, scan in shown.items() if not scan.unsaved}

        def read(progress: Progress) -> dict[Path, Status | None]:
            statuses: dict[Path, Status | None] = {}
            for place, path in enumerate(files):
                progress("Reading the folder", place / len(files))
                if place % _STATUSES_AT_ONCE == 0 < place:
                    self._read.emit(reading, statuses)
                    statuses = {}
                statuses[path] = None
                with suppress(PointViewerError):  # opening the file will say why
                    statuses[path] = known.get(path) or status_on_disk(
                        project, path, portion(progress, place / len(files), place / len(files))
                    )
            return statuses

        self._jobs.start(LIST, "Reading the folder", read, self._show_statuses)
        if self.project:
            self._jobs.start(
                VALUES, "Reading the folder", partial(values_in_folder, self.project), self.project.see_values
            )

    def _show_statuses(self, statuses: dict[Path, Status | None]) -> None:
        self.statuses = statuses | self.statuses  # what was opened or saved meanwhile is known better
        self.updated.emit()
