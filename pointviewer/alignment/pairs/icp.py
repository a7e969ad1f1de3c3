"""Point-to-plane ICP: on keypoints to compare poses, and on the clouds' own points to finish one."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from pointviewer.alignment.surface import INLIER_DISTANCE, Surface
from pointviewer.geometry.rigid import compose, move
from pointviewer.progress import Progress, silent

# How far a point may be from its partner, in voxels, step by step.
FROM_MATCHES = (2.0, 1.5, 1.5, 1.2, 1.2, 1.2)
ROUGH_POINTS = 1000
FINE_POINTS = (3000, 40_000)
FINE_STEPS = 20


def fit_keypoints(source: Surface, target: Surface, pose: np.ndarray, reaches: Sequence[float]) -> np.ndarray:
    """The nearby pose at which the source's keypoints lie best on the target's surface."""
    rows = _evenly(source.keypoints, ROUGH_POINTS * max(1, len(source.points) // len(target.points)))
    for reach in reaches:
        moved = move(source.points[rows], pose)
        distances, nearest = target.tree.query(moved, distance_upper_bound=reach)
        near = np.isfinite(distances)
        normals = target.normals[nearest[near]]
        facing = np.einsum("ij,ij->i", source.normals[rows[near]] @ pose[:3, :3].T, normals)
        step, length = _plane_step(moved[near], target.points[nearest[near]], normals, facing**4, reach / 3)
        pose = step @ pose
        if length < 0.05 and reach <= INLIER_DISTANCE:
            break
    return pose


def fit_points(source: Surface, target: Surface, pose: np.ndarray, progress: Progress = silent) -> np.ndarray:
    """Refines a pose on points as they were scanned, so that the voxel size does not limit it."""
    count = int(np.clip(len(source.detail) // 12, *FINE_POINTS))
    points = _evenly(source.detail, 3 * count)
    distances, nearest = target.tree.query(move(points, pose), distance_upper_bound=INLIER_DISTANCE)
    shared = _evenly(np.flatnonzero(np.isfinite(distances)), count)
    points, normals = points[shared], target.normals[nearest[shared]]
    for index in range(FINE_STEPS):
        progress("Refining", index / FINE_STEPS)
        moved = move(points, pose)
        distances, nearest = target.detail_tree.query(moved, distance_upper_bound=1.0)
        near = np.isfinite(distances)
        if not near.any():
            break
        # The tolerance follows the scans' own noise down, so that clean scans fit exactly.
        partners = target.detail[nearest[near]]
        noise = float(np.median(np.abs(np.einsum("ij,ij->i", moved[near] - partners, normals[near])))) + 1e-9
        step, length = _plane_step(moved[near], partners, normals[near], 1.0, 4 * noise)
        pose = step @ pose
        if length < 0.05 * noise:
            break
    return pose


def rmse(source: Surface, target: Surface, pose: np.ndarray) -> float:
    """Over an even sample of the source's points that have a target point within the inlier distance."""
    points = move(_evenly(source.detail, FINE_POINTS[0]), pose)
    distances = target.detail_tree.query(points, distance_upper_bound=INLIER_DISTANCE)[0]
    near = distances[np.isfinite(distances)]
    return float(np.sqrt(np.mean(near**2))) if len(near) else 0.0


def motion_rows(points: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """(N, 6): how each point leaves its plane under a small turn and shift. Also the turn's pivot and lever.

    Turns are measured at the points' RMS distance from the pivot, which makes all six columns lengths.
    """
    pivot = points.mean(axis=0)
    arms = points - pivot
    lever = float(np.sqrt(np.einsum("ij,ij->", arms, arms) / len(arms))) + 1e-9
    return np.hstack([np.cross(arms / lever, normals), normals]), pivot, lever


def _plane_step(
    points: np.ndarray, partners: np.ndarray, normals: np.ndarray, trust: np.ndarray | float, tolerance: float
) -> tuple[np.ndarray, float]:
    """One robust Gauss-Newton step, and about how far it moves the points."""
    if len(points) < 6:
        return np.eye(4), 0.0
    gaps = np.einsum("ij,ij->i", partners - points, normals)
    rows, pivot, lever = motion_rows(points, normals)
    weighted = rows.T * (trust / (1 + (gaps / tolerance) ** 2))
    system = weighted @ rows
    # The damping holds still whatever the surfaces leave free, such as a slide along a plane.
    step = np.linalg.solve(system + np.eye(6) * (2e-4 * np.trace(system) + 1e-12), weighted @ gaps)
    rotation = Rotation.from_rotvec(step[:3] / lever).as_matrix()
    return compose(rotation, pivot + step[3:] - rotation @ pivot), float(np.linalg.norm(step))


def _evenly(rows: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of the rows, the same ones each time, and in step with no scanner's pattern."""
    if len(rows) <= count:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), count, replace=False))]
