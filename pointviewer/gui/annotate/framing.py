"""Which way is up, and what a newly opened file is seen from: its own view, or the folder's."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PySide6.QtCore import QTimer

from pointviewer.geometry.level import axis_vector, lies_on_floor, usual_up
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.shell.settings import settings
from pointviewer.gui.viewport.camera import Camera
from pointviewer.gui.viewport.view import Viewport
from pointviewer.labeling.carrying import Passage, carry_limits, passage, passage_by_poses
from pointviewer.labeling.document import Document
from pointviewer.selection.volumes import Section

_Floor = tuple[np.ndarray, np.ndarray]  # a position on it, and the direction up


class Framing:
    """Owns the 3D view's camera, and keeps the document's up direction."""

    def __init__(self, editor: Editor, viewport: Viewport) -> None:
        self._editor, self._viewport = editor, viewport
        self.camera = Camera()
        self._floors: dict[Path, _Floor] = {}  # in the file's coordinates
        editor.actions.about_to_run.connect(self._note_axis)

    def orient(self) -> None:
        """Bring the camera and the document in line with the View menu, or with the leveled floor."""
        actions = self._editor.actions
        self.camera.perspective = not actions["orthographic"].isChecked()
        if not self._editor.is_open:
            return
        document, axis = self._editor.document, actions.choice("up")
        floor, up = self._floors.get(document.path) or (
            None,
            usual_up(document.index) if axis == "auto" else axis_vector(axis),
        )
        if not np.array_equal(up, document.up) and (floor is not None or document.floor is not None):
            document.clip = None  # it stood on the old floor
        document.floor = None if floor is None else document.index.from_file(floor)
        self.camera.up = document.up = up

    def level(self, floor: _Floor | None) -> None:
        """To a floor, or with None to the up axis again."""
        self._keep_floor(floor and (self._editor.document.index.to_file(floor[0]), floor[1]))
        self.orient()
        self._editor.restyled.emit()
        self._viewport.fit()

    def start_folder(self, is_first: bool) -> None:
        """An up axis that was chosen in the empty window holds for the first."""
        actions, fresh = self._editor.actions, Camera()
        self.camera.turn, self.camera.elevation = fresh.turn, fresh.elevation
        if not is_first or actions.choice("up") == "auto":
            axis = _axes_by_folder().get(str(self._editor.project.folder), "auto")
            actions[f"up:{axis}"].setChecked(True)
        self._recall_floor()
        self.orient()

    def follow(self, old: Document) -> Passage | None:
        """Take over what still makes sense from the file that was on show."""
        new, rides = self._editor.document, self._editor.actions["ride_along"].isChecked()
        axes, up = self.camera.axes(), self.camera.up
        self._recall_floor()
        if (
            (floor := self._floors.get(old.path))
            and len(new.index)
            and lies_on_floor(new.index, new.index.from_file(floor[0]), floor[1])
        ):
            self._floors.setdefault(new.path, floor)
        self.orient()
        way = passage_by_poses(old, new, self.camera.pivot, rides) or passage(old, new)
        if way and way.motion is not None:
            if not rides:  # then the car's pitching must not shake the world
                self.camera.up = way.motion[:3, :3] @ up
            self.camera.look_along(axes @ way.motion[:3, :3].T)
        if (remarks := carry_limits(old, new, way)) and not new.scan.notes:
            # Later, since opening a file clears the status bar.
            QTimer.singleShot(0, self._editor, lambda: self._editor.said.emit(" ".join(remarks)))
        return way

    def frame(self, way: Passage | None, is_same_cloud: bool) -> None:
        """Once the new file is shown: keep the zoom, but frame all if all was framed, and never nothing."""
        camera, pane = self.camera, self._viewport.panes[0]
        if way is None or (camera.is_fitted and self._editor.document.is_shape and not is_same_cloud):
            return self._viewport.fit()
        camera.shift(way.shift)
        if way.motion is not None:
            return self._viewport.move_camera()
        points = pane.visible_sample(200_000)
        offsets = camera.off_center(points, pane.width, pane.height)
        if len(points) and not is_same_cloud:
            # A sequence's frames differ a little at their rims, and fitting each would shake the picture.
            if camera.is_fitted and (not way.same_place or np.mean(offsets > 1) > 0.01):
                return self._viewport.fit()
            if offsets.min() > 0.8:
                camera.pivot = points[np.linalg.norm(points - camera.pivot, axis=1).argmin()]
        self._viewport.move_camera()

    def _keep_floor(self, floor: _Floor | None) -> None:
        """Also for the next run, with the count of points to tell another cloud of that name by."""
        document, stored = self._editor.document, _floors_by_file()
        self._floors.pop(document.path, None)
        stored.pop(str(document.path), None)
        if floor:
            self._floors[document.path] = floor
            stored[str(document.path)] = [len(document.cloud), *np.ravel(floor).tolist()]
        settings().setValue("floors", stored)

    def _recall_floor(self) -> None:
        document = self._editor.document
        count, *numbers = _floors_by_file().get(str(document.path), [None])
        if count == len(document.cloud):
            self._floors.setdefault(document.path, (np.array(numbers[:3]), np.array(numbers[3:])))

    def _note_axis(self, command: str) -> None:
        group, _, axis = command.partition(":")
        if group == "up" and self._editor.is_open:
            self._keep_floor(None)
            settings().setValue("up_axes", _axes_by_folder() | {str(self._editor.project.folder): axis})


def carried_section(section: Section | None, way: Passage | None) -> Section | None:
    """A profile stays open over clouds of one place."""
    if section and way and way.same_place:
        return replace(section, start=way.of(section.start), end=way.of(section.end))
    return None


def _floors_by_file() -> dict[str, list]:
    return settings().value("floors", {})  # type: ignore[return-value]


def _axes_by_folder() -> dict[str, str]:
    return settings().value("up_axes", {})  # type: ignore[return-value]
