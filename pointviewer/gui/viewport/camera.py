"""A turntable camera. It is plain state: several panes may share one."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from pointviewer.geometry.level import axis_vector, level_frame
from pointviewer.selection.outlines import Pixel
from pointviewer.selection.projection import Projection
from pointviewer.selection.volumes import Section

# (turn, elevation) in degrees. "Front" looks at the side that faces +X.
STANDARD_VIEWS = {
    "front": (0, 0),
    "back": (180, 0),
    "left": (90, 0),
    "right": (-90, 0),
    "top": (-90, 90),
    "bottom": (-90, -90),
}
_HALF_ANGLE = np.tan(np.radians(20))  # of the field of view, across the pane's shorter side


@dataclass(eq=False)
class Camera:
    """Looks at `pivot` from `distance`, turned and raised by angles in degrees."""

    pivot: np.ndarray = field(default_factory=lambda: np.zeros(3))
    distance: float = 3.0
    turn: float = -50.0
    elevation: float = 30.0
    up: np.ndarray = field(default_factory=lambda: axis_vector("+z"))
    perspective: bool = True
    scene_radius: float = 1.0
    _fitted: tuple = ()

    @property
    def is_fitted(self) -> bool:
        """Neither zoomed nor panned since it framed the cloud."""
        return self._fitted == (*self.pivot, self.distance)

    def pixels_per_unit(self, width: float, height: float) -> float:
        """As far away as the pivot."""
        return min(width, height) / 2 / _HALF_ANGLE / self.distance

    def axes(self) -> np.ndarray:
        """(3, 3): the directions right, down and away, as rows."""
        return _axes(self.turn, self.elevation, *self.up).copy()

    def look_along(self, axes: np.ndarray) -> None:
        """Turn so that these (3, 3) are the camera's `axes`, as far as `up` allows."""
        front, level = level_frame(self.up)[int(np.abs(self.up).argmax() == 0)], np.cross(axes[0], self.up)
        self.turn = float(np.degrees(np.arctan2(level @ np.cross(self.up, front), level @ front)))
        self.elevation = float(np.degrees(np.arcsin(np.clip(-axes[2] @ self.up, -1, 1))))

    def projection(self, width: float, height: float, placement: np.ndarray | None = None) -> Projection:
        """For a pane of this size, and a cloud that `placement` (4, 4) moves into the scene."""
        to_eye = np.eye(4)
        to_eye[:3, :3] = self.axes()
        to_eye[:3, 3] = (0, 0, self.distance) - to_eye[:3, :3] @ self.pivot
        focal = self.pixels_per_unit(width, height) * (self.distance if self.perspective else 1)
        to_eye = to_eye if placement is None else to_eye @ placement
        return Projection(to_eye, width, height, focal, self.perspective, self.distance / 500)

    def state(self) -> tuple:
        """Equal for two cameras that show the same picture."""
        return (*self.pivot, self.distance, self.turn, self.elevation, *self.up, self.perspective)

    def orbit(self, right: float, down: float) -> None:
        self.turn -= 0.4 * right
        self.elevation = float(np.clip(self.elevation + 0.4 * down, -90, 90))

    def pan(self, right: float, down: float, width: float, height: float) -> None:
        self.pivot = self.pivot - self._across(right, down, width, height)

    def point_at(self, pixel: Pixel, width: float, height: float) -> np.ndarray:
        """The point under `pixel` that is as deep as the pivot."""
        return self.pivot + self._across(pixel[0] - width / 2, pixel[1] - height / 2, width, height)

    def level_with(self, point: np.ndarray, pixel: Pixel, width: float, height: float) -> np.ndarray:
        """The place under `pixel` that is as high as `point`; seen from the side, as deep as the pivot."""
        spot, away = self.point_at(pixel, width, height), self.axes()[2]
        ray = spot - self.pivot + away * self.distance if self.perspective else away * self.distance
        if abs(ray @ self.up) < 0.1 * self.distance:
            return spot
        steps = (point - spot) @ self.up / (ray @ self.up)
        return spot if self.perspective and steps <= -1 else spot + steps * ray

    def zoom(self, factor: float, anchor: np.ndarray) -> None:
        """Scale the distance, keeping `anchor` where it is on the screen."""
        distance = float(np.clip(self.distance * factor, self.scene_radius * 1e-5, self.scene_radius * 1e3))
        self.pivot = anchor + (self.pivot - anchor) * distance / self.distance
        self.distance = distance

    def fit(self, points: np.ndarray, width: float, height: float) -> None:
        """Frame (N, 3) points from the present direction. A few strays far from the rest are left out."""
        if not len(points):
            return
        low, high = np.quantile(points, [0.002, 0.998], axis=0)
        slack = np.max(high - low) / 2
        kept = points[((points >= low - slack) & (points <= high + slack)).all(axis=1)].astype(float)
        self.pivot = (kept.min(0) + kept.max(0)) / 2
        right, down, away = self.axes() @ (kept - self.pivot).T
        self.scene_radius = float(np.linalg.norm(np.ptp(kept, axis=0))) / 2 or 1.0
        needed = np.maximum(abs(right) / width, abs(down) / height) * min(width, height) / _HALF_ANGLE * 1.12
        self.distance = max(float(np.max(needed - away * self.perspective)), self.scene_radius)
        self._fitted = (*self.pivot, self.distance)

    def shift(self, step: np.ndarray) -> None:
        """Along with the scene, so that a fitted view stays one."""
        was_fitted, self.pivot = self.is_fitted, self.pivot + step
        if was_fitted:
            self._fitted = (*self.pivot, self.distance)

    def off_center(self, points: np.ndarray, width: float, height: float) -> np.ndarray:
        """(N,) for (N, 3) points: 0 in the middle of the picture, 1 at its edge, and more outside."""
        x, y, _ = self.projection(width, height).project(points)
        return np.maximum(abs(2 * x / width - 1), abs(2 * y / height - 1))

    def _across(self, right: float, down: float, width: float, height: float) -> np.ndarray:
        return (right, down, 0) @ self.axes() / self.pixels_per_unit(width, height)


