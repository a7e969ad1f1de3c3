"""The strip between the 3D view and the profile: the profile's controls, and a handle to resize it."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QLocale, QObject, QSignalBlocker, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QDoubleSpinBox, QWidget

from pointviewer.gui.shell.actions import Actions
from pointviewer.gui.shell.dialogs import plain_label
from pointviewer.gui.shell.widgets import LengthBox, configured, hint, row, yielding
from pointviewer.gui.viewport.view import PROFILE_GAP, Viewport


class ProfileBar(QWidget):
    """Shows while the viewport has a profile."""

    def __init__(
        self, actions: Actions, viewport: Viewport, set_width: Callable[[float], None], tools: tuple[str, ...]
    ) -> None:
        super().__init__(viewport)
        self._actions, self._viewport, self._tools = actions, viewport, tools
        self.width_box = configured(
            LengthBox(decimals=4, minimum=1e-4, maximum=99_999),
            locale=QLocale.c(),
            keyboardTracking=False,
            stepType=QDoubleSpinBox.StepType.AdaptiveDecimalStepType,
            fixedWidth=84,
            toolTip="How thick a slab the profile shows, and how far it steps",
            parent=self,
        )
        self.width_box.valueChanged.connect(set_width)
        self.width_box.installEventFilter(self)
        self.hide()
        viewport.laid_out.connect(self._mirror)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Enter ends the typing; it must not reach the viewport's tool."""
        if isinstance(event, QKeyEvent) and event.key() in (
            Qt.Key.Key_Return,
            Qt.Key.Key_Enter,
            Qt.Key.Key_Escape,
        ):
            if event.type() == QEvent.Type.KeyPress:
                self.width_box.interpretText()
                self._viewport.setFocus()
            event.accept()
            return True
        return False

    def mousePressEvent(self, event: QMouseEvent) -> None:
        event.accept()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        event.accept()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons():
            self._viewport.split_at(self.mapToParent(event.position()).y() - self.height() / 2)

    def _add_controls(self) -> None:
        """On first use, so that starting does not wait for them."""
        button, handle = self._actions.button, yielding(hint())
        configured(handle, cursor=Qt.CursorShape.SplitVCursor, toolTip="Drag to resize the profile")
        layout = row(
            plain_label("Profile width", wrap=False),
            self.width_box,
            button("profile_back", None),
            button("profile_ahead", None),
            *(button(f"tool:{side}", f"{side.capitalize()} Line") for side in self._tools),
            handle,
            button("close_profile", None),
            stretch=handle,
        )
        layout.setContentsMargins(6, 0, 2, 0)
        self.setLayout(layout)
        self.setCursor(Qt.CursorShape.ArrowCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)

    def _mirror(self) -> None:
        if (pane := self._viewport.profile) and pane.section:
            if self.layout() is None:
                self._add_controls()
            self.setGeometry(0, int(pane.top) - PROFILE_GAP, self._viewport.width(), PROFILE_GAP)
            with QSignalBlocker(self.width_box):
                self.width_box.setSuffix(pane.unit)
                self.width_box.setValue(pane.section.width)
        self.setVisible(pane is not None)
