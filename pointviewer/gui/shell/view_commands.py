"""The View menu's commands, which act on the viewport of whichever tab is in front."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QBuffer
from PySide6.QtGui import QColor

from pointviewer.formats.safe_write import safe_write
from pointviewer.gui.shell import dialogs, theme
from pointviewer.gui.shell.actions import Actions
from pointviewer.gui.shell.settings import settings
from pointviewer.gui.viewport.camera import STANDARD_VIEWS
from pointviewer.gui.viewport.view import Viewport

_POINT_STEP = 1.2


class ViewCommands:
    """The commands of the camera and the look, for whichever tab is in front."""

    def __init__(self, actions: Actions, viewports: dict[str, Viewport], restyle: Callable[[], None]) -> None:
        self._actions, self._viewports = actions, viewports
        self._point_scale: float = settings().value("point_scale", 1.0, float)  # type: ignore[assignment]
        actions.bind("fit", lambda: self._viewport.fit(), self._empty)
        actions.bind("screenshot", self._save_screenshot, self._empty)
        for side, angles in STANDARD_VIEWS.items():
            actions.bind(f"look_{side}", partial(self._look, *angles), self._empty)
        actions.bind("larger_points", partial(self._scale_points, _POINT_STEP), self._empty)
        actions.bind("smaller_points", partial(self._scale_points, 1 / _POINT_STEP), self._empty)
        actions.bind("lighting", self.apply_appearance)
        for name in ("up", "orthographic", "safe_colors"):
            actions.bind(name, restyle)

    def apply_appearance(self) -> None:
        for viewport in self._viewports.values():
            viewport.appearance.point_scale = self._point_scale
            viewport.appearance.lighting = self._actions["lighting"].isChecked()
            viewport.set_backdrop(
                QColor(theme.current.backdrop), QColor(theme.current.dim), QColor(theme.current.ink)
            )

    @property
    def _viewport(self) -> Viewport:
        return self._viewports[self._actions.tab]

    def _empty(self) -> str | None:
        return None if self._viewport.panes else "Open a cloud first."

    def _look(self, turn: float, elevation: float) -> None:
        for camera in self._viewport.cameras():
            camera.turn, camera.elevation = turn, elevation
        self._viewport.fit()

    def _scale_points(self, factor: float) -> None:
        self._point_scale = min(max(self._point_scale * factor, _POINT_STEP**-6), _POINT_STEP**9)
        settings().setValue("point_scale", self._point_scale)
        self.apply_appearance()

    def _save_screenshot(self) -> None:
        path = dialogs.choose_new_file("Save Screenshot", ["Pictures (*.png *.jpg)"], Path("screenshot.png"))
        encoded = QBuffer()
        self._viewport.screenshot().save(
            encoded, "JPG" if path.suffix.lower() in (".jpg", ".jpeg") else "PNG"
        )  # type: ignore[call-overload]
        with safe_write(path) as stream:
            stream.write(encoded.data().data())
