"""The part of a display that keeps its profile."""

from PySide6.QtCore import QObject, Signal

from pointviewer.gui.viewport.camera import Camera, ProfileCamera
from pointviewer.gui.viewport.scene import Pane
from pointviewer.gui.viewport.view import PROFILE_SAMPLE, Viewport
from pointviewer.selection.volumes import Section

# A slab's points lie behind each other, and large ones would blur its outline.
_PROFILE_DIAMETERS = (2.5, 5.0)


class SectionDisplay(QObject):
    """Opens, moves and closes the profile below a 3D view. A subclass says what is in it."""

    folder_started = Signal()
    camera: Camera

    def __init__(self, viewport: Viewport) -> None:
        super().__init__(viewport)
        self.viewport = viewport
        self.section_rise = (0.0, 0.0)  # how far above its start the profile's points begin and end
        self._profile_camera: ProfileCamera | None = None

    @property
    def section(self) -> Section | None:
        return self._profile_camera.section if self._profile_camera else None

    def show_section(self, section: Section | None, anew: bool = False) -> None:
        """Unless `anew`, it is parallel to the last, and keeps its zoom."""
        old, self._profile_camera = self._profile_camera, ProfileCamera(section=section) if section else None
        pane = self._profile_pane()
        self.viewport.show_profile(pane)
        if pane and section:
            points = pane.visible_sample(PROFILE_SAMPLE)
            self.section_rise = section.rise(points)
            pane.title = "" if len(points) else "No visible points lie in this profile"
            if old and not anew:
                pane.camera = self._profile_camera = old
                old.move_to(section, points, pane.width, pane.height)
            else:
                pane.camera.fit(points, pane.width, pane.height)

    def _pane_within(self, section: Section) -> Pane:
        raise NotImplementedError

    def _profile_pane(self) -> Pane | None:
        if (camera := self._profile_camera) is None:
            return None
        pane = self._pane_within(camera.section)
        pane.camera, pane.title, pane.has_scale_bar = camera, "", False
        for item in pane.items:
            item.diameters = _PROFILE_DIAMETERS
        return pane
