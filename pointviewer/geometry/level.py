"""Which way is up in a cloud: by its kind, by an axis, or by its floor."""

import numpy as np

from pointviewer import paging
from pointviewer.geometry.blocks import BLOCK, BLOCK_BITS, PointIndex

_MIN_FLOOR_POINTS = 8
_MIN_FLAT_SHARE = 0.3
# How far off the plane a point may lie, for its distance from the click: in one fit after another.
_SLOPES = (0.03, 0.02, 0.01, 0.005, 0.005)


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
    return scan_up(index.positions_at(index.sample_ranks(2000)) + index.origin)


def scan_up(points: np.ndarray) -> np.ndarray:
    """(3,): -Y if these (N, 3) points lie in the cone that a depth camera sees, and else +Z."""
    x, y, z = points.T
    in_the_cone = len(z) and 0 < 1.5 * z.min() < z.max() and np.mean(np.hypot(x, y) < 1.5 * z) > 0.95
    return axis_vector("-y" if in_the_cone else "+z")


def level_frame(up: np.ndarray) -> np.ndarray:
    """(3, 3): as rows, the X, Y and Z axes after the smallest turn that lays one of them along `up`."""
    nearest = np.eye(3)[axis := np.abs(up).argmax()] * np.sign(up[axis])
    turn = np.outer(nearest, up) - np.outer(up, nearest)
    return np.eye(3) + turn + turn @ turn / (1 + nearest @ up)


def fit_floor(index: PointIndex, rank: int) -> tuple[np.ndarray, np.ndarray] | None:
    """The plane that a point lies on, as a position and a unit normal; None if it is not flat there.

    Each doubling of the neighborhood counts the same. So a large wall does not outvote the floor under the
    click, nor does a single scan line or a rug's fold outvote the floor around it.
    """
    block, seed = rank >> BLOCK_BITS, index.positions[rank].astype(float)
    ranks = np.union1d(index.sample_ranks(200_000), block * BLOCK + np.arange(index.sizes[block]))
    offsets = paging.take(index.positions, ranks) - seed
    distances = np.linalg.norm(offsets, axis=1)
    by_distance = np.argsort(distances)[np.count_nonzero(distances == 0) :]
    if len(by_distance) < _MIN_FLOOR_POINTS:
        return None
    chosen = by_distance[np.geomspace(_MIN_FLOOR_POINTS, len(by_distance), 3000).astype(int) - 1]
    offsets, distances, noise = offsets[chosen], distances[chosen], index.spacing[block] / 2
    normals = np.cross(*np.random.default_rng(0).choice(offsets, (2, 500)))
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    if not len(normals := (normals / lengths.clip(1e-30))[lengths[:, 0] > 1e-3 * noise**2]):
        return None
    inliers = max(np.abs(normals @ offsets.T) <= noise + _SLOPES[0] * distances, key=np.count_nonzero)
    if inliers.mean() < _MIN_FLAT_SHARE:
        return None
    for slope in _SLOPES:
        center = offsets[inliers].mean(axis=0)
        normal = np.linalg.svd(offsets[inliers] - center, full_matrices=False)[2][2]
        inliers = np.abs((offsets - center) @ normal) <= noise + slope * distances
    return seed + (center @ normal) * normal, normal


def upward(
    index: PointIndex, floor: np.ndarray, normal: np.ndarray, up: np.ndarray, ray: np.ndarray
) -> np.ndarray:
    """`normal` or its opposite, for a floor that was clicked along `ray` while `up` was up.

    Any two of three signs outvote the third: where the rest of the cloud is, the side seen, and the old up.
    """
    heights = (index.positions_at(index.sample_ranks()) - floor) @ normal
    balance = heights.sum() / (np.abs(heights).sum() + len(heights) * np.median(index.spacing))
    return normal if 1.5 * balance - np.sign(ray @ normal) + up @ normal >= 0 else -normal


def lies_on_floor(index: PointIndex, floor: np.ndarray, up: np.ndarray) -> bool:
    """Whether a floor that was fitted to another cloud is this one's too: a layer of points lies in it."""
    heights = (index.positions_at(index.sample_ranks()) - floor) @ up
    thickness = max(float(np.median(index.spacing)), 0.01 * np.ptp(np.quantile(heights, [0.01, 0.99])))
    on, beside = (np.mean(np.abs(heights - shift * thickness) <= thickness) for shift in (0, -4))
    return bool(on > 0.03 and on > 3 * beside)
