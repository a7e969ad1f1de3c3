"""Upright boxes around points."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np

from pointviewer.geometry.rigid import turn_about_z

SAMPLE = 600  # points, which are enough to tell how a box is turned
# A scanner sees two sides of a car, and a box along the diagonal of that L is as small as the right one.
_AREA_SLACK = 1.2
_CORNERS = np.array([*product((-0.5, 0.5), repeat=3)])
_EDGES = [(corner, corner | bit) for corner in range(8) for bit in (1, 2, 4) if not corner & bit]


@dataclass(frozen=True)
class UprightBox:
    """`center` (3,); `size` (3,): length, width and height; `axes` (3, 3): their directions, as rows."""

    center: np.ndarray
    size: np.ndarray
    axes: np.ndarray
    yaw: float  # radians from the first of `level_axes` to the length, counterclockwise, within ±π/2

    def edges(self) -> np.ndarray:
        """(12, 2, 3)."""
        return (self.center + (_CORNERS * self.size) @ self.axes)[_EDGES, :]


def level_axes(up: np.ndarray) -> np.ndarray:
    """(3, 3) right-handed rows: the level direction nearest to +X (+Y if X is up), a second, and up."""
    first = np.eye(3)[int(abs(up[0]) > 0.9)]
    first = first - (first @ up) * up
    first /= np.linalg.norm(first)
    return np.array([first, np.cross(up, first), up])


def upright_box(sample: np.ndarray, pieces: Iterable[np.ndarray], up: np.ndarray) -> UprightBox:
    """Around pieces of finite points: of the nearly smallest boxes, the one whose sides a sample lies at."""
    level, origin = level_axes(up), sample[0].astype(float) if len(sample) else np.zeros(3)
    ground_plan = (sample - origin) @ level[:2].T if len(sample) else np.zeros((1, 2))
    yaw = _best_turn(ground_plan, np.radians(np.arange(0, 90, 2.0)))
    yaw = _best_turn(ground_plan, yaw + np.radians(np.arange(-1.75, 1.8, 0.25)))
    axes, outermost = turn_about_z(-yaw) @ level, []
    for piece in filter(len, pieces):
        along = axes @ (piece - origin).T
        outermost.append(piece[[*along.argmin(axis=1), *along.argmax(axis=1)]] - origin)
    offsets = np.concatenate(outermost or [np.zeros((1, 3))])
    extents = np.ptp(offsets @ axes[:2].T, axis=0)
    yaw = (yaw + np.pi / 2 * (extents[1] > extents[0]) + np.pi / 2) % np.pi - np.pi / 2
    along = (axes := turn_about_z(-yaw) @ level) @ offsets.T
    low, high = along.min(axis=1), along.max(axis=1)
    return UprightBox(origin + (low + high) / 2 @ axes, high - low, axes, float(yaw))


def _best_turn(ground_plan: np.ndarray, turns: np.ndarray) -> float:
    cos, sin = np.cos(turns), np.sin(turns)
    along = np.array([[cos, sin], [-sin, cos]]).transpose(0, 2, 1) @ ground_plan.T  # (2, turns, N)
    low, high = along.min(axis=2, keepdims=True), along.max(axis=2, keepdims=True)
    areas = (high - low).prod(axis=0)[:, 0]
    to_a_side = np.minimum(along - low, high - along).min(axis=0).mean(axis=1)
    return float(turns[np.where(areas <= _AREA_SLACK * areas.min(), to_a_side, np.inf).argmin()])
