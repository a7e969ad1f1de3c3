"""The frame in which the ground is sought: level, and with a room magnified to the size of a town block."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from pointviewer.geometry.level import scan_up
from pointviewer.geometry.neighbors import kd_tree, nearest, principal_axes, typical_spacing
from pointviewer.geometry.sampling import robust_extent

_Z = np.array([0.0, 0.0, 1.0])
# Magnified so, furniture is as large as houses are, and the floor is some centimeters thick.
_MIN_EXTENT, _MAX_MAGNIFICATION = 36.0, 8.0
_MAX_ROOM_EXTENT = 15.0
_MAX_SPACING = 4.0  # a sparser cloud is shrunk, or its time would grow with its area
_MAX_TILT, _ALIKE = np.cos(np.radians(60)), np.cos(np.radians(8))


@dataclass
class Frame:
    """From a file's coordinates into those in which the ground is sought. It keeps their origin."""

    matrix: np.ndarray
    magnification: float
    is_room: bool

    def place(self, points: np.ndarray) -> np.ndarray:
        return points @ self.matrix


def frame_for(sample: np.ndarray, count: int, meters: np.ndarray, up: np.ndarray | None) -> Frame:
    """By (K, 3) finite ones of a cloud's `count` points, and the (3,) factors that take them to meters."""
    extent = robust_extent(points := sample * meters)
    if is_room := extent < _MAX_ROOM_EXTENT:
        up = _floor_normal(points, scan_up(points) if up is None else up)
    turn = Rotation.align_vectors(_Z, _Z if up is None else up)[0].as_matrix()
    magnification = float(np.clip(_MIN_EXTENT / extent, 1, _MAX_MAGNIFICATION))
    if not is_room:
        spacing = typical_spacing(kd_tree((points @ turn.T)[:, :2])) * (len(sample) / count) ** 0.5
        magnification = min(magnification, _MAX_SPACING / spacing)
    return Frame(meters[:, None] * turn.T * magnification, magnification, is_room)


def _floor_normal(points: np.ndarray, up: np.ndarray) -> np.ndarray:
    """The direction near `up` that most flat places face."""
    _, deviations, axes = principal_axes(points[nearest(kd_tree(points), points[::5], 20)[1]])
    normals = axes[deviations[:, 0] < 0.25 * deviations[:, 1], :, 0]
    normals = (normals * np.sign(normals @ up)[:, None])[abs(normals @ up) > _MAX_TILT]
    if len(normals) < 30:
        return up
    trials = normals[:: len(normals) // 300 + 1]
    alike = trials @ normals.T > _ALIKE
    normal = normals[alike[np.argmax(alike.sum(axis=1) * (trials @ up) ** 4)]].mean(axis=0)
    return normal / np.linalg.norm(normal)
