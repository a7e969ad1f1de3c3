"""What the whole geometry says for and against a pose."""

from dataclasses import dataclass

import numpy as np

from pointviewer.alignment.icp import motion_rows
from pointviewer.alignment.matching import Matches
from pointviewer.alignment.rigid import move
from pointviewer.alignment.surface import INLIER_DISTANCE, Surface

# Surfaces within this many voxels of each other are expected to coincide.
CONTACT_DISTANCE = 4.0
ON_SURFACE = 0.5
OFF_SURFACE = 0.8
# A point lies over the other surface, and not past its rim, within this sideways distance of a centroid.
OVER_SURFACE = 0.9
PARALLEL = 0.85
CROSSING = 0.5


@dataclass(frozen=True)
class Evidence:
    # The share of the smaller surface within the inlier distance of the other.
    overlap: float
    # Keypoints that lie on the other surface, facing the same way.
    agreeing: int
    # Keypoints that hover over the other surface or cut through it, which one real scene cannot explain.
    conflicting: int
    # How firmly the agreeing keypoints resist the easiest motion, in keypoints that face it squarely.
    grip: float
    inliers: int


def weigh(source: Surface, target: Surface, pose: np.ndarray, matches: Matches) -> Evidence:
    forward, backward = _contact(source, target, pose), _contact(target, source, np.linalg.inv(pose))
    return Evidence(
        overlap=(forward if len(source.points) <= len(target.points) else backward)[0],
        agreeing=forward[1] + backward[1],
        conflicting=forward[2] + backward[2],
        grip=forward[3] + backward[3],
        inliers=int(np.count_nonzero(matches.inliers(pose))),
    )


def _contact(mover: Surface, fixed: Surface, pose: np.ndarray) -> tuple[float, int, int, float]:
    """Overlap, agreeing and conflicting keypoints, and grip, seen from one side."""
    points = move(mover.points[mover.keypoints], pose)
    distances, nearest = fixed.tree.query(points, distance_upper_bound=CONTACT_DISTANCE)
    near = np.isfinite(distances)
    points, distances, nearest = points[near], distances[near], nearest[near]
    own, other = mover.normals[mover.keypoints[near]] @ pose[:3, :3].T, fixed.normals[nearest]
    facing = np.einsum("ij,ij->i", own, other)
    height = np.abs(np.einsum("ij,ij->i", points - fixed.points[nearest], other))
    over = distances**2 - height**2 < OVER_SURFACE**2
    agrees = over & (height < ON_SURFACE) & (np.abs(facing) > PARALLEL)
    conflicts = over & ((height > OFF_SURFACE) | (np.abs(facing) < CROSSING))
    grip = _grip(points[agrees], own[agrees], other[agrees] * np.sign(facing[agrees, None]))
    overlap = np.count_nonzero(distances < INLIER_DISTANCE) / len(near)
    return float(overlap), int(agrees.sum()), int(conflicts.sum()), grip


def _grip(points: np.ndarray, normals: np.ndarray, other_normals: np.ndarray) -> float:
    """Each side's normals enter once, so their noise cancels: a rough plane grips no more than a flat one."""
    if len(points) < 6:
        return 0.0
    stiffness = motion_rows(points, normals)[0].T @ motion_rows(points, other_normals)[0]
    return max(0.0, float(np.linalg.eigvalsh(stiffness + stiffness.T)[0]) / 2)
