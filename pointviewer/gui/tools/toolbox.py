"""The active tool, its options, and what it does to the points that it selects."""

import numpy as np
from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QSlider

from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.shell.settings import settings
from pointviewer.gui.shell.widgets import configured, drop_down
from pointviewer.gui.tools.gestures import Box, Brush, Click, Lasso
from pointviewer.gui.viewport.pointer import Pointer, Tool
from pointviewer.gui.viewport.scene import Pane
from pointviewer.gui.viewport.view import Hit
from pointviewer.labeling import edits
from pointviewer.progress import Progress
from pointviewer.project.change import Change
from pointviewer.project.classes import LabelClass
from pointviewer.selection.outlines import Outline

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
    "look_",
    "fit",
)


class Toolbox(QObject):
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
        self.over = drop_down("Change only the points of this class", 10)
        editor.bind("tool", self._switch_tool, editor.no_points)
        editor.bind("through", lambda: None)
        editor.bind("erase", lambda: self._switch_ink("erase", "paint_prediction"))
        editor.bind(
            "paint_prediction", lambda: self._switch_ink("paint_prediction", "erase"), editor.no_prediction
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
        self._actions[f"tool:{name}"].setChecked(True)
        self._switch_tool()

    def brush_radius(self) -> float:
        return self.size.value()

    def ink(self) -> QColor:
        neutral = self._erasing() or self._actions["paint_prediction"].isChecked() or not self._editor.is_open
        return QColor("white" if neutral else self._editor.colors()[self._editor.part])

    def dab(self, pane: Pane, outline: Outline) -> None:
        self.ensure_class()
        self._editor.history.extend_stroke(self.change_for(self._select(pane, outline, lambda *_: None)))
        self._editor.edited.emit()

    def end_stroke(self, keep: bool) -> None:
        (self._editor.history.end_stroke if keep else self._editor.history.cancel_stroke)()
        self._editor.announce_edit()
        self._editor.stroke_ended.emit()

    def fill(self, pane: Pane, outline: Outline) -> None:
        self.ensure_class()
        points = pane.selector(pane.items[0]).workload(outline)
        self.label(
            self._editor.compute("Selecting", lambda progress: self._select(pane, outline, progress), points)
        )

    def label(self, ranks: np.ndarray) -> None:
        change = self._editor.compute(
            "Labeling", lambda _: self.change_for(ranks), len(ranks), cancelable=False
        )
        self._editor.do(change)
        self._editor.stroke_ended.emit()
        unchanged = (
            " Hidden and locked classes, and those outside “Over”, are left alone."
            if len(ranks) and not change
            else ""
        )
        self._editor.said.emit(f"{change.name}: {len(change.rows):,} points.{unchanged}")

    def change_for(self, ranks: np.ndarray) -> Change:
        document, only_over = self._editor.document, self.over.currentData()
        if self._erasing():
            return edits.paint(document, ranks, document.classes.unlabeled[0], only_over)
        if self._actions["paint_prediction"].isChecked():
            return edits.accept_selection(document, ranks, only_over)
        return edits.paint(document, ranks, self._editor.part, only_over)

    def ensure_class(self) -> None:
        """The first stroke on a cloud without classes paints a new one, rather than nothing."""
        classes = self._editor.document.classes
        if not classes.classes and not self._erasing():
            first = LabelClass.unnamed(classes.free_value())
            self._editor.document.adopt_classes(classes.with_class(first))
            self._editor.choose_part(first.value)

    def _select(self, pane: Pane, outline: Outline, progress: Progress) -> np.ndarray:
        return pane.selector(pane.items[0]).select(
            outline, not self._actions["through"].isChecked(), progress
        )

    def _erasing(self) -> bool:
        return self._actions["erase"].isChecked() or Qt.Key.Key_E in self._pointer.held_keys

    def _switch_tool(self) -> None:
        name = self._actions.choice("tool")
        if name != "pick":
            self._before_picking = name
        self._pointer.use(self.tools[name])

    def _switch_ink(self, switched: str, other: str) -> None:
        self._actions[other].setChecked(False)
        if self._actions[switched].isChecked() and self._actions.choice("tool") in ("orbit", "pick", "fix"):
            self.use("brush")

    def _pick_part(self, hit: Hit) -> None:
        document = self._editor.document
        layer = (
            document.prediction.labels
            if hit.item.shows_prediction and document.prediction
            else document.labels
        )
        self._editor.choose_part(int(layer[document.index.rows[hit.rank]]))
        self.use(self._before_picking)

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
                next((place for place, each in enumerate(offered) if each[1] == chosen), 0)
            )
