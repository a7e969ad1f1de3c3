"""Stepping, playing and scrubbing through a sequence, and showing a range of its frames together."""

from contextlib import suppress
from functools import partial

import numpy as np
from PySide6.QtCore import QLineF, QObject, QPointF, Signal
from PySide6.QtGui import QColor, QPainter, QPen

from pointviewer.errors import PointViewerError
from pointviewer.geometry.rigid import move
from pointviewer.gui.annotate.editor import ASSIST, Editor
from pointviewer.gui.shell.dialogs import reporting
from pointviewer.gui.viewport.scene import Pane
from pointviewer.gui.viewport.view import Viewport
from pointviewer.labeling.playback import Playback

_READ_AHEAD = "frames ahead"
_FRAME_MILLISECONDS = 100  # as most scanners turn
_INSTANT_POINTS = 400_000  # a frame of fewer is read without a worker
_PATH_COLOR, _PATH_CORNERS = QColor("#ff5fa2"), 600


class Player(QObject):
    """Moves the Editor's `playback`, and shows what that comes to."""

    moved = Signal()  # another frame, range or sequence, or none any more

    def __init__(self, editor: Editor, viewport: Viewport) -> None:
        super().__init__(viewport)
        self._editor, self._viewport = editor, viewport
        self._path = np.empty((0, 3))
        self._direction, self._last_count = 1, 0
        self._wanted: tuple[int, int] | None = None
        self._catching_up = editor.jobs.timer(0, self._catch_up)
        self._reading = editor.jobs.timer(_FRAME_MILLISECONDS, self._read_ahead)
        self._playing = editor.jobs.timer(_FRAME_MILLISECONDS, self._play_on)
        editor.bind("play", self._play, self.no_sequence)
        editor.bind("first_frame", lambda: self.go(0), self.no_sequence)
        editor.bind("last_frame", lambda: self.go(len(self.playback.sequence)), self.no_sequence)
        editor.bind("back_ten", partial(self.step, -10), self.no_sequence)
        editor.bind("ahead_ten", partial(self.step, +10), self.no_sequence)
        editor.bind("many_frames", self._switch_count, self.no_poses)
        editor.bind("ride_along", lambda: None, self.no_poses)
        editor.bind("show_path", viewport.overlay.update, self.no_poses)
        editor.actions.about_to_run.connect(lambda name: None if name == "play" else self.pause())
        editor.stepped.connect(reporting()(self._show_step))
        viewport.overlay.decorations.append(self._draw_path)
        # Once the picture is there, since a worker would compete with the drawing.
        viewport.frameSwapped.connect(lambda: self._reading.isActive() and self._reading.start(0))

    @property
    def playback(self) -> Playback:
        assert self._editor.playback is not None
        return self._editor.playback

    def no_sequence(self) -> str | None:
        return None if self._editor.playback else "Open a sequence of frames first."

    def no_poses(self) -> str | None:
        return self.no_sequence() or ("Find the poses first." if self.playback.no_poses else None)

    def start(self, playback: Playback | None) -> None:
        """Its document is the one that the Editor shows, or is about to."""
        self.pause()
        self._editor.jobs.cancel(_READ_AHEAD)
        self._editor.playback, self._wanted, self._last_count = playback, None, 0
        self.take_poses()
        if playback and (pane := self._viewport.panes[0]).camera.is_fitted and not playback.document.is_shape:
            # A scanner's few far points would make all else tiny.
            points = pane.visible_sample()
            ranges = np.linalg.norm(points, axis=1)
            pane.camera.fit(points[ranges <= np.quantile(np.r_[ranges, 0], 0.9)], pane.width, pane.height)
            self._viewport.move_camera()

    def take_poses(self) -> None:
        self._path = np.empty((0, 3))
        if not self.no_poses():
            with suppress(PointViewerError):  # a damaged frame says so when it is shown
                self._path = self.playback.sequence.sensor_path()
        self._viewport.overlay.update()
        self._note_move()

    def step(self, frames: int) -> None:
        self.go(self.playback.frame + frames)

    def go(self, frame: int, count: int | None = None, anew: bool = False) -> None:
        """Without a `count`, as many frames are shown as now."""
        editor, playback = self._editor, self.playback
        editor.jobs.finish(ASSIST)
        frame, count = int(np.clip(frame, 0, len(playback.sequence) - 1)), count or len(playback.shown)
        self._direction, old = -1 if frame < playback.frame else 1, playback.document
        go = partial(playback.go, frame, count, anew=anew)
        try:
            is_instant = count == 1 and (playback.is_ready(frame) or playback.frame_points < _INSTANT_POINTS)
            if is_instant or (playback.span(frame, count) == playback.shown and not anew):
                go()
            else:
                editor.jobs.wait("Reading the frames", go)
            if playback.document is not old:
                chosen = editor.chosen_objects
                editor.show(playback.document)
                if chosen:
                    editor.choose_objects(chosen)
            self._viewport.overlay.update()
        finally:
            self._note_move()

    def go_soon(self, frame: int, count: int | None = None) -> None:
        """For a drag, of whose many places only the latest matters."""
        self.pause()
        self._wanted = frame, count or len(self.playback.shown)
        self._catching_up.start()

    def pause(self) -> None:
        self._playing.stop()
        self._editor.actions["play"].setChecked(False)

    def _note_move(self) -> None:
        playback = self._editor.playback
        self._editor.actions["many_frames"].setChecked(bool(playback and len(playback.shown) > 1))
        self._editor.actions.refresh_soon()
        if playback:
            self._reading.start()
        self.moved.emit()

    def _catch_up(self) -> None:
        if self._wanted and self._editor.playback:
            wanted, self._wanted = self._wanted, None
            self.go(*wanted)

    def _read_ahead(self) -> None:
        jobs, playback = self._editor.jobs, self._editor.playback
        if playback and len(playback.shown) == 1 and not jobs.active(_READ_AHEAD):
            jobs.start(
                _READ_AHEAD, "Reading ahead", partial(playback.read_ahead, self._direction), lambda _: None
            )

    def _play(self) -> None:
        if self._editor.actions["play"].isChecked():
            is_at_end = self.playback.frame == len(self.playback.sequence) - 1
            self.go(0 if is_at_end else self.playback.frame, 1)
            self._playing.start()
        else:
            self.pause()

    def _play_on(self) -> None:
        self._playing.start()
        frame = self.playback.frame + 1
        try:
            self.go(frame)
        finally:
            if self.playback.frame != frame or frame == len(self.playback.sequence) - 1:
                self.pause()

    def _switch_count(self) -> None:
        playback = self.playback
        if len(playback.shown) > 1:
            self._last_count = len(playback.shown)
            self.go(playback.frame, 1)
        else:
            self.go(playback.frame, self._last_count or min(100, playback.max_count))
            self._editor.said.emit("The tools now label all these frames. D hides what moves.")

    def _show_step(self, paths: set) -> None:
        """What is undone or redone must not happen out of sight."""
        if playback := self._editor.playback:
            frames = [frame for frame in map(playback.sequence.frame_of, paths) if frame is not None]
            if frames and not any(frame in playback.shown for frame in frames):
                self.go(min(frames))

    def _draw_path(self, painter: QPainter, pane: Pane) -> None:
        editor = self._editor
        if not len(self._path) or pane.section or not editor.actions["show_path"].isChecked():
            return
        if not editor.is_open or (placement := editor.document.placement) is None:
            return
        sensor = placement.sensor[:3, 3]
        # Every corner near the sensor, and ever fewer of those far along the path.
        nearest = np.linalg.norm(self._path - sensor, axis=1).argmin()
        steps = np.geomspace(1, len(self._path), _PATH_CORNERS // 2).astype(int)
        corners = np.unique(np.clip(nearest + np.r_[-steps, 0, steps], 0, len(self._path) - 1))
        places = move(np.vstack([self._path[corners], sensor]), np.linalg.inv(placement.points))
        pixels = np.column_stack(pane.projection().project(places - editor.document.index.origin)[:2])
        lines = np.hstack([pixels[:-2], pixels[1:-1]])
        painter.setPen(QPen(_PATH_COLOR, 2))
        painter.drawLines([QLineF(*ends) for ends in lines[np.abs(lines).max(axis=1) < 1e5].tolist()])
        painter.setBrush(QColor("white"))
        painter.drawEllipse(QPointF(*pixels[-1]), 4, 4)
