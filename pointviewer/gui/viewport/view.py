"""The widget that shows panes of points, and keeps refining them while the camera rests."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from pyqtgraph.opengl import GLViewWidget
from PySide6.QtCore import QPointF, Qt, QVariantAnimation, Signal
from PySide6.QtGui import QColor, QImage, QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from pointviewer.gui.shell.widgets import timer
from pointviewer.gui.viewport.camera import Camera, distance_showing
from pointviewer.gui.viewport.overlay import Overlay
from pointviewer.gui.viewport.renderer import Appearance, Renderer
from pointviewer.gui.viewport.scales import AXIS_MARGINS
from pointviewer.gui.viewport.scene import Pane, PointItem
from pointviewer.selection.outlines import Pixel

PROFILE_GAP = 32  # pixels between the 3D view and the profile, for the profile's controls
PROFILE_SAMPLE = 300_000  # points near a section that it is framed by
_REST_MILLISECONDS = 60  # the camera counts as resting after this long
_SECONDS_BETWEEN_PREVIEWS = 0.4


@dataclass
class Hit:
    """The point under the cursor."""

    pane: Pane
    item: PointItem
    rank: int


class Viewport(GLViewWidget):
    """3D panes side by side, and below them the profile if there is one."""

    camera_moved = Signal()
    laid_out = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.appearance = Appearance()
        self.panes: list[Pane] = []
        self.renderer: Renderer | None = None
        self.complete = False
        # While the user waits for a worker, refining would only fight it for the interpreter.
        self.must_wait: Callable[[], bool] = lambda: False
        self.overlay = Overlay(self)
        self.setMouseTracking(True)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self.setMinimumSize(240, 180)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._presented_at = 0.0
        self._split = 0.56  # the 3D view's share of the height, above a profile
        self._fitted: tuple[list[tuple], tuple[int, int]] = ([], (0, 0))
        self._size_3d = self._profile_size = (0.0, 0.0)
        self._refiner = timer(self, 0, self._refine)
        self._flight = QVariantAnimation(self, startValue=0.0, endValue=1.0, duration=350)
        self._flight.valueChanged.connect(self._fly)
        self._route = np.zeros((2, 4))  # pivot and distance, before and after

    @property
    def profile(self) -> Pane | None:
        """It is the last of the panes."""
        return self.panes[-1] if self.panes and self.panes[-1].section else None

    @property
    def panes_3d(self) -> list[Pane]:
        return [pane for pane in self.panes if not pane.section]

    def cameras(self) -> list[Camera]:
        """Those that turn."""
        return list(dict.fromkeys(pane.camera for pane in self.panes_3d))

    def show_profile(self, pane: Pane | None) -> None:
        """Unlike `show_panes`, this keeps what has been drawn of the 3D view."""
        self.panes = self.overlay.panes = [*self.panes_3d, pane] if pane else self.panes_3d
        self._lay_out()
        self.move_camera()

    def split_at(self, y: float) -> None:
        self._split = float(np.clip(y / self.height(), 0.15, 0.8))
        self._lay_out()
        self.move_camera()

    def show_panes(self, panes: list[Pane]) -> None:
        self.panes = self.overlay.panes = panes
        self._lay_out()
        self.restart()

    def set_backdrop(self, background: QColor, dim: QColor, ink: QColor) -> None:
        self.appearance.background = (background.redF(), background.greenF(), background.blueF())
        self.appearance.dim_color = (dim.redF(), dim.greenF(), dim.blueF())
        self.overlay.ink, self.overlay.veil = ink, QColor.fromRgbF(*self.appearance.background, 0.8)
        self.restart()

    def restart(self) -> None:
        """Draw the picture anew, because something other than the camera has changed."""
        if self.renderer:
            self.renderer.restart()
        self.redraw()

    def redraw(self) -> None:
        self.complete = False
        self._refiner.stop()
        self.update()
        self.overlay.update()

    def move_camera(self) -> None:
        """Call after changing a camera. It ends a flight, which would take the camera back."""
        self._flight.stop()
        self.redraw()
        self.camera_moved.emit()

    @contextmanager
    def holding_still(self) -> Iterator[None]:
        """The cloud stays where it is on the screen, while the view is moved or made narrower."""
        middle, width = self.mapToGlobal(self.rect().center()).x(), self.width()
        fitted, self._fitted = self._fitted, ([], (0, 0))
        yield
        if self.width() == width:
            self._fitted = fitted
            return
        for camera in self.cameras():
            camera.pan(middle - self.mapToGlobal(self.rect().center()).x(), 0, *self._pane_size())
        self.move_camera()

    def fit(self) -> None:
        self.fit_profile()
        self._fit_3d()

    def fit_profile(self) -> None:
        if pane := self.profile:
            pane.camera.fit(pane.visible_sample(PROFILE_SAMPLE), pane.width, pane.height)

    def _fit_3d(self) -> None:
        for camera in self.cameras():
            pane = next(pane for pane in self.panes if pane.camera is camera)
            camera.fit(pane.visible_sample(), pane.width, pane.height)
        self._fitted = ([camera.state() for camera in self.cameras()], self._pane_size())
        self.move_camera()

    def fly_to(self, center: np.ndarray, radius: float) -> None:
        camera = self.panes[0].camera
        self._flight.stop()
        self._fitted = ([], (0, 0))
        self._route = np.array([[*camera.pivot, camera.distance], [*center, distance_showing(radius)]])
        self._flight.start()

    def locate(self, position: QPointF, pane: Pane | None = None) -> tuple[Pane, Pixel]:
        """The pane under a mouse position, unless one is given, and the position within it."""
        if pane is None:
            row = [self.profile] if self.profile and position.y() >= self.panes[0].height else self.panes_3d
            pane = row[int(np.clip(position.x() // row[0].width, 0, len(row) - 1))]
        return pane, (position.x() - pane.left, position.y() - pane.top)

    def pick(self, position: QPointF) -> Hit | None:
        if not self.panes:
            return None
        pane, pixel = self.locate(position)
        hits = [
            Hit(pane, item, rank)
            for item in pane.items
            if (rank := self._pick(pane, item, pixel)) is not None
        ]
        return min(hits, key=lambda hit: hit.item.in_scene(hit.rank) @ pane.camera.axes()[2], default=None)

    def finish_picture(self) -> None:
        self.repaint()
        while self.renderer and not self.complete:
            self._advance()

    def screenshot(self) -> QImage:
        self.finish_picture()
        return self.grab().toImage()

    def initializeGL(self) -> None:
        super().initializeGL()
        self.renderer = Renderer(self.appearance)

    def paintGL(self) -> None:
        assert self.renderer is not None
        # The very first points make the driver compile its shaders, which gets a turn of its own.
        if self._presented_at:
            self.complete = self.renderer.advance(self.panes, self.devicePixelRatioF())
        self.default_vao.bind()
        self.renderer.present(
            self.panes, self.height(), self.devicePixelRatioF(), self.defaultFramebufferObject()
        )
        self._presented_at = time.perf_counter()
        if not self.complete and not self._refiner.isActive():
            self._refiner.start(_REST_MILLISECONDS)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.overlay.resize(self.size())
        self._lay_out()
        super().resizeEvent(event)

    # pyqtgraph orbits on the arrow keys; here they step through the files.
    def keyPressEvent(self, event: QKeyEvent) -> None:
        QWidget.keyPressEvent(self, event)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        QWidget.keyReleaseEvent(self, event)

    def _pick(self, pane: Pane, item: PointItem, pixel: Pixel) -> int | None:
        selector = pane.selector(item)
        size, least, most = self.appearance.diameter(item, 1.0)
        return selector.pick(
            pixel, lambda depth: (size * selector.projection.pixels_per_unit(depth)).clip(least, most) / 2
        )

    def _lay_out(self) -> None:
        for place, pane in enumerate(self.panes_3d):
            pane.width, pane.height = self._pane_size()
            pane.left = place * pane.width
        if profile := self.profile:
            profile.left, profile.top = AXIS_MARGINS[0], self.panes[0].height + PROFILE_GAP
            profile.width = max(1, self.width() - profile.left)
            profile.height = max(1, self.height() - profile.top - AXIS_MARGINS[1])
            if profile.camera.is_fitted and self._profile_size != (profile.width, profile.height):
                self.fit_profile()
            self._profile_size = profile.width, profile.height
        # A view that was fitted, and has not been moved since, stays fitted when its pane changes size.
        states, size = self._fitted
        if (
            self.panes
            and size != self._pane_size()
            and states == [camera.state() for camera in self.cameras()]
        ):
            self._fit_3d()
        if self._size_3d != self._pane_size():  # then the points lie at other pixels
            self._size_3d = self._pane_size()
            self.camera_moved.emit()
        self.laid_out.emit()

    def _pane_size(self) -> tuple[int, int]:
        height = round(self.height() * self._split) if self.profile else self.height()
        return max(1, self.width() // max(1, len(self.panes_3d))), max(1, height)

    def _advance(self) -> None:
        assert self.renderer is not None
        self.makeCurrent()
        self.complete = self.renderer.advance(self.panes, self.devicePixelRatioF())
        self.doneCurrent()

    def _refine(self) -> None:
        """One short step, so that any input gets its turn in between."""
        if self.must_wait():
            return self._refiner.start(_REST_MILLISECONDS)
        self._advance()
        if self.complete or time.perf_counter() - self._presented_at > _SECONDS_BETWEEN_PREVIEWS:
            self.update()
        if not self.complete:
            self._refiner.start(0)

    def _fly(self, share: float) -> None:
        if self.panes:
            eased = share * share * (3 - 2 * share)
            place = self._route[0] + (self._route[1] - self._route[0]) * eased
            self.panes[0].camera.pivot, self.panes[0].camera.distance = place[:3], float(place[3])
            self.redraw()
            self.camera_moved.emit()
