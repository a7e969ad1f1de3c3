"""What tells lengths in a pane: the scale bar, a profile's axes, and lines with captions."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from pointviewer.gui.viewport.scene import Pane
from pointviewer.labeling.measuring import figure, round_length

AXIS_MARGINS = (64, 22)  # pixels to the left of a profile and below it
_BAR_PIXELS = 150
_TICK_PIXELS = (130, 70)  # at most between two ticks, across and up
_CENTER = Qt.AlignmentFlag.AlignCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


def scale_bar(pane: Pane) -> tuple[str, float]:
    """Its text and its length in pixels. In perspective it holds only as far away as the pivot."""
    pixels_per_unit = pane.camera.pixels_per_unit(pane.width, pane.height)
    length = round_length(_BAR_PIXELS / pixels_per_unit)
    return "≈ " * pane.camera.perspective + figure(length, length) + pane.unit, length * pixels_per_unit


def draw_scale_bar(painter: QPainter, pane: Pane, ink: QColor, veil: QColor) -> None:
    text, pixels = scale_bar(pane)
    bar = QRectF(pane.width - 16 - pixels, pane.height - (62 if pane.ramp else 20), pixels, 6)
    painter.fillRect(bar.adjusted(-6, -17, 6, 5), veil)
    painter.setPen(QPen(ink, 1.5))
    painter.drawPolyline([bar.topLeft(), bar.bottomLeft(), bar.bottomRight(), bar.topRight()])
    painter.drawText(bar.adjusted(-20, -18, 20, -2), _CENTER, text)


def profile_ticks(pane: Pane, axis: int) -> list[tuple[float, str]]:
    """Pixels and texts: of the distance along the profile (axis 0), or of the height (axis 1)."""
    assert pane.section
    along, _, rise = pane.section.local(pane.camera.pivot)
    middle, pixels = ((along, pane.width), (pane.start_height + rise, pane.height))[axis]
    scale = pane.camera.pixels_per_unit(pane.width, pane.height)
    step, reach = round_length(_TICK_PIXELS[axis] / scale), pixels / 2 / scale
    values = step * np.arange(np.ceil((middle - reach) / step), np.floor((middle + reach) / step) + 1)
    return [
        (pixels / 2 + (value - middle) * scale * (1, -1)[axis], figure(value, step) + pane.unit)
        for value in values.tolist()
    ]


def draw_profile_axes(painter: QPainter, pane: Pane, ink: QColor) -> None:
    """The texts stand in the margins, outside the pane."""
    assert pane.section
    across, up = profile_ticks(pane, 0), profile_ticks(pane, 1)
    ends = pane.projection().project(np.array([pane.section.start, pane.section.end]))[0].clip(0, pane.width)
    for left, right in ((0, ends[0]), (ends[1], pane.width)):  # beyond its ends, a profile holds nothing
        painter.fillRect(QRectF(left, 0, right - left, pane.height), QColor(128, 138, 150, 30))
    painter.setPen(QColor(128, 138, 150, 45))
    painter.drawLines([QLineF(round(x) + 0.5, 0, round(x) + 0.5, pane.height) for x, _ in across])
    painter.drawLines([QLineF(0, round(y) + 0.5, pane.width, round(y) + 0.5) for y, _ in up])
    painter.setPen(QColor(128, 138, 150))
    painter.drawPolyline(
        [QPointF(-0.5, 0), QPointF(-0.5, pane.height + 0.5), QPointF(pane.width, pane.height + 0.5)]
    )
    painter.setPen(ink)
    for x, text in across:
        if x + painter.fontMetrics().horizontalAdvance(text) / 2 < pane.width:
            painter.drawText(QRectF(x - 50, pane.height, 100, AXIS_MARGINS[1]), _CENTER, text)
    for y, text in up:
        if y > 7:
            fits = painter.fontMetrics().horizontalAdvance(text) < AXIS_MARGINS[0] - 5
            painter.drawText(
                QRectF(-AXIS_MARGINS[0], y - 10, AXIS_MARGINS[0] - 5, 20),
                _RIGHT,
                text if fits else text.removesuffix(pane.unit),
            )


def draw_segments(painter: QPainter, pane: Pane, segments: np.ndarray, pen: QPen) -> None:
    """(K, 2, 3) in the scene, dark under bright, so that they show over any points."""
    lines = [QLineF(*ends) for ends in pane.projection().project_segments(segments).tolist()]
    shadow = QPen(QColor(0, 0, 0, pen.color().alpha() * 2 // 3), pen.widthF() + 2)
    for stroke in (shadow, pen):
        painter.setPen(stroke)
        painter.drawLines(lines)


def draw_caption(painter: QPainter, pane: Pane, position: np.ndarray, text: str) -> None:
    """Just above a position in the scene, and within the pane."""
    (x,), (y,), _ = pane.projection().project(position[None])
    if not (0 <= x <= pane.width and 0 <= y <= pane.height):
        return
    box = painter.boundingRect(QRectF(), _CENTER, text).adjusted(-5, -2, 5, 2)
    box.moveTo(np.clip(x - box.width() / 2, 0, pane.width - box.width()), max(0, y - box.height() - 8))
    painter.fillRect(box, QColor(19, 24, 30, 215))
    painter.setPen(QColor("white"))
    painter.drawText(box, _CENTER, text)
