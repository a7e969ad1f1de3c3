"""The pose graph: all poses at once, by robust Gauss-Newton steps. Lengths are in voxels."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial.transform import Rotation

from pointviewer.alignment.pairs.icp import Freedom
from pointviewer.geometry.rigid import compose, separation

MAX_STEPS = 30
CONVERGED = 1e-3
# An edge whose surfaces are left this far apart counts half, and one that is this far off not at all.
ROBUST_SCALE = 0.5
GROSS = 12.0
# Along the surfaces an edge holds with this share of its strength, so that no pose is left free.
SIDEWAYS = 1e-4


class Edge(NamedTuple):
    """A measured pose of one surface in another, and where they meet, in the target's coordinates."""

    source: int
    target: int
    pose: np.ndarray
    points: np.ndarray
    # (6, 6), over a small turn and shift: the mean square of what that lifts the points off the surface.
    information: np.ndarray
    strength: float

    def residual(self, poses: np.ndarray) -> float:
        """How far the poses (N, 4, 4) put the shared points from where this edge does."""
        error = np.linalg.solve(poses[self.target], poses[self.source]) @ np.linalg.inv(self.pose)
        return float(separation(error, np.eye(4), self.points))


def information_of(points: np.ndarray, normals: np.ndarray | None) -> np.ndarray:
    """Of points (N, 3) that must stay on their planes; without normals, that must stay where they are."""

    def along(directions: np.ndarray) -> np.ndarray:
        rows = np.hstack([np.cross(points, directions), np.broadcast_to(directions, points.shape)])
        return rows.T @ rows / len(rows)

    pinned = np.sum([along(axis) for axis in np.eye(3)], axis=0)
    return pinned / 3 if normals is None else along(normals) + SIDEWAYS * pinned


def optimize(
    poses: np.ndarray,
    edges: Sequence[Edge],
    held: Collection[int],
    freedom: Freedom,
    scale: float = ROBUST_SCALE,
    steps: int = MAX_STEPS,
) -> np.ndarray:
    """The poses (N, 4, 4) that suit the edges best. `held` has a scan of each group at least."""
    poses = poses.copy()
    moving = sorted({scan for edge in edges for scan in edge[:2]} - set(held))
    if not moving:
        return poses
    sources, targets = np.array([edge[:2] for edge in edges]).T
    measured, information = np.array([edge.pose for edge in edges]), np.array([e.information for e in edges])
    # Each pose changes in its own frame, which keeps the levers short however large the site is.
    jacobians = np.concatenate([_adjoints(measured), np.tile(-np.eye(6), (len(edges), 1, 1))], axis=2)
    columns = np.hstack([6 * scans[:, None] + np.arange(6) for scans in (sources, targets)])
    free = (6 * np.array(moving)[:, None] + freedom.columns).ravel()
    strengths = np.array([edge.strength * (edge.residual(poses) < GROSS) for edge in edges])
    for _ in range(steps):
        errors = np.linalg.solve(poses[targets], poses[sources]) @ np.linalg.inv(measured)
        twists = np.hstack([Rotation.from_matrix(errors[:, :3, :3]).as_rotvec(), errors[:, :3, 3]])
        squares = np.einsum("ei,eij,ej->e", twists, information, twists)
        weighted = jacobians.mT @ information * (strengths / (1 + squares / scale**2))[:, None, None]
        places = np.repeat(columns, 12, axis=1).ravel(), np.tile(columns, 12).ravel()
        system = sparse.csr_array(((weighted @ jacobians).ravel(), places), (6 * len(poses),) * 2)
        gradient = np.bincount(columns.ravel(), (weighted @ twists[:, :, None]).ravel(), 6 * len(poses))
        changes = np.zeros((len(poses), 6))
        changes.flat[free] = spsolve(
            system[free][:, free] + 1e-9 * sparse.eye_array(len(free)), -gradient[free]
        )
        poses[moving] @= compose(Rotation.from_rotvec(changes[moving, :3]).as_matrix(), changes[moving, 3:])
        if np.abs(changes * [100, 100, 100, 1, 1, 1]).max() < CONVERGED:
            break
    return poses


def triangles(edges: Sequence[Edge], tolerance: float) -> list[int]:
    """For each edge, through how many third scans two other edges lead to the same pose."""
    into: dict[int, dict[int, np.ndarray]] = defaultdict(dict)
    for edge in edges:
        into[edge.source][edge.target], into[edge.target][edge.source] = edge.pose, np.linalg.inv(edge.pose)

    def closed(edge: Edge) -> int:
        thirds = into[edge.source].keys() & into[edge.target].keys()
        ways = np.reshape(
            [into[third][edge.target] @ into[edge.source][third] for third in thirds], (-1, 4, 4)
        )
        return int(np.sum(separation(ways @ np.linalg.inv(edge.pose), np.eye(4), edge.points) < tolerance))

    return list(map(closed, edges))


def _adjoints(poses: np.ndarray) -> np.ndarray:
    """(N, 6, 6): a small turn and shift before each pose, as one after it."""
    turns, adjoints = poses[:, :3, :3], np.zeros((len(poses), 6, 6))
    adjoints[:, :3, :3] = adjoints[:, 3:, 3:] = turns
    adjoints[:, 3:, :3] = np.cross(poses[:, :3, 3:], turns, axis=1)
    return adjoints


class Groups:
    """Scans that hold together, with their poses (N, 4, 4). The `fixed` ones are one group from the start."""

    def __init__(self, placed: np.ndarray, fixed: Collection[int], freedom: Freedom) -> None:
        self.poses = placed.copy()
        self._fixed, self._freedom = sorted(fixed), freedom
        # Each group is known by the scan that stays where it was placed.
        self.anchors = np.arange(len(placed))
        self.anchors[self._fixed] = self._fixed[:1]

    @property
    def held(self) -> set[int]:
        return {*self._fixed, *self.anchors.tolist()}

    def members(self, scan: int) -> list[int]:
        return np.flatnonzero(self.anchors == self.anchors[scan]).tolist()

    def together(self, first: int, second: int) -> bool:
        return bool(self.anchors[first] == self.anchors[second])

    def joined_poses(self, source: int, target: int, pose: np.ndarray) -> np.ndarray:
        """All poses, with the source's group moved so that the source has this pose in the target."""
        poses, moving = self.poses.copy(), self.members(source)
        poses[moving] = poses[target] @ pose @ np.linalg.inv(poses[source]) @ poses[moving]
        return poses

    def join(self, source: int, target: int, pose: np.ndarray) -> None:
        """Makes one group of two, in the frame of the one with a fixed scan or else with the first."""
        if self.together(source, target):
            return
        own, other = ((anchor not in self._fixed, anchor) for anchor in self.anchors[[source, target]])
        if own < other:
            source, target, pose = target, source, np.linalg.inv(pose)
        self.poses = self.joined_poses(source, target, pose)
        self.anchors[self.members(source)] = self.anchors[target]

    def optimize(self, edges: Sequence[Edge], scale: float = ROBUST_SCALE) -> None:
        self.poses = optimize(self.poses, edges, self.held, self._freedom, scale)
