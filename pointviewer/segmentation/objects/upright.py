"""Which way is up in a cloud."""

import numpy as np
from scipy.spatial.transform import Rotation

from pointviewer.geometry.neighbors import kd_tree, nearest, principal_axes

_SAMPLE = 3000
_Z = np.array([0.0, 0.0, 1.0])
_ALIKE = np.cos(np.radians(10))
# Z is taken as up if this share of the largest flat direction's points face along it.
_LEVEL_SHARE = 0.15


def turn_upright(points: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The 3x3 after which Z points up, for points as rows."""
    ups = likely_ups(points[np.argsort(-sizes)[: min(_SAMPLE, np.count_nonzero(sizes))]])
    return Rotation.align_vectors(_Z, ups[0])[0].as_matrix().T


def likely_ups(sample: np.ndarray) -> list[np.ndarray]:
    """The unit vectors that may point up in an even sample of a cloud, the likeliest first."""
    if len(sample) < 50:
        return [_Z]
    _, deviations, axes = principal_axes(sample[nearest(kd_tree(sample), sample, 10)[1]])
    is_flat = deviations[:, 0] < 0.22 * deviations[:, 1]
    normals, places = axes[is_flat, :, 0], sample[is_flat]
    if len(normals) < 20:
        return [_Z]
    trials = normals[:: len(normals) // 200 + 1]
    support = (abs(trials @ normals.T) > _ALIKE).sum(axis=1)
    directions = [_Z] if (abs(normals[:, 2]) > _ALIKE).sum() >= _LEVEL_SHARE * support.max() else []
    for trial in trials[np.argsort(-support)[: np.count_nonzero(support >= _LEVEL_SHARE * support.max())]]:
        if len(directions) < 3 and all(abs(trial @ direction) < 0.5 for direction in directions):
            alike = normals[abs(normals @ trial) > _ALIKE]
            direction = np.linalg.eigh(alike.T @ alike)[1][:, 2]
            # Things stand on the floor, so more lies above it than below.
            level = np.median(places[abs(normals @ direction) > _ALIKE] @ direction)
            directions.append(direction if np.mean(sample @ direction) > level else -direction)
    return [sign * direction for direction in directions for sign in (1, -1)]
