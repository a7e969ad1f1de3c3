"""The Measure tool: a ruler between two clicks, and all about the point under the cursor."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from pointviewer.gui.tools.viewed import Viewed
from pointviewer.gui.viewport.pointer import Pointer, Tool
from pointviewer.gui.viewport.scales import draw_caption, draw_segments
from pointviewer.gui.viewport.scene import Pane
from pointviewer.gui.viewport.view import Hit
from pointviewer.labeling.measuring import Span, figure

_INK = QColor("#ffd43b")
_MARGIN, _MAX_TEXT_PIXELS = 8, 220


class MeasureTool(Tool):
    """A finished measurement stays through changes of the view, until Esc or the next click."""

    cursor = Qt.CursorShape.CrossCursor

    def __init__(
        self, editor: Viewed, pointer: Pointer, facts_of: Callable[[Hit], list[tuple[str, str]]]
    ) -> None:
        self._editor, self._pointer, self._viewport = editor, pointer, pointer.viewport
        self._facts_of = facts_of
        self.span: Span | None = None
        self.facts: list[tuple[str, str]] = []
        self._is_open = False  # the span's end still follows the cursor
        pointer.hovered.connect(self._hover)
        editor.opened.connect(self._clear)
        editor.actions.about_to_run.connect(
            lambda name: (
                self._clear() if name == "cancel" or name.startswith(("tool:", "up:", "unlevel")) else None
            )
        )
        self._viewport.overlay.decorations.append(self._draw_span)

    def click(self, position: QPointF) -> None:
        if (point := self._point_at(position, self._viewport.pick(position))) is None:
            return self._editor.said.emit("Click on a point.")
        start = self.span.start if self.span and self._is_open else point
        self.span, self._is_open = Span(start, point, self._editor.space.up), not self._is_open
        if not self._is_open:
            self._editor.said.emit("Distance " + ", ".join(self._words(self.span)))
        self._viewport.overlay.update()

    def cancel(self) -> None:
        if self._is_open:
            self._clear()

    def draw(self, painter: QPainter, cursor: QPointF | None) -> None:
        """The readout, in the corner that the cursor is not near, and in as many columns as it needs."""
        if not self.facts or cursor is None:
            return
        metrics, view = painter.fontMetrics(), self._viewport.panes[0]
        rows = max(4, int(view.height - 4 * _MARGIN) // metrics.height())
        columns = [
            [metrics.elidedText(text, Qt.TextElideMode.ElideRight, _MAX_TEXT_PIXELS) for text in texts]
            for start in range(0, len(self.facts), rows)
            for texts in zip(*self.facts[start : start + rows], strict=True)
        ]
        widths = [max(map(metrics.horizontalAdvance, texts)) + _MARGIN for texts in columns]
        card = QRectF(_MARGIN, _MARGIN, sum(widths) + _MARGIN, len(columns[0]) * metrics.height() + _MARGIN)
        if card.adjusted(-40, -40, 40, 40).contains(cursor):
            card.moveRight(self._viewport.width() - _MARGIN)
        painter.fillRect(card, QColor(19, 24, 30, 225))
        for place, texts in enumerate(columns):
            painter.setPen(QColor("white" if place % 2 else "#9aa7b4"))
            for line, text in enumerate(texts):
                offset = QPointF(
                    _MARGIN + sum(widths[:place]), _MARGIN / 2 + line * metrics.height() + metrics.ascent()
                )
                painter.drawText(card.topLeft() + offset, text)

    def _clear(self) -> None:
        self.span, self.facts, self._is_open = None, [], False
        self._viewport.overlay.update()

    def _hover(self, hit: Hit | None) -> None:
        if self._pointer.tool is not self:
            return
        self.facts = self._facts_of(hit) if hit else []
        position = self._pointer.position
        if self.span and self._is_open and position and (point := self._point_at(position, hit)) is not None:
            self.span = Span(self.span.start, point, self.span.up)
        self._viewport.overlay.update()

    def _point_at(self, position: QPointF, hit: Hit | None) -> np.ndarray | None:
        """In a profile, any place will do, and it is taken in the profile's plane as it is seen."""
        pane, pixel = self._viewport.locate(position)
        point = hit.item.in_scene(hit.rank) if hit else None
        if pane.section is None:
            return point
        seen = pane.camera.point_at(pixel, pane.width, pane.height) if point is None else point
        return pane.section.placed(pane.section.local(seen) * (1, 0, 1))

    def _words(self, span: Span) -> list[str]:
        step, unit = 1e-3 if span.distance > 0.1 else 1e-4, self._viewport.panes[0].unit
        lengths = {"": span.distance, "horizontal ": span.horizontal, "vertical ": span.vertical}
        return [name + figure(length, step) + unit for name, length in lengths.items()]

    def _draw_span(self, painter: QPainter, pane: Pane) -> None:
        if (span := self.span) is None:
            return
        ends = np.array([span.start, span.end])
        if pane.section and (np.abs(pane.section.local(ends)[:, 1]) > pane.section.width / 2).any():
            return
        legs = np.array([(end, span.corner) for end in ends])
        draw_segments(painter, pane, legs, QPen(_INK, 1, Qt.PenStyle.DashLine))
        draw_segments(painter, pane, ends[None], QPen(_INK, 2))
        x, y, _ = pane.projection().project(ends)
        for center in map(QPointF, x, y):
            painter.drawEllipse(center, 3, 3)
        if span.distance:
            seen = pane.camera.off_center(ends, pane.width, pane.height) <= 1
            draw_caption(
                painter, pane, ends[np.where(seen, y, np.inf).argmin()], "\n".join(self._words(span))
            )
