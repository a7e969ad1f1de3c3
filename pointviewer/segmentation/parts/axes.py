"""Up and forward axes. Networks see every shape with up along +y and forward along +x."""

import numpy as np

from pointviewer.errors import PointViewerError
from pointviewer.geometry.level import axis_vector

AXES = ("+x", "-x", "+y", "-y", "+z", "-z")
DEFAULT_AXES = ("+y", "+x")
# The 24 pairs of up and forward.
POSES = tuple((up, forward) for up in AXES for forward in AXES if up[1] != forward[1])


def turn_from(up: str, forward: str) -> np.ndarray:
    """(3, 3) rotation R such that `points @ R` has `up` along +y and `forward` along +x."""
    ahead, above = axis_vector(forward), axis_vector(up)
    return np.column_stack([ahead, above, np.cross(ahead, above)])


def poses_with(up: str | None, forward: str | None) -> list[tuple[str, str]]:
    """The poses that agree with what is stated."""
    for axis in (up, forward):
        if axis is not None and axis not in AXES:
            raise PointViewerError(f"{axis} is no axis; choose one of {', '.join(AXES)}")
    poses = [pose for pose in POSES if up in (None, pose[0]) and forward in (None, pose[1])]
    if not poses:
        raise PointViewerError(f"up ({up}) and forward ({forward}) must be different axes")
    return poses


def nearest_pose(up: str | None, forward: str | None, usual: tuple[str, str]) -> tuple[str, str]:
    """The pose that agrees with what is stated and is the smallest turn away from `usual`."""
    return max(poses_with(up, forward), key=lambda pose: np.sum(turn_from(*pose) * turn_from(*usual)))
