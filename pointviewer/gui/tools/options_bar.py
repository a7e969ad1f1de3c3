"""The row under the toolbar: what the active tool will do, and its options."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QSizePolicy, QToolBar, QWidget

from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.shell import theme
from pointviewer.gui.shell.dialogs import plain_label
from pointviewer.gui.shell.widgets import hint
from pointviewer.gui.tools.object_tool import ObjectTool
from pointviewer.gui.tools.shape_tool import ShapeTool
from pointviewer.gui.tools.toolbox import Toolbox

_SWEEPING = ("brush", "lasso", "box", "above", "below")
_ADVICE = {
    "orbit": "Drag to orbit, right-drag to pan, scroll to zoom. To label, choose a {noun} and the brush (B).",
    "brush": "Hold Space to orbit, E to erase.",
    "lasso": "Drag around points, or click corners and press Enter.",
    "box": "Drag a rectangle. Hold Space to orbit.",
    "shape": "Click a point, then Enter.",
    "object": "Click an object. Click what is missing or too much, then Enter.",
    "rule": "Drag the band below the view, or type its ends. Enter labels what is lit.",
    "fix": "Choose the right {noun}, then click a region that has a wrong one.",
    "pick": "Click a point to choose its {noun}.",
    "profile": "Click the two ends of a profile, on the cloud or beside it.",
    "above": "In the profile, drag a line, or click corners and press Enter.",
    "below": "In the profile, drag a line, or click corners and press Enter.",
    "measure": "Click two points for their distance. Rest on a point to read all its fields.",
    "level": "Click the floor.",
}


class OptionsBar(QToolBar):
    """Shows only the widgets of the active tool."""

    def __init__(self, editor: Editor, toolbox: Toolbox, shape: ShapeTool, object_tool: ObjectTool) -> None:
        super().__init__("Tool options", movable=False)
        self.setObjectName("options")
        self._editor, actions = editor, editor.actions
        self._swatch, self._part, self._advice = plain_label(), plain_label(wrap=False), hint()
        self._part.setMinimumWidth(70)
        self._advice.setWordWrap(False)
        self._advice.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self._advice.setMinimumWidth(1)
        self._shown_for: dict[QAction, tuple[str, ...]] = {}
        for slider in (toolbox.size, shape.tolerance):
            slider.setFixedWidth(110)
        self._add((*_SWEEPING, "shape", "object", "rule", "fix"), self._swatch, self._part)
        self._into_object = self.addWidget(actions.button("into_object", "Into Object"))
        self._add(("brush",), plain_label("Size"), toolbox.size)
        self._add((*_SWEEPING, "shape", "rule"), plain_label("Over"), toolbox.over)
        self._add((*_SWEEPING, "shape", "rule", "object"), actions.button("erase", "Erase"))
        self._add(
            _SWEEPING,
            actions.button("through", "Through"),
            actions.button("paint_prediction", "Copy Prediction"),
        )
        self._add(
            ("shape",),
            shape.kind,
            plain_label("Tolerance"),
            shape.tolerance,
            actions.button("confirm", "Label"),
            shape.summary,
        )
        self._add(("object",), object_tool.summary)
        self._add(tuple(_ADVICE), self._advice)
        for signal in (
            editor.opened,
            editor.edited,
            editor.restyled,
            editor.part_chosen,
            editor.objects_chosen,
        ):
            signal.connect(self._mirror)
        for name in ("erase", "paint_prediction", "into_object", *(f"tool:{tool}" for tool in _ADVICE)):
            actions[name].toggled.connect(self._mirror)
        self._mirror()

    def _add(self, tools: tuple[str, ...], *widgets: QWidget) -> None:
        self._shown_for |= {self.addWidget(widget): tools for widget in widgets}

    def _mirror(self) -> None:
        editor, actions = self._editor, self._editor.actions
        tool = next((name for name in _ADVICE if actions[f"tool:{name}"].isChecked()), "orbit")
        for action, tools in self._shown_for.items():
            action.setVisible(editor.is_open and tool in tools)
        takes_objects = len(editor.chosen_objects) == 1 and tool in (*_SWEEPING, "shape", "object", "rule")
        self._into_object.setVisible(takes_objects)
        if editor.is_open:
            classes = editor.document.classes
            value = classes.unlabeled[0] if actions["erase"].isChecked() else editor.part
            copying = actions["paint_prediction"].isChecked()
            self._swatch.setPixmap(
                theme.swatch("white" if copying else editor.colors().get(value, "white")).pixmap(14, 14)
            )
            self._part.setText(
                "the prediction" if copying else classes.get(value).name if classes.classes else "a new class"
            )
            if takes_objects and actions["into_object"].isChecked():
                key, direction = (
                    editor.chosen_objects[0],
                    "out of" if actions["erase"].isChecked() else "into",
                )
                self._swatch.setPixmap(theme.swatch(editor.colors().get(key.value, "white")).pixmap(14, 14))
                self._part.setText(f"{direction} {editor.object_name(key)}")
            self._part.setText(
                self.fontMetrics().elidedText(self._part.text(), Qt.TextElideMode.ElideMiddle, 240)
            )
            self._advice.setText(_ADVICE[tool].format(noun=editor.document.noun))
