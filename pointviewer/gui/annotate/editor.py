"""The Annotate tab's open document, and the Qt signals by which its views learn of changes."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
from PySide6.QtCore import QObject, Signal

from pointviewer.gui.shell import dialogs, theme
from pointviewer.gui.shell.actions import ANNOTATE, Actions, Obstacle
from pointviewer.gui.shell.jobs import Jobs
from pointviewer.labeling.document import Document
from pointviewer.labeling.objects import ObjectKey
from pointviewer.labeling.playback import Playback
from pointviewer.progress import Progress, silent
from pointviewer.project.change import Change
from pointviewer.project.history import Step
from pointviewer.project.journal import Journal
from pointviewer.project.project import Project
from pointviewer.wording import counted

Result = TypeVar("Result")
# Jobs whose results belong to one document, and are dropped when the user moves to another.
PREDICT, ASSIST, GROUND = "predict", "assist", "ground"
_INSTANT_POINTS = 200_000  # work on fewer is done at once, without a worker


class Editor(QObject):
    """Passes the project's events on to the views, on the window's thread and never amid a worker's edit."""

    opened = Signal()
    lists_due = Signal()  # with `opened`; in a sequence a little later, so that the frame is drawn first
    edited = Signal()  # labels, classes or the state of saving; also in the middle of a stroke
    highlighted = Signal()  # the points that a tool previews
    stroke_ended = Signal()
    restyled = Signal()  # the prediction, or what is hidden, locked or clipped
    unseen_changed = Signal()  # `Document.shown_slots` has to be fetched again
    stepped = Signal(set)  # the paths of the scans that Undo or Redo has changed
    part_chosen = Signal()
    objects_chosen = Signal()
    wants_keys = Signal()  # typing is over, and the keys belong to the view again
    wants_front = Signal()  # the Annotate tab has something to show
    said = Signal(str)
    _project_changed = Signal()

    def __init__(self, actions: Actions, jobs: Jobs) -> None:
        super().__init__(actions)
        self.actions, self.jobs = actions, jobs
        self._document: Document | None = None
        self.playback: Playback | None = None  # while the document is of a sequence
        self.part = 0
        self.chosen_objects: list[ObjectKey] = []
        self._lag = jobs.timer(200, self.lists_due.emit)
        self._reported_failures: set[str] = set()
        self._is_behind = self._had_classes = False
        for signal in (
            self.opened,
            self.edited,
            self.restyled,
            self.part_chosen,
            self.objects_chosen,
            jobs.changed,
        ):
            signal.connect(actions.refresh_soon)
        for signal in (self._project_changed, jobs.resumed):
            signal.connect(self._catch_up)
        self.bind("undo", lambda: self._step("Undo"), lambda: self._no_step("Undo"))
        self.bind("redo", lambda: self._step("Redo"), lambda: self._no_step("Redo"))

    @property
    def is_open(self) -> bool:
        return self._document is not None

    @property
    def document(self) -> Document:
        assert self._document is not None
        return self._document

    @property
    def space(self) -> Document:
        return self.document

    @property
    def file(self) -> Path:
        """The one that the user is at, also where more are shown."""
        return self.playback.sequence.paths[self.playback.frame] if self.playback else self.document.path

    @property
    def project(self) -> Project:
        return self.document.project

    @property
    def unsaved(self) -> bool:
        return self.is_open and self.project.unsaved

    def bind(self, name: str, run: Callable[[], object], *obstacles: Obstacle) -> None:
        """Handle a command that needs an open cloud."""
        self.actions.bind(
            name, run, lambda: None if self.is_open else "Open a cloud first.", *obstacles, tab=ANNOTATE
        )

    def no_points(self) -> str | None:
        return None if len(self.document.index) else "This cloud has no points."

    def no_prediction(self) -> str | None:
        return None if self.document.prediction else "There is no prediction yet: press Segment or Spread."

    def predicting(self) -> str | None:
        return "A prediction is under way." if self.jobs.active(PREDICT) else None

    def show(self, document: Document) -> None:
        """Its scan is open in its project already."""
        self.jobs.cancel(PREDICT, ASSIST, GROUND)
        if self._document and self._document.project is not document.project:
            self.actions["erase"].setChecked(False)
        self._document, self.chosen_objects = document, []
        self._leave_object()
        for event in (document.project.changed, document.project.saved):
            # Last, since the documents of later files must have followed a change before it is drawn.
            event.connect(self._note_change, unique=True, priority=-1)
        values = document.classes.values
        self.part = self.part if self.part in values else next(iter(values), document.classes.unlabeled[0])
        self._had_classes = bool(values)
        self.opened.emit()
        if not self.playback:
            self.lists_due.emit()
        elif not self._lag.isActive():
            self._lag.start()
        self.wants_front.emit()

    def choose_part(self, value: int) -> None:
        self.part = value
        for switch in ("erase", "paint_prediction", "into_object"):
            self.actions[switch].setChecked(False)
        self.part_chosen.emit()

    def choose_objects(self, keys: list[ObjectKey]) -> None:
        """The first may be one that has no points yet."""
        self.chosen_objects = keys
        if len(keys) != 1:
            self._leave_object()
        self.objects_chosen.emit()

    def object_name(self, key: ObjectKey) -> str:
        return f"{self.document.classes.get(key.value).name} {key.id}"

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

    def visible_rows(self) -> np.ndarray | None:
        """In no order; None if no point is hidden or clipped away."""
        document, predicted = self.document, self.actions.choice("view") == "prediction"
        rows = self.compute("Counting", lambda _: document.visible_rows(predicted), len(document.index))
        return None if rows is None or len(rows) == len(document.index) else rows

    def do(self, change: Change) -> None:
        self.compute(change.name, lambda _: self.project.do(change), change.point_count, cancelable=False)
        self.warn_if_not_journaled(self.project.journal)

    def do_for_all(self, title: str, describe: Callable[[], Change]) -> Change:
        """Carry out a change that takes a pass over the whole cloud to describe."""
        change = self.compute(title, lambda _: describe(), len(self.document.index), cancelable=False)
        self.do(change)
        return change

    def warn_if_not_journaled(self, journal: Journal) -> None:
        if (failure := journal.failure) and failure not in self._reported_failures:
            self._reported_failures.add(failure)
            dialogs.show_error(failure, "Your work is still here, but a crash would lose it. Save it now.")

    def _leave_object(self) -> None:
        """Erase only took points out of the object, and must not go on to erase classes."""
        if self.actions["into_object"].isChecked():
            for switch in ("into_object", "erase"):
                self.actions[switch].setChecked(False)

    def _keep_chosen(self, exists: Callable[[ObjectKey], bool]) -> None:
        if (kept := [*filter(exists, self.chosen_objects)]) != self.chosen_objects:
            self.choose_objects(kept)

    def _note_change(self) -> None:
        self._is_behind = True
        self._project_changed.emit()

    def _catch_up(self) -> None:
        if self._is_behind and not self.jobs.waiting:
            self._is_behind, classes = False, self.document.classes
            # Before there was any class, "unlabeled" was nobody's choice, and a stroke must not erase.
            if self.part not in (*classes.values, *(classes.unlabeled if self._had_classes else ())):
                self.part = next(iter(classes.values), classes.unlabeled[0])
            self._had_classes = bool(classes.classes)
            self._keep_chosen(lambda key: key.value in (*classes.values, *classes.unlabeled))
            self.edited.emit()

    def _steps(self, verb: str) -> list[Step]:
        return self.project.history.undoable if verb == "Undo" else self.project.history.redoable

    def _no_step(self, verb: str) -> str | None:
        return None if self._steps(verb) else f"There is nothing to {verb.lower()}."

    def _step(self, verb: str) -> None:
        self.jobs.finish(ASSIST)
        if not self._steps(verb):
            return
        step, move = self._steps(verb)[-1], self.project.undo if verb == "Undo" else self.project.redo
        if step.stored:
            question = f"{verb} “{step.name}”? That saves {counted(len(step.paths), 'file')} at once."
            dialogs.ask(
                question,
                "Points that were changed or reviewed since stay as they are.",
                [verb, dialogs.CANCEL],
            )
            self.jobs.wait(step.name, move)
        else:
            self.compute(step.name, move, step.point_count, cancelable=False)
        self.stepped.emit(step.paths)
        self._keep_chosen(lambda key: key in self.document.objects.by_key)
        self.said.emit(f"{'Undid' if verb == 'Undo' else 'Redid'}: {step.name}")
