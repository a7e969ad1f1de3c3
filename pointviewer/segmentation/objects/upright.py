"""Which way is up in a cloud: along the normal of one of its large flat surfaces."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from pointviewer import paging
from pointviewer.geometry.neighbors import kd_tree, nearest, principal_axes
from pointviewer.geometry.sampling import are_placed
from pointviewer.segmentation.objects import answers
from pointviewer.segmentation.objects.crops import Crop
from pointviewer.segmentation.objects.detail import point_sizes

_DRAWN, _EVEN, _SHOWN = 30_000, 3000, 1024
_Z = np.array([0.0, 0.0, 1.0])
_ALIKE = np.cos(np.radians(10))
# A direction is tried if it has this share of the flat points that the commonest has.
_MIN_SUPPORT = 0.15
# Added to the network's logit for each hint: a floor, a level Z, and nearness to a usual up.
_BONUS = 2.0


def turn_upright(points: np.ndarray) -> np.ndarray:
    """The 3x3 after which Z points up, for points as rows."""
    sample = paging.take(
        points, np.random.default_rng(0).integers(len(points), size=min(_DRAWN, 3 * len(points)))
    )
    sample = sample[are_placed(sample)].astype(np.float64)
    if len(sample) < _EVEN:
        return np.eye(3)
    sample -= np.median(sample, axis=0)
    sizes = point_sizes(sample)
    ups, bonuses = _candidates(sample[np.argsort(-sizes)[: min(_EVEN, int(np.count_nonzero(sizes)))]])
    turns = [Rotation.align_vectors(_Z, up)[0].as_matrix().T for up in ups]
    if len(turns) == 1:
        return turns[0]
    middle = int(np.linalg.norm(sample, axis=1).argmin())
    sample -= sample[middle]
    radius = float(np.quantile(np.linalg.norm(sample[sizes > 0], axis=1), 0.25))
    crop = Crop.around(sample, sizes, [middle], radius, _SHOWN)
    turned = [replace(crop, points=(crop.points @ turn).astype(np.float32)) for turn in turns]
    return turns[np.argmax(answers.uprightness(turned) + bonuses)]


def _candidates(sample: np.ndarray) -> tuple[list[np.ndarray], list[float]]:
    """The unit vectors that may point up, and what speaks for each beforehand."""
    _, deviations, axes = principal_axes(sample[nearest(kd_tree(sample), sample, 10)[1]])
    is_flat = deviations[:, 0] < 0.22 * deviations[:, 1]
    normals, places = axes[is_flat, :, 0], sample[is_flat]
    if len(normals) < 0.02 * _EVEN:
        return [_Z], [0]

    def facing(direction: np.ndarray) -> np.ndarray:
        return abs(normals @ direction) > _ALIKE

    def is_floor(up: np.ndarray) -> bool:
        """Things stand on a floor, so more lies above it than below."""
        return bool(np.mean(sample @ up) > np.median(places[facing(up)] @ up))

    trials = normals[:: len(normals) // 200 + 1]
    support = facing(trials.T).sum(axis=0)
    level_share = facing(_Z).sum() / support.max()
    if level_share > 0.8 and is_floor(_Z):
        return [_Z], [0]
    directions = [_Z] if level_share >= _MIN_SUPPORT else []
    for trial in trials[np.argsort(-support)[: np.count_nonzero(support >= _MIN_SUPPORT * support.max())]]:
        if len(directions) < 3 and all(abs(trial @ direction) < 0.5 for direction in directions):
            alike = normals[facing(trial)]
            directions.append(np.linalg.eigh(alike.T @ alike)[1][:, 2])
    ups = [sign * direction for direction in directions for sign in (1, -1)]
    return ups, [
        _BONUS * (is_floor(up) + float(up[2] == 1) + 1.5 * _usualness(up)) + np.log(facing(up).sum())
        for up in ups
    ]


def _usualness(up: np.ndarray) -> float:
    """Scanners have up near Z, cameras near -Y, and modeling programs exactly along Y."""
    return float(max(up[2], -up[1], up[1] > _ALIKE))
