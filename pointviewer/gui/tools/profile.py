"""The Profile tool: two clicks draw a section, and keys step it through the cloud."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QLineF, QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from pointviewer.gui.tools.profile_bar import ProfileBar
from pointviewer.gui.tools.viewed import Viewed
from pointviewer.gui.viewport.pointer import CLICK_SLACK, Tool
from pointviewer.gui.viewport.scales import draw_caption, draw_segments
from pointviewer.gui.viewport.scene import Pane
from pointviewer.gui.viewport.sections import SectionDisplay
from pointviewer.labeling.measuring import round_length
from pointviewer.selection.volumes import Section

_INK = QColor("#ff5fd2")
_SPACINGS_WIDE, _WIDTHS_LONG = (
    10,
    30,
)  # until a width is typed: enough points to see, few enough to tell apart


class ProfileTool(Tool):
    """Draws, steps and closes the display's section, and outlines it in the 3D view."""

    cursor = Qt.CursorShape.CrossCursor
    follows_cursor = True

    def __init__(self, editor: Viewed, display: SectionDisplay, tools: tuple[str, ...] = ()) -> None:
        self._editor, self._display, self._viewport = editor, display, display.viewport
        self._start: np.ndarray | None = None
        self._typed_width: float | None = None
        self.bar = ProfileBar(editor.actions, self._viewport, self._set_width, tools)
        editor.bind("profile_ahead", lambda: self._step(+1), self.missing)
        editor.bind("profile_back", lambda: self._step(-1), self.missing)
        editor.bind("close_profile", lambda: display.show_section(None), self.missing)
        self._viewport.laid_out.connect(editor.actions.refresh_soon)
        display.folder_started.connect(self._forget_width)
        self._viewport.overlay.decorations.append(self._outline)

    def missing(self) -> str | None:
        return None if self._display.section else "Draw a profile first (S)."

    def click(self, position: QPointF) -> None:
        space, (pane, pixel) = self._editor.space, self._viewport.locate(position)
        if pane.section:
            return self._editor.said.emit(
                "Draw a profile in the 3D view. To work in this one, choose a tool."
            )
        hit = self._viewport.pick(position)
        level = pane.camera.pivot if self._start is None else self._start
        point = (
            hit.item.in_scene(hit.rank)
            if hit
            else pane.camera.level_with(level, pixel, pane.width, pane.height)
        )
        if self._start is None:
            self._start = point
            return
        section = Section(self._start, point, space.up, 0.0)
        if section.length * pane.camera.pixels_per_unit(pane.width, pane.height) <= CLICK_SLACK:
            return self._editor.said.emit("Click the profile's other end, to the side of the first.")
        usual = max(_SPACINGS_WIDE * pane.items[0].spacing, section.length / _WIDTHS_LONG)
        self._start = None
        self._display.show_section(
            replace(section, width=self._typed_width or round_length(usual)), anew=True
        )
        self._editor.said.emit("All tools work in the profile. The keys . and , step it ahead and back.")

    def cancel(self) -> None:
        self._start = None

    def draw(self, painter: QPainter, cursor: QPointF | None) -> None:
        if self._start is not None and cursor is not None:
            pane = self._viewport.locate(cursor)[0]
            (x,), (y,), _ = pane.projection().project(self._start[None])
            if not pane.section and x > -1e6:
                painter.setPen(QPen(_INK, 2))
                painter.drawEllipse(start := QPointF(x + pane.left, y), 3, 3)
                painter.drawLine(QLineF(start, cursor))

    def _forget_width(self) -> None:
        self._typed_width = None

    def _set_width(self, width: float) -> None:
        if section := self._display.section:
            self._typed_width = width
            self._display.show_section(replace(section, width=width))

    def _step(self, direction: int) -> None:
        section = self._display.section
        assert section
        if section.has_points_beyond(self._editor.space.index, direction):
            self._display.show_section(section.stepped(direction))
        else:
            self._editor.said.emit("The profile is at the edge of the cloud.")

    def _outline(self, painter: QPainter, pane: Pane) -> None:
        """A box around its points, and an arrow for the way that it looks and steps."""
        section = self._display.section
        if section is None or pane.section:
            return
        length, side, (low, high) = section.length, section.width / 2, self._display.section_rise
        ring = [(0, -side), (length, -side), (length, side), (0, side)]
        floor, top = (section.placed(np.array([(*corner, rise) for corner in ring])) for rise in (low, high))
        edges = [(floor, top), *((corners, np.roll(corners, 1, axis=0)) for corners in (floor, top))]
        draw_segments(
            painter, pane, np.concatenate([np.stack(ends, axis=1) for ends in edges]), QPen(_INK, 1)
        )
        size = 12 / pane.camera.pixels_per_unit(pane.width, pane.height)
        foot, barbs = (
            np.array([length / 2, side, high]),
            size * np.array([(0, 0, 0), (-0.5, 1, 0), (0.5, 1, 0)]),
        )
        tails = section.placed(foot + barbs)
        tip = tails[0] + 2 * size * section.axes[1]
        draw_segments(painter, pane, np.array([(tail, tip) for tail in tails]), QPen(_INK, 2))
        draw_caption(painter, pane, section.placed(np.array([0, 0, high])), "0")
