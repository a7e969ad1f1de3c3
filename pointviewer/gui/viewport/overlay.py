"""What is drawn over the points. As a widget of its own, it repaints without drawing the cloud again."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QLinearGradient, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from pointviewer.gui.viewport.scales import draw_profile_axes, draw_scale_bar
from pointviewer.gui.viewport.scene import Pane
from pointviewer.ramp import RAMP_STOPS

_AXIS_COLORS = ("#ff6b61", "#4fc978", "#5aa2ff")
_CENTER = Qt.AlignmentFlag.AlignCenter


class Overlay(QWidget):
    """Titles, axes, scales and the outline of the tool."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setStyleSheet("background: transparent")
        self.panes: list[Pane] = []
        self.placeholder = ""  # shown while there are no panes
        self.ink = QColor("white")
        self.veil = QColor("transparent")  # behind what must be read over the points
        self.decorations: list[Callable[[QPainter, Pane], None]] = []  # each draws into every pane
        self.draw_tool: Callable[[QPainter], None] | None = None

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if not self.panes:
                painter.setPen(self.ink)
                painter.drawText(self.rect(), _CENTER, self.placeholder)
            for pane in self.panes:
                painter.save()
                painter.translate(pane.left, pane.top)
                if pane.section:
                    draw_profile_axes(painter, pane, self.ink)
                painter.setClipRect(QRectF(0, 0, pane.width, pane.height))
                self._draw_frame(painter, pane)
                if not pane.section:
                    self._draw_ramp(painter, pane)
                    _draw_axes(painter, pane)
                if pane.has_scale_bar:
                    draw_scale_bar(painter, pane, self.ink, self.veil)
                _draw_marks(painter, pane)
                for decorate in self.decorations:
                    painter.save()
                    decorate(painter, pane)
                    painter.restore()
                painter.restore()
            if self.draw_tool:
                self.draw_tool(painter)

    def _draw_frame(self, painter: QPainter, pane: Pane) -> None:
        if pane.left and not pane.section:
            painter.setPen(QColor(128, 138, 150, 120))
            painter.drawLine(QLineF(0.5, 0, 0.5, pane.height))
        painter.setPen(self.ink)
        painter.drawText(
            QRectF(8, 6, pane.width - 16, 60),
            Qt.AlignmentFlag.AlignHCenter | Qt.TextFlag.TextWordWrap,
            pane.title,
        )

    def _draw_ramp(self, painter: QPainter, pane: Pane) -> None:
        if pane.ramp:
            bar = QRectF(pane.width - 166, pane.height - 22, 150, 8)
            gradient = QLinearGradient(bar.topLeft(), bar.topRight())
            for step, color in enumerate(RAMP_STOPS.tolist()):
                gradient.setColorAt(step / (len(RAMP_STOPS) - 1), QColor(*color))
            painter.fillRect(bar, gradient)
            for text, side in zip(
                pane.ramp, (Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight), strict=True
            ):
                painter.drawText(bar.adjusted(0, -20, 0, -8), side, text)


def _draw_axes(painter: QPainter, pane: Pane) -> None:
    center, directions = QPointF(42, pane.height - 42), pane.camera.axes().T
    for axis in np.argsort(-directions[:, 2]):
        step = QPointF(*directions[axis, :2])
        painter.setPen(QPen(QColor(_AXIS_COLORS[axis]), 2))
        painter.drawLine(center, center + step * 24)
        painter.drawText(QRectF(-8, -8, 16, 16).translated(center + step * 33), _CENTER, "XYZ"[axis])


def _draw_marks(painter: QPainter, pane: Pane) -> None:
    projection = pane.camera.projection(pane.width, pane.height)
    if pane.lines is not None:
        x, y, _ = projection.project(pane.lines.reshape(-1, 3))
        painter.setPen(QPen(QColor(90, 230, 120, 150), 1))
        painter.drawLines(
            [QLineF(*ends) for ends in np.column_stack([x, y]).reshape(-1, 4) if ends.min() > -1e6]
        )
    if pane.markers is not None:
        x, y, _ = projection.project(pane.markers)
        painter.setPen(QPen(QColor("white"), 1.5))
        painter.setBrush(QColor("#d6336c"))
        for number, center in enumerate(map(QPointF, x, y), 1):
            if np.isfinite(pane.markers[number - 1]).all():
                painter.drawEllipse(center, 9, 9)
                painter.drawText(QRectF(-9, -9, 18, 18).translated(center), _CENTER, str(number))
