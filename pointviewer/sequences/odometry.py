"""Poses from the frames alone: each is fitted by generalized ICP to a map of those before it."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.geometry.meters import meters_per_unit
from pointviewer.geometry.rigid import compose, move, turn_degrees
from pointviewer.geometry.sampling import are_placed
from pointviewer.progress import Progress, silent
from pointviewer.project.sequence import Sequence

# A voxel is a hundredth of the scanner's reach, and at most this many meters. Other lengths are in voxels.
_MAX_VOXEL = 0.4
_OWN_VEHICLE, _MAX_RANGE = 7, 400
_WIDE_REACH, _REACHES = 8, (2.5, 1.25)
_KEY_DISTANCE, _KEY_DEGREES, _MAP_FRAMES = 10, 15, 8
_NEIGHBORS, _MIN_POINTS = 15, 50
# The share of a frame that lies on the map: against the frame before, and the least that counts as placed.
_SUDDEN_DROP, _MIN_OVERLAP = 0.85, 0.4


@dataclass
class Odometry:
    """`poses` (N, 4, 4) take each frame into the first. The `doubtful` frames fit those before them badly."""

    poses: np.ndarray
    doubtful: list[int]

    def note(self, sequence: Sequence) -> str | None:
        names = ", ".join(sequence.paths[frame].name for frame in self.doubtful[:8])
        more = f" and {len(self.doubtful) - 8:,} more" * (len(self.doubtful) > 8)
        return (
            f"These frames cannot be read, or fit those before them badly: {names}{more}." if names else None
        )


class _Map:
    """The latest key frames, in the first frame's coordinates."""

    def __init__(self) -> None:
        self._frames: deque[np.ndarray] = deque(maxlen=_MAP_FRAMES)
        self._last_pose = np.eye(4)

    def __bool__(self) -> bool:
        return bool(self._frames)

    def offer(self, frame: Any, pose: np.ndarray, is_needed: bool) -> None:
        import small_gicp

        distance = np.linalg.norm(pose[:3, 3] - self._last_pose[:3, 3])
        if is_needed or distance > _KEY_DISTANCE or turn_degrees(pose, self._last_pose) > _KEY_DEGREES:
            self._frames.append(move(frame.points()[:, :3], pose))
            self._last_pose = pose
            # Around the scanner, where a small turn is no large shift.
            around = move(np.concatenate(self._frames), np.linalg.inv(pose))
            self._cloud, self._tree = small_gicp.preprocess_points(around, 0.75, _NEIGHBORS)

    def fit(self, frame: Any, pose: np.ndarray, reaches: tuple[float, ...]) -> tuple[float, np.ndarray]:
        """The share of the frame that then lies on the map, and the pose."""
        import small_gicp

        pose = np.linalg.inv(self._last_pose) @ pose
        for reach in reaches:
            fit = small_gicp.align(
                self._cloud, frame, self._tree, pose, "GICP", reach, max_iterations=30, rotation_epsilon=1e-4
            )
            pose = fit.T_target_source
        return fit.num_inliers / frame.size(), self._last_pose @ pose


def find_poses(sequence: Sequence, progress: Progress = silent) -> Odometry:
    """Any poses that the sequence has are not looked at. `Sequence.keep_found_poses` stores these."""
    import small_gicp

    world, poses, doubtful = _Map(), list[np.ndarray](), []
    motion, usual_overlap, into_voxels = np.eye(4), np.inf, np.eye(4)
    for frame in range(len(sequence)):
        progress("Finding the poses", frame / len(sequence))
        cloud, pose, overlap = _cloud(sequence, frame), poses[-1] @ motion if poses else np.eye(4), 0.0
        points = cloud.points[are_placed(cloud.points) & cloud.points.any(axis=1)]
        if not world and len(points):
            into_voxels = _into_voxels(cloud, points)
        ranges = np.linalg.norm(points := move(points, into_voxels), axis=1)
        if len(points := points[(ranges > _OWN_VEHICLE) & (ranges < _MAX_RANGE)]) >= _MIN_POINTS:
            thinned = small_gicp.preprocess_points(points, 1.0, _NEIGHBORS)[0]
            overlap, pose = world.fit(thinned, pose, _REACHES) if world else (1.0, pose)
            if world and overlap < _SUDDEN_DROP * usual_overlap:
                # The first motion is unknown, and after missing frames it is longer.
                trials = [
                    world.fit(thinned, poses[-1] @ start, (_WIDE_REACH, *_REACHES))
                    for start in _starts(motion)
                ]
                overlap, pose = max([(overlap, pose), *trials], key=lambda trial: trial[0])
            usual_overlap = overlap if world else np.inf
            world.offer(thinned, pose, is_needed=not world or overlap < 2 * _MIN_OVERLAP)
        doubtful += [frame] * (overlap < _MIN_OVERLAP)
        motion = np.linalg.inv(poses[-1]) @ pose if poses and overlap >= _MIN_OVERLAP else motion
        poses.append(_orthonormal(pose))
    if not world:
        raise PointViewerError(f"{sequence.folder}: no frame has enough points to find poses by")
    return Odometry(np.linalg.inv(into_voxels) @ np.array(poses) @ into_voxels, doubtful)


def _cloud(sequence: Sequence, frame: int) -> PointCloud:
    """A frame that cannot be read is empty, and so among the doubtful ones."""
    try:
        return sequence.scan(frame).cloud
    except PointViewerError:
        return PointCloud(np.empty((0, 3)))


def _into_voxels(cloud: PointCloud, points: np.ndarray) -> np.ndarray:
    """(4, 4). The origin stays, unless it lies far outside of the points, as that of map coordinates does."""
    meters, middle = meters_per_unit(cloud), np.median(points, axis=0)
    reach = np.quantile(np.linalg.norm((points - middle) * meters, axis=1), 0.95) or 1
    scale = meters / min(reach / 100, _MAX_VOXEL)
    return compose(np.diag(scale), -scale * middle * (np.linalg.norm(middle * meters) > 3 * reach))


def _starts(motion: np.ndarray) -> list[np.ndarray]:
    shifts = _WIDE_REACH * np.array([[0, 0, 0], [1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])
    longer = [np.linalg.matrix_power(motion, count) for count in (1, 2, 3, 5, 8) if motion[:3, 3].any()]
    return [*longer, *(compose(np.eye(3), shift) for shift in shifts)]


def _orthonormal(pose: np.ndarray) -> np.ndarray:
    """Rounding errors would double with each frame, since each motion is taken from the poses before."""
    left, _, right = np.linalg.svd(pose[:3, :3])
    return compose(left @ right, pose[:3, 3])