@dataclass(eq=False, kw_only=True)
class ProfileCamera(Camera):
    """Looks squarely at a section, and cannot turn. Its distance is the length that the pane spans."""

    section: Section
    perspective: bool = False

    def axes(self) -> np.ndarray:
        along, ahead, up = self.section.axes
        return np.array([along, -up, ahead])

    def pixels_per_unit(self, width: float, height: float) -> float:
        return width / self.distance

    def fit(self, points: np.ndarray, width: float, height: float) -> None:
        """The whole length of the section, and the heights of these points in it."""
        low, high = self.section.rise(points)
        self.pivot = self.section.placed(np.array([self.section.length / 2, 0, (low + high) / 2]))
        self.distance = max(1.03 * self.section.length, 1.12 * (high - low) * width / height)
        self.scene_radius = max(self.distance, self.section.width)
        self._fitted = (*self.pivot, self.distance)

    def move_to(self, section: Section, points: np.ndarray, width: float, height: float) -> None:
        """To a parallel section with these points. The picture shifts only if it would lose them."""
        self.shift(section.start - self.section.start)
        self.section, self.scene_radius = section, max(self.scene_radius, section.width)
        along, _, rise = (section.local(points) - section.local(self.pivot)).T
        reach = np.array([width, height]) / 2 / self.pixels_per_unit(width, height)
        rise = rise[np.abs(along) <= reach[0]]
        if self.is_fitted:
            if (np.abs(rise) > reach[1]).any():
                self.fit(points, width, height)
        elif len(rise) and (np.abs(rise) > reach[1]).all():
            self.pivot = self.pivot + rise[np.abs(rise).argmin()] * section.up


@lru_cache(maxsize=8)  # a frame asks many times
def _axes(turn: float, elevation: float, *upward: float) -> np.ndarray:
    up = np.array(upward)
    front = level_frame(up)[int(np.abs(up).argmax() == 0)]
    turn, elevation = np.radians([turn, elevation])
    level = np.cos(turn) * front + np.sin(turn) * np.cross(up, front)
    away = -np.cos(elevation) * level - np.sin(elevation) * up
    right = np.cross(up, level)
    return np.array([right, np.cross(away, right), away])


def distance_showing(radius: float) -> float:
    return radius / _HALF_ANGLE
