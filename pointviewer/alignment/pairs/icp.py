"""Point-to-plane ICP on keypoints, which is quick enough to compare poses, and the step of every fit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pointviewer.alignment.surface import Surface, facing_cosines
from pointviewer.geometry.rigid import compose, move
from pointviewer.geometry.sampling import evenly

# How far a point may be from its partner, in voxels, step by step.
FROM_MATCHES = (2.0, 1.5, 1.5, 1.2, 1.2, 1.2)
RESIZING = (3.0, 2.5, 2.0, 2.0, 2.0, 2.0, *FROM_MATCHES)
ROUGH_POINTS = 1000
FINE_REACH = 1.2


class Freedom(NamedTuple):
    """What a fit may change besides the shift: `level` allows no turn but about z, and `scale` the size."""

    level: bool = False
    scale: bool = False

    @property
    def columns(self) -> np.ndarray:
        """Those of `motion_rows` that are free."""
        return np.flatnonzero([not self.level, not self.level, True, True, True, True, self.scale])


RIGID = Freedom()


def fit_keypoints(
    source: Surface, target: Surface, pose: np.ndarray, reaches: Sequence[float], freedom: Freedom = RIGID
) -> np.ndarray:
    """The nearby pose at which the source's keypoints lie best on the target's surface."""
    all_rows = evenly(source.keypoints, ROUGH_POINTS * max(1, len(source.points) // len(target.points)))
    # While it is far off, a few points show the way; but a tripod scan may hang on a few pillars.
    stride = 1 if source.station or target.station or freedom.scale or len(all_rows) < ROUGH_POINTS / 2 else 3
    length = np.inf
    for reach in reaches:
        if length < 0.05 and reach > FINE_REACH:
            continue
        rows = all_rows[::stride] if reach > FINE_REACH else all_rows
        moved = move(source.points[rows], pose)
        distances, nearest = target.tree.query(moved, distance_upper_bound=reach)
        near = np.isfinite(distances)
        moved, nearest = moved[near], nearest[near]
        normals = target.normals[nearest]
        heights = np.einsum("ij,ij->i", target.points[nearest] - moved, normals)
        facing = facing_cosines(source, rows[near], target, nearest, pose)
        weights = facing**4 / (1 + (3 * heights / reach) ** 2)
        step, length = plane_step(moved, normals, heights, weights, freedom, damping=2e-4)
        pose = step @ pose
        if length < 0.05 and reach <= FINE_REACH:
            break
    return pose


def motion_rows(points: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """(N, 7): how each point leaves its plane under a small turn, shift and growth. Also the pivot and lever.

    Turns and growth are measured at the points' RMS distance from the pivot, which makes all columns lengths.
    """
    pivot = points.mean(axis=0)
    arms = points - pivot
    lever = float(np.sqrt(np.einsum("ij,ij->", arms, arms) / len(arms))) + 1e-9
    arms /= lever
    growth = np.einsum("ij,ij->i", arms, normals)
    turns = [
        arms[:, axis - 2] * normals[:, axis - 1] - arms[:, axis - 1] * normals[:, axis - 2]
        for axis in range(3)
    ]
    return np.array([*turns, *normals.T, growth]).T, pivot, lever


def plane_step(
    points: np.ndarray,
    normals: np.ndarray,
    heights: np.ndarray,
    weights: np.ndarray,
    freedom: Freedom,
    damping: float,
) -> tuple[np.ndarray, float]:
    """One Gauss-Newton step that lifts points by their heights, and about how far it moves them.

    The damping holds still whatever the surfaces leave free, such as a slide along a plane.
    """
    if len(points) < 6:
        return np.eye(4), 0.0
    rows, pivot, lever = motion_rows(points, normals)
    rows, step = rows[:, freedom.columns], np.zeros(7)
    weighted = rows.T * weights
    system = weighted @ rows
    system += np.eye(len(system)) * (damping * np.trace(system) + 1e-12)
    step[freedom.columns] = np.linalg.solve(system, weighted @ heights)
    # Cayley's formula gives an exact rotation from the small turn, at a fraction of SciPy's overhead.
    x, y, z = step[:3] / lever / 2
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    linear = np.eye(3) + 2 * (cross + cross @ cross) / (1 + x * x + y * y + z * z)
    linear *= np.exp(min(max(step[6] / lever, -0.05), 0.05))
    return compose(linear, pivot + step[3:6] - linear @ pivot), float(np.linalg.norm(step))
