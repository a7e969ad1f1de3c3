"""The gestures that select points: one class each. What happens to the points is up to the Toolbox."""

from collections.abc import Callable
from typing import Protocol

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from pointviewer.gui.viewport.pointer import CLICK_SLACK, Tool
from pointviewer.gui.viewport.scene import Pane
from pointviewer.gui.viewport.view import Hit, Viewport
from pointviewer.selection.outlines import LineSide, Outline, Pixel, Polygon, Sweep


class Painting(Protocol):
    """What a gesture needs of the Toolbox."""

    viewport: Viewport

    def brush_radius(self) -> float: ...

    def ink(self) -> QColor: ...

    def dab(self, pane: Pane, outline: Outline) -> None: ...

    def end_stroke(self, keep: bool) -> None: ...

    def fill(self, pane: Pane, outline: Outline) -> None: ...


class _Gesture(Tool):
    drags = True
    cursor = Qt.CursorShape.CrossCursor

    def __init__(self, painting: Painting) -> None:
        self._painting = painting
        self._pane: Pane | None = None  # where the gesture began
        self._path: list[Pixel] = []

    def _extend(self, position: QPointF) -> Pane:
        self._pane, pixel = self._painting.viewport.locate(position, self._pane)
        self._path.append(pixel)
        return self._pane

    def cancel(self) -> None:
        self._pane, self._path = None, []

    def _corners(self) -> list[QPointF]:
        return [QPointF(x + self._pane.left, y + self._pane.top) for x, y in self._path] if self._pane else []

    def _outline(self, painter: QPainter, draw: Callable[[], object]) -> None:
        """Twice, dark under bright, so that it shows over any points."""
        for color, width in ((QColor(0, 0, 0, 170), 3.5), (self._painting.ink(), 1.5)):
            painter.setPen(QPen(color, width))
            draw()


class Brush(_Gesture):
    """Labels as it is dragged."""

    paints_on_press = True

    def press(self, position: QPointF) -> None:
        self.drag(position)

    def drag(self, position: QPointF) -> None:
        pane = self._extend(position)
        self._path = self._path[-2:]
        self._painting.dab(pane, Sweep(self._path[0], self._path[-1], self._painting.brush_radius()))

    def release(self, position: QPointF) -> None:
        super().cancel()
        self._painting.end_stroke(keep=True)

    def cancel(self) -> None:
        if self._pane:
            super().cancel()
            self._painting.end_stroke(keep=False)

    def draw(self, painter: QPainter, cursor: QPointF | None) -> None:
        if cursor is not None:
            radius = self._painting.brush_radius()
            self._outline(painter, lambda: painter.drawEllipse(cursor, radius, radius))


class Box(_Gesture):
    """Labels the rectangle between press and release."""

    def press(self, position: QPointF) -> None:
        self._extend(position)

    def drag(self, position: QPointF) -> None:
        del self._path[1:]
        self._extend(position)

    def release(self, position: QPointF) -> None:
        pane, box = self._extend(position), Polygon.box(self._path[0], self._path[-1])
        self.cancel()
        self._painting.fill(pane, box)

    def draw(self, painter: QPainter, cursor: QPointF | None) -> None:
        if corners := self._corners():
            self._outline(painter, lambda: painter.drawRect(QRectF(corners[0], corners[-1])))


class _Corners(_Gesture):
    """A gesture that may take several clicks."""

    def step_back(self) -> None:
        del self._path[-1:]
        if not self._path:
            self.cancel()

    def camera_moved(self) -> None:
        self.cancel()  # the corners are places on the screen, and would now enclose something else


class Lasso(_Corners):
    """A drag is a lasso. A click starts a polygon, which Enter, a double click or its first corner closes."""

    _is_polygon = False

    def press(self, position: QPointF) -> None:
        if len(self._path) > 2 and QLineF(self._corners()[0], position).length() <= 2 * CLICK_SLACK:
            self.confirm()
        else:
            self._extend(position)

    def drag(self, position: QPointF) -> None:
        if self._path and QLineF(self._corners()[-1], position).length() > CLICK_SLACK:
            self._extend(position)

    def release(self, position: QPointF) -> None:
        if len(self._path) > 2 and not self._is_polygon:
            self.confirm()
        self._is_polygon = bool(self._path)

    def confirm(self) -> None:
        if self._pane and len(self._path) > 2:
            pane, polygon = self._pane, Polygon(self._path)
            self.cancel()
            self._painting.fill(pane, polygon)

    def cancel(self) -> None:
        super().cancel()
        self._is_polygon = False

    def draw(self, painter: QPainter, cursor: QPointF | None) -> None:
        if corners := self._corners():
            self._outline(
                painter, lambda: painter.drawPolygon(corners if cursor is None else [*corners, cursor])
            )
            self._outline(painter, lambda: painter.drawEllipse(corners[0], 4, 4))


class Line(_Corners):
    """In the profile: all above or below a line. A drag is straight; clicks are corners, until Enter."""

    def __init__(self, painting: Painting, above: bool, astray: Callable[[], object]) -> None:
        super().__init__(painting)
        self._above, self._astray = above, astray

    def press(self, position: QPointF) -> None:
        if self._pane or self._painting.viewport.locate(position)[0].section:
            self._extend(position)
        else:
            self._astray()

    def release(self, position: QPointF) -> None:
        if len(self._path) == 1 and QLineF(self._corners()[0], position).length() > 2 * CLICK_SLACK:
            self._extend(position)
            self.confirm()

    def confirm(self) -> None:
        if self._pane and len(self._path) > 1:
            pane, side = self._pane, LineSide(self._path, self._above)
            self.cancel()
            self._painting.fill(pane, side)

    def draw(self, painter: QPainter, cursor: QPointF | None) -> None:
        if pane := self._pane:
            line = sorted(self._corners() + ([] if cursor is None else [cursor]), key=QPointF.x)
            edge, shade = pane.top + pane.height * (not self._above), self._painting.ink()
            shade.setAlpha(40)
            painter.setClipRect(QRectF(pane.left, pane.top, pane.width, pane.height))
            self._outline(painter, lambda: painter.drawPolyline(line))
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(shade)
            painter.drawPolygon([*line, QPointF(line[-1].x(), edge), QPointF(line[0].x(), edge)])


class Click(Tool):
    """Does something with the clicked point, and leaves dragging to the camera."""

    cursor = Qt.CursorShape.PointingHandCursor

    def __init__(self, viewport: Viewport, on_point: Callable[[Hit], object]) -> None:
        self._viewport, self._on_point = viewport, on_point

    def click(self, position: QPointF) -> None:
        if hit := self._viewport.pick(position):
            self._on_point(hit)
