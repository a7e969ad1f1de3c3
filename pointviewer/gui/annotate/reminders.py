"""Notes over the view on what holds the tools back. A click on one switches that off."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtWidgets import QPushButton, QWidget

from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.shell.widgets import configured

_STYLE = "background: #ffc53d; color: #19232d; font-weight: bold; border-radius: 4px; padding: 4px 10px"
_GAP, _TITLE_HEIGHT = 8, 22


class Reminders(QObject):
    """Each is a button for the command that ends it, made when it is first needed."""

    def __init__(self, editor: Editor, view: QWidget) -> None:
        super().__init__(view)
        self._editor, self._view = editor, view
        self.buttons: dict[str, QPushButton] = {}
        for signal in (editor.opened, editor.restyled):
            signal.connect(self._mirror)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._mirror()
        return False

    def _mirror(self) -> None:
        if not self._editor.is_open:
            return
        document, top = self._editor.document, _GAP + _TITLE_HEIGHT * bool(self._editor.document.prediction)
        by_motion, is_alone = (
            document.hidden_by_motion is not None,
            self._editor.actions["only_moving"].isChecked(),
        )
        texts = {
            "clear_limit": f"Tools change only: {document.limit}" if document.limit else "",
            "hide_ground": "" if document.hidden_ground is None else "The ground is hidden",
            "hide_moving": "What moves is hidden" * (by_motion and not is_alone),
            "only_moving": "Only what moves is shown" * (by_motion and is_alone),
            "isolate_objects": "" if document.isolated is None else "Only the chosen objects are shown",
        }
        for command, text in texts.items():
            if text and command not in self.buttons:
                self._add(command)
            if button := self.buttons.get(command):
                room = self._view.width() - 100
                shown = button.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, room)
                button.setText(shown.replace("&", "&&") + "   \u00d7")
                button.adjustSize()
                button.move(self._view.width() - button.width() - _GAP, top)
                button.setVisible(bool(text))
                top += (button.height() + _GAP // 2) * bool(text)

    def _add(self, command: str) -> None:
        action = self._editor.actions[command]
        self.buttons[command] = button = configured(
            QPushButton(self._view),
            styleSheet=f"QPushButton {{ {_STYLE} }}",
            focusPolicy=Qt.FocusPolicy.NoFocus,
            cursor=Qt.CursorShape.PointingHandCursor,
            toolTip=f"Click to switch this off ({action.shortcut().toString()})",
        )
        button.clicked.connect(action.trigger)
        self._view.installEventFilter(self)
