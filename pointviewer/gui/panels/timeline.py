"""The bar below the view of a sequence: where the user is, and how far each frame has come."""

from pathlib import Path

import numpy as np
from PySide6.QtCore import QEvent, QRectF, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QImage, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QSpinBox, QToolTip, QWidget

from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.annotate.folder import Folder
from pointviewer.gui.annotate.player import Player
from pointviewer.gui.annotate.tracks import TrackCommands
from pointviewer.gui.panels.files import MARKS
from pointviewer.gui.shell import theme
from pointviewer.gui.shell.dialogs import plain_label
from pointviewer.gui.shell.widgets import column, configured, row
from pointviewer.project.provenance import Status

# Where frames share a pixel, it shows the first of these that any of them has.
_STATUSES = [Status.UNLABELED, Status.PRELABELED, Status.BEGUN, Status.REVIEWED, None]
_COLORS = np.array(
    [QColor(MARKS[status][1] if status else "#408b98a5").rgba() for status in _STATUSES], np.uint32
)
_WORDS = {Status.PRELABELED: "carried or pre-labeled", None: "not known yet"}
_MARGIN, _BAND_TOP, _BAND_HEIGHT = 3, 8, 12


class Strip(QWidget):
    """All frames side by side. A drag scrubs, and one with Shift chooses a range."""

    scrubbed = Signal(int)
    range_chosen = Signal(int, int)  # the first frame and the count

    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(28)
        self.statuses = np.zeros(1, np.uint8)  # by frame, as places in _STATUSES
        self.frame, self.shown = 0, range(1)
        self.track: list[int] = []  # the frames that the chosen objects are in
        self.doubtful: list[int] = []
        self._anchor: int | None = None

    def x_of(self, frame: float) -> float:
        """Of its left edge."""
        return _MARGIN + (self.width() - 2 * _MARGIN) * frame / len(self.statuses)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            status = _STATUSES[self.statuses[frame := self._frame_at(event.x())]]
            text = f"Frame {frame}: {_WORDS.get(status, status)}\nShift+drag shows a range together"
            QToolTip.showText(event.globalPos(), text, self)
            return True
        return super().event(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        is_range = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        self._anchor = self._frame_at(event.position().x()) if is_range else None
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        frame = self._frame_at(event.position().x())
        if self._anchor is not None:
            self.shown = range(min(frame, self._anchor), max(frame, self._anchor) + 1)
        elif len(self.shown) > 1:  # a range takes long to read, so only its frame follows the drag
            start = min(frame, len(self.statuses) - len(self.shown))
            self.frame, self.shown = frame, range(start, start + len(self.shown))
        elif frame != self.frame:
            self.scrubbed.emit(frame)
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._anchor is not None:
            self.range_chosen.emit(self.shown.start, len(self.shown))
        else:
            self.scrubbed.emit(self._frame_at(event.position().x()))

    def paintEvent(self, event: QPaintEvent) -> None:
        width, count, ink = self.width() - 2 * _MARGIN, len(self.statuses), QColor(theme.current.ink)
        firsts = np.arange(width) * count // width
        colors = _COLORS[np.minimum.reduceat(self.statuses, firsts)]
        if width > 4 * count:
            colors[np.flatnonzero(np.diff(firsts))] = 0
        with QPainter(self) as painter:
            band = QImage(colors.data, width, 1, QImage.Format.Format_ARGB32)
            painter.drawImage(QRectF(_MARGIN, _BAND_TOP, width, _BAND_HEIGHT), band)
            for frames, color, top in ((self.track, ink, 24), (self.doubtful, QColor("#ff4a42"), 23)):
                for left in {round(self.x_of(frame)) for frame in frames}:
                    painter.fillRect(
                        QRectF(left, top, max(width / count + 0.5, 2), 3 + 2 * (24 - top)), color
                    )
            painter.setPen(QPen(ink, 2))
            painter.drawRect(self._span(self.shown.start, self.shown.stop, _BAND_TOP - 2, _BAND_HEIGHT + 4))
            painter.fillRect(self._span(self.frame, self.frame + 1, 1, 5), ink)

    def _span(self, start: int, stop: int, top: float, height: float) -> QRectF:
        return QRectF(self.x_of(start), top, max(self.x_of(stop) - self.x_of(start), 3), height)

    def _frame_at(self, x: float) -> int:
        count = len(self.statuses)
        return int(np.clip((x - _MARGIN) * count / (self.width() - 2 * _MARGIN), 0, count - 1))


class TimelineBar(QWidget):
    """Mirrors the playback. It shows only while there is one."""

    def __init__(self, editor: Editor, folder: Folder, player: Player, tracks: TrackCommands) -> None:
        super().__init__()
        self._editor, self._folder, self._tracks = editor, folder, tracks
        self._paths: list[Path] = []
        self.setMinimumWidth(240)  # in a small window the controls give way, and do not widen it
        self.strip = Strip()
        self.frame, self.count = (
            configured(
                QSpinBox(),
                keyboardTracking=False,
                maximumWidth=62,
                toolTip=tip,
                focusPolicy=Qt.FocusPolicy.ClickFocus,
            )
            for tip in ("The frame, counted from 0", "How many frames are shown and labeled together")
        )
        button, spacer = editor.actions.button, QWidget()
        self._find_poses, self._carry = button("find_poses"), button("carry")
        self._with_poses = [
            plain_label("showing", wrap=False),
            self.count,
            *(button(name, None) for name in ("many_frames", "ride_along", "hide_moving", "only_moving")),
        ]
        controls = row(
            *(button(name, None) for name in ("first_frame", "previous", "play", "next")),
            plain_label("Frame", wrap=False),
            self.frame,
            *self._with_poses,
            spacer,
            self._find_poses,
            self._carry,
            stretch=spacer,
        )
        layout = column(self, self.strip, controls)
        layout.setContentsMargins(4, 0, 4, 2)
        layout.setSpacing(0)
        self.strip.scrubbed.connect(player.go_soon)
        self.strip.range_chosen.connect(player.go_soon)
        for box in (self.frame, self.count):
            box.valueChanged.connect(lambda _: player.go_soon(self.frame.value(), self.count.value()))
            box.editingFinished.connect(editor.wants_keys)
        player.moved.connect(self._mirror)
        folder.updated.connect(self._mirror_statuses)
        for signal in (tracks.updated, editor.objects_chosen):
            signal.connect(self._mirror_tracks)
        self.hide()

    def _mirror(self) -> None:
        self.setVisible((playback := self._editor.playback) is not None)
        if playback is None:
            return
        if playback.sequence.paths is not self._paths:
            self._paths = playback.sequence.paths
            self._mirror_statuses()
        for box, least, most, value in (
            (self.frame, 0, len(self._paths) - 1, playback.frame),
            (self.count, 1, playback.max_count, len(playback.shown)),
        ):
            with QSignalBlocker(box):
                box.setRange(least, most)
                box.setValue(value)
        for widget in (*self._with_poses, self._carry):
            widget.setVisible(not playback.no_poses)
        self._find_poses.setVisible(bool(playback.no_poses))
        self.strip.frame, self.strip.shown = playback.frame, playback.shown
        self.strip.update()

    def _mirror_tracks(self) -> None:
        self.strip.track = [frame for track in self._tracks.chosen for frame in track.places]
        self.strip.doubtful = [frame for track in self._tracks.chosen for frame in track.doubts]
        self.strip.update()

    def _mirror_statuses(self) -> None:
        if self._editor.playback and self._paths:
            statuses = map(self._folder.status_of, self._paths)
            self.strip.statuses = np.array([*map(_STATUSES.index, statuses)], np.uint8)
            self.strip.update()
