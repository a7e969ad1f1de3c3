"""Which pose of a file is which frame's, and whether it is the scanner's or a camera's."""

from pathlib import Path

import numpy as np

from pointviewer.errors import PointViewerError
from pointviewer.formats.datasets.drives import LEAST_TIME, counted, home_of, is_kitti_sequence, name_runs
from pointviewer.formats.datasets.poses import (
    Trajectory,
    read_calibration,
    read_times,
    read_trajectory,
)


def poses_of_frames(poses_file: Path, frames: list[Path], numbers: list[str] | None) -> np.ndarray:
    """(N, 4, 4), from each frame into the world. `numbers` are those in the frames' names."""
    trajectory, folder = read_trajectory(poses_file), frames[0].parent
    poses, covered = _matched(trajectory, folder, len(frames), numbers)
    count = f"{poses_file}: has {len(trajectory.poses):,} poses for {len(frames):,} frames"
    if poses is None:
        raise PointViewerError(f"{count}, and their names do not tell which pose is which frame's")
    if not covered.all():
        edges = np.flatnonzero(np.diff(~covered, prepend=False, append=False)).reshape(-1, 2)
        lacking = name_runs((frames[start].name, frames[stop - 1].name) for start, stop in edges)
        raise PointViewerError(f"{count}, and none for {lacking}")
    return _of_scanner(poses, poses_file, folder)


def _matched(
    trajectory: Trajectory, folder: Path, count: int, numbers: list[str] | None
) -> tuple[np.ndarray | None, np.ndarray]:
    """The poses by time, by order or by number, and (N,) whether the file has one for each frame."""
    poses, stamps, places = trajectory.poses, trajectory.times, np.arange(count)
    if stamps is not None and np.ptp(stamps) and len(poses) != count:
        slack = float(np.median(np.diff(np.unique(stamps))))
        for times in _possible_times(folder, numbers, stamps):
            if (covered := (times > stamps.min() - slack) & (times < stamps.max() + slack)).any():
                return trajectory.at(times), covered
    if len(poses) != count and (own := counted(numbers)) is not None:
        places = own - 1 if own.min() == 1 and own.max() == len(poses) else own
        if stamps is not None and len(poses) > places.max() + 1:
            return None, places >= 0  # perhaps sampled more often than the frames
    elif len(poses) > count:
        return None, places >= 0
    return poses[places.clip(max=len(poses) - 1)], places < len(poses)


def _possible_times(folder: Path, numbers: list[str] | None, stamps: np.ndarray) -> list[np.ndarray]:
    """The frames' times, in each unit that the poses' might have."""
    if numbers and (own := counted(numbers)) is None:
        return [np.array(numbers, float) * 10.0**power for power in (0, -9, -6, -3, 9, 6, 3)]
    if numbers and own is not None and not (stamps % 1).any() and stamps.max() < LEAST_TIME:
        return [own.astype(float)]  # each pose is stamped with its frame's number
    if numbers and own is not None and (listed := home_of(folder) / "times.txt").is_file():
        times = read_times(listed)
        return [times] if len(times) == len(own) else [times[own]] if own.max() < len(times) else []
    return []


def _of_scanner(poses: np.ndarray, poses_file: Path, folder: Path) -> np.ndarray:
    """SemanticKITTI's poses are the camera's. Those of an odometry, put in their place, are not."""
    calibration = home_of(folder) / "calib.txt"
    to_camera = read_calibration(calibration) if calibration.is_file() else None
    if to_camera is not None:
        is_scanners = abs(to_camera[1, 2]) > 0.9 and _travels_along(poses, 0)
        return poses if is_scanners else np.linalg.inv(to_camera) @ poses @ to_camera
    if is_kitti_sequence(folder) and _travels_along(poses, 2):
        raise PointViewerError(
            f"{poses_file}: these are a camera's poses, which need the Tr of {calibration}"
        )
    return poses


def _travels_along(poses: np.ndarray, axis: int) -> bool:
    """A car's scanner travels along its own x, and its camera along z."""
    steps = np.einsum("nji,nj->ni", poses[:-1, :3, :3], np.diff(poses[:, :3, 3], axis=0))
    travel = np.linalg.norm(steps, axis=1).sum()
    return bool(travel > 0.5 and abs(steps[:, axis].sum()) > 0.8 * travel)
