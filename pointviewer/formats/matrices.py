"""Tables of numbers that lie among clouds and are none: a matrix, or a list of poses."""

import numpy as np


def _are_rotations(matrices: np.ndarray) -> bool:
    return np.allclose(matrices @ matrices.transpose(0, 2, 1), np.eye(3), rtol=0, atol=1e-2)


@np.errstate(all="ignore")
def are_poses(rows: np.ndarray) -> bool:
    """Judged by the first rows, (n, width)."""
    count, width = rows.shape
    if count >= 4 and width == 4 and np.all(rows[3::4] == (0, 0, 0, 1)):
        return True
    if count == 3 and width in (3, 4):
        is_camera = rows[2, :3].tolist() == [0, 0, 1] and rows[1, 0] == 0 and rows[0, 0] > 10
        return is_camera or _are_rotations(rows[None, :, :3])
    if count and width in (12, 13, 16, 17):  # a matrix a line, perhaps after a time
        return _are_rotations(rows[:, width % 4 :].reshape(count, -1, 4)[:, :3, :3])
    # TUM's trajectories: a time, a position and a quaternion.
    is_unit = width == 8 and np.allclose(np.hypot.reduce(rows[:, 4:], axis=1), 1, rtol=0, atol=1e-3)
    return count > 1 and is_unit and bool(np.all(np.diff(rows[:, 0]) > 0))
