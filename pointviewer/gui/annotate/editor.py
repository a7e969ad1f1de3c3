"""The Annotate tab's open document, and the signals by which its views learn of changes."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QObject, Signal

from pointviewer.gui.shell import theme
from pointviewer.gui.shell.actions import ANNOTATE, Actions, Obstacle
from pointviewer.gui.shell.dialogs import show_error
from pointviewer.gui.shell.jobs import Jobs
from pointviewer.labeling.document import Document
from pointviewer.labeling.history import History
from pointviewer.progress import Progress, silent
from pointviewer.project.change import Change

Result = TypeVar("Result")
# Jobs whose results belong to one document, and are dropped when the user moves to another.
PREDICT, ASSIST = "predict", "assist"
_INSTANT_POINTS = 200_000  # work on fewer is done at once, without a worker


class Editor(QObject):
    opened = Signal()
    edited = Signal()  # labels, classes or the state of saving; also in the middle of a stroke
    stroke_ended = Signal()
    restyled = Signal()  # the prediction, or what is hidden, locked or clipped
    part_chosen = Signal()
    wants_front = Signal()  # the Annotate tab has something to show
    said = Signal(str)

    def __init__(self, actions: Actions, jobs: Jobs) -> None:
        super().__init__(actions)
        self.actions, self.jobs = actions, jobs
        self._history: History | None = None
        self.part = 0
        self._reported_failure: str | None = None
        for signal in (self.opened, self.edited, self.restyled, self.part_chosen, jobs.changed):
            signal.connect(actions.refresh_soon)
        self.bind("undo", lambda: self._step(self.history.undoable, self.history.undo), self._nothing_to_undo)
        self.bind("redo", lambda: self._step(self.history.redoable, self.history.redo), self._nothing_to_redo)

    @property
    def is_open(self) -> bool:
        return self._history is not None

    @property
    def history(self) -> History:
        assert self._history is not None
        return self._history

    @property
    def document(self) -> Document:
        return self.history.document

    @property
    def unsaved(self) -> bool:
        return self.is_open and self.history.unsaved

    def bind(self, name: str, run: Callable[[], object], *obstacles: Obstacle) -> None:
        """Handle a command that needs an open cloud."""
        self.actions.bind(
            name, run, lambda: None if self.is_open else "Open a cloud first.", *obstacles, tab=ANNOTATE
        )

    def no_points(self) -> str | None:
        return None if len(self.document.index) else "This cloud has no points."

    def no_prediction(self) -> str | None:
        return None if self.document.prediction else "There is no prediction yet: press Segment or Spread."

    def open(self, history: History) -> None:
        self.jobs.cancel(PREDICT, ASSIST)
        if self.is_open:
            self.history.journal.flush()
        self._history = history
        values = history.document.classes.values
        self.part = (
            self.part if self.part in values else next(iter(values), history.document.classes.unlabeled[0])
        )
        self.opened.emit()
        self.wants_front.emit()

    def choose_part(self, value: int) -> None:
        self.part = value
        self.actions["erase"].setChecked(False)
        self.actions["paint_prediction"].setChecked(False)
        self.part_chosen.emit()

    def colors(self) -> dict[int, str]:
        """The color that each value is shown in."""
        classes = self.document.classes
        shown = {value: classes.get(value).color for value in (*classes.unlabeled, *classes.values)}
        if self.actions["safe_colors"].isChecked():
            shown |= {
                value: theme.SAFE_COLORS[place % len(theme.SAFE_COLORS)]
                for place, value in enumerate(classes.values)
            }
        return shown

    def compute(
        self, title: str, work: Callable[[Progress], Result], points: int, cancelable: bool = True
    ) -> Result:
        return work(silent) if points < _INSTANT_POINTS else self.jobs.wait(title, work, cancelable)

    def do(self, change: Change) -> None:
        self.compute(change.name, lambda _: self.history.do(change), len(change.rows), cancelable=False)
        self.announce_edit()

    def do_for_all(self, title: str, describe: Callable[[], Change]) -> Change:
        """Carry out a change that takes a pass over the whole cloud to describe."""
        change = self.compute(title, lambda _: describe(), len(self.document.index), cancelable=False)
        self.do(change)
        return change

    def announce_edit(self) -> None:
        classes = self.document.classes
        if self.part not in (*classes.values, *classes.unlabeled):
            self.part = next(iter(classes.values), classes.unlabeled[0])
        self.edited.emit()
        if (failure := self.history.journal.failure) and failure != self._reported_failure:
            self._reported_failure = failure
            show_error(failure, "Your work is still here, but a crash would lose it. Save it now.")

    def _step(self, steps: list[Change], move: Callable[[], None]) -> None:
        name = steps[-1].name
        self.compute(name, lambda _: move(), len(steps[-1].rows), cancelable=False)
        self.announce_edit()
        self.said.emit(f"{'Undid' if steps is self.history.undoable else 'Redid'}: {name}")

    def _nothing_to_undo(self) -> str | None:
        return None if self.history.undoable else "There is nothing to undo."

    def _nothing_to_redo(self) -> str | None:
        return None if self.history.redoable else "There is nothing to redo."
