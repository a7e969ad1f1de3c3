"""Which way is up in a cloud: by its kind, by an axis, or by its floor."""

import numpy as np

from pointviewer.geometry.blocks import PointIndex


def axis_vector(axis: str) -> np.ndarray:
    """(3,) for a name such as "-y"."""
    return np.eye(3)["xyz".index(axis[1])] * int(f"{axis[0]}1")


def looks_like_shape(index: PointIndex) -> bool:
    """Whether the cloud is one object, centered and scaled as ShapeNet's are, rather than a scene."""
    low, high = index.bounds() + index.origin
    size = float(np.linalg.norm(high - low))
    return bool(len(index) <= 20_000 and size < 3.5 and np.linalg.norm(low + high) / 2 < 0.2 * size)


def usual_up(index: PointIndex) -> np.ndarray:
    """(3,): +Y for what looks like a shape, -Y for a depth camera's scan, and else +Z."""
    if looks_like_shape(index):
        return axis_vector("+y")
    low, high = index.bounds() + index.origin
    x, y, z = (index.positions[index.sample_ranks(2000)] + index.origin).T
    in_the_cameras_cone = 0 < 1.5 * low[2] < high[2] and np.mean(np.hypot(x, y) < 1.5 * z) > 0.95
    return axis_vector("-y" if in_the_cameras_cone else "+z")


def level_frame(up: np.ndarray) -> np.ndarray:
    """(3, 3): as rows, the X, Y and Z axes after the smallest turn that lays one of them along `up`."""
    nearest = np.eye(3)[axis := np.abs(up).argmax()] * np.sign(up[axis])
    turn = np.outer(nearest, up) - np.outer(up, nearest)
    return np.eye(3) + turn + turn @ turn / (1 + nearest @ up)
