"""The active tool, its options, and what it does to the points that it selects."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QSlider

from pointviewer.errors import PointViewerError
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.shell.actions import ANNOTATE
from pointviewer.gui.shell.settings import settings
from pointviewer.gui.shell.widgets import configured, drop_down
from pointviewer.gui.tools.gestures import Box, Brush, Click, Lasso
from pointviewer.gui.viewport.pointer import Pointer, Tool
from pointviewer.gui.viewport.scene import Pane
from pointviewer.gui.viewport.view import Hit
from pointviewer.labeling import edits, objects
from pointviewer.progress import Progress, silent
from pointviewer.project.change import Change
from pointviewer.selection.outlines import Outline

_WITHOUT_INK = ("orbit", "pick", "fix", "profile", "measure", "level")
# Commands that belong to a gesture, or change only how it looks. Any other ends the gesture first.
_DURING_A_GESTURE = (
    "confirm",
    "step_back",
    "cancel",
    "part_",
    "smaller_",
    "larger_",
    "through",
    "erase",
    "add_class",
    "look_",
    "fit",
    "next_coloring",
    "lighting",
    "object_boxes",
    "into_object",
)


class Toolbox(QObject):
    """Tools find points; this turns them into changes."""

    def __init__(self, editor: Editor, pointer: Pointer) -> None:
        super().__init__(pointer)
        self._editor, self._actions, self._pointer = editor, editor.actions, pointer
        self.viewport = pointer.viewport
        self.tools: dict[str, Tool] = {
            "orbit": Tool(),
            "brush": Brush(self),
            "lasso": Lasso(self),
            "box": Box(self),
            "pick": Click(self.viewport, self._pick_part),
        }
        self._before_picking = "orbit"
        self.size = configured(
            QSlider(Qt.Orientation.Horizontal), minimum=2, maximum=200, toolTip="Brush size ([ and ])"
        )
        self.size.setValue(settings().value("brush", 20, int))  # type: ignore[arg-type]
        self.size.valueChanged.connect(self._resize_brush)
        self.over = drop_down("Change only the points of this class", 14)
        editor.bind("tool", lambda: self.use(self._actions.choice("tool")), editor.no_points)
        editor.bind("through", lambda: None)
        editor.bind("erase", lambda: self._switch_ink("erase", "paint_prediction"))
        editor.bind(
            "into_object", lambda: self._switch_ink("into_object", "paint_prediction"), self._no_object
        )
        editor.bind(
            "paint_prediction",
            lambda: self._switch_ink("paint_prediction", "erase", "into_object"),
            editor.no_prediction,
        )
        editor.bind("smaller_brush", lambda: self.size.setValue(int(self.size.value() / 1.2)))
        editor.bind("larger_brush", lambda: self.size.setValue(int(self.size.value() * 1.2) + 1))
        editor.bind("confirm", lambda: pointer.tool.confirm())
        editor.bind("step_back", self._step_back)
        editor.bind("cancel", pointer.cancel)
        self._actions.about_to_run.connect(
            lambda name: None if name.startswith(_DURING_A_GESTURE) else pointer.interrupt()
        )
        editor.opened.connect(lambda: self._actions["paint_prediction"].setChecked(False))
        editor.opened.connect(pointer.cancel)
        for signal in (editor.opened, editor.edited, editor.restyled):
            signal.connect(self._offer_classes)
        editor.part_chosen.connect(self.viewport.overlay.update)

    def use(self, name: str) -> None:
        self._actions.show_tool(name, ANNOTATE)
        if name not in ("pick", "level"):
            self._before_picking = name
        self._pointer.use(self.tools[name])

    def start_folder(self) -> None:
        """The first drag in other data looks at it, and its values mean other classes."""
        self.use("orbit")
        self.over.setCurrentIndex(0)

    def go_back(self) -> None:
        """To the tool that was in use before one that serves for a single click."""
        self.use(self._before_picking)

    def brush_radius(self) -> float:
        return self.size.value()

    def ink(self) -> QColor:
        neutral = self._erasing() or self._actions["paint_prediction"].isChecked() or not self._editor.is_open
        return QColor("white" if neutral else self._editor.colors().get(self._editor.part, "white"))

    def dab(self, pane: Pane, outline: Outline) -> None:
        self._editor.project.extend_stroke(self.labeler()(self._select(pane, outline, silent)))

    def end_stroke(self, keep: bool) -> None:
        (self._editor.project.end_stroke if keep else self._editor.project.cancel_stroke)()
        self._actions.refresh_soon()
        self._editor.warn_if_not_journaled(self._editor.project.journal)
        self._editor.stroke_ended.emit()

    def fill(self, pane: Pane, outline: Outline) -> None:
        points = pane.selector(pane.items[0]).workload(outline)
        self.label(
            self._editor.compute("Selecting", lambda progress: self._select(pane, outline, progress), points)
        )

    def label(self, ranks: np.ndarray, labeler: Callable[[np.ndarray], Change] | None = None) -> None:
        """As one step, with what is chosen now or with a `labeler` from earlier."""
        describe = labeler or self.labeler()
        change = self._editor.compute("Labeling", lambda _: describe(ranks), len(ranks), cancelable=False)
        self._editor.do(change)
        if change.name == objects.NEW_OBJECT and change:
            made = self._editor.document.objects.key_at(change.edits[-1].rows[0])  # type: ignore[attr-defined]
            self._editor.choose_objects([*filter(None, [made])])
        self._editor.stroke_ended.emit()
        unchanged = " Hidden and locked classes, and those outside “Over”, are left alone."
        self._editor.said.emit(
            f"{change.name}: {change.point_count:,} points." + unchanged * (len(ranks) > 0 and not change)
        )

    def labeler(self, new_object: bool = False) -> Callable[[np.ndarray], Change]:
        """What the tools do to ranks with the class, object and options that are chosen now."""
        document, only_over = self._editor.document, None if new_object else self.over.currentData()
        rows = partial(edits.editable_rows, document, only_over=only_over)
        if self._actions["into_object"].isChecked():
            key = self._editor.chosen_objects[0]
            if self._erasing():
                return lambda ranks: objects.take_from(document.scan, rows(ranks), key)
            return lambda ranks: objects.assign(document.scan, "Add to Object", rows(ranks), key)
        if self._erasing():
            return partial(edits.paint, document, value=document.classes.unlabeled[0], only_over=only_over)
        if self._actions["paint_prediction"].isChecked():
            return partial(edits.accept_selection, document, only_over=only_over)
        if new_object:
            if (value := self.class_to_paint()) in document.classes.unlabeled:
                raise PointViewerError("An object needs a class. Choose one, and press Enter again.")
            return lambda ranks: objects.create(document.scan, rows(ranks), value)
        value = self._editor.part if document.classes.classes else self.class_to_paint()
        return partial(edits.paint, document, value=value, only_over=only_over)

    def class_to_paint(self) -> int:
        """The chosen one. Without any classes, the first stroke paints a new one rather than nothing."""
        document = self._editor.document
        if not document.classes.classes:
            self._editor.choose_part(document.scan.class_file.free_value())
        return self._editor.part

    def _select(self, pane: Pane, outline: Outline, progress: Progress) -> np.ndarray:
        through = self._actions["through"].isChecked() or pane.section is not None
        return pane.selector(pane.items[0]).select(outline, not through, progress)

    def _erasing(self) -> bool:
        return self._actions["erase"].isChecked() or Qt.Key.Key_E in self._pointer.held_keys

    def _no_object(self) -> str | None:
        return None if len(self._editor.chosen_objects) == 1 else "Choose one object first, or New Object."

    def _switch_ink(self, switched: str, *others: str) -> None:
        for other in others:
            self._actions[other].setChecked(False)
        if self._actions[switched].isChecked() and self._actions.choice("tool") in _WITHOUT_INK:
            self.use("brush")

    def _pick_part(self, hit: Hit) -> None:
        document = self._editor.document
        layer = (
            document.prediction.labels
            if hit.item.shows_prediction and document.prediction
            else document.labels
        )
        self._editor.choose_part(int(layer[row := document.index.rows[hit.rank]]))
        self._editor.choose_objects([*filter(None, [document.objects.key_at(row)])])
        self.go_back()

    def _step_back(self) -> None:
        self._pointer.tool.step_back()
        self.viewport.overlay.update()

    def _resize_brush(self, radius: int) -> None:
        settings().setValue("brush", radius)
        self.viewport.overlay.update()

    def _offer_classes(self) -> None:
        classes, chosen = self._editor.document.classes, self.over.currentData()
        offered = [
            ("any class", None),
            *((classes.get(value).name, value) for value in (classes.unlabeled[0], *classes.values)),
        ]
        if offered != [
            (self.over.itemText(place), self.over.itemData(place)) for place in range(self.over.count())
        ]:
            self.over.clear()
            for name, value in offered:
                self.over.addItem(name, value)
            self.over.setCurrentIndex(
                next((place for place, (_, value) in enumerate(offered) if value == chosen), 0)
            )
