"""The row under the toolbar: what the active tool will do, and its options."""

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QSizePolicy, QToolBar, QWidget

from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.shell import theme
from pointviewer.gui.shell.dialogs import plain_label
from pointviewer.gui.shell.widgets import hint
from pointviewer.gui.tools.shape_tool import ShapeTool
from pointviewer.gui.tools.toolbox import Toolbox

_SWEEPING = ("brush", "lasso", "box")
_ADVICE = {
    "orbit": "Drag to orbit, right-drag to pan, scroll to zoom. To label, choose a part and the brush (B).",
    "brush": "Hold Space to orbit, E to erase.",
    "lasso": "Drag around points, or click corners and press Enter.",
    "box": "Drag a rectangle. Hold Space to orbit.",
    "shape": "Click a point, then Enter.",
    "fix": "Choose the right part, then click a region that has a wrong one.",
    "pick": "Click a point to choose its part.",
}


class OptionsBar(QToolBar):
    def __init__(self, editor: Editor, toolbox: Toolbox, shape: ShapeTool) -> None:
        super().__init__("Tool options", movable=False)
        self.setObjectName("options")
        self._editor, actions = editor, editor.actions
        self._swatch, self._part, self._advice = plain_label(), plain_label(wrap=False), hint()
        self._part.setFixedWidth(110)
        self._advice.setWordWrap(False)
        self._advice.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self._advice.setMinimumWidth(1)
        self._shown_for: dict[QAction, tuple[str, ...]] = {}
        for slider in (toolbox.size, shape.tolerance):
            slider.setFixedWidth(110)
        self._add((*_SWEEPING, "shape", "fix"), self._swatch, self._part)
        self._add(("brush",), plain_label("Size"), toolbox.size)
        self._add((*_SWEEPING, "shape"), plain_label("Over"), toolbox.over, actions.button("erase", "Erase"))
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
        self._add(tuple(_ADVICE), self._advice)
        for signal in (editor.opened, editor.edited, editor.restyled, editor.part_chosen):
            signal.connect(self._mirror)
        for name in ("erase", "paint_prediction", *(f"tool:{tool}" for tool in _ADVICE)):
            actions[name].toggled.connect(self._mirror)
        self._mirror()

    def _add(self, tools: tuple[str, ...], *widgets: QWidget) -> None:
        self._shown_for |= {self.addWidget(widget): tools for widget in widgets}

    def _mirror(self) -> None:
        editor, actions = self._editor, self._editor.actions
        tool = next((name for name in _ADVICE if actions[f"tool:{name}"].isChecked()), "orbit")
        for action, tools in self._shown_for.items():
            action.setVisible(editor.is_open and tool in tools)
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
            self._advice.setText(_ADVICE[tool])
