"""A large file while it is being read: a view of its own, which can be turned and zoomed meanwhile."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PySide6.QtWidgets import QWidget

from pointviewer.geometry.blocks import PointIndex
from pointviewer.geometry.level import usual_up
from pointviewer.gui.viewport import tints
from pointviewer.gui.viewport.camera import Camera
from pointviewer.gui.viewport.pointer import Pointer
from pointviewer.gui.viewport.scene import Pane, PointItem, position_attribute
from pointviewer.gui.viewport.view import Viewport
from pointviewer.labeling.glimpse import Glimpse


class FirstLook:
    """Shows a `Glimpse`, colored by height, in the look of the main viewport."""

    def __init__(self, path: Path, main: Viewport) -> None:
        self.glimpse = Glimpse(path)
        self.viewport: Viewport | None = None
        self._main, self._camera, self._angles = main, Camera(), (Camera.turn, Camera.elevation)
        self._shown: PointIndex | None = None

    def update(self) -> QWidget | None:
        """The view, once there is something to see."""
        if (index := self.glimpse.index) and index is not self._shown:
            if self.viewport is None:
                self.viewport = Viewport()
                self.viewport.appearance = replace(self._main.appearance)
                Pointer(self.viewport)
            self._show(index, self.viewport)
        return self.viewport

    def hand_over(self, index: PointIndex) -> None:
        """If the user has moved the view, the main one, which now shows `index`, goes on from there."""
        ours, theirs = self._camera, self._main.panes[0].camera
        if self._shown and self._was_moved and (index.scale == self._shown.scale).all():
            theirs.pivot = index.from_file(self._shown.to_file(ours.pivot))
            theirs.distance, theirs.turn, theirs.elevation = ours.distance, ours.turn, ours.elevation
            self._main.move_camera()

    @property
    def _was_moved(self) -> bool:
        return not self._camera.is_fitted or (self._camera.turn, self._camera.elevation) != self._angles

    def _show(self, index: PointIndex, viewport: Viewport) -> None:
        camera, before, self._shown = self._camera, self._shown, index
        if before:
            camera.shift(before.origin - index.origin)
        else:
            camera.up = usual_up(index)

        def heights(ranks: np.ndarray) -> np.ndarray:
            return index.positions[ranks] @ camera.up

        tint = tints.scale(index, heights, *tints.usual_range(heights(index.sample_ranks())))
        item = PointItem(index, position_attribute(index), tint=tint, diameters=(2.0, 4.0))
        viewport.show_panes([Pane(camera, [item])])
        if before is None or camera.is_fitted:
            viewport.fit()
