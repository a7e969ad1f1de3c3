"""Rigid motions as (4, 4) matrices, one at a time or stacked along leading axes."""

import numpy as np


def move(points: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """Points (N, 3) under transforms (..., 4, 4), as (..., N, 3)."""
    return points @ transform[..., :3, :3].mT + transform[..., None, :3, 3]


def compose(rotation: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """The transforms that turn by rotation (..., 3, 3) and then shift by (..., 3)."""
    transform = np.zeros((*rotation.shape[:-2], 4, 4))
    transform[..., :3, :3] = rotation
    transform[..., :3, 3] = shift
    transform[..., 3, 3] = 1
    return transform


def fit_rigid(source: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row of weights (H, M), the least-squares motion of source (M, 3) onto target (M, 3)."""
    shares = weights / np.maximum(weights.sum(axis=1, keepdims=True, dtype=np.float64), 1e-12)
    source_mean, target_mean = shares @ source, shares @ target
    products = (target[:, :, None] * source[:, None, :]).reshape(-1, 9)
    covariance = (shares @ products).reshape(-1, 3, 3) - target_mean[:, :, None] * source_mean[:, None, :]
    left, _, right = np.linalg.svd(covariance)
    left[:, :, 2] *= np.sign(np.linalg.det(left @ right))[:, None]  # never a mirror image
    rotation = left @ right
    return compose(rotation, target_mean - np.einsum("hij,hj->hi", rotation, source_mean))


def fit_pairs(pairs: np.ndarray, level: bool = False, scale: bool = False) -> np.ndarray:
    """The (4, 4) that lays the first of each pair (M, 2, 3) best on the second. `level` turns about z."""
    middles = pairs.mean(axis=0)
    source, target = (pairs - middles).swapaxes(0, 1)
    if level:
        linear = turn_about_z(float(np.angle(np.vdot(source @ (1, 1j, 0), target @ (1, 1j, 0)))))
    else:
        linear = fit_rigid(source, target, np.ones((1, len(pairs))))[0, :3, :3]
    if scale:
        linear *= np.linalg.norm(target) / np.linalg.norm(source)
    return compose(linear, middles[1] - linear @ middles[0])


def turn_about_z(angle: float) -> np.ndarray:
    """(3, 3), counterclockwise by radians."""
    cosine, sine = np.cos(angle), np.sin(angle)
    return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])


def gaps(pairs: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """(M,): how far `transform` leaves the first point of each pair (M, 2, 3) from the second."""
    return np.linalg.norm(move(pairs[:, 0], transform) - pairs[:, 1], axis=1)


def separation(first: np.ndarray, second: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The RMS distance between where two transforms (or stacks of them) put the points (N, 3)."""
    homogeneous = np.column_stack([points, np.ones(len(points))])
    difference = (first - second)[..., :3, :]
    squares = (difference @ (homogeneous.T @ homogeneous / len(points)) * difference).sum(axis=(-1, -2))
    return np.sqrt(np.maximum(squares, 0))


def turn_degrees(first: np.ndarray, second: np.ndarray) -> float:
    """The angle between the rotations of two transforms."""
    cosine = (np.sum(first[:3, :3] * second[:3, :3]) - 1) / 2
    return float(np.degrees(np.arccos(np.clip(cosine, -1, 1))))


def scale_of(transform: np.ndarray) -> float:
    """The factor by which a transform that also resizes changes lengths."""
    return float(np.cbrt(np.linalg.det(transform[:3, :3])))


def random_motion(random: "np.random.Generator", reach: float) -> np.ndarray:
    """An evenly drawn rotation, and a shift of up to `reach` along each axis."""
    from scipy.spatial.transform import Rotation

    return compose(Rotation.from_quat(random.normal(size=4)).as_matrix(), random.uniform(-reach, reach, 3))


def from_quaternions(quaternions: np.ndarray) -> np.ndarray:
    """The rotations (..., 3, 3) of quaternions (..., 4) as w, x, y, z. One of no length turns nothing."""
    from scipy.spatial.transform import Rotation

    has_length = np.linalg.norm(quaternions, axis=-1, keepdims=True) > 0
    return Rotation.from_quat(np.where(has_length, quaternions, [1, 0, 0, 0]), scalar_first=True).as_matrix()
