"""The mouse in a viewport: the left button works the tool, and everything else moves the camera."""

from PySide6.QtCore import QEvent, QObject, QPointF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QWheelEvent
from PySide6.QtWidgets import QAbstractSpinBox, QApplication, QLineEdit

from pointviewer.gui.shell.dialogs import reporting
from pointviewer.gui.shell.widgets import timer
from pointviewer.gui.viewport.scene import Pane
from pointviewer.gui.viewport.view import Viewport

_LEFT = Qt.MouseButton.LeftButton
CLICK_SLACK = 4  # pixels that a hand may slip in a click


class Tool:
    """What the left button does. A tool that does not drag leaves dragging to the camera, and gets clicks."""

    drags = False
    paints_on_press = False  # then a double click is just two quick dabs
    follows_cursor = False  # it draws something at the cursor, though it does not drag
    cursor = Qt.CursorShape.ArrowCursor

    def press(self, position: QPointF) -> None: ...

    def drag(self, position: QPointF) -> None: ...

    def release(self, position: QPointF) -> None: ...

    def click(self, position: QPointF) -> None: ...

    def confirm(self) -> None:
        """Enter, or a double click."""

    def step_back(self) -> None:
        """Backspace."""

    def cancel(self) -> None: ...

    def camera_moved(self) -> None: ...

    def draw(self, painter: QPainter, cursor: QPointF | None) -> None: ...


class Pointer(QObject):
    """Hands a viewport's mouse events to the tool or the camera."""

    hovered = Signal(object)  # a Hit, or None

    def __init__(self, viewport: Viewport) -> None:
        super().__init__(viewport)
        self.viewport = viewport
        self.tool = Tool()
        self.held_keys: set[int] = set()
        self.position: QPointF | None = None
        self._pressed_at = QPointF()
        self._camera_pane: Pane | None = None  # set while a drag moves that pane's camera
        self._tool_is_down = False
        self._hover = timer(self, 30, self._report_hover)
        viewport.overlay.draw_tool = lambda painter: self.tool.draw(
            painter, None if self._navigating else self.position
        )
        viewport.camera_moved.connect(lambda: self.tool.camera_moved())
        viewport.installEventFilter(self)

    @property
    def is_down(self) -> bool:
        """Whether the tool is being dragged. A dialog may have swallowed the release."""
        return self._tool_is_down and bool(QApplication.mouseButtons())

    @property
    def _navigating(self) -> bool:
        return Qt.Key.Key_Space in self.held_keys

    def use(self, tool: Tool) -> None:
        self.interrupt()
        self.tool = tool
        self._show_tool()

    def interrupt(self) -> None:
        """End whatever gesture is under way, keeping what a stroke has painted."""
        if self._tool_is_down and self.position:
            self._tool_is_down = False
            self.tool.release(self.position)
        self.cancel()

    def cancel(self) -> None:
        self._tool_is_down = False
        self.tool.cancel()
        self.viewport.overlay.update()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if isinstance(event, QKeyEvent) and kind != QEvent.Type.ShortcutOverride and not event.isAutoRepeat():
            (self.held_keys.add if kind == QEvent.Type.KeyPress else self.held_keys.discard)(event.key())
        elif kind == QEvent.Type.FocusOut:
            self.held_keys.clear()
        elif kind == QEvent.Type.Leave and not self._tool_is_down:
            self.position = None
            self._hover.start()
        elif isinstance(event, QMouseEvent | QWheelEvent):
            if self.viewport.panes:
                with reporting():
                    self._on_mouse(event)
                self._show_tool()
            return True
        else:
            return False
        self._show_tool()
        return False

    def _on_mouse(self, event: QMouseEvent | QWheelEvent) -> None:
        previous, self.position = self.position or event.position(), event.position()
        if isinstance(event, QWheelEvent):
            self._zoom(event)
        elif event.type() == QEvent.Type.MouseMove:
            self._move(event, event.position() - previous)
        elif event.type() == QEvent.Type.MouseButtonRelease:
            self._release(event)
        elif event.type() == QEvent.Type.MouseButtonDblClick and event.button() == _LEFT:
            self._double_click(event)
        else:
            self._press(event)

    def _press(self, event: QMouseEvent) -> None:
        self.viewport.setFocus()
        if self._tool_is_down:
            return
        self._pressed_at = event.position()
        if event.button() == _LEFT and self.tool.drags and not self._navigating:
            self._tool_is_down = True
            self.tool.press(event.position())
        else:
            self._camera_pane = self.viewport.locate(event.position())[0]

    def _move(self, event: QMouseEvent, step: QPointF) -> None:
        if self._tool_is_down:
            self.tool.drag(event.position())
        elif (pane := self._camera_pane) and event.buttons():
            shifted = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            if event.buttons() == _LEFT and not shifted and not pane.section:
                pane.camera.orbit(step.x(), step.y())
            else:
                pane.camera.pan(step.x(), step.y(), pane.width, pane.height)
            self.viewport.move_camera()
        else:
            # Held keys must arrive here, not at the button that was clicked last. Typing is left alone.
            if not isinstance(QApplication.focusWidget(), QLineEdit | QAbstractSpinBox):
                self.viewport.setFocus()
            self._hover.start()

    def _release(self, event: QMouseEvent) -> None:
        was_click = (
            self._camera_pane and (event.position() - self._pressed_at).manhattanLength() <= CLICK_SLACK
        )
        self._camera_pane = None
        if event.button() == _LEFT and self._tool_is_down:
            self._tool_is_down = False
            self.tool.release(event.position())
        elif event.button() == _LEFT and was_click and not self._navigating:
            self.tool.click(event.position())

    def _double_click(self, event: QMouseEvent) -> None:
        if self.tool.drags and not self._navigating:
            self.tool.confirm()
            if self.tool.paints_on_press:
                self._press(event)
        elif hit := self.viewport.pick(event.position()):
            camera, point = hit.pane.camera, hit.item.in_scene(hit.rank)
            if camera.perspective:
                camera.distance += float((point - camera.pivot) @ camera.axes()[2])
            camera.pivot = point
            self.viewport.move_camera()

    def _zoom(self, event: QWheelEvent) -> None:
        if self._tool_is_down:
            return
        pane, pixel = self.viewport.locate(event.position())
        anchor = pane.camera.point_at(pixel, pane.width, pane.height)
        if pane.camera.perspective and (hit := self.viewport.pick(event.position())):
            # Along the cursor's ray to the surface, so zooming slows as it nears and never passes through.
            away = pane.camera.axes()[2]
            eye = pane.camera.pivot - away * pane.camera.distance
            anchor = (
                eye + (anchor - eye) * ((hit.item.in_scene(hit.rank) - eye) @ away) / pane.camera.distance
            )
        pane.camera.zoom(0.85 ** (event.angleDelta().y() / 120), anchor)
        self.viewport.move_camera()

    def _report_hover(self) -> None:
        if self.viewport.must_wait():
            return self._hover.start()
        self.hovered.emit(self.viewport.pick(self.position) if self.position else None)

    def _show_tool(self) -> None:
        self.viewport.setCursor(Qt.CursorShape.OpenHandCursor if self._navigating else self.tool.cursor)
        if self.tool.drags or self.tool.follows_cursor:
            self.viewport.overlay.update()
